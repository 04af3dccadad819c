"""The cache: folders that are written once, whole, and then only read."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

FORMAT = 3


def cache_root() -> Path:
    return Path(os.environ.get("MIXNOISE_CACHE") or platformdirs.user_cache_dir("mixnoise")).expanduser()


def cached(kind: str, key: Any, fill: Callable[[Path], None]) -> Path:
    """The folder for `key`, which `fill` writes if no command has done so yet."""
    folder = cache_root().resolve() / kind / hashlib.sha256(repr([FORMAT, key]).encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = folder.with_suffix(".part")
            draft.mkdir(exist_ok=True)
            try:
                fill(draft)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder


def require_room(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"These images need {size / 1e9:.1f} GB in the cache, but {cache_root()} has {free / 1e9:.1f} GB "
            "free. Empty it, point MIXNOISE_CACHE at a larger disk, or lower training.image_size."
        )


@contextmanager
def appending(
    file: Path, shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[Callable[[NDArray[Any]], Any]]:
    """A function that writes the next rows of an .npy file. A mapped file would crash on a full disk."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with file.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        yield lambda rows: stream.write(np.ascontiguousarray(rows, dtype).data)
