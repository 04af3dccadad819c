"""Sets gathered from the web, with noisy training labels and a checked test set."""

import re
from dataclasses import replace
from functools import partial

from ..description import Description, Reading
from ..download import required_copy
from ..folders import Tree, class_folders
from ..listing import SPLIT_NAMES, Listing, of_files, truth_of_test_set

MINI_WEBVISION_CLASSES = 50


def _with_checked_test_set(listing: Listing) -> Listing:
    """The published validation set of WebVision and WebFG is what papers report on."""
    if not listing.splits or set(listing.splits) not in ({"train", "val"}, {"train", "test"}):
        raise ValueError(f"Expected a training set and one held-out set beside {listing.names[0]}.")
    splits = ["train" if part == "train" else "test" for part in listing.splits]
    return replace(listing, splits=splits, true_labels=truth_of_test_set(listing.labels, splits))


def _animals(reading: Reading) -> Listing:
    root = required_copy(reading.data, ("animal10n", "animal-10n"), "its authors at KAIST")
    tree = Tree(root)
    files = [parts for parts in tree.images if len(parts) > 1 and parts[-2].casefold() in SPLIT_NAMES]
    if not files:
        raise FileNotFoundError(f"{root} has no images in training/ and testing/.")
    labels = [parts[-1].partition("_")[0] for parts in files]
    splits = [SPLIT_NAMES[parts[-2].casefold()] for parts in files]
    return _with_checked_test_set(tree.listing(files, labels, splits=splits))


def _webvision(reading: Reading) -> Listing:
    root = required_copy(reading.data, ("webvision", "mini-webvision"), "its authors at ETH Zurich").resolve()
    files, labels, splits = [], [], []
    for part, name, folder in (
        ("train", "train_filelist_google", ""),
        ("val", "val_filelist", "val_images_256"),
    ):
        if not (index := root / "info" / f"{name}.txt").is_file():
            raise FileNotFoundError(f"{index} does not exist.")
        for place, line in enumerate(index.read_text(encoding="utf-8-sig").splitlines(), 1):
            match = re.fullmatch(r"(.+?)\s+(\d+)", line.strip())
            if not match and line.strip():
                raise ValueError(f"{index}, row {place} is not a path and a class number.")
            if match and int(match[2]) < MINI_WEBVISION_CLASSES:
                files.append(str(root / folder / match[1]))
                labels.append(match[2])
                splits.append(part)
    if not files:
        raise ValueError(f"{root / 'info'} lists no image of the first {MINI_WEBVISION_CLASSES} classes.")
    return _with_checked_test_set(of_files(files, labels, splits=splits))


def _webfg(subset: str, reading: Reading) -> Listing:
    names = (f"web-{subset}", f"webfg496/web-{subset}")
    return _with_checked_test_set(class_folders(required_copy(reading.data, names, "WebFG-496's authors")))


SETS = {
    "animal10n": Description("Five pairs of look-alike animals (Song et al. 2019)", _animals, is_noisy=True),
    "mini-webvision": Description(
        "The first 50 classes of WebVision's Google images (Li et al. 2017)", _webvision, is_noisy=True
    ),
} | {
    f"webfg-{subset}": Description(
        f"WebFG-496: {subset} images (Sun et al. 2021)", partial(_webfg, subset), is_noisy=True
    )
    for subset in ("aircraft", "bird", "car")
}
