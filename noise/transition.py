"""Class-conditional noise: the observed label is drawn from the true class's row of a matrix."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .checks import check_labels, check_rates, floor
from .mixed import NoisyLabels, mix, replaced

Matrix = NDArray[np.float64]
ROW_TOLERANCE = 1e-6


def symmetric_matrix(num_classes: int, alpha: float) -> Matrix:
    """A share alpha of each class goes to the other classes, evenly."""
    check_rates(alpha, 0)
    return np.where(np.eye(num_classes, dtype=bool), 1 - alpha, alpha / max(1, num_classes - 1))


def pair_flip_matrix(num_classes: int, alpha: float) -> Matrix:
    """A share alpha of each class goes to the next one."""
    return asymmetric_matrix(num_classes, alpha, {c: (c + 1) % num_classes for c in range(num_classes)})


def asymmetric_matrix(num_classes: int, alpha: float, targets: Mapping[int, int]) -> Matrix:
    """A share alpha of each class in `targets` goes to its target. The other classes stay clean."""
    check_rates(alpha, 0)
    matrix = np.eye(num_classes)
    for source, target in targets.items():
        if source == target or not 0 <= min(source, target) <= max(source, target) < num_classes:
            raise ValueError(f"{source} → {target} must join two different classes below {num_classes}.")
        matrix[source, [source, target]] = 1 - alpha, alpha
    return matrix


def check_matrix(values: ArrayLike) -> Matrix:
    matrix = np.asarray(values, np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A transition matrix is square, not of the shape {matrix.shape}.")
    for number, row in enumerate(matrix, 1):
        if not ((row >= 0).all() and abs(row.sum() - 1) <= ROW_TOLERANCE):
            raise ValueError(
                f"Row {number} of the transition matrix adds up to {row.sum():.7g}, and its least entry is "
                f"{row.min():g}. A row is one true class's chances: at least 0, and 1 in all."
            )
    return matrix


def draw_rows(chances: Matrix, uniform: NDArray[np.float64]) -> NDArray[np.int64]:
    """One class for each number in [0, 1), from its own row of `chances` or from a single row."""
    cumulative = chances.cumsum(1)
    return np.asarray((cumulative / cumulative[:, -1:] > uniform[:, None]).argmax(1))


def class_conditional(
    labels: ArrayLike, matrix: ArrayLike, *, beta: float = 0.0, pool_size: int = 0, rng: np.random.Generator
) -> NoisyLabels:
    """Row a, column b of `matrix` is the chance that class a is labelled b."""
    check_rates(0, beta)
    matrix = check_matrix(matrix)
    labels, _ = check_labels(labels, len(matrix))
    uniform, drawn = rng.random(len(labels)), labels.copy()
    for label in np.unique(labels):
        drawn[labels == label] = draw_rows(matrix[[label]], uniform[labels == label])
    return mix(labels, drawn, beta=beta, pool_size=pool_size, rng=rng)


def symmetric_inclusive(
    labels: ArrayLike,
    *,
    alpha: float,
    beta: float = 0.0,
    pool_size: int = 0,
    rng: np.random.Generator,
    num_classes: int | None = None,
) -> NoisyLabels:
    """EDM's and CMW-Net's noise: exactly ⌊αN⌋ samples are picked, and the first ⌊β⌊αN⌋⌋ become open-set.

    The others draw any class, their own included, so fewer than α of the labels end up wrong.
    """
    check_rates(alpha, beta)
    labels, num_classes = check_labels(labels, num_classes)
    picked = rng.permutation(len(labels))[: floor(alpha * len(labels))]
    drawn, is_open = labels.copy(), np.zeros(len(labels), bool)
    drawn[picked] = rng.integers(num_classes, size=len(picked))
    is_open[picked[: floor(beta * len(picked))]] = True
    return replaced(labels, drawn, is_open, pool_size, rng)
