"""What a method sees of the data: images, observed labels and positions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Views(Protocol):
    """Turns uint8 images, channels last, into network inputs."""

    def plain(self, images: Tensor) -> Tensor: ...

    def weak(self, images: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Batch:
    images: Tensor
    """uint8, B × H × W × C."""
    labels: Tensor
    indices: Tensor
    """Positions in the training set, the same in every epoch: the key to per-sample state."""
    host_indices: NDArray[np.int64]
    """`indices` again, for decisions that must not wait for the device."""
    views: Views

    def __len__(self) -> int:
        return len(self.host_indices)

    def weak(self, rows: Tensor | slice = slice(None)) -> Tensor:
        """The preset's augmentation of `rows`, drawn anew for each sample and each call."""
        return self.views.weak(self.images[rows])

    def plain(self) -> Tensor:
        """The images without augmentation."""
        return self.views.plain(self.images)


class Samples:
    """A set of labelled images that lives on the device."""

    def __init__(
        self, images: Tensor, labels: Tensor, *, views: Views, batch_size: int, rng: np.random.Generator
    ) -> None:
        self._images, self._labels = images, labels
        self._views, self._batch_size, self._rng = views, batch_size, rng

    def __len__(self) -> int:
        return len(self._labels)

    def batches(
        self, indices: Tensor | None = None, *, shuffle: bool = True, batch_size: int | None = None
    ) -> Iterator[Batch]:
        """One pass over `indices`, or over every sample.

        Batch sizes differ by at most one: a last batch of a few samples would spoil batch statistics.
        """
        order = np.arange(len(self)) if indices is None else indices.cpu().numpy()
        if order.dtype == bool:
            order = np.flatnonzero(order)
        if len(order) == 0:
            return
        if shuffle:
            order = self._rng.permutation(order)
        count = -(-len(order) // (batch_size or self._batch_size))
        on_device = torch.from_numpy(order).to(self._images.device).tensor_split(count)
        for rows, host_rows in zip(on_device, np.array_split(order, count), strict=True):
            yield Batch(self._images.index_select(0, rows), self._labels[rows], rows, host_rows, self._views)
