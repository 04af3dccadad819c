"""Lists a folder per class, on disk or in a zip archive."""

import os
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .images import is_dicom
from .listing import SPLIT_NAMES, Listing, Member, of_files, some_of, stamp_of

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2", ".pgm", ".ppm"),
    # The last two may prove unreadable, which beats passing over a phone's photographs.
    *(".dcm", ".dicom", ".avif", ".heic"),
)
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "dicomdir"}

Parts = tuple[str, ...]


class Tree:
    """The files under a folder or in a zip archive, as the parts of their relative paths."""

    def __init__(self, path: Path) -> None:
        self.path, self._root = path, str(path.resolve())
        self._members: dict[Parts, str] | None = None
        if path.is_dir():
            files = list(_walk(self._root, (), frozenset()))
        elif not path.exists():
            raise FileNotFoundError(f"{path} does not exist.")
        elif not zipfile.is_zipfile(path):
            raise ValueError(f"{path} is neither a folder nor a whole zip archive.")
        else:
            with zipfile.ZipFile(path) as archive:
                names = [member.filename for member in archive.infolist() if not member.is_dir()]
            self._members = {tuple(name.replace("\\", "/").split("/")): name for name in names}
            files = [parts for parts in self._members if not any(map(_is_clutter, parts))]
        self.images: list[Parts] = []
        self.others: list[Parts] = []
        # Without the suffix, so that the order does not depend on the format.
        for parts in sorted(files, key=lambda parts: (*parts[:-1], stem(parts[-1]), parts[-1])):
            (self.images if self._is_image(parts) else self.others).append(parts)

    def _is_image(self, parts: Parts) -> bool:
        if parts[-1].lower().endswith(IMAGE_SUFFIXES):
            return True
        # Scanners write DICOM without a suffix.
        if self._members is not None or not Path(self._root, *parts).is_file():
            return False
        with Path(self._root, *parts).open("rb") as file:
            return is_dicom(file)

    def listing(self, files: Sequence[Parts], labels: Sequence[str], **more: Any) -> Listing:
        more["written"] = ["/".join(parts) for parts in files]
        if self._members is None:
            return of_files([os.sep.join([self._root, *parts]) for parts in files], labels, **more)  # noqa: PTH118
        members = [Member(self._root, self._members[parts]) for parts in files]
        return Listing(
            names=[":".join(member) for member in members],
            labels=labels,
            pictures=members.__iter__,
            stamp=stamp_of([self._root]) + repr(members),
            **more,
        )


def stem(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def _walk(folder: str, above: Parts, visited: frozenset[str]) -> Iterator[Parts]:
    """Follows linked folders, but not round in a circle."""
    if (real := os.path.realpath(folder)) in visited:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_clutter(entry.name):
                continue
            if entry.is_dir():
                yield from _walk(entry.path, (*above, entry.name), visited | {real})
            else:
                yield (*above, entry.name)


def class_folders(path: Path) -> Listing:
    """`CLASS/image` or `SPLIT/CLASS/image`, under any wrapping folders and with any subfolders."""
    tree = Tree(path)
    files, depth = tree.images, 0
    while len(tops := {parts[depth] for parts in files if len(parts) > depth + 1}) == 1:
        depth += 1
    if not tops:
        raise ValueError(
            f"{path} has {'no class folders' if files else 'no images'}. "
            "Give a folder with one folder of images per class, or a table of images and labels."
        )
    split_folders = sorted(top for top in tops if top.casefold() in SPLIT_NAMES)
    if split_folders and (strays := sorted(tops.difference(split_folders))):
        raise ValueError(
            f"{path} has {some_of(split_folders)} beside {some_of(strays)}. "
            "Keep only train, val and test folders at that level, or only class folders."
        )
    class_depth = depth + bool(split_folders)
    kept = [parts for parts in files if len(parts) > class_depth + 1]
    loose = [parts for parts in files if len(parts) <= class_depth + 1]
    if not kept:
        raise ValueError(f"{path}: {some_of(split_folders)} must hold one folder of images per class.")
    remarks = [
        f"Passed over {what}: {some_of(['/'.join(parts) for parts in found])}."
        for what, found in (("images outside the class folders", loose), ("other files", tree.others))
        if found
    ]
    return tree.listing(
        kept,
        # macOS stores accents apart from their letters.
        [unicodedata.normalize("NFC", parts[class_depth]) for parts in kept],
        splits=[SPLIT_NAMES[parts[depth].casefold()] for parts in kept] if split_folders else None,
        remarks=tuple(remarks),
    )


def loose_images(path: Path) -> Listing:
    """Every image in a folder or an archive, without labels."""
    tree = Tree(path)
    if not tree.images:
        raise ValueError(f"{path} has no images.")
    return tree.listing(tree.images, [""] * len(tree.images))


def named_folders(path: Path, classes: Sequence[str]) -> Listing:
    """The images in the folders that are named after `classes`, in any letter case."""
    tree, spelling = Tree(path), {name.casefold(): name for name in classes}
    found: dict[tuple[str, str], Parts] = {}
    for parts in tree.images:
        if len(parts) > 1 and (label := spelling.get(parts[-2].casefold())):
            first = found.setdefault((label, stem(parts[-1])), parts)
            if first != parts:
                raise ValueError(
                    f"{path.joinpath(*first)} and {path.joinpath(*parts)} are two copies of one image. "
                    "Keep one."
                )
    if missing := sorted(set(classes) - {label for label, _ in found}):
        raise ValueError(f"{path} has no images in the class folders {', '.join(missing)}.")
    keys = sorted(found)
    return tree.listing([found[key] for key in keys], [label for label, _ in keys])
