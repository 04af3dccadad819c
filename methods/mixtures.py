"""Mixture models over per-sample losses."""

import warnings

import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor


def min_max(values: Tensor) -> Tensor:
    """Scale to [0, 1]. Equal values become 0."""
    if len(values) == 0:
        return values
    return (values - values.min()) / (values.max() - values.min()).clamp_min(torch.finfo(values.dtype).tiny)


def low_loss_posterior(losses: Tensor) -> Tensor:
    """Each loss's posterior for the lower of two Gaussians, fitted with PLS's settings.

    Fewer than three losses, or equal ones, show no second group, so all get 1.
    """
    scaled = min_max(losses.double())[:, None].cpu().numpy()
    if len(scaled) < 3 or scaled.max() == 0:
        return torch.ones_like(losses)
    mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(scaled)
    return torch.from_numpy(mixture.predict_proba(scaled)[:, mixture.means_.argmin()]).to(losses)
