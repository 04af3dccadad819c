"""Instance-dependent mixed noise: Xia et al. (NeurIPS 2020), as ENCOFA's NoisyKather5k uses it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import truncnorm

from .mixed import NoisyLabels, check_rates, mix

RATE_DEVIATION = 0.1


def instance_dependent(
    images: NDArray[Any],
    labels: NDArray[np.int64],
    *,
    alpha: float,
    beta: float = 0.0,
    pool_size: int = 0,
    rng: np.random.Generator,
    reference: slice = slice(None),
) -> NoisyLabels:
    """Instance-dependent noise on a share alpha of the samples, of which a share beta is open-set.

    A wrong label is drawn from a random projection of the image, one projection per true class.
    `images` has channels last and is standardised with the statistics of `images[reference]`: on raw
    pixels the mean colour would send nearly all of a class's flips to one target.

    Pass training and validation samples in one call, so that they share the projections and no pool image.
    """
    check_rates(alpha, beta)
    labels = np.asarray(labels)
    if labels.ndim != 1 or labels.dtype.kind not in "iu" or len(np.unique(labels)) < 2 or labels.min() < 0:
        raise ValueError("labels must be a list of integers from 0 up, with at least two classes.")
    if len(images) != len(labels):
        raise ValueError(f"There are {len(images)} images but {len(labels)} labels.")
    labels = labels.astype(np.int64)
    if alpha == 0:
        return mix(labels, labels, beta=0, pool_size=0, rng=rng)

    num_classes = labels.max() + 1
    # A grey image without a channel axis has one channel; a feature vector has one per feature.
    pixels = images[..., None] if images.ndim == 3 else images
    axes = tuple(range(pixels.ndim - 1))
    mean, deviation = pixels[reference].mean(axes), pixels[reference].std(axes)
    if not np.isfinite(pixels.sum()):
        raise ValueError("images holds NaN or infinite values.")
    rates = flip_rates(alpha, len(labels), rng)
    thresholds = rng.random(len(labels))
    drawn = labels.copy()
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        inputs = ((pixels[rows] - mean) / np.where(deviation > 0, deviation, 1)).reshape(len(rows), -1)
        projection = rng.standard_normal((inputs.shape[1], num_classes))
        cumulative = transition_rows(inputs, label, rates[rows], projection).cumsum(1)
        drawn[rows] = (cumulative / cumulative[:, -1:] > thresholds[rows, None]).argmax(1)
    return mix(labels, drawn, beta=beta, pool_size=pool_size, rng=rng)


def flip_rates(alpha: float, size: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Each sample's chance of being corrupted: normal about `alpha`, truncated to [0, 1]."""
    low, high = -alpha / RATE_DEVIATION, (1 - alpha) / RATE_DEVIATION
    return np.asarray(truncnorm.ppf(rng.random(size), low, high, loc=alpha, scale=RATE_DEVIATION))


def transition_rows(
    inputs: NDArray[np.float64], label: int, rates: NDArray[np.float64], projection: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The distribution of the observed label for each input of one true class."""
    scores = inputs @ projection
    scores[:, label] = -np.inf
    rows: NDArray[np.float64] = rates[:, None] * softmax(scores, axis=1)
    rows[:, label] = 1 - rates
    return rows
