"""Passes over images that may be too many to hold as floating-point numbers."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

VALUES_AT_ONCE = 2**20


class Images(Protocol):
    """An array, or anything that gives one for a list of rows."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray[Any]: ...


def flat_chunks(images: Images, rows: NDArray[np.int64]) -> Iterator[tuple[NDArray[np.int64], NDArray[Any]]]:
    """A few of `rows` at a time, with their images flattened."""
    step = max(1, VALUES_AT_ONCE // int(np.prod(images.shape[1:])))
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        yield part, images[part].reshape(len(part), -1)


def channel_moments(images: Images, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """Mean and deviation of each channel, which is last. A constant channel's deviation counts as 1.

    A grey image without a channel axis has one channel; a feature vector has one for each feature.
    """
    channels = 1 if len(images.shape) == 3 else images.shape[-1]
    sums = np.zeros((2, int(np.prod(images.shape[1:]))))
    # Squares about a typical value keep their precision where the mean dwarfs the spread.
    origin = images[rows[:1]].reshape(-1, channels)[0].astype(np.float64)
    offset = np.tile(origin, sums.shape[1] // channels)
    for _, chunk in flat_chunks(images, rows):
        centred = chunk - offset.astype(np.promote_types(chunk.dtype, np.float32))
        sums += centred.sum(0), np.einsum("ij,ij->j", centred, centred)
    mean, square = sums.reshape(2, -1, channels).mean(1) / len(rows)
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    return np.stack([origin + mean, np.where(deviation > 0, deviation, 1)])
