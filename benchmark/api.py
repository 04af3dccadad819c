"""The public functions. Heavy libraries load on first use, so `--help` and tables need no torch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

ALPHAS = "0.2,0.4"
BETAS = "0.25,0.5,0.75"
SEEDS = "0,1,2"


def bench(
    dataset: str,
    *,
    data: str | Path | None = None,
    preset: str | Path | None = None,
    methods: str | Iterable[str] | None = None,
    alpha: str | float | Iterable[float] = ALPHAS,
    beta: str | float | Iterable[float] = BETAS,
    seeds: str | int | Iterable[int] = SEEDS,
    noise: str = "instance",
    open_classes: str | Iterable[str] | None = None,
    epochs: int | None = None,
    backbone: str | None = None,
    pretrained: bool | None = None,
    settings: Mapping[str, Any] | Iterable[str] = (),
    plugins: str | Path | Iterable[str | Path] = (),
    reference: str | None = None,
    jobs: int | None = None,
    device: str = "auto",
    wandb: str | None = None,
    out: str | Path | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Run methods × α × β × seeds, skipping finished runs, and return the grid's rows of `runs.csv`.

    `settings` maps `"METHOD.SETTING"` or `"training.SETTING"` to a value. A failed run has the status
    `failed`; bad input raises `ValueError` or `OSError` before training starts. `attrs["out"]` of the
    result is the output folder.
    """
    from mixnoise.datasets import describe
    from mixnoise.methods import load_plugin

    from . import options
    from .grid.plan import plan
    from .grid.runner import run_grid
    from .grid.workers import find_devices
    from .results.tracking import check_project

    default_preset = describe(dataset).preset
    devices = find_devices(device)
    if jobs is not None and jobs < 1:
        raise ValueError(f"--jobs must be at least 1, not {jobs}.")
    if wandb is not None:
        check_project(wandb)
    for plugin in [plugins] if isinstance(plugins, str | Path) else plugins:
        load_plugin(plugin)
    changes = options.assignments(settings)
    shortcuts = {"epochs": epochs, "backbone": backbone, "pretrained": pretrained}
    changes["training"] = changes.get("training", {}) | {k: v for k, v in shortcuts.items() if v is not None}
    runs = plan(
        dataset,
        data=data,
        open_classes=None if open_classes is None else options.words("--open-classes", open_classes),
        preset=preset or default_preset or ("paper" if devices[0].type == "cuda" else "cpu"),
        methods=None if methods is None else options.words("--methods", methods),
        changes=changes,
        noise=noise,
        alphas=options.rates("--alpha", alpha),
        betas=options.rates("--beta", beta),
        seeds=options.seeds(seeds),
    )
    folder = Path(out or Path("runs", f"{dataset}-{runs[0].identity['preset']}")).expanduser()
    return run_grid(runs, folder, devices=devices, jobs=jobs, reference=reference, wandb=wandb, quiet=quiet)


def table(
    folder: str | Path,
    *,
    metric: str | None = None,
    select: str = "last",
    reference: str | None = None,
    test: str = "welch",
) -> pd.DataFrame:
    """Mean, deviation, n and p-values for each metric, method and cell.

    Without `metric`, for test accuracy and the noise-typing scores.
    """
    from .results.report import open_report

    return open_report(Path(folder), metric=metric, select=select, reference=reference, test=test).frame()


def format_table(
    folder: str | Path,
    format: str = "markdown",
    *,
    metric: str | None = None,
    select: str = "last",
    reference: str | None = None,
    test: str = "welch",
) -> str:
    """`table` as `markdown`, `latex` or `csv`."""
    from .results.report import open_report

    return open_report(Path(folder), metric=metric, select=select, reference=reference, test=test).text(
        format
    )


def read_runs(folder: str | Path) -> pd.DataFrame:
    """The rows of `runs.csv`, from the folder's records."""
    from .results.comparison import read_comparisons
    from .results.report import runs_frame

    return runs_frame(read_comparisons(Path(folder)))


def available(plugins: Iterable[str | Path] = ()) -> pd.DataFrame:
    """The methods with their default settings, and the data sets, noise types and presets."""
    import pandas as pd

    from mixnoise.datasets import CATALOGUE
    from mixnoise.methods import load_plugin, registered
    from mixnoise.noise import GENERATORS

    from .presets import built_in, load_preset

    def summary(documented: Any) -> str:
        return (documented.__doc__ or "").strip().partition("\n")[0]

    def defaults(schema: Any) -> dict[str, Any]:
        return {f.name: f.default for f in fields(schema) if f.default is not MISSING}

    for plugin in plugins:
        load_plugin(plugin)
    presets = {name: load_preset(name) for name in built_in()}
    rows = [
        *(("method", name, summary(m), defaults(m.Settings)) for name, m in registered().items()),
        *(("dataset", name, about.summary, {}) for name, about in CATALOGUE.items()),
        *(("noise", name, summary(generator), {}) for name, generator in GENERATORS.items()),
        *(("preset", name, preset.description, preset.training) for name, preset in presets.items()),
    ]
    return pd.DataFrame(rows, columns=["kind", "name", "description", "settings"])
