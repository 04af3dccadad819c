"""Noise that follows a classifier's doubts. Its probabilities are an argument."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .checks import check_labels, check_probabilities, check_rates, floor
from .mixed import NoisyLabels, mix, unchanged

# The search for PMD's factor covers e to the power of minus this to plus this.
LOG_FACTOR_REACH = 40


def pmd_keep_chances(margins: NDArray[np.float64], kind: int, factor: float) -> NDArray[np.float64]:
    """The chance that a sample takes its likeliest class rather than the runner-up."""
    firmness = {1: (1 + margins**2) / 2, 2: margins**3, 3: (margins + margins**2 + margins**3) / 3}
    if kind not in firmness:
        raise ValueError(f"PMD has the types 1, 2 and 3, not {kind!r}.")
    return np.clip(firmness[kind] / factor, 0, 1)


def pmd(
    probabilities: ArrayLike,
    labels: ArrayLike,
    *,
    kind: int,
    alpha: float,
    beta: float = 0.0,
    pool_size: int = 0,
    rng: np.random.Generator,
) -> NoisyLabels:
    """Polynomial margin diminishing noise of type 1, 2 or 3 (Zhang et al., ICLR 2021).

    Every sample takes one of its two likeliest classes, so the classifier's own errors count as noise.
    The authors' factor is solved for an expected rate of alpha.
    """
    from scipy.optimize import brentq

    check_rates(alpha, beta)
    eta = check_probabilities(probabilities, np.size(labels))
    labels, _ = check_labels(labels, eta.shape[1])
    if alpha == 0:
        return unchanged(labels)
    rows, first = np.arange(len(labels)), eta.argmax(1)
    second = _rivals(eta, first)
    margins = (eta[rows, first] - eta[rows, second]).astype(np.float64)

    def rate(log_factor: float) -> float:
        keep = pmd_keep_chances(margins, kind, np.exp(log_factor))
        return float(1 - np.mean(keep * (first == labels) + (1 - keep) * (second == labels)))

    least, most = rate(-LOG_FACTOR_REACH), rate(LOG_FACTOR_REACH)
    if not least <= alpha <= most:
        raise ValueError(
            f"PMD noise cannot reach alpha={alpha:g}: with this classifier it runs from {least:.3f}, its own "
            f"error rate, to {most:.3f}. Choose an alpha between them, or the noise 'classifier'."
        )
    factor = np.exp(brentq(lambda x: rate(x) - alpha, -LOG_FACTOR_REACH, LOG_FACTOR_REACH))
    drawn = np.where(rng.random(len(labels)) < pmd_keep_chances(margins, kind, factor), first, second)
    return mix(labels, drawn, beta=beta, pool_size=pool_size, rng=rng)


def classifier_based(
    probabilities: ArrayLike,
    labels: ArrayLike,
    *,
    alpha: float,
    beta: float = 0.0,
    pool_size: int = 0,
    rng: np.random.Generator,
) -> NoisyLabels:
    """The ⌊αN⌋ samples with the strongest rival class take that class (Chen et al., AAAI 2021).

    `probabilities` is the classifier's output averaged over its training epochs.
    """
    check_rates(alpha, beta)
    mean = check_probabilities(probabilities, np.size(labels))
    labels, _ = check_labels(labels, mean.shape[1])
    rivals = _rivals(mean, labels)
    picked = np.argsort(-mean[np.arange(len(labels)), rivals], kind="stable")[: floor(alpha * len(labels))]
    drawn = labels.copy()
    drawn[picked] = rivals[picked]
    return mix(labels, drawn, beta=beta, pool_size=pool_size, rng=rng)


def _rivals(probabilities: NDArray[np.floating], classes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each sample's likeliest class other than the one in `classes`."""
    return np.asarray(
        np.where(np.arange(probabilities.shape[1]) == classes[:, None], -1, probabilities).argmax(1)
    )
