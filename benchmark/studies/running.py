"""Runs a study on the grid runner, taking over the runs that neighbouring folders have finished."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mixnoise.datasets import CATALOGUE

from .. import api, presets
from ..grid.local import messages
from ..grid.plan import Run, check_tasks, plan
from ..grid.request import Request, read_request
from ..grid.runner import Grid, run_grid
from ..results import records
from ..results.comparison import label
from ..results.files import written_atomically
from ..results.layout import SHORT_NAMES
from ..results.merging import copy_run
from ..results.outline import Outline, Part, Series
from ..results.report import require_choice
from . import SOURCE, Row, Source, Study, load_study

OPTIONS = sorted({"dataset", "seeds", *api.Options.__annotations__} - {"methods"})
# In a study's file, these are relative to it.
FILES = (
    "dataset",
    "data",
    "images",
    "gold",
    "train_list",
    "corrections",
    "open_data",
    "noise_matrix",
    "weights",
)
# The options that say where a run trains, and so hold for a source as well.
MACHINE = ("plugins", "jobs", "device", "on", "partition", "gpus", "time", "array_size", "sbatch")


def run_study(
    name: str | Path, given: dict[str, Any], out: Path | None, *, wandb: str | None, wait: bool, quiet: bool
) -> pd.DataFrame:
    study, file = load_study(name)
    for metric in study.metrics:
        require_choice(f"Study {name}: a metric", metric, list(SHORT_NAMES))
    common = {"wait": wait, "feature_maps": study.feature_maps}
    requests = {
        title: _request(_beside(file, study.options | task) | given, common, name)
        for title, task in study.tasks.items()
    }
    first = next(iter(requests.values()))
    if stray := first.changes.keys() - {"training", *(row.method for row in study.rows.values())}:
        raise ValueError(f"--set: '{min(stray)}' is not a method of this study.")
    stem = f"{file.stem}-{first.tasks.source.name}-{Path(first.preset).stem}"
    out, rows = out or Path("runs", stem), study.rows

    def planned(rows: dict[str, Row]) -> dict[str, dict[str, list[Run]]]:
        return {task: {title: _plan(r, row) for title, row in rows.items()} for task, r in requests.items()}

    if study.source:
        others = planned({title: row for title, row in rows.items() if SOURCE not in row.settings.values()})
        check_tasks(_distinct(others))
        machine = {key: value for key, value in given.items() if key in MACHINE}
        request = _request(_beside(file, study.source.options) | machine, {}, name)
        export = str(_export_of(study.source, request, out, quiet))
        rows = {title: _with_source(row, export) for title, row in rows.items()}
    by_task = planned(rows)
    runs = _distinct(by_task)
    _borrow(runs, out)
    return run_grid(runs, first, out, wandb=wandb, quiet=quiet, outline=_outline(study, by_task))


def _beside(file: Path, options: dict[str, Any]) -> dict[str, Any]:
    def found(value: Any) -> Any:
        is_file = (
            isinstance(value, str) and value not in presets.built_in() and (file.parent / value).exists()
        )
        return str(file.parent / value) if is_file else value

    paths = {
        key: found(v) for key, v in options.items() if key in (*FILES, "preset") and str(v) not in CATALOGUE
    }
    plugins = options.get("plugins", [])
    listed = [found(plugin) for plugin in ([plugins] if isinstance(plugins, str) else plugins)]
    return options | paths | {"plugins": listed}


def _request(options: dict[str, Any], common: dict[str, Any], name: str | Path) -> Request:
    for key in options:
        require_choice(f"Study {name}: an option", key, OPTIONS)
    if "dataset" not in options:
        raise ValueError(f"Study {name} names no data set. Give it the option dataset, or pass --dataset.")
    usual: dict[str, Any] = {"usual": api.GRID, "seeds": api.SEEDS}
    return read_request(**usual | options | common)


def _plan(request: Request, row: Row) -> list[Run]:
    """A row is its method under `--set`, so equal settings give equal runs in every study."""
    settings = request.changes.get(row.method, {}) | row.settings
    changes = {"training": request.changes["training"], row.method: settings}
    return plan(replace(request, methods=[row.method], changes=changes))


def _distinct(by_task: dict[str, dict[str, list[Run]]]) -> list[Run]:
    """Each run once, and a whole column before the next."""
    columns = (zip(*rows.values(), strict=False) for rows in by_task.values())
    in_order = [run for column in columns for runs in column for run in runs]
    rest = [run for rows in by_task.values() for runs in rows.values() for run in runs]
    return list({run.key: run for run in in_order + rest}.values())


def _with_source(row: Row, export: str) -> Row:
    settings = {name: export if value == SOURCE else value for name, value in row.settings.items()}
    return Row(method=row.method, settings=settings)


def _export_of(source: Source, request: Request, out: Path, quiet: bool) -> Path:
    """Train the source, and give its export a name that stays the same in tables."""
    run, *more = _plan(request, source)
    if more:
        raise ValueError(f"A study's source must be one run, not {1 + len(more)}: give one α, β and seed.")
    (record,) = Grid([run], out / "source", request, messages(quiet)).records()
    if not (made := out / "source" / records.export_of(record, source.export)).exists():
        raise ValueError(f"The study's source made no export '{source.export}'. {record.get('error', '')}")
    with written_atomically(
        kept := out / "source" / f"source-{records.slug(source.export)}.safetensors"
    ) as draft:
        shutil.copyfile(made, draft)
    return kept.resolve()


def _borrow(runs: Sequence[Run], out: Path) -> None:
    neighbours = [found.parent for found in sorted(out.resolve().parent.glob("*/records"))]
    for run in runs:
        if (own := records.read_one(out, run.identity)) and records.is_whole(own, out, run.extras):
            continue
        for folder in neighbours:
            # Tuning stores no test scores.
            record = records.read_one(folder, run.identity)
            if record and records.is_whole(record, folder, run.extras) and "test_acc" in record["scores"]:
                copy_run(record, folder, out)
                break


def _outline(study: Study, by_task: dict[str, dict[str, list[Run]]]) -> Outline:
    parts = []
    for title, rows in by_task.items():
        runs = [run.identity for runs in rows.values() for run in runs]
        cells = sorted({(run["alpha"], run["beta"]) for run in runs})
        labels = {row: label(runs[0].identity) for row, runs in rows.items()}
        parts.append(Part(title, runs[0]["setup"], runs[0]["development"], cells, labels))
    series = [
        Series(list(sweep.vary), {title: list(point.values()) for title, point in sweep.points().items()})
        for sweep in study.sweeps
    ]
    return Outline(study.title, study.metrics, study.reference, study.paper_table, parts, series)
