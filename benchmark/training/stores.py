"""Where a run's images are: on the device if they fit, else read from the cache batch by batch."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mixnoise.datasets import Rows

# Of a GPU's free memory. The rest is for activations, and for other runs.
RESIDENT_SHARE = 0.25


class Streamed:
    """On a CPU this costs no more than a copy in memory, and all workers share one set of cached pages."""

    def __init__(self, images: Rows, device: torch.device) -> None:
        self._images, self.device = images, device

    def take(self, rows: Tensor, host_rows: NDArray[np.int64]) -> Tensor:
        return self._sent(host_rows)

    def in_order(self, size: int) -> Iterator[Tensor]:
        return (self._sent(slice(start, start + size)) for start in range(0, len(self._images), size))

    def _sent(self, rows: slice | NDArray[np.int64]) -> Tensor:
        batch = torch.from_numpy(self._images[rows])
        # From pinned memory, the copy overlaps with the GPU's work on the batch before.
        return (batch.pin_memory() if self.device.type == "cuda" else batch).to(
            self.device, non_blocking=True
        )


class Resident:
    def __init__(self, images: Rows, device: torch.device) -> None:
        self._images = torch.empty(images.shape, dtype=torch.from_numpy(images[:0]).dtype, device=device)
        for part, batch in zip(self._images.split(256), Streamed(images, device).in_order(256), strict=False):
            part.copy_(batch)

    def take(self, rows: Tensor, host_rows: NDArray[np.int64]) -> Tensor:
        return self._images.index_select(0, rows)

    def in_order(self, size: int) -> Iterator[Tensor]:
        yield from self._images.split(size)


Store = Streamed | Resident


def fits(images: Rows, device: torch.device) -> bool:
    size = int(np.prod(images.shape)) * images.dtype.itemsize
    return device.type == "cuda" and size <= RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]


def store_of(images: Rows, device: torch.device) -> Store:
    return Resident(images, device) if fits(images, device) else Streamed(images, device)
