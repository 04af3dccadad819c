"""A faster form of the convolutions that end a deep network on small images."""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class SmallMapConv(nn.Conv2d):
    """On a map of 2 × 2 or less, a 3 × 3 convolution is one matrix product with the taps that meet pixels.

    A CPU's kernels spend most of their time there on padding. A GPU keeps its own.
    """

    def forward(self, input: Tensor) -> Tensor:
        size, _, height, width = input.shape
        if max(height, width) > 2 or not input.is_cpu:
            return super().forward(input)
        rows, columns = (
            range(0, side, stride) for side, stride in zip((height, width), self.stride, strict=True)
        )
        taps = (
            self.weight.permute(0, 2, 3, 1).flatten(1, 2).index_select(1, torch.tensor(_taps(rows, columns)))
        )
        matrix = taps.view(self.out_channels * len(rows) * len(columns), -1)
        output = F.linear(input.permute(0, 2, 3, 1).flatten(1), matrix)
        return output.view(size, -1, len(rows), len(columns)).contiguous(memory_format=torch.channels_last)


def _taps(rows: range, columns: range) -> list[int]:
    """For each output position, then each input position, the kernel's tap that joins them."""
    pairs = product(rows, columns, range(rows.stop), range(columns.stop))
    return [3 * (y - row + 1) + x - column + 1 for row, column, y, x in pairs]


def with_small_map_convolutions(network: nn.Module) -> nn.Module:
    for module in network.modules():
        if type(module) is nn.Conv2d and module.bias is None and module.padding_mode == "zeros":
            form = module.kernel_size, module.padding, module.dilation, module.groups
            if form == ((3, 3), (1, 1), (1, 1), 1):
                module.__class__ = SmallMapConv
    return network
