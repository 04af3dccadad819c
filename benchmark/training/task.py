"""One seed's split and noise: the task that every method gets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mixnoise.datasets import Dataset, Split, split
from mixnoise.noise import GENERATORS, NoisyLabels

from .streams import Stream, stream


@dataclass(frozen=True)
class NoisyTask:
    dataset: Dataset
    split: Split
    train: NoisyLabels
    val: NoisyLabels

    def images(self, rows: NDArray[np.int64], noisy: NoisyLabels) -> NDArray[np.uint8]:
        """The images of `rows`, with those of open-set samples replaced."""
        rows, replaced = rows.copy(), noisy.pool_rows >= 0
        rows[replaced] = self.split.pool[noisy.pool_rows[replaced]]
        return self.dataset.images[rows]


def make_task(dataset: Dataset, *, noise: str, alpha: float, beta: float, seed: int) -> NoisyTask:
    parts = split(dataset, stream(seed, Stream.SPLIT))
    rows, train = np.concatenate([parts.train, parts.val]), slice(len(parts.train))
    noisy = GENERATORS[noise](
        dataset.thumbnails[rows],
        dataset.labels[rows],
        alpha=alpha,
        beta=beta,
        pool_size=len(parts.pool),
        rng=stream(seed, Stream.NOISE),
        reference=train,
    )
    return NoisyTask(dataset, parts, noisy[train], noisy[train.stop :])
