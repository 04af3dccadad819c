"""The stratified 70/10/20 split."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .dataset import Dataset

TEST_SEED = 0
TEST_PERCENT = 20
VALIDATION_PERCENT = 10
SMALLEST_CLASS = 100 // VALIDATION_PERCENT


@dataclass(frozen=True)
class Split:
    """Rows of a data set, each part in ascending order."""

    train: NDArray[np.int64]
    val: NDArray[np.int64]
    test: NDArray[np.int64]
    pool: NDArray[np.int64]
    """The images of the open-set classes."""


def split(dataset: Dataset, rng: np.random.Generator) -> Split:
    """Split the known classes. `rng` parts training from validation; the test set never changes."""
    members = [np.flatnonzero(dataset.labels == label) for label in range(len(dataset.classes))]
    counts = np.array([len(rows) for rows in members])
    if counts.min() < SMALLEST_CLASS:
        raise ValueError(
            f"Class {dataset.classes[counts.argmin()]} has {counts.min()} images; "
            f"a 70/10/20 split needs at least {SMALLEST_CLASS}."
        )
    test_rng = np.random.default_rng(TEST_SEED)
    train, val, test = [], [], []
    for rows, n_test, n_val in zip(
        members, _shares(counts, TEST_PERCENT), _shares(counts, VALIDATION_PERCENT), strict=True
    ):
        rows = test_rng.permutation(rows)
        rest = rng.permutation(rows[n_test:])
        test.append(rows[:n_test])
        val.append(rest[:n_val])
        train.append(rest[n_val:])
    pool = [np.flatnonzero(dataset.labels < 0)]
    return Split(*(np.sort(np.concatenate(part)) for part in (train, val, test, pool)))


def _shares(counts: NDArray[np.int64], percent: int) -> NDArray[np.int64]:
    # Rounding the running total keeps the overall share right as well as each class's.
    totals: NDArray[np.int64] = -(-counts.cumsum() * percent // 100)
    return np.diff(totals, prepend=0)
