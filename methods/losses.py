"""Loss terms and targets that methods share. None of them waits for the device."""

import math

import torch
from torch import Tensor

SMALLEST_WEIGHT = 1e-8
# Stands in for log 0, whose gradient through logsumexp would be NaN when a whole row is masked.
MASKED = -1e4


def sharpen(probabilities: Tensor, exponent: float = 2.0) -> Tensor:
    powers = probabilities**exponent
    return powers / powers.sum(1, keepdim=True)


def balance(logits: Tensor, prior: Tensor) -> Tensor:
    """KL divergence from `prior` to the batch's mean prediction: PLS's L_reg for any prior."""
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
