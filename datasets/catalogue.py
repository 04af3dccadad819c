"""The data sets that are known by name."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from .cache import decoded
from .dataset import Dataset
from .download import Download
from .sources import Item, class_folders


@dataclass(frozen=True)
class Description:
    summary: str
    classes: tuple[str, ...]
    open_classes: tuple[str, ...]
    """Those of `classes` that only ever appear as open-set noise."""
    items: Callable[[Path | None], AbstractContextManager[list[Item]]]
    fingerprint: str
    mode: str = "RGB"
    mirror_safe: bool = True
    """False when a mirror image may belong to another class, as with digits."""
    preset: str | None = None
    """The default preset, where it does not depend on the device."""


KATHER_CLASSES = (
    "01_TUMOR",
    "02_STROMA",
    "03_COMPLEX",
    "04_LYMPHO",
    "05_DEBRIS",
    "06_MUCOSA",
    "07_ADIPOSE",
    "08_EMPTY",
)
KATHER_ARCHIVE = Download(
    "https://zenodo.org/record/53169/files/Kather_texture_2016_image_tiles_5000.zip",
    "936d0b95ae0f04f1f7b18a2b7e8c55776c3e887d102f645bcee752d1a6626a32",
)


def _kather(path: Path | None) -> AbstractContextManager[list[Item]]:
    archive = KATHER_ARCHIVE.file_name
    names = ("kather5k", "kather", archive.removesuffix(".zip"), archive)
    if path is not None:
        path = _first_inside(path, names) or path
    elif collection := os.environ.get("MIXNOISE_DATA"):
        root = Path(collection).expanduser()
        if not root.is_dir():
            raise FileNotFoundError(f"MIXNOISE_DATA is {collection}, which is not a folder.")
        path = root if (root / KATHER_CLASSES[0]).is_dir() else _first_inside(root, names)
    return class_folders(path or KATHER_ARCHIVE.fetch(), KATHER_CLASSES)


def _first_inside(folder: Path, names: Sequence[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).exists()), None)


@contextmanager
def _digits(path: Path | None) -> Iterator[list[Item]]:
    if path is not None:
        raise ValueError("digits comes with scikit-learn and takes no --data.")
    import sklearn
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = (digits.images * 255 / 16).round().astype(np.uint8)
    yield [
        Item(str(label), str(row), f"digit {row}", sklearn.__version__, partial(Image.fromarray, pixels[row]))
        for row, label in enumerate(digits.target)
    ]


CATALOGUE = {
    "kather": Description(
        "5,000 colorectal histology tiles (Kather et al. 2016, CC BY 4.0)",
        KATHER_CLASSES,
        ("05_DEBRIS", "07_ADIPOSE", "08_EMPTY"),
        _kather,
        fingerprint="b2524b686ef514bc",
    ),
    "digits": Description(
        "1,797 handwritten digits of 8 × 8 pixels, from scikit-learn (Alpaydin and Kaynak 1998)",
        tuple("0123456789"),
        tuple("789"),
        _digits,
        fingerprint="c3e5f9428b76f36e",
        mode="L",
        mirror_safe=False,
        preset="demo",
    ),
}


def describe(name: str) -> Description:
    if name not in CATALOGUE:
        raise ValueError(
            f"Unknown data set '{name}'. Choose from {', '.join(CATALOGUE)}; a local copy goes in --data."
        )
    return CATALOGUE[name]


def load(
    name: str, *, side: int, path: str | Path | None = None, open_classes: Sequence[str] | None = None
) -> Dataset:
    """The data set at `side` × `side` pixels, from `path`, else `MIXNOISE_DATA`, else its download."""
    about = describe(name)
    held_out = set(about.open_classes if open_classes is None else open_classes)
    if unknown := sorted(held_out - set(about.classes)):
        raise ValueError(
            f"--open-classes: {name} has no class {', '.join(unknown)}. It has {', '.join(about.classes)}."
        )
    known = tuple(c for c in about.classes if c not in held_out)
    if len(known) < 2:
        raise ValueError("--open-classes must leave at least two known classes.")
    with about.items(None if path is None else Path(path).expanduser()) as items:
        folder, fingerprint = decoded(items, side=side, mode=about.mode)
    label_of = {class_name: label for label, class_name in enumerate(known)}
    return Dataset(
        name=name,
        classes=known,
        open_classes=tuple(sorted(held_out)),
        labels=np.array([label_of.get(item.class_name, -1) for item in items], dtype=np.int64),
        fingerprint=fingerprint,
        is_reference=fingerprint == about.fingerprint,
        folder=folder,
    )
