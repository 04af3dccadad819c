"""Long-tailed class sizes, as in CMW-Net's experiments."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .checks import check_labels, floor


def long_tail(
    labels: ArrayLike, factor: float, *, rng: np.random.Generator, sizes: ArrayLike | None = None
) -> NDArray[np.int64]:
    """The rows to keep, ascending, so that class sizes fall geometrically by `factor` from head to tail.

    Classes are ranked by `sizes`, by default their counts, and equal ones by number. One that is already
    smaller than its place allows stays whole.
    """
    labels, num_classes = check_labels(labels)
    if not 1 <= factor < math.inf:
        raise ValueError(f"The imbalance is the largest class over the smallest: 1 or more, not {factor:g}.")
    counts = np.bincount(labels)
    if floor(counts.max() / factor) < 1:
        raise ValueError(
            f"An imbalance of {factor:g} empties the last class: the largest has {counts.max()} samples, "
            "so that is the highest imbalance."
        )
    ranked = np.argsort(-(counts if sizes is None else np.asarray(sizes)), kind="stable")
    kept = [
        rng.permutation(np.flatnonzero(labels == label))[
            : floor(counts.max() * factor ** (-rank / (num_classes - 1)))
        ]
        for rank, label in enumerate(ranked)
    ]
    return np.sort(np.concatenate(kept))
