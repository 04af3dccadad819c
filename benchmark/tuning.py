"""Searches the methods' declared settings with Optuna, and writes the best as a preset."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from mixnoise.methods import Between, registered, search_space

from .grid.plan import Run, plan
from .grid.request import Request
from .grid.runner import Grid, messages
from .presets import built_in
from .results.files import csv_text, write_text

SCORES = ("val_acc", "dev_acc")
RANDOM_TRIALS = 4
ATTEMPTS_AT_A_NEW_POINT = 50


class Search:
    """One method's trials. The first is its present settings, so tuning never returns worse ones.

    The sampler is seeded and finished runs are reused, so a repeated command soon finds where it stopped.
    """

    def __init__(self, space: dict[str, Sequence[Any] | Between]) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=RANDOM_TRIALS)
        self._study, self._space = optuna.create_study(direction="maximize", sampler=sampler), space
        self._trial: Any = None
        self.results: list[tuple[dict[str, Any], float | None]] = []

    def ask(self) -> dict[str, Any]:
        if not self.results:
            return {}
        for attempts_left in reversed(range(ATTEMPTS_AT_A_NEW_POINT)):
            self._trial = self._study.ask()
            values = {name: self._suggest(name, search) for name, search in self._space.items()}
            if not attempts_left or all(values != tried for tried, _ in self.results):
                break
            self._report(next(score for tried, score in self.results if tried == values))
        return values

    def _suggest(self, name: str, search: Sequence[Any] | Between) -> Any:
        if not isinstance(search, Between):
            return search[self._trial.suggest_categorical(name, range(len(search)))]
        is_whole = isinstance(search.low, int) and isinstance(search.high, int)
        suggest = self._trial.suggest_int if is_whole else self._trial.suggest_float
        return suggest(name, search.low, search.high, log=search.log)

    def tell(self, values: dict[str, Any], score: float | None) -> None:
        if self._trial is not None:
            self._report(score)
        self.results.append((values, score))

    def _report(self, score: float | None) -> None:
        self._study.tell(self._trial, score or 0.0)

    def best(self) -> int | None:
        """The earliest trial with the highest score."""
        scores = {trial: score for trial, (_, score) in enumerate(self.results) if score is not None}
        return max(scores, key=scores.__getitem__, default=None)


def run_tuning(request: Request, out: Path | None, *, trials: int, score: str, quiet: bool) -> pd.DataFrame:
    if score not in SCORES:
        raise ValueError(f"--score cannot be '{score}'. Choose from {', '.join(SCORES)}.")
    if trials < 1:
        raise ValueError(f"--trials must be at least 1, not {trials}.")
    if find_spec("optuna") is None:
        raise ValueError("tune needs Optuna, which the 'tune' extra installs: pip install optuna")
    start = plan(request)
    out = out or Path("runs", f"{request.dataset}-{start[0].identity['preset']}-tuning")
    searches = _searches(start, request)
    console = messages(quiet)
    for trial in range(trials):
        console.print(f"Trial {trial + 1} of {trials} for {', '.join(searches)}.")
        asked = {name: search.ask() for name, search in searches.items()}
        runs = {name: _runs(request, name, values, is_first=not trial) for name, values in asked.items()}
        # The trials' records get no tables, which would put test scores in view.
        grid = Grid([run for group in runs.values() for run in group], out / "trials", request, console)
        scores = {r["key"]: r["scores"][score] for r in grid.records() if r["status"] == "ok"}
        for name, group in runs.items():
            is_whole = group and all(run.key in scores for run in group)
            searches[name].tell(asked[name], fmean(scores[run.key] for run in group) if is_whole else None)

    frame = pd.DataFrame(
        {"method": name, "trial": trial + 1, score: value, "best": trial == search.best(), "settings": values}
        for name, search in searches.items()
        for trial, (values, value) in enumerate(search.results)
    ).astype({score: float})
    best = dict(zip(frame["method"][frame["best"]], frame["settings"][frame["best"]], strict=True))
    note = f"The best of {trials} trials by {score} on {request.dataset}, seeds {request.seeds}"
    write_text(out / "trials.csv", csv_text(frame.assign(settings=frame["settings"].map(json.dumps))))
    write_text(out / "tuned.toml", _preset_text(request, start[0], best, note))
    console.print(f"Every trial is in {out / 'trials.csv'}. Use the best with --preset {out / 'tuned.toml'}")
    frame.attrs["preset"] = str(out / "tuned.toml")
    return frame


def _searches(runs: list[Run], request: Request) -> dict[str, Search]:
    """For each method with something to search. What `--set` gives stays fixed."""
    searches = {}
    for name, row in {run.row.name: run.row for run in runs if run.row.name in registered()}.items():
        fixed = request.changes.get(name, {})
        if space := {key: s for key, s in search_space(row.settings).items() if key not in fixed}:
            searches[name] = Search(space)
    if not searches:
        raise ValueError("None of these methods has a setting left to search. Declare one with tunable().")
    return searches


def _runs(request: Request, method: str, values: dict[str, Any], *, is_first: bool) -> list[Run]:
    changes = {"training": request.changes["training"], method: request.changes.get(method, {}) | values}
    try:
        return plan(replace(request, methods=[method], changes=changes))
    except ValueError:
        # A drawn value that does not suit this task loses its trial, as a failed run does.
        if is_first:
            raise
        return []


def _preset_text(request: Request, run: Run, best: dict[str, dict[str, Any]], note: str) -> str:
    base = request.preset if request.preset in built_in() else Path(request.preset).expanduser().resolve()
    recipe = asdict(run.recipe)
    tables = {
        "training": {
            key: recipe[key] for key in recipe if f" {key}=" in f" {run.identity['preset_overrides']}"
        }
    }
    for name in dict.fromkeys([*best, *request.changes]):
        if name in registered():
            tables[f"settings.{_toml(name)}"] = request.changes.get(name, {}) | best.get(name, {})
    lines = [f"extends = {_toml(base)}", f"description = {_toml(note)}"]
    for header, values in tables.items():
        if values:
            lines += ["", f"[{header}]", *(f"{key} = {_toml(value)}" for key, value in values.items())]
    return "\n".join([*lines, ""])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps("none" if value is None else value, default=str, ensure_ascii=False)
