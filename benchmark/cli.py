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


Plugins = Annotated[list[Path] | None, option("FILE", "A Python file that registers methods. Repeatable.")]
Reference = Annotated[
    str | None, option("METHOD", "What p-values compare with. Default: a plug-in, else encofa.")
]


@contextmanager
def one_message() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None


@app.command()
def bench(
    dataset: Annotated[str, typer.Argument(metavar="DATASET", help="kather or digits.")],
    data: Annotated[Path | None, option("PATH", "A local copy: a folder or the zip.")] = None,
    preset: Annotated[
        str | None, option("NAME|FILE", "Default: demo for digits, else paper on a GPU, cpu without.")
    ] = None,
    methods: Annotated[str | None, option("LIST", "Such as ce,encofa. Default: all.")] = None,
    alpha: Annotated[str, option("LIST", "Shares of noisy samples.")] = api.ALPHAS,
    beta: Annotated[str, option("LIST", "Open-set shares of the noise.")] = api.BETAS,
    seeds: Annotated[str, option("LIST", "Seeds, not a count. Takes ranges: 0-9.")] = api.SEEDS,
    noise: Annotated[str, option("NAME", "The kind of noise.")] = "instance",
    open_classes: Annotated[str | None, option("LIST", "The classes held out as open-set.")] = None,
    epochs: Annotated[int | None, option("N", "Replaces the preset's.")] = None,
    backbone: Annotated[str | None, option("NAME", "Any timm model. Replaces the preset's.")] = None,
    pretrained: Annotated[bool | None, typer.Option(help="Start from timm's pretrained weights.")] = None,
    settings: Annotated[
        list[str] | None, option("KEY=VALUE", "encofa.gamma_cl=0.9 or training.lr=1e-3. Repeatable.", "--set")
    ] = None,
    plugin: Plugins = None,
    reference: Reference = None,
    jobs: Annotated[int | None, option("N", "Runs at a time. Default: one for each GPU or core.")] = None,
    device: Annotated[str, option("NAME", "auto, cpu, cuda or cuda:N.")] = "auto",
    wandb: Annotated[str | None, option("PROJECT", "Log to W&B: online if logged in, else offline.")] = None,
    out: Annotated[Path | None, option("DIR", "Default: runs/DATASET-PRESET.")] = None,
) -> None:
    """Train methods × α × β × seeds and print the tables."""
    try:
        with one_message():
            runs = api.bench(
                dataset,
                data=data,
                preset=preset,
                methods=methods,
                alpha=alpha,
                beta=beta,
                seeds=seeds,
                noise=noise,
                open_classes=open_classes,
                epochs=epochs,
                backbone=backbone,
                pretrained=pretrained,
                settings=settings or (),
                plugins=plugin or (),
                reference=reference,
                jobs=jobs,
                device=device,
                wandb=wandb,
                out=out,
            )
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished runs are kept; the same command goes on from here.", err=True)
        raise typer.Exit(130) from None
    raise typer.Exit(int((runs["status"] != "ok").any()))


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
def list_available(plugin: Plugins = None) -> None:
    """List methods with their settings, data sets, noise types and presets."""
    with one_message():
        found = api.available(plugin or ())
    listing = Table("Kind", "Name", "Description and settings", box=None, pad_edge=False)
    for kind, name, description, settings in found.itertuples(index=False):
        values = " ".join(f"{key}={value}" for key, value in settings.items())
        listing.add_row(kind, name, f"{description}\n{values}".strip())
    Console(markup=False, emoji=False, highlight=False).print(listing)
