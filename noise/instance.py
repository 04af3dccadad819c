"""Instance-dependent mixed noise: Xia et al. (NeurIPS 2020), as ENCOFA's NoisyKather5k uses it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri, softmax

from .checks import check_labels, check_rates
from .mixed import NoisyLabels, mix, unchanged
from .pixels import Images, channel_moments, flat_chunks
from .transition import draw_rows

RATE_DEVIATION = 0.1


def instance_dependent(
    images: Images,
    labels: ArrayLike,
    *,
    alpha: float,
    beta: float = 0.0,
    pool_size: int = 0,
    rng: np.random.Generator,
    num_classes: int | None = None,
    reference: slice = slice(None),
    raw: bool = False,
    shared_w: bool = False,
) -> NoisyLabels:
    """Instance-dependent noise on a share alpha of the samples, of which a share beta is open-set.

    A wrong label is drawn from a random projection of the image: one for each true class, or with `shared_w`
    one for all. `images` has channels last. Unless `raw`, it is standardised with the statistics of
    `images[reference]`: on raw pixels the mean colour sends most of a class's flips to one target.

    Pass training and validation samples in one call, so that they share the projections and no pool image.
    """
    check_rates(alpha, beta)
    labels, num_classes = check_labels(labels, num_classes)
    if isinstance(images, list | tuple) or hasattr(images, "__array__"):
        images = np.asarray(images)
    if len(images.shape) < 2 or images.shape[0] != len(labels):
        raise ValueError(f"images has the shape {images.shape}, but there are {len(labels)} labels.")
    if alpha == 0:
        return unchanged(labels)

    size = int(np.prod(images.shape[1:]))
    moments = np.array([[0.0], [1.0]]) if raw else channel_moments(images, np.arange(len(labels))[reference])
    mean, deviation = np.tile(moments, size // moments.shape[1])
    rates, thresholds = flip_rates(alpha, len(labels), rng), rng.random(len(labels))
    drawn, projection = labels.copy(), None
    for label in np.unique(labels):
        if projection is None or not shared_w:
            projection = rng.standard_normal((size, num_classes))
        for rows, pixels in flat_chunks(images, np.flatnonzero(labels == label)):
            chances = transition_rows((pixels - mean) / deviation, label, rates[rows], projection)
            if not np.isfinite(chances).all():
                raise ValueError("images holds NaN or infinite values.")
            drawn[rows] = draw_rows(chances, thresholds[rows])
    return mix(labels, drawn, beta=beta, pool_size=pool_size, rng=rng)


def flip_rates(alpha: float, size: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Each sample's chance of being corrupted: normal about `alpha`, truncated to [0, 1]."""
    low, high = ndtr((np.array([0, 1]) - alpha) / RATE_DEVIATION)
    return np.asarray(alpha + RATE_DEVIATION * ndtri(low + (high - low) * rng.random(size))).clip(0, 1)


def transition_rows(
    inputs: NDArray[np.float64], label: int, rates: NDArray[np.float64], projection: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The distribution of the observed label for each input of one true class."""
    scores = inputs @ projection
    scores[:, label] = -np.inf
    rows: NDArray[np.float64] = rates[:, None] * softmax(scores, axis=1)
    rows[:, label] = 1 - rates
    return rows
