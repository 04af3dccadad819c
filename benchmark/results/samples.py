"""Examples of each noise type, as pointers into this machine's cache."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Example = tuple[NDArray[Any], int, int]
"""Pixels, given label and true label."""


def samples_file(out: Path, setup: str) -> Path:
    return out / ".samples" / f"{setup}.json"


def read_samples(out: Path, setup: str) -> list[list[Example]] | None:
    """The clean, closed-set and open-set examples, or None if the note or the cache is gone."""
    with suppress(OSError, ValueError, EOFError, LookupError):
        samples = json.loads(samples_file(out, setup).read_bytes())
        images = np.load(samples["images"], mmap_mode="r")
        return [[(images[row], given, true) for row, given, true in kind] for kind in samples["examples"]]
    return None
