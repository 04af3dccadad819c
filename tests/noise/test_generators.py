import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from mixnoise import noise
from mixnoise.noise import NoiseType
from mixnoise.noise.confidence import pmd_keep_chances

SIZE = 4000
RNG = np.random.default_rng(0)


def by_matrix(matrix):
    return lambda y, k, alpha, **rest: noise.class_conditional(y, matrix(k, alpha), **rest)


def by_classifier(generator, **fixed):
    def apply(y, k, **rest):
        logits = 4 * np.eye(k)[y] + np.random.default_rng(1).standard_normal((len(y), k))
        return generator(softmax(logits, 1), y, **fixed, **rest)

    return apply


def by_image(**fixed):
    images = np.random.default_rng(1).integers(0, 256, (SIZE, 3, 3, 3), dtype=np.uint8)
    return lambda y, k, **rest: noise.instance_dependent(images, y, **fixed, **rest)


GENERATORS = {
    "symmetric": by_matrix(noise.symmetric_matrix),
    "pairflip": by_matrix(noise.pair_flip_matrix),
    "asymmetric": by_matrix(lambda k, a: noise.asymmetric_matrix(k, a, {c: int(c == 0) for c in range(k)})),
    "inclusive": lambda y, k, **rest: noise.symmetric_inclusive(y, **rest),
    "instance": by_image(),
    "raw": by_image(raw=True),
    "shared": by_image(raw=True, shared_w=True),
    "classifier": by_classifier(noise.classifier_based),
} | {f"pmd{kind}": by_classifier(noise.pmd, kind=kind) for kind in (1, 2, 3)}


def noisy(name, alpha, beta, classes, seed=0):
    labels = np.arange(SIZE) % classes
    rest = {"alpha": alpha, "beta": beta, "pool_size": SIZE, "rng": np.random.default_rng(seed)}
    result = GENERATORS[name](labels, classes, **rest)
    assert np.array_equal(labels, np.arange(SIZE) % classes)
    return labels, result


@pytest.mark.parametrize("name", GENERATORS)
@given(st.floats(0.2, 0.8), st.floats(0, 1), st.integers(2, 10), st.integers(0, 1000))
def test_realised_rates_and_types(name, alpha, beta, classes, seed):
    labels, result = noisy(name, alpha, beta, classes, seed)
    # The inclusive form redraws some of its samples' own labels.
    closed = alpha * (1 - beta) * (1 - (name == "inclusive") / classes)
    is_open, is_closed = result.types == NoiseType.OPEN, result.types == NoiseType.CLOSED
    assert (is_closed.mean(), is_open.mean()) == pytest.approx((closed, alpha * beta), abs=0.035)
    assert np.array_equal(result.labels != labels, is_closed)
    assert np.array_equal(result.pool_rows >= 0, is_open)
    assert np.array_equal(result.true_labels, np.where(is_open, -1, labels))
    assert len(set(result.pool_rows[is_open])) == is_open.sum() == result.confusion(classes)[-1].sum()


@pytest.mark.parametrize("name", GENERATORS)
def test_rate_zero_changes_nothing_and_a_seed_repeats(name):
    labels, result = noisy(name, 0, 0.5, 4)
    assert np.array_equal(result.labels, labels)
    assert (result.realised_alpha, result.realised_beta) == (0, None)
    assert np.array_equal(*(noisy(name, 0.4, 0.5, 4)[1].labels for _ in range(2)))


@pytest.mark.parametrize("name", ["symmetric", "pairflip", "asymmetric", "classifier"])
def test_a_flip_never_keeps_its_label(name):
    labels, result = noisy(name, 1, 0, 3)
    assert (result.labels != labels).all()


def test_matrices_match_the_authors():
    np.testing.assert_allclose(noise.symmetric_matrix(4, 0.3), 0.1 + 0.6 * np.eye(4))
    np.testing.assert_allclose(
        noise.pair_flip_matrix(4, 0.3), [np.roll([0.7, 0.3, 0, 0], n) for n in range(4)]
    )
    np.testing.assert_allclose(noise.asymmetric_matrix(3, 0.4, {2: 0}), [[1, 0, 0], [0, 1, 0], [0.4, 0, 0.6]])


def test_a_matrix_is_realised_row_by_row():
    matrix = np.array([[0.5, 0.5, 0], [0, 1, 0], [0.1, 0.2, 0.7]])
    counts = noise.class_conditional(np.arange(30_000) % 3, matrix, rng=RNG).confusion(3)[:3]
    np.testing.assert_allclose(counts / 10_000, matrix, atol=0.02)
    assert not counts[matrix == 0].any()


