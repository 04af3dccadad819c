from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixnoise.datasets import split


def dataset(counts, pool=7):
    labels = np.repeat(np.arange(-1, len(counts)), [pool, *counts])
    return SimpleNamespace(labels=labels, classes=tuple(f"class{n}" for n in range(len(counts))))


@given(st.lists(st.integers(10, 300), min_size=2, max_size=8), st.integers(0, 1000))
def test_a_split_is_a_stratified_partition(counts, seed):
    data = dataset(counts)
    parts = split(data, np.random.default_rng(seed))
    assert sorted(np.concatenate([parts.train, parts.val, parts.test, parts.pool])) == list(
        range(len(data.labels))
    )
    for rows, share in [(parts.val, 0.1), (parts.test, 0.2)]:
        assert np.abs(np.bincount(data.labels[rows]) - share * np.array(counts)).max() < 1


def test_only_the_test_set_ignores_the_seed():
    a, b = (split(dataset([625] * 5), np.random.default_rng(seed)) for seed in (1, 2))
    assert (len(a.train), len(a.val), len(a.test)) == (2187, 313, 625)
    assert np.array_equal(a.test, b.test)
    assert not np.array_equal(a.val, b.val)


def test_a_tiny_class_is_named():
    with pytest.raises(ValueError, match="class1 has 3 images"):
        split(dataset([50, 3]), np.random.default_rng(0))
