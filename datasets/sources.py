"""Lists the images in a folder or a zip archive, without decoding them."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath

from PIL import Image

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True)
class Item:
    """One image that is yet to be decoded."""

    class_name: str
    name: str
    """Without the file's suffix, so that the order does not depend on the format."""
    location: str
    stamp: str
    """Changes whenever the content may have."""
    open: Callable[[], Image.Image]


@contextmanager
def class_folders(path: Path, classes: Sequence[str]) -> Iterator[list[Item]]:
    """The images in folders named after `classes`, in a zip archive or up to three levels down a folder."""
    if path.is_dir():
        yield _checked(path, classes, list(_folder_items(path, classes)))
    elif not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Give --data a folder or a zip archive.")
    elif not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is neither a folder nor a whole zip archive.")
    else:
        with zipfile.ZipFile(path) as archive:
            yield _checked(path, classes, list(_archive_items(archive, classes)))


def _class_of(file: PurePosixPath, classes: Sequence[str]) -> str | None:
    if file.name.startswith(".") or file.suffix.lower() not in IMAGE_SUFFIXES:
        return None
    return next((name for name in classes if name.casefold() == file.parent.name.casefold()), None)


def _folder_items(root: Path, classes: Sequence[str]) -> Iterator[Item]:
    # Unlike rglob, a fixed depth follows linked folders and cannot wander through a whole disk.
    for pattern in ("*/*", "*/*/*", "*/*/*/*"):
        found = [
            (file, class_name)
            for file in root.resolve().glob(pattern)
            if (class_name := _class_of(PurePosixPath(file.as_posix()), classes))
        ]
        for file, class_name in found:
            stat = file.stat()
            stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            yield Item(class_name, file.stem, str(file), stamp, partial(Image.open, file))
        if found:
            return


def _archive_items(archive: zipfile.ZipFile, classes: Sequence[str]) -> Iterator[Item]:
    def open_member(member: zipfile.ZipInfo) -> Image.Image:
        return Image.open(BytesIO(archive.read(member)))

    for member in archive.infolist():
        file = PurePosixPath(member.filename.replace("\\", "/"))
        if class_name := _class_of(file, classes):
            location = f"{Path(str(archive.filename)).resolve()}:{file}"
            stamp = f"{member.file_size} {member.CRC}"
            yield Item(class_name, file.stem, location, stamp, partial(open_member, member))


def _checked(path: Path, classes: Sequence[str], items: list[Item]) -> list[Item]:
    if missing := sorted(set(classes) - {item.class_name for item in items}):
        raise ValueError(f"{path} has no images in the class folders {', '.join(missing)}.")
    by_name: dict[tuple[str, str], Item] = {}
    for item in items:
        first = by_name.setdefault((item.class_name, item.name), item)
        if first is not item:
            raise ValueError(
                f"{first.location} and {item.location} are two copies of one image, "
                "which could end up in both training and test. Keep one."
            )
    return [by_name[key] for key in sorted(by_name)]
