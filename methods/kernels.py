"""Kernel ridge regression with leave-one-out predictions, in time linear in the number of samples."""

import torch
import torch.nn.functional as F
from torch import Tensor

FEWEST_LANDMARKS, MOST_LANDMARKS = 128, 512
SAMPLES_PER_LANDMARK = 4
BANDWIDTH = 2.0
RIDGE = 0.3
# Keeps the system solvable when landmarks coincide.
JITTER = 1e-3
TINY = 1e-6
ROWS_AT_ONCE = 4096


class KernelRidge:
    """A Gaussian kernel on the directions of standardised features, in Nyström's approximation.

    `weights` are the samples' relative chances of becoming landmarks. `whiten` evens out features that a few
    directions dominate, as the class directions do in a network that is being trained.
    """

    def __init__(self, features: Tensor, weights: Tensor, *, whiten: bool = False) -> None:
        deviation, self._mean = torch.std_mean(features, 0, correction=0)
        self._scale = 1 / (deviation + 1e-3 * deviation.mean() + TINY)
        self._whitening = _half_whitening((features - self._mean) * self._scale) if whiten else None
        count = min(max(len(features) // SAMPLES_PER_LANDMARK, FEWEST_LANDMARKS), MOST_LANDMARKS)
        self._landmarks = self.directions(features[weights.multinomial(min(count, len(features)))])
        distances = _squared_distances(self._landmarks, self._landmarks)
        self._width = BANDWIDTH * distances.quantile(0.1).clamp_min(0.01)

        # The kernel's columns are nearly collinear, so single precision would lose the small eigenvalues.
        system = RIDGE * (-distances.double() / self._width).exp()
        system.diagonal().add_(JITTER)
        self._basis = features.new_empty(len(features), len(system))
        for rows, part in zip(self._basis.split(ROWS_AT_ONCE), features.split(ROWS_AT_ONCE), strict=True):
            kernel = rows.copy_(self._kernel(part)).double()
            system += kernel.T @ kernel
        self._factor = torch.linalg.cholesky(system, upper=True).to(features.dtype)
        for rows in self._basis.split(ROWS_AT_ONCE):
            rows.copy_(self._in_basis(rows))
        self._leverage = self._basis.norm(dim=1, keepdim=True).square().clamp_max(0.99)

    def left_out(self, targets: Tensor) -> Tensor:
        """Each sample's row of `targets`, as predicted from all the other rows."""
        mean = targets.mean(0)
        centred = targets - mean
        fitted = self._basis @ (self._basis.T @ centred)
        without_own: Tensor = (fitted - self._leverage * centred) / (1 - self._leverage)
        return mean + without_own

    def predict(self, features: Tensor, targets: Tensor) -> Tensor:
        """The rows that new samples would have in `targets`."""
        mean = targets.mean(0)
        weights = self._basis.T @ (targets - mean)
        parts = features.split(ROWS_AT_ONCE)
        return mean + torch.cat([self._in_basis(self._kernel(part)) @ weights for part in parts])

    def directions(self, features: Tensor) -> Tensor:
        """The unit vectors that the kernel compares."""
        standard = (features - self._mean) * self._scale
        return F.normalize(standard if self._whitening is None else standard @ self._whitening)

    def _kernel(self, features: Tensor) -> Tensor:
        return (-_squared_distances(self.directions(features), self._landmarks) / self._width).exp()

    def _in_basis(self, kernel: Tensor) -> Tensor:
        """Coordinates whose inner products are the entries of the hat matrix."""
        solved: Tensor = torch.linalg.solve_triangular(self._factor, kernel, upper=True, left=False)
        return solved


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return (a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T).clamp_min(0)


def _half_whitening(centred: Tensor) -> Tensor:
    """Takes the square root of each principal variance. Full whitening would blow up the noise."""
    variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    whitening: Tensor = axes * (variances.clamp_min(0) + 0.01 * variances.mean() + TINY) ** -0.25
    return whitening.to(centred.dtype)
