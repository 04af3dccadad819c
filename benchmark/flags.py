"""The command-line options that several commands share, each declared once."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


def taking(*groups: Command) -> Callable[[Command], Command]:
    """Show Typer the parameters of `groups` in place of a command's `**shared`."""

    def extend(command: Command) -> Command:
        *own, _shared = inspect.signature(command).parameters.values()
        added = [parameter for group in groups for parameter in inspect.signature(group).parameters.values()]
        vars(command)["__signature__"] = inspect.Signature([*own, *added])
        command.__annotations__ |= {parameter.name: parameter.annotation for parameter in added}
        return command

    return extend


def was_typed(context: typer.Context, parameter: str) -> bool:
    source = context.get_parameter_source(parameter)
    return source is not None and source.name != "DEFAULT"


Dataset = Annotated[
    str,
    typer.Argument(
        metavar="DATASET|PATH",
        help="A name from `mixnoise list`; or class folders, a CSV, TSV or xlsx table, or an .npz file.",
    ),
]
Seeds = Annotated[str, option("LIST", "Seeds, not a count. Takes ranges: 0-9.")]
Settings = Annotated[
    list[str] | None, option("KEY=VALUE", "encofa.gamma_cl=0.9 or training.lr=1e-3. Repeatable.", "--set")
]
Plugins = Annotated[
    list[Path] | None, option("FILE", "A Python file that registers methods. Repeatable.", "--plugin")
]
Weights = Annotated[Path | None, option("FILE", "Local weights for the backbone.")]
Device = Annotated[str, option("NAME", "auto, cpu, cuda or cuda:N.")]
Images = Annotated[Path | None, option("DIR", "Where a table's paths start. Default: its folder.")]
ImageColumn = Annotated[str | None, option("NAME", "Default: image.")]
Wandb = Annotated[str | None, option("PROJECT", "Log to W&B: online if logged in, else offline.")]
Wait = Annotated[bool, typer.Option(help="Slurm: stay until the runs are done.")]
Reference = Annotated[
    str | None, option("METHOD", "What p-values compare with. Default: a plug-in, else encofa.")
]


def noise_options(
    alpha: Annotated[str | None, option("LIST", "Shares of noisy samples.")] = None,
    beta: Annotated[str | None, option("LIST", "Open-set shares of the noise.")] = None,
    noise: Annotated[str | None, option("NAME", "From `mixnoise list`. Default: instance, or real.")] = None,
    noise_map: Annotated[str | None, option("LIST", "Asymmetric noise: cat:dog,deer:horse.")] = None,
    noise_matrix: Annotated[Path | None, option("FILE", "A transition matrix, one row a true class.")] = None,
    imbalance: Annotated[float, option("FACTOR", "A long tail: the largest class over the smallest.")] = 1.0,
    open_classes: Annotated[str | None, option("LIST", "The classes held out as open-set.")] = None,
    open_data: Annotated[str | None, option("DATASET|PATH", "Open-set images from a second set.")] = None,
    open_labels: Annotated[
        str, option("unrelated|look-alike", "What open-set images are called.")
    ] = "unrelated",
) -> None: ...


def training_options(
    preset: Annotated[
        str | None,
        option("NAME|FILE", "Default: paper on a GPU, else cpu; demo for digits, features for vectors."),
    ] = None,
    methods: Annotated[
        str | None, option("LIST", "Such as ce,encofa, or all. Default: the usual eight.")
    ] = None,
    epochs: Annotated[int | None, option("N", "Replaces the preset's.")] = None,
    backbone: Annotated[str | None, option("NAME", "Any timm model. Replaces the preset's.")] = None,
    pretrained: Annotated[bool | None, typer.Option(help="Start from timm's pretrained weights.")] = None,
    weights: Weights = None,
    settings: Settings = None,
    plugins: Plugins = None,
    jobs: Annotated[int | None, option("N", "Runs at a time. Default: one for each GPU or core.")] = None,
    device: Device = "auto",
) -> None: ...


def data_options(
    data: Annotated[Path | None, option("PATH", "A local copy of a named data set.")] = None,
    images: Images = None,
    image_column: ImageColumn = None,
    label_column: Annotated[str | None, option("NAME", "Default: label.")] = None,
    split_column: Annotated[str | None, option("NAME|none", "Default: split.")] = None,
    group_column: Annotated[str | None, option("NAME|none", "Default: group, patient and slide.")] = None,
    true_label_column: Annotated[str | None, option("NAME|none", "Default: true_label.")] = None,
    gold: Annotated[Path | None, option("FILE", "dr: the gold test grades. Default: golden.csv.")] = None,
    train_list: Annotated[Path | None, option("FILE", "dr: the images that may be trained on.")] = None,
    corrections: Annotated[Path | None, option("FILE", "The table from a review page.")] = None,
) -> None: ...


def cluster_options(
    on: Annotated[str, option("local|slurm", "Where to train.")] = "local",
    partition: Annotated[str | None, option("NAME", "Slurm: default the cluster's.")] = None,
    gpus: Annotated[int | None, option("N", "Slurm: for each task. Default: 1.")] = None,
    time: Annotated[str | None, option("LIMIT", "Slurm: until a task is requeued. Default: 4:00:00.")] = None,
    array_size: Annotated[int | None, option("N", "Slurm: tasks side by side. Default: 8.")] = None,
    sbatch: Annotated[list[str] | None, option("KEY=VALUE", "Slurm: such as mem=32G. Repeatable.")] = None,
) -> None: ...
