"""The budget that all methods in a table share."""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

LARGEST_SIDE = 1024
MLP = "mlp"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    backbone: str
    backbone_options: dict[str, Any] = field(default_factory=dict)
    pretrained: bool = False
    frozen: bool = False
    """The backbone embeds each image once, and an MLP is trained on the vectors."""
    image_size: Annotated[int, Field(ge=4, le=LARGEST_SIDE)] = 32
    epochs: PositiveInt
    batch_size: Annotated[int, Field(ge=4)] = 128
    optimiser: Literal["adam", "adamw", "sgd"] = "adam"
    lr: PositiveFloat = 1e-2
    schedule: Literal["polynomial", "cosine"] = "polynomial"
    lr_hold: NonNegativeInt = 0
    lr_power: NonNegativeFloat = 0.9
    weight_decay: NonNegativeFloat = 1e-4
    flips: Literal["none", "horizontal", "dihedral"] = "horizontal"
    rotation: Annotated[float, Field(ge=0, le=180)] = 0.0
    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    jitter: NonNegativeFloat = 0.5
    """The weak view of feature vectors: Gaussian noise, in deviations of each feature."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    threads: PositiveInt = 1

    def for_vectors(self) -> "Recipe":
        """The same budget for an MLP."""
        if self.backbone == MLP:
            return self
        return replace(self, backbone=MLP, backbone_options={}, pretrained=False, frozen=False)

    def learning_rate(self, epoch: int) -> float:
        """Constant for `lr_hold` epochs, then ENCOFA's polynomial decay or PLS's and PNP's cosine."""
        done, span = epoch - self.lr_hold, self.epochs - self.lr_hold
        if done < 0:
            return self.lr
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * (done + 1) / (span + 1))) / 2
        return float(self.lr * (1 - done / span) ** self.lr_power)
