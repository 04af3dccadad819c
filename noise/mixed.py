"""What every generator returns, and the mixing of closed-set with open-set noise."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class NoiseType(IntEnum):
    CLEAN = 0
    CLOSED = 1
    OPEN = 2


@dataclass(frozen=True)
class NoisyLabels:
    """One entry per sample. Indexing selects samples."""

    labels: NDArray[np.int64]
    """As observed."""
    true_labels: NDArray[np.int64]
    """-1 for an open-set sample."""
    pool_rows: NDArray[np.int64]
    """The pool image that replaces the sample's own, or -1."""

    def __getitem__(self, rows: slice | NDArray[np.int64]) -> "NoisyLabels":
        return NoisyLabels(self.labels[rows], self.true_labels[rows], self.pool_rows[rows])

    @property
    def types(self) -> NDArray[np.int64]:
        """A `NoiseType` per sample, derived from the outcome."""
        wrong = np.where(self.true_labels < 0, NoiseType.OPEN, NoiseType.CLOSED)
        return np.where(self.labels == self.true_labels, NoiseType.CLEAN, wrong)

    @property
    def realised_alpha(self) -> float:
        return float(np.mean(self.types != NoiseType.CLEAN))

    @property
    def realised_beta(self) -> float | None:
        """The open-set share of the noisy samples, or None if there are none."""
        noisy = self.types[self.types != NoiseType.CLEAN]
        return float(np.mean(noisy == NoiseType.OPEN)) if len(noisy) else None

    def confusion(self, num_classes: int) -> NDArray[np.int64]:
        """Counts by true class (open-set last) and observed label."""
        counts = np.zeros((num_classes + 1, num_classes), dtype=np.int64)
        np.add.at(counts, (self.true_labels, self.labels), 1)
        return counts


def check_rates(alpha: float, beta: float) -> None:
    for name, rate in (("alpha", alpha), ("beta", beta)):
        if not 0 <= rate <= 1:
            raise ValueError(f"{name} is a share from 0 to 1, such as 0.4, not {rate:g}.")


def mix(
    labels: NDArray[np.int64],
    drawn: NDArray[np.int64],
    *,
    beta: float,
    pool_size: int,
    rng: np.random.Generator,
) -> NoisyLabels:
    """Turn each wrong label in `drawn` into an open-set sample with probability `beta`.

    Such a sample keeps its original label and takes a pool image that no other sample has.
    """
    is_open = (drawn != labels) & (rng.random(len(labels)) < beta)
    if is_open.sum() > pool_size:
        raise ValueError(
            f"This noise needs {is_open.sum()} open-set images, but the pool has {pool_size}. "
            "Lower alpha or beta, or hold out more classes with --open-classes."
        )
    pool_rows = np.full(len(labels), -1)
    pool_rows[is_open] = rng.permutation(pool_size)[: is_open.sum()]
    return NoisyLabels(np.where(is_open, labels, drawn), np.where(is_open, -1, labels), pool_rows)
