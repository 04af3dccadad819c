import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mixnoise.methods import neighbours
from mixnoise.methods.losses import balance, sharpen, weighted_contrastive
from mixnoise.methods.mixtures import low_loss_posterior


def test_sharpening_squares_and_renormalises():
    assert sharpen(torch.tensor([[0.25, 0.75]])).tolist() == [pytest.approx([0.1, 0.9])]


def test_balance_is_the_divergence_from_the_prior():
    logits = torch.tensor([[0.9, 0.1], [0.7, 0.3]]).log()
    assert balance(logits, torch.tensor([0.8, 0.2])) == pytest.approx(0, abs=1e-6)
    assert balance(logits, torch.tensor([1.0, 0.0])) == pytest.approx(-math.log(0.8))
    assert balance(torch.tensor([[500.0, -500.0]]), torch.tensor([0.5, 0.5])).isfinite()


def equation_6(z, classes, w, included, weigh_pairs):
    rows, total = [i for i in range(len(z)) if included[i]], 0.0
    for i in rows:
        others = [a for a in rows if a != i]
        positives = [p for p in others if classes[p] == classes[i]]
        e = {a: math.exp(z[i] @ z[a] / 0.2) for a in others}
        for p in positives:
            if weigh_pairs:
                term = w[i] * w[p] * math.log(e[p] / sum(e.values()))
            else:
                term = math.log(w[i] * w[p] * e[p] / sum(w[i] * w[a] * e[a] for a in others))
            total -= term / len(positives)
    return total / max(1, len(rows))


@given(st.integers(1, 9), st.integers(0, 1000), st.booleans())
def test_contrastive_loss_is_equation_6(size, seed, weigh_pairs):
    torch.manual_seed(seed)
    z, classes = F.normalize(torch.randn(size, 4)), torch.randint(3, (size,))
    weights, included = torch.rand(size) * 0.9 + 0.1, torch.rand(size) < 0.8
    loss = weighted_contrastive(z, classes, weights, included, temperature=0.2, weigh_pairs=weigh_pairs)
    assert loss == pytest.approx(float(equation_6(z, classes, weights, included, weigh_pairs)), abs=1e-4)


@pytest.mark.parametrize("size", [1, 4])
def test_contrastive_loss_survives_zero_weights(size):
    z = F.normalize(torch.randn(size, 4)).requires_grad_()
    zeros = torch.zeros(size)
    weighted_contrastive(z, zeros.long(), zeros, zeros == 0, temperature=0.2).backward()
    assert z.grad.isfinite().all()


def test_the_mixture_separates_low_from_high_losses():
    torch.manual_seed(0)
    posterior = low_loss_posterior(torch.cat([torch.rand(40) + 3, torch.rand(60)]))
    assert posterior[:40].max() < 0.01
    assert posterior[40:].min() > 0.99


@pytest.mark.parametrize("losses", [[], [1.0], [1.0, 5.0], [2.0] * 9])
def test_losses_without_two_groups_are_all_low(losses):
    assert low_loss_posterior(torch.tensor(losses)).tolist() == [1.0] * len(losses)


@pytest.mark.parametrize("k", [1, 5, 200])
def test_neighbour_distance_matches_brute_force_in_any_chunks(k, monkeypatch):
    monkeypatch.setattr(neighbours, "SIMILARITIES_AT_ONCE", 100)
    torch.manual_seed(0)
    features, is_reference = torch.randn(50, 6), torch.arange(50) % 3 > 0
    distances = torch.cdist(F.normalize(features), F.normalize(features)).fill_diagonal_(torch.inf)
    expected = distances[:, is_reference].kthvalue(min(k, int(is_reference.sum()) - 1)).values
    torch.testing.assert_close(neighbours.kth_neighbour_distance(features, is_reference, k), expected)


def test_neighbours_and_clusters_of_almost_nothing():
    features = torch.randn(2, 3)
    assert neighbours.kth_neighbour_distance(features, torch.tensor([True, False]), 5).tolist() == [0, 0]
    assert neighbours.clusters(features, 3).tolist() == [0, 0]
    assert neighbours.clusters(features[:0], 3).tolist() == []


def test_a_sample_of_many_references_gives_nearly_the_same_distances(monkeypatch):
    features = torch.randn(3000, 8, generator=torch.Generator().manual_seed(0))
    is_reference = torch.arange(3000) % 3 > 0
    exact = neighbours.kth_neighbour_distance(features, is_reference, 200)
    monkeypatch.setattr("mixnoise.methods.neighbours.MOST_REFERENCES", 500)
    sampled = neighbours.kth_neighbour_distance(features, is_reference, 200)
    assert 0 < (sampled / exact - 1).abs().mean() < 0.03
