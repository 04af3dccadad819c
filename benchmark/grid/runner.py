"""Runs what is missing from a grid, and keeps the output folder up to date."""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd
import torch
from rich.console import Console

from ..results import records
from ..results.comparison import label
from ..results.records import Record
from ..results.report import HEADLINE, Report, require_choice, write_views
from ..results.tracking import Tracker
from .plan import Run, check_tasks
from .progress import GridProgress
from .workers import assign_devices, run_all


def run_grid(
    runs: Sequence[Run],
    out: Path,
    *,
    devices: list[torch.device],
    jobs: int | None,
    reference: str | None,
    wandb: str | None,
    quiet: bool,
) -> pd.DataFrame:
    console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
    stored = records.read_all(out)
    about, wanted = runs[0].identity, {run.key for run in runs}
    if reference is not None:
        peers = [run.identity for run in runs] + [r for r in stored if r["setup"] == about["setup"]]
        names = sorted({name.casefold() for peer in peers for name in (peer["method"], label(peer))})
        require_choice("--reference", reference.casefold(), names)
    done = {r["key"]: r for r in stored if r["key"] in wanted and r["status"] == "ok"}
    missing = [run for run in runs if run.key not in done]
    workers = assign_devices(devices, jobs, missing)
    check_tasks(missing)
    _check_writable(out)
    console.print(_announcement(runs, len(done), workers, devices[0]))

    # Undoing an edit to a method brings its earlier records back into the tables.
    shown = {record["key"] for record in records.current(stored)}
    for key in done.keys() - shown:
        records.write(out, done[key])

    with ExitStack() as stack:
        tracker = None
        if wandb is not None:
            group = f"{about['dataset']}-{about['preset']}-{about['setup'][:6]}"
            tracker = stack.enter_context(closing(Tracker(wandb, out, group)))
        fresh = stack.enter_context(closing(_train(missing, workers, out, reference, console)))
        for record in chain(list(done.values()), fresh):
            done[record["key"]] = record
            if tracker:
                tracker.log_run(record)

        ours = [c for c in write_views(out, reference=reference) if c.about["setup"] == about["setup"]]
        frame = records.frame(done.values())
        if not quiet:
            Report(ours).show()
        console.print(f"\nRecords, runs.csv and tables.md, .csv and .tex are in {out}")
        if tracker:
            tables = {"table": Report(ours).frame(), "table_val": Report(ours, HEADLINE, "val").frame()}
            tracker.log_tables(tables | {"runs": frame.drop(columns="error")})
            console.print(tracker.finish())
    if failed := (frame["status"] != "ok").sum():
        console.print(
            f"{failed} of {len(frame)} runs failed. Their records hold the causes; a rerun retries them."
        )
    frame.attrs["out"] = str(out)
    return frame


def _check_writable(out: Path) -> None:
    try:
        (out / "records").mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out / "records").close()
    except OSError as error:
        raise OSError(f"--out: cannot write to {out}: {error.strerror}.") from error


def _announcement(
    runs: Sequence[Run], finished: int, workers: list[torch.device], device: torch.device
) -> str:
    recipe, dataset = runs[0].recipe, runs[0].dataset
    to_do = f"{len(runs) - finished} to train, {len(workers)} at a time" if workers else "nothing to train"
    return (
        f"Preset {runs[0].identity['preset']} on {'GPU' if device.type == 'cuda' else 'CPU'}: "
        f"{recipe.backbone}, {recipe.image_size} px, {recipe.epochs} epochs. "
        f"{dataset.name}: {len(dataset.labels):,} images, {len(dataset.classes)} known classes.\n"
        f"{len(runs)} run{'s' * (len(runs) > 1)}: {finished} already finished, {to_do}."
    )


def _train(
    runs: Sequence[Run], workers: list[torch.device], out: Path, reference: str | None, console: Console
) -> Generator[Record, None, None]:
    checkpoints = out / "checkpoints"
    progress = GridProgress(runs, len(workers), console)
    left_in_column = Counter((run.alpha, run.beta) for run in runs)
    with progress.bar, closing(run_all(runs, workers, checkpoints)) as events:
        for run, event in events:
            if isinstance(event, int):
                progress.epoch_done(run, event)
                continue
            record = records.write(out, run.identity | event | {"finished": records.now()})
            if record["status"] == "ok":
                (checkpoints / f"{run.key}.pt").unlink(missing_ok=True)
            progress.run_done(run, record)
            left_in_column[run.alpha, run.beta] -= 1
            if not left_in_column[run.alpha, run.beta] and left_in_column.total():
                write_views(out, reference=reference)
            yield record
