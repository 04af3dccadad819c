import numpy as np
import pytest

from mixnoise.noise import instance_dependent
from mixnoise.noise.instance import flip_rates, transition_rows

# Inputs, and the rows that the generator of Xia et al. gives for them.
X = np.array([[0.2, -0.4, 0.1], [0.9, 0.3, -0.5], [-0.3, 0.8, 0.6], [0.5, 0.5, 0.5], [0.0, -1.0, 0.4]])
Y = [0, 1, 2, 3, 0]
Q = np.array([0.2, 0.35, 0.5, 0.1, 0.4])
W = np.array(
    [
        [[1.76, 0.4, 0.98, 2.24], [1.87, -0.98, 0.95, -0.15], [-0.1, 0.41, 0.14, 1.45]],
        [[0.76, 0.12, 0.44, 0.33], [1.49, -0.21, 0.31, -0.85], [-2.55, 0.65, 0.86, -0.74]],
        [[2.27, -1.45, 0.05, -0.19], [1.53, 1.47, 0.15, 0.38], [-0.89, -1.98, -0.35, 0.16]],
        [[1.23, 1.2, -0.39, -0.3], [-1.05, -1.42, -1.71, 1.95], [-0.51, -0.44, -1.25, 0.78]],
    ]
)
ROWS = {
    1: [
        [0.8, 0.075319, 0.0380436, 0.0866374],
        [0.2841358, 0.65, 0.0271792, 0.038685],
        [0.122608, 0.1854884, 0.5, 0.1919035],
        [0.0483371, 0.0409847, 0.0106782, 0.9],
        [0.6, 0.2233028, 0.0290939, 0.1476033],
    ],
    255: [
        [0.8, 0, 0, 0.2],
        [0.35, 0.65, 0, 0],
        [0, 8.58e-05, 0.5, 0.4999142],
        [0.1, 0, 0, 0.9],
        [0.6, 0.4, 0, 0],
    ],
}


def noisy(alpha, beta, *, size=4000, classes=5, seed=0, pool_size=4000, images=None):
    labels = np.arange(size) % classes
    if images is None:
        images = np.random.default_rng(1).integers(100, 256, (size, 4, 4, 3), dtype=np.uint8)
    rng = np.random.default_rng(seed)
    return labels, instance_dependent(images, labels, alpha=alpha, beta=beta, pool_size=pool_size, rng=rng)


@pytest.mark.parametrize("scale", ROWS)
def test_transition_rows_match_the_authors(scale):
    rows = [transition_rows(X[[i]] * scale, y, Q[[i]], W[y])[0] for i, y in enumerate(Y)]
    np.testing.assert_allclose(rows, ROWS[scale], atol=1e-6)


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0.05, 0.100916), (0.1, 0.12876), (0.2, 0.205525), (0.4, 0.400013)]
)
def test_rates_are_truncated_not_clipped(alpha, expected):
    assert flip_rates(alpha, 100_000, np.random.default_rng(0)).mean() == pytest.approx(expected, abs=1e-3)


def test_the_wrong_label_depends_on_the_image_and_does_not_collapse():
    looks = np.random.default_rng(2).integers(100, 256, (200, 16, 16, 3), dtype=np.uint8)
    look = np.arange(4000) % 200
    labels, result = noisy(0.4, 0, images=looks[look])
    flipped = result.labels != labels
    targets_per_look = [len(set(result.labels[flipped & (look == n)])) for n in range(200)]
    assert np.mean(targets_per_look) < 1.2
    assert all(len(set(result.labels[flipped & (labels == c)])) == 4 for c in range(5))


def test_constant_images_still_flip():
    _, result = noisy(0.4, 0, images=np.zeros((4000, 4, 4), np.uint8))
    assert result.realised_alpha == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": 40, "beta": 0}, "alpha is a share"),
        ({"alpha": 0.4, "beta": float("nan")}, "beta is a share"),
        ({"alpha": 0.4, "beta": 1, "pool_size": 10}, r"needs \d+ open-set images, but the pool has 10"),
        ({"alpha": 0.4, "beta": 0, "classes": 1}, "at least two classes"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        noisy(**arguments)


def test_the_variants_collapse_as_the_authors_code_does():
    def top_share(**variant):
        images = np.random.default_rng(1).integers(200, 256, (2000, 8, 8, 3), dtype=np.uint8)
        labels = np.arange(2000) % 10
        drawn = instance_dependent(images, labels, alpha=0.5, rng=np.random.default_rng(0), **variant).labels
        return np.bincount(drawn[drawn != labels]).max() / (drawn != labels).sum()

    assert top_share() < 0.15 < top_share(raw=True) < 0.5 < top_share(raw=True, shared_w=True)
