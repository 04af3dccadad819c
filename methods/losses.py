"""Loss terms and targets that methods share. None of them waits for the device."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

SMALLEST_WEIGHT = 1e-8
# Stands in for log 0, whose gradient through logsumexp would be NaN when a whole row is masked.
MASKED = -1e4
FLOOR = 1e-4


def sharpen(probabilities: Tensor, exponent: float = 2.0) -> Tensor:
    powers = probabilities**exponent
    return powers / powers.sum(1, keepdim=True)


def generalised_cross_entropy(logits: Tensor, labels: Tensor, q: float) -> Tensor:
    """Per sample, (1 - p^q) / q. Taken through the logarithm, it has a finite gradient where p is 0."""
    return -(-q * F.cross_entropy(logits, labels, reduction="none")).expm1() / q


def floored_softmax(logits: Tensor) -> Tensor:
    return logits.softmax(1).clamp(FLOOR, 1 - FLOOR)


def early_learning(probabilities: Tensor, targets: Tensor) -> Tensor:
    """ELR's term, which draws `floored_softmax` predictions to their targets."""
    return (1 - (targets * probabilities).sum(1)).log().mean()


def share_off_label(weights: Tensor, labels: Tensor) -> Tensor:
    return 1 - weights.gather(1, labels[:, None])[:, 0] / weights.sum(1)


def balance(logits: Tensor, prior: Tensor | None = None) -> Tensor:
    """KL divergence from `prior`, by default uniform, to the batch's mean prediction."""
    if prior is None:
        prior = torch.full_like(logits[0], 1 / logits.shape[1])
    log_mean = logits.log_softmax(1).logsumexp(0) - math.log(len(logits))
    return (torch.xlogy(prior, prior) - prior * log_mean).sum()


def weighted_contrastive(
    projections: Tensor,
    classes: Tensor,
    weights: Tensor,
    included: Tensor,
    *,
    temperature: float,
    weigh_pairs: bool = False,
) -> Tensor:
    """Supervised contrastive loss with per-sample weights (ENCOFA's Eq. 6), as a mean over included rows.

    As printed, the weights stand inside the logarithm. With `weigh_pairs`, each positive pair's term is
    multiplied by both weights instead. An anchor without a positive adds nothing.
    """
    others = ~torch.eye(len(classes), dtype=torch.bool, device=classes.device) & included & included[:, None]
    positives = others & (classes == classes[:, None])
    logits = projections @ projections.T / temperature
    if weigh_pairs:
        pair_weights = positives * weights * weights[:, None]
    else:
        pair_weights = positives.float()
        logits = logits + weights.clamp_min(SMALLEST_WEIGHT).log()
    log_shares = logits.masked_fill(~others, MASKED).log_softmax(1)
    per_anchor = -(pair_weights * log_shares).sum(1) / positives.sum(1).clamp_min(1)
    return per_anchor.sum() / included.sum().clamp_min(1)


def matched_contrastive(anchors: Tensor, others: Tensor, matches: Tensor, *, temperature: float) -> Tensor:
    """Draws each anchor to the rows of `others` in proportion to its row of `matches`."""
    return F.cross_entropy(anchors @ others.T / temperature, matches / matches.sum(1, keepdim=True))


def entropy(log_p: Tensor) -> Tensor:
    """Per row, in nats."""
    return -(log_p.exp() * log_p).sum(1)


def kl_bits(log_p: Tensor, log_q: Tensor) -> Tensor:
    """Per row. Logarithms go in, so a probability that underflows does no harm."""
    return (log_p.exp() * (log_p - log_q)).sum(1) / math.log(2)


def js_bits(log_p: Tensor, log_q: Tensor) -> Tensor:
    log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
    return (kl_bits(log_p, log_mean) + kl_bits(log_q, log_mean)) / 2


def one_hot(labels: Tensor, num_classes: int, *, on: float = 1.0, off: float = 0.0) -> Tensor:
    return torch.full((len(labels), num_classes), off, device=labels.device).scatter(1, labels[:, None], on)
