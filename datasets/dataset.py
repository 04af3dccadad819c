"""A decoded data set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Dataset:
    """Images and their true labels. The pixels stay on disk, so this is cheap to send to a worker."""

    name: str
    classes: tuple[str, ...]
    open_classes: tuple[str, ...]
    labels: NDArray[np.int64]
    """Positions in `classes`, or -1 for an image of an open-set class."""
    fingerprint: str
    """Of the names and the pixels at their stored size, whatever the file format."""
    is_reference: bool
    """False when the images differ from the published ones, as a lossy or partial copy does."""
    folder: Path

    @property
    def images(self) -> NDArray[np.uint8]:
        """N × side × side × channels, memory-mapped."""
        return self._array("images")

    @property
    def thumbnails(self) -> NDArray[np.uint8]:
        """The images at one fixed size, so that noise drawn from them is the same under every preset."""
        return self._array("thumbnails")

    def _array(self, name: str) -> NDArray[np.uint8]:
        array: NDArray[np.uint8] = np.load(self.folder / f"{name}.npy", mmap_mode="r")
        return array
