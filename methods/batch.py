"""What a method sees of the data: images, observed labels and positions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .networks import Network


class Views(Protocol):
    """Turns uint8 images, channels last, into network inputs."""

    def plain(self, images: Tensor) -> Tensor: ...

    def weak(self, images: Tensor) -> Tensor: ...

    def strong(self, images: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor: ...


class Store(Protocol):
    def take(self, rows: Tensor, host_rows: NDArray[np.int64]) -> Tensor:
        """These samples on the device. The rows come in both forms, so that neither side waits."""


@dataclass(frozen=True)
class Batch:
    images: Tensor
    """uint8, B × H × W × C; or float32 feature vectors, B × D."""
    labels: Tensor
    indices: Tensor
    """Positions in the training set, the same in every epoch: the key to per-sample state."""
    host_indices: NDArray[np.int64]
    """`indices` again, for decisions that must not wait for the device."""
    views: Views

    def __len__(self) -> int:
        return len(self.host_indices)

    def weak(self, rows: Tensor | slice = slice(None)) -> Tensor:
        """The preset's augmentation of `rows`, drawn anew for each sample and each call."""
        return self.views.weak(self.images[rows])

    def strong(self, change: Callable[[Tensor], Tensor]) -> Tensor:
        """A new weak view, then `change`, which takes and returns B × C × H × W pixels in [0, 1].

        Feature vectors get dropout in place of `change`.
        """
        return self.views.strong(self.images, change)

    def plain(self) -> Tensor:
        """The images without augmentation."""
        return self.views.plain(self.images)


class Samples:
    """A set of labelled images, served on the device."""

    def __init__(
        self, store: Store, labels: Tensor, *, views: Views, batch_size: int, rng: np.random.Generator
    ) -> None:
        self.store, self._labels = store, labels
        self._views, self._batch_size, self._rng = views, batch_size, rng

    def __len__(self) -> int:
        return len(self._labels)

    def batches(
        self, subset: Tensor | None = None, *, shuffle: bool = True, batch_size: int | None = None
    ) -> Iterator[Batch]:
        """One pass over a subset, given as indices or as a mask, or over every sample.

        Batch sizes differ by at most one: a last batch of a few samples would spoil batch statistics.
        """
        return self._pass(self._on_host(subset), shuffle, batch_size)

    def cycle(self, subset: Tensor, *, batch_size: int | None = None) -> Iterator[Batch]:
        """Shuffled passes over a subset, without end."""
        order = self._on_host(subset)
        if len(order) == 0:
            raise ValueError("Cannot cycle over no samples.")
        return chain.from_iterable(self._pass(order, True, batch_size) for _ in repeat(None))

    def logits(self, network: nn.Module) -> Tensor:
        """The network's output for every sample in order, in eval mode and without augmentation."""
        return self._evaluated(network, network)

    def features(self, network: Network) -> Tensor:
        """Its pooled features, in the same way."""
        return self._evaluated(network, network.features)

    @torch.no_grad()
    def _evaluated(self, network: nn.Module, call: Callable[[Tensor], Tensor]) -> Tensor:
        was_training = network.training
        network.eval()
        outputs = torch.cat([call(batch.plain()) for batch in self.batches(shuffle=False)])
        network.train(was_training)
        return outputs

    def _on_host(self, subset: Tensor | None) -> NDArray[np.int64]:
        everything = np.arange(len(self))
        return everything if subset is None else everything[subset.cpu().numpy()]

    def _pass(self, order: NDArray[np.int64], shuffle: bool, batch_size: int | None) -> Iterator[Batch]:
        if len(order) == 0:
            return
        if shuffle:
            # BatchNorm cannot train on one sample, so a lone one comes twice.
            order = self._rng.permutation(order) if len(order) > 1 else order.repeat(2)
        count = max(1, min(-(-len(order) // (batch_size or self._batch_size)), len(order) // 2))
        on_device = torch.from_numpy(order).to(self._labels.device, non_blocking=True).tensor_split(count)
        for rows, host_rows in zip(on_device, np.array_split(order, count), strict=True):
            yield Batch(self.store.take(rows, host_rows), self._labels[rows], rows, host_rows, self._views)
