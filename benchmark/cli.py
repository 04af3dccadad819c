"""The `mixnoise` command: a thin shell over `mixnoise.benchmark`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from . import api

app = typer.Typer(
    help="Benchmark learning under mixed closed-set and open-set label noise.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


Dataset = Annotated[str, typer.Argument(metavar="DATASET", help="kather or digits.")]
Data = Annotated[Path | None, option("PATH", "A local copy: a folder or the zip.")]
Preset = Annotated[
    str | None, option("NAME|FILE", "Default: demo for digits, else paper on a GPU, cpu without.")
]
Methods = Annotated[str | None, option("LIST", "Such as ce,encofa. Default: all.")]
Alpha = Annotated[str, option("LIST", "Shares of noisy samples.")]
Beta = Annotated[str, option("LIST", "Open-set shares of the noise.")]
Seeds = Annotated[str, option("LIST", "Seeds, not a count. Takes ranges: 0-9.")]
Noise = Annotated[str, option("NAME", "The kind of noise.")]
OpenClasses = Annotated[str | None, option("LIST", "The classes held out as open-set.")]
Epochs = Annotated[int | None, option("N", "Replaces the preset's.")]
Backbone = Annotated[str | None, option("NAME", "Any timm model. Replaces the preset's.")]
Pretrained = Annotated[bool | None, typer.Option(help="Start from timm's pretrained weights.")]
Settings = Annotated[
    list[str] | None, option("KEY=VALUE", "encofa.gamma_cl=0.9 or training.lr=1e-3. Repeatable.", "--set")
]
Plugins = Annotated[
    list[Path] | None, option("FILE", "A Python file that registers methods. Repeatable.", "--plugin")
]
Reference = Annotated[
    str | None, option("METHOD", "What p-values compare with. Default: a plug-in, else encofa.")
]
Jobs = Annotated[int | None, option("N", "Runs at a time. Default: one for each GPU or core.")]
Device = Annotated[str, option("NAME", "auto, cpu, cuda or cuda:N.")]


@contextmanager
def one_message() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished runs are kept; the same command goes on from here.", err=True)
        raise typer.Exit(130) from None


def plain_console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


@app.command()
def bench(
    dataset: Dataset,
    data: Data = None,
    preset: Preset = None,
    methods: Methods = None,
    alpha: Alpha = api.ALPHAS,
    beta: Beta = api.BETAS,
    seeds: Seeds = api.SEEDS,
    noise: Noise = "instance",
    open_classes: OpenClasses = None,
    epochs: Epochs = None,
    backbone: Backbone = None,
    pretrained: Pretrained = None,
    settings: Settings = None,
    plugins: Plugins = None,
    reference: Reference = None,
    jobs: Jobs = None,
    device: Device = "auto",
    wandb: Annotated[str | None, option("PROJECT", "Log to W&B: online if logged in, else offline.")] = None,
    out: Annotated[Path | None, option("DIR", "Default: runs/DATASET-PRESET.")] = None,
) -> None:
    """Train methods × α × β × seeds and print the tables."""
    arguments = dict(locals())
    with one_message():
        runs = api.bench(**arguments)
    raise typer.Exit(int((runs["status"] != "ok").any()))


@app.command()
def tune(
    dataset: Dataset,
    trials: Annotated[int, option("N", "For each method. The first is its present settings.")] = api.TRIALS,
    score: Annotated[str, option("NAME", "val_acc (noisy labels) or dev_acc (before noise).")] = "val_acc",
    data: Data = None,
    preset: Preset = None,
    methods: Methods = None,
    alpha: Alpha = api.TUNING_ALPHA,
    beta: Beta = api.TUNING_BETA,
    seeds: Seeds = api.TUNING_SEEDS,
    noise: Noise = "instance",
    open_classes: OpenClasses = None,
    epochs: Epochs = None,
    backbone: Backbone = None,
    pretrained: Pretrained = None,
    settings: Settings = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    device: Device = "auto",
    out: Annotated[Path | None, option("DIR", "Default: runs/DATASET-PRESET-tuning.")] = None,
) -> None:
    """Search the methods' settings on the validation set and write a preset."""
    arguments = dict(locals())
    with one_message():
        results = api.tune(**arguments)
    listing = Table("Method", "Trial", score, "Settings", box=None, pad_edge=False)
    for method, trial, value, is_best, values in results.itertuples(index=False):
        outcome = f"{value:.2f}{' best' * is_best}" if value >= 0 else "failed"
        listing.add_row(method, str(trial), outcome, spelt(values) or "as before")
    plain_console().print(listing)
    raise typer.Exit(int(results[score].isna().any()))


@app.command()
def check(
    methods: Annotated[str | None, typer.Argument(help="Default: the plug-ins' methods, else all.")] = None,
    plugins: Plugins = None,
    settings: Settings = None,
) -> None:
    """Test that methods learn, repeat, resume and survive awkward data."""
    with one_message():
        results = api.check(methods, plugins=plugins, settings=settings)
    for method, name, problem, passed in results.itertuples(index=False):
        typer.echo(f"{method} {name}: {'ok' if passed else f'FAILED: {problem}'}")
    raise typer.Exit(int(not results["passed"].all()))


def spelt(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


@app.command()
def table(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of bench.")],
    format: Annotated[
        str | None, option("NAME", "markdown, latex or csv. Default: aligned on a terminal, else markdown.")
    ] = None,
    metric: Annotated[
        str | None, option("NAME", "A score in runs.csv. Default: accuracy and noise typing.")
    ] = None,
    select: Annotated[str, option("last|val", "The last epoch, or the best on validation.")] = "last",
    reference: Reference = None,
    test: Annotated[str, option("welch|paired", "The significance test.")] = "welch",
) -> None:
    """Print means, deviations and p-values from finished runs."""
    from .results.report import open_report

    with one_message():
        report = open_report(folder, metric=metric, select=select, reference=reference, test=test)
        if format is None and sys.stdout.isatty():
            report.show()
        else:
            typer.echo(report.text(format or "markdown"), nl=False)


@app.command("list")
def list_available(plugins: Plugins = None) -> None:
    """List methods with their settings, data sets, noise types and presets."""
    with one_message():
        found = api.available(plugins)
    listing = Table("Kind", "Name", "Description and settings", box=None, pad_edge=False)
    for kind, name, description, settings in found.itertuples(index=False):
        listing.add_row(kind, name, f"{description}\n{spelt(settings)}".strip())
    plain_console().print(listing)
