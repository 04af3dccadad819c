"""Decodes images once, into arrays on disk."""

import hashlib
import os
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock
from PIL import Image

from .sources import Item

FORMAT = 1
THUMBNAIL_SIDE = 32


def cache_root() -> Path:
    return Path(os.environ.get("MIXNOISE_CACHE") or platformdirs.user_cache_dir("mixnoise")).expanduser()


def decoded(items: Sequence[Item], *, side: int, mode: str) -> tuple[Path, str]:
    """The folder that holds `images.npy` and `thumbnails.npy`, and the fingerprint of their source."""
    listing = [FORMAT, side, mode, [(item.location, item.stamp) for item in items]]
    folder = cache_root().resolve() / "decoded" / hashlib.sha256(repr(listing).encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = folder.with_suffix(".part")
            draft.mkdir(exist_ok=True)
            try:
                _decode_into(draft, items, side, mode)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder, (folder / "fingerprint").read_text()


def _decode_into(folder: Path, items: Sequence[Item], side: int, mode: str) -> None:
    channels = Image.getmodebands(mode)
    arrays = [
        np.lib.format.open_memmap(folder / f"{name}.npy", "w+", np.uint8, (len(items), n, n, channels))
        for name, n in (("images", side), ("thumbnails", THUMBNAIL_SIDE))
    ]
    unreadable = []

    def decode(row: int, item: Item) -> bytes:
        try:
            with item.open() as stored:
                if stored.mode.startswith(("I", "F")):
                    raise ValueError("more than 8 bits a channel")
                image = stored.convert(mode)
        except (OSError, ValueError, zipfile.BadZipFile, zlib.error, Image.DecompressionBombError) as error:
            unreadable.append(f"  {item.location}: {error}")
            return b""
        for array in arrays:
            resized = image.resize(array.shape[1:3], Image.Resampling.BILINEAR)
            array[row] = np.asarray(resized).reshape(array.shape[1:])
        return hashlib.sha256(
            f"{item.class_name}/{item.name}{image.size}".encode() + image.tobytes()
        ).digest()

    # Pillow and hashlib release the interpreter lock, so threads use every core.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        digests = list(pool.map(decode, range(len(items)), items))
    if unreadable:
        raise ValueError(
            "\n".join(["Cannot read these images. Replace or remove them:", *sorted(unreadable)])
        )
    for array in arrays:
        array.flush()
    (folder / "fingerprint").write_text(hashlib.sha256(b"".join(digests)).hexdigest()[:16])
