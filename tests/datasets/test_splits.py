from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixnoise.datasets import split
from mixnoise.datasets.dataset import LEFT_OUT, TEST, TRAIN, VAL
from mixnoise.datasets.splits import linked, without_leaks


def dataset(counts, pool=16, units=None):
    labels = np.repeat(np.arange(-1, len(counts)), [pool, *counts])
    return SimpleNamespace(
        labels=labels,
        true_labels=labels,
        classes=tuple(f"class{n}" for n in range(len(counts))),
        parts=np.zeros(len(labels), np.int8),
        units=np.arange(len(labels)) if units is None else units(len(labels)),
    )


def drawn(data, seed=0):
    return split(data, np.random.default_rng(seed))


@given(st.lists(st.integers(10, 300), min_size=2, max_size=8), st.integers(0, 1000))
def test_a_split_is_a_stratified_partition(counts, seed):
    data = dataset(counts)
    parts = drawn(data, seed)
    assert sorted(np.concatenate(list(vars(parts).values()))) == list(range(len(data.labels)))
    for rows, share in [(parts.val, 0.1), (parts.test, 0.2)]:
        sizes = np.bincount(data.labels[rows], minlength=len(counts))
        assert np.abs(sizes - share * np.array(counts)).max() < 1.2


def test_only_the_test_set_ignores_the_seed():
    a, b = (drawn(dataset([625] * 5, pool=1875), seed) for seed in (1, 2))
    assert [len(rows) for rows in vars(a).values()] == [2187, 313, 625, 1640, 235]
    assert np.array_equal(a.test, b.test)
    assert not np.array_equal(a.val, b.val)


@given(st.integers(30, 400), st.integers(0, 1000))
def test_a_group_never_spans_two_splits(groups, seed):
    data = dataset([600, 300, 100], 200, lambda n: np.random.default_rng(seed).integers(groups, size=n))
    parts = drawn(data, seed)
    sides = [np.append(parts.train, parts.train_pool), np.append(parts.val, parts.val_pool), parts.test]
    assert sum(len(set(data.units[rows])) for rows in sides) == len(set(data.units))
    assert np.bincount(data.labels[parts.test]) / [600, 300, 100] == pytest.approx(0.2, abs=0.05)
    assert len(parts.val) == pytest.approx(100, abs=30)
    assert np.array_equal(parts.test, drawn(data, seed + 1).test)


def test_a_given_test_set_stays_and_a_tenth_of_the_rest_validates():
    data = dataset([100, 100], pool=0)
    data.parts[::2] = TEST
    parts = drawn(data)
    assert (parts.test.tolist(), len(parts.val)) == (list(range(0, 200, 2)), 10)


def test_links_are_followed_through_other_samples():
    rows = np.arange(5)
    units = linked(5, [(rows, np.array(list("aabcd"))), (rows, np.array(list("xyyzw")))])
    assert units.tolist() == [0, 0, 0, 1, 2]
    parts = np.array([TRAIN, VAL, TEST, TRAIN, VAL], np.int8)
    assert without_leaks(parts, units).tolist() == [LEFT_OUT, LEFT_OUT, TEST, TRAIN, VAL]


def test_a_class_that_cannot_be_split_is_named_with_a_remedy():
    with pytest.raises(ValueError, match=r"needs 10 .*'class1' has 3.*--open-classes"):
        drawn(dataset([50, 3]))
    with pytest.raises(ValueError, match=r"20 samples of class 'class1' .* in 1 groups"):
        drawn(dataset([50, 20], 0, lambda n: np.minimum(np.arange(n), 50)))
