"""Mixup (Zhang et al. 2018), in the form that keeps each row mostly itself."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Mixup:
    share: float
    """Of a row's own content."""
    partners: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        # Whole rows in the order of memory are copied fastest, and images are channels-last.
        partners = rows.movedim(1, -1).index_select(0, self.partners).movedim(-1, 1)
        return partners.mul_(1 - self.share).add_(rows, alpha=self.share)


def draw_mixup(alpha: float, size: int, device: torch.device) -> Mixup:
    """One share from Beta(alpha, alpha) and one permutation for a batch. With alpha 0, nothing mixes."""
    share = float(np.random.beta(alpha, alpha)) if alpha else 1.0
    return Mixup(max(share, 1 - share), torch.randperm(size, device=device))
