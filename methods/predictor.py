"""A fitted noise model's judgement of new samples, as a few tensors."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from .kernels import ROWS_AT_ONCE, TINY, Kernel

# Added to the regression's votes, which can be zero or negative, before their logarithm.
FLOOR = 0.03
NEAREST = 5
# The chance of being unknown rises over about this share of the reach.
SOFTNESS = 0.03


def evidence_of(votes: Tensor) -> Tensor:
    return (votes.clamp_min(0) + FLOOR).log()


def remoteness(standard: Tensor, typical: Tensor) -> Tensor:
    """The distance to a near one of `typical`. The very nearest could be the sample itself."""
    return torch.cdist(standard, typical).kthvalue(min(NEAREST, len(typical))).values


@dataclass(frozen=True)
class Predictor:
    kernel: Kernel
    coefficients: Tensor
    offset: Tensor
    sharpness: Tensor
    bias: Tensor
    typical: Tensor
    """Standardised features of some known-class samples."""
    reach: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        """The chance of being of no known class: like the open-set samples, or far from the known ones."""
        parts = features.split(ROWS_AT_ONCE)
        votes = torch.cat([self.kernel(part) @ self.coefficients for part in parts]) + self.offset
        logits = self.sharpness * evidence_of(votes) + self.bias
        distances = torch.cat([remoteness(self.kernel.standardised(part), self.typical) for part in parts])
        excess = distances / (self.reach + TINY) - 1
        return logits.softmax(1)[:, -1].maximum((excess / SOFTNESS).sigmoid())

    @property
    def width(self) -> int:
        return len(self.kernel.mean)

    def tensors(self) -> dict[str, Tensor]:
        return {name: part for name, part in (vars(self) | vars(self.kernel)).items() if name != "kernel"}

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> "Predictor":
        kernel = Kernel(*(tensors[field.name] for field in fields(Kernel)))
        return cls(kernel, *(tensors[field.name] for field in fields(cls)[1:]))