@pytest.mark.parametrize(
    ("kind", "factor", "expected"),
    [
        (1, 1.0, [0.8528, 0.52, 0.5002, 0.9656125]),
        (1, 1.43, [0.5963637, 0.3636364, 0.3497902, 0.6752536]),
        (2, 1.0, [0.5927039, 0.008, 8e-06, 0.8986322]),
        (2, 1.43, [0.4144783, 0.0055944, 5.6e-06, 0.6284142]),
        (3, 1.0, [0.712768, 0.0826666, 0.0068027, 0.9316192]),
        (3, 1.43, [0.4984392, 0.0578088, 0.0047571, 0.651482]),
    ],
)
def test_pmd_matches_the_authors(kind, factor, expected):
    chances = pmd_keep_chances(np.array([0.84, 0.2, 0.02, 0.965]), kind, factor)
    np.testing.assert_allclose(chances, expected, atol=1e-6)


def test_pmd_draws_from_the_two_likeliest_classes():
    eta = np.tile([[0.9, 0.06, 0.04], [0.2, 0.5, 0.3], [0.33, 0.32, 0.35], [0.015, 0.98, 0.005]], (200, 1))
    labels = noise.pmd(eta, eta.argmax(1), kind=1, alpha=0.4, rng=RNG).labels
    assert [set(labels[row::4]) for row in range(4)] == [{0, 1}, {1, 2}, {2, 0}, {1, 0}]


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0.4, [0, 0, 2, 2, 1]), (0.6, [0, 0, 1, 2, 1]), (0.1, [0, 1, 2, 0, 1])]
)
def test_classifier_noise_matches_the_authors(alpha, expected):
    mean = [[0.9, 0.07, 0.03], [0.45, 0.5, 0.05], [0.1, 0.3, 0.6], [0.55, 0.05, 0.4], [0.02, 0.96, 0.02]]
    assert noise.classifier_based(mean, [0, 1, 2, 0, 1], alpha=alpha, rng=RNG).labels.tolist() == expected


@pytest.mark.parametrize(
    ("size", "alpha", "beta", "opened", "closed"),
    [
        (50000, 0.3, 0.25, 3750, 11250),
        (2187, 0.4, 0.25, 218, 656),
        (2187, 0.2, 0.75, 327, 110),
        (10, 0.05, 0.5, 0, 0),
    ],
)
def test_edms_exact_counts(size, alpha, beta, opened, closed):
    # Among this many classes, no sample draws its own again.
    rest = {"alpha": alpha, "beta": beta, "pool_size": size, "num_classes": 10**12}
    types = noise.symmetric_inclusive(np.zeros(size, int), rng=RNG, **rest).types
    assert np.bincount(types, minlength=3)[1:].tolist() == [closed, opened]


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        (1, [5000] * 10),
        (10, [5000, 3871, 2997, 2320, 1796, 1391, 1077, 834, 645, 500]),
        (100, [5000, 2997, 1796, 1077, 645, 387, 232, 139, 83, 50]),
        (200, [5000, 2775, 1540, 854, 474, 263, 146, 81, 45, 25]),
    ],
)
def test_long_tail_matches_the_authors(factor, expected):
    labels = np.arange(50_000) % 10
    assert np.bincount(labels[noise.long_tail(labels, factor, rng=RNG)]).tolist() == expected


def test_the_largest_class_is_the_head():
    labels = np.repeat([0, 1, 2], [5, 100, 90])
    assert np.bincount(labels[noise.long_tail(labels, 4, rng=RNG)]).tolist() == [5, 100, 50]


def test_look_alike_labels_follow_the_pool_image():
    _, before = noisy("symmetric", 0.4, 0.5, 3)
    after, is_open = noise.look_alike(before, np.eye(3)[np.arange(SIZE) % 2]), before.pool_rows >= 0
    assert np.array_equal(after.labels, np.where(is_open, before.pool_rows % 2, before.labels))
    assert np.array_equal(after.types, before.types)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: noise.class_conditional([0, 1], [[1, 0], [0.5, 0.4]], rng=RNG), "Row 2 .* 0.9"),
        (lambda: noise.class_conditional([0, 1], [[2, -1], [0, 1]], rng=RNG), "Row 1"),
        (lambda: noise.class_conditional([0, 1], [[np.nan, 1], [0, 1]], rng=RNG), "Row 1"),
        (lambda: noise.class_conditional([0, 2], np.eye(2), rng=RNG), "only 2 classes"),
        (lambda: noise.asymmetric_matrix(3, 0.2, {1: 1}), "two different classes"),
        (lambda: noise.pmd([[0.9, 0.1]] * 2, [0, 1], kind=1, alpha=0.2, rng=RNG), "runs from 0.500"),
        (lambda: noise.classifier_based([[3.0, 1.0]] * 2, [0, 1], alpha=0.2, rng=RNG), "logits"),
        (lambda: noise.long_tail([0, 0, 1, 1], 3, rng=RNG), "empties the last class"),
        (lambda: noise.long_tail([0, 1], 0.1, rng=RNG), "1 or more"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
