"""Puts images of more than 8 bits on one scale, since brightness can be what marks a class."""

import numpy as np
from numpy.typing import NDArray

FLAT, WIDENED = 16, 64
LEVELS = np.arange(256)


def shared_scale(levels: NDArray[np.float64]) -> list[float]:
    """The stored value of each 8-bit level, by the mean of the scales of images with these ranges.

    That is linear where the ranges agree. Where they differ it still rises, and gives each its share of the
    levels, so that 12-bit files are not black among 16-bit ones. It is empty if no image is deep.
    """
    ranges = levels[~np.isnan(levels[:, 0])]
    if not len(ranges) or ranges.min() == ranges.max():
        return []
    ranges = np.vstack([ranges[ranges[:, 1] > ranges[:, 0]], [ranges.min(), ranges.max()]])
    order = ranges.argsort(None)
    knots, slopes = ranges.ravel()[order], ([1, -1] / np.diff(ranges)).ravel()[order].cumsum()
    curve = np.append(0, (slopes[:-1] * np.diff(knots)).cumsum()) * 255 / len(ranges)
    return list(map(float, np.interp(LEVELS, curve, knots)))


def rescale(images: NDArray[np.uint8], levels: NDArray[np.float64], scale: list[float]) -> None:
    """Move each deep image from its own range to `scale`."""
    for row in np.flatnonzero(~np.isnan(levels[:, 0])) if scale else ():
        low, high = levels[row]
        table = np.interp(np.linspace(low, high, 256), scale, LEVELS)
        # An image unlike all others would come out flat.
        if high > low and table[224] - table[32] < FLAT:
            table = np.linspace(0, WIDENED, 256) + np.clip(table[128] - WIDENED / 2, 0, 255 - WIDENED)
        images[row] = table.round().astype(np.uint8)[images[row]]
