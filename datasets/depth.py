"""Puts images of more than 8 bits on one scale, since brightness can be what marks a class."""

import numpy as np
from numpy.typing import NDArray

FLAT, WIDENED = 16, 64


def share_one_scale(images: NDArray[np.uint8], levels: NDArray[np.float64]) -> None:
    """Move each image from its own range, in `levels`, to the mean of all images' scales.

    That is linear where the ranges agree. Where they differ it still rises, and gives each its share of the
    levels, so that 12-bit files are not black among 16-bit ones.
    """
    deep = np.flatnonzero(~np.isnan(levels[:, 0]))
    if not len(deep):
        return
    ranges = np.vstack([levels[deep], [levels[deep].min(), levels[deep].max()]])
    ranges = ranges[ranges[:, 1] > ranges[:, 0]]
    if not len(ranges):
        return
    order = ranges.argsort(None)
    knots, slopes = ranges.ravel()[order], ([1, -1] / np.diff(ranges)).ravel()[order].cumsum()
    curve = np.append(0, (slopes[:-1] * np.diff(knots)).cumsum()) * 255 / len(ranges)
    for row in deep:
        low, high = levels[row]
        table = np.interp(np.linspace(low, high, 256), knots, curve)
        # An image unlike all others would come out flat.
        if high > low and table[224] - table[32] < FLAT:
            table = np.linspace(0, WIDENED, 256) + np.clip(table[128] - WIDENED / 2, 0, 255 - WIDENED)
        images[row] = table.round().clip(0, 255).astype(np.uint8)[images[row]]
