"""Writing files safely."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

# A signed number, such as the label -1, is harmless.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with written_atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")


def csv_text(frame: pd.DataFrame) -> str:
    """CSV in which no text cell can be taken for a spreadsheet formula."""
    inert = frame.astype(object).map(
        lambda cell: f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
    )
    return inert.to_csv(index=False, lineterminator="\n")
