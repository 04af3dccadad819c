"""Augmentation by the batch, on the device, with separate draws for each sample."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from mixnoise.methods import Network

from .recipe import Recipe

STRONG_DROPOUT = 0.3


def expected_statistics(network: Network, channels: int) -> NDArray[np.float64]:
    """The mean and deviation, in bytes, that pretrained weights were trained with."""
    config: Any = network.encoder.pretrained_cfg
    statistics = 255 * np.array([config["mean"], config["std"]], dtype=np.float64)
    return statistics if statistics.shape[1] == channels else statistics.mean(1, keepdims=True)


class VectorViews:
    """Standardises feature vectors. The weak view adds noise; any strong view also drops features."""

    def __init__(self, recipe: Recipe, mean: Tensor, deviation: Tensor, generator: torch.Generator) -> None:
        self._jitter, self._mean, self._deviation, self._generator = recipe.jitter, mean, deviation, generator

    def plain(self, images: Tensor) -> Tensor:
        return (images - self._mean) / self._deviation

    def weak(self, images: Tensor) -> Tensor:
        return self.plain(images) + torch.empty_like(images).normal_(
            0, self._jitter, generator=self._generator
        )

    def strong(self, images: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        kept = torch.empty_like(images).bernoulli_(1 - STRONG_DROPOUT, generator=self._generator)
        return self.weak(images) * kept / (1 - STRONG_DROPOUT)


class ImageViews:
    """Turns uint8 images (B × H × W × C) into standardised channels-last inputs (B × C × H × W)."""

    def __init__(self, recipe: Recipe, mean: Tensor, deviation: Tensor, generator: torch.Generator) -> None:
        self._recipe, self._generator = recipe, generator
        # A whole row of pixels at once vectorises on a CPU, where three channels do not.
        self._mean = mean.expand(recipe.image_size, -1).contiguous()
        self._scale = (1 / deviation).expand(recipe.image_size, -1).contiguous()
        centres = (torch.arange(recipe.image_size, device=mean.device) * 2 + 1) / recipe.image_size - 1
        y, x = torch.meshgrid(centres, centres, indexing="ij")
        self._pixels = torch.stack([x, y, torch.ones_like(x)]).flatten(1)

    def plain(self, images: Tensor) -> Tensor:
        return images.float().sub_(self._mean).mul_(self._scale).permute(0, 3, 1, 2)

    def weak(self, images: Tensor) -> Tensor:
        return self._moved(self.plain(images)).contiguous(memory_format=torch.channels_last)

    def strong(self, images: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        pixels = change(self._moved(images.permute(0, 3, 1, 2) / 255))
        return self.plain((pixels * 255).permute(0, 2, 3, 1).contiguous())

    def _moved(self, inputs: Tensor) -> Tensor:
        """Flips, rotation and shift in one resampling.

        Nearest-neighbour sampling keeps the texture as sharp as at test time; borders are mirrored.
        """
        size, _, height, width = inputs.shape
        grid = (self._transforms(size, inputs.device) @ self._pixels).view(size, 2, height, width)
        return F.grid_sample(inputs, grid.permute(0, 2, 3, 1), "nearest", "reflection", align_corners=False)

    def _transforms(self, size: int, device: torch.device) -> Tensor:
        recipe = self._recipe
        draws = torch.rand(5, size, device=device, generator=self._generator) * 2 - 1
        flip, turn, tilt, right, down = draws
        angle = tilt * math.radians(recipe.rotation)
        if recipe.flips == "dihedral":
            angle = angle + (turn * 2).floor() * (math.pi / 2)
        mirror = 1.0 if recipe.flips == "none" else torch.where(flip < 0, -1.0, 1.0)
        cos, sin, reach = angle.cos(), angle.sin(), 2 * recipe.shift
        entries = [mirror * cos, -sin, right * reach, mirror * sin, cos, down * reach]
        return torch.stack(entries, 1).view(size, 2, 3)
