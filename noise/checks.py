"""The checks on what generators are given."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray


def check_rates(alpha: float, beta: float) -> None:
    for name, rate in (("alpha", alpha), ("beta", beta)):
        if not 0 <= rate <= 1:
            raise ValueError(f"{name} is a share from 0 to 1, such as 0.4, not {rate:g}.")


def check_labels(labels: ArrayLike, num_classes: int | None = None) -> tuple[NDArray[np.int64], int]:
    """The labels, and the number of classes: by default one more than the highest label."""
    array = np.asarray(labels)
    if array.ndim != 1 or array.dtype.kind not in "iu" or not len(array) or array.min() < 0:
        raise ValueError("labels must be a list of integers from 0 up.")
    count = int(array.max()) + 1 if num_classes is None else num_classes
    if count < 2:
        raise ValueError("Noise needs at least two classes.")
    if array.max() >= count:
        raise ValueError(f"labels goes up to {array.max()}, but there are only {count} classes.")
    return array.astype(np.int64), count


def check_probabilities(values: ArrayLike, rows: int | None = None) -> NDArray[np.floating]:
    array = np.asarray(values)
    if array.ndim != 2 or array.shape[1] < 2 or rows not in (None, len(array)):
        raise ValueError(f"Expected probabilities for each sample and class, not the shape {array.shape}.")
    if not ((array >= 0).all() and np.allclose(array.sum(1), 1, atol=1e-2)):
        raise ValueError("Each row of probabilities must be at least 0 and add up to 1. Are these logits?")
    return array.astype(np.promote_types(array.dtype, np.float32), copy=False)


def floor(value: float) -> int:
    """0.29 × 100 is 29, not 28."""
    return math.floor(value + 1e-9)
