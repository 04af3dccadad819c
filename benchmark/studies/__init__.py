"""Studies: TOML files that name a table's rows and tasks, or a sweep."""

import tomllib
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, model_validator

FOLDER = Path(__file__).parent
SOURCE = "{source}"


class Row(BaseModel, extra="forbid"):
    method: str
    settings: dict[str, Any] = {}


class Sweep(Row):
    vary: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1, max_length=2)]
    """The first setting runs along the axis, and a second gives one line for each of its values."""

    def points(self) -> dict[str, dict[str, Any]]:
        """The varied settings, by the title of their row."""
        combinations = (dict(zip(self.vary, values, strict=True)) for values in product(*self.vary.values()))
        return {f"{self.method}, " + ", ".join(f"{k}={v}" for k, v in c.items()): c for c in combinations}


class Source(Row):
    """A run that goes first, so that rows can use one of its exports."""

    export: str
    options: dict[str, Any]


class Study(BaseModel, extra="forbid"):
    title: str
    metrics: Annotated[list[str], Field(min_length=1)] = ["test_acc"]
    reference: str | None = None
    paper_table: int | None = None
    feature_maps: bool = False
    options: dict[str, Any] = {}
    tasks: Annotated[dict[str, dict[str, Any]], Field(min_length=1)] = {"": {}}
    rows: dict[str, Row] = {}
    sweeps: list[Sweep] = []
    source: Source | None = None

    @model_validator(mode="after")
    def _with_the_sweeps_rows(self) -> "Study":
        for sweep in self.sweeps:
            for title, point in sweep.points().items():
                row = Row(method=sweep.method, settings=sweep.settings | point)
                if self.rows.setdefault(title, row) != row:
                    raise ValueError(f"two rows would be called '{title}'; put them in separate studies")
        if any("seeds" in task for task in self.tasks.values()):
            raise ValueError("all tasks share the seeds, so give them under [options]")
        if not self.rows:
            raise ValueError("a study needs [rows] or [[sweeps]]")
        if self.reference not in (None, *self.rows):
            raise ValueError(f"the reference must be one of the rows: {', '.join(self.rows)}")
        if not self.source and any(SOURCE in row.settings.values() for row in self.rows.values()):
            raise ValueError(f"a row uses {SOURCE}, but there is no [source]")
        return self


def built_in() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.toml"))


def load_study(name: str | Path) -> tuple[Study, Path]:
    """A built-in study or a file, and where it is."""
    file = FOLDER / f"{name}.toml" if name in built_in() else Path(name).expanduser()
    if not file.is_file():
        raise ValueError(f"Unknown study '{name}'. Choose from {', '.join(built_in())}, or give a TOML file.")
    try:
        return Study.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig"))), file
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"])
        raise ValueError(f"Study {name}: {place}{first['msg'].removeprefix('Value error, ')}.") from None
    except ValueError as error:
        raise ValueError(f"Study {name} is not valid TOML: {error}") from None
