"""Mixture models over per-sample losses."""

import warnings

import torch
from torch import Tensor


def min_max(values: Tensor) -> Tensor:
    """Scale to [0, 1]. Equal values become 0."""
    if len(values) == 0:
        return values
    return (values - values.min()) / (values.max() - values.min()).clamp_min(torch.finfo(values.dtype).tiny)


def loss_mixture(losses: Tensor, components: int) -> tuple[Tensor, Tensor]:
    """The posteriors and means of Gaussians fitted to min-max scaled losses, with EDM's and PLS's settings.

    Fewer than three losses, or equal ones, show no groups: they get one component at 0.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    if not losses.isfinite().all():
        raise FloatingPointError("Some samples' losses are not finite.")
    scaled = min_max(losses.double())[:, None].cpu().numpy()
    if len(scaled) < 3 or scaled.max() == 0:
        return losses.new_ones(len(losses), 1), losses.new_zeros(1)
    mixture = GaussianMixture(
        min(components, len(scaled)), max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(scaled)
    return losses.new_tensor(mixture.predict_proba(scaled)), losses.new_tensor(mixture.means_[:, 0])


def low_loss_posterior(losses: Tensor) -> Tensor:
    """Each loss's posterior for the lower of two Gaussians."""
    posteriors, means = loss_mixture(losses, 2)
    return posteriors[:, means.argmin()]
