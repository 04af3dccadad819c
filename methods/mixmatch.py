"""The semi-supervised step that DivideMix made of MixMatch, and that EDM took over."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import count

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .base import Method
from .batch import Batch, Samples
from .losses import balance, one_hot, sharpen
from .mixup import draw_mixup


class MixMatching(Method, ABC):
    """Needs the settings `lambda_u`, `ramp`, `temperature` and `mixup`."""

    warmup: int

    @abstractmethod
    def trust(self, batch: Batch) -> Tensor:
        """Each labelled sample's chance of being clean."""

    def semi_supervised_pass(self, data: Samples, labelled: Tensor, unlabelled: Tensor) -> None:
        """Call `step` on the labelled samples, each batch with as many unlabelled ones in waiting."""
        # The authors' batch of 128 is 64 of each.
        half = self.task.batch_size // 2
        self._unlabelled = data.cycle(unlabelled, batch_size=half)
        self._epochs_done = count(self.epoch - self.warmup, 1 / (int(labelled.sum()) // half + 1))
        for batch in data.batches(labelled, batch_size=half):
            self.step(batch)

    def next_loss(self, labelled: Batch, net: nn.Module, peers: Sequence[nn.Module] = ()) -> Tensor:
        return self.mixmatch_loss(labelled, next(self._unlabelled), next(self._epochs_done), net, peers)

    def mixmatch_loss(
        self,
        labelled: Batch,
        unlabelled: Batch,
        epochs_done: float,
        net: nn.Module,
        peers: Sequence[nn.Module],
    ) -> Tensor:
        """`net` learns; `peers` only help to guess the missing labels."""
        views = [labelled.weak(), labelled.weak(), unlabelled.weak(), unlabelled.weak()]
        with torch.no_grad():
            given = one_hot(labelled.labels, self.task.num_classes)
            refined = _mean_prediction([net], views[:2]).lerp(given, self.trust(labelled)[:, None])
            guessed = _mean_prediction([net, *peers], views[2:])
            targets = sharpen(torch.cat([refined, refined, guessed, guessed]), 1 / self.settings.temperature)
        mix = draw_mixup(self.settings.mixup, len(targets), targets.device)
        logits, targets, split = net(mix(torch.cat(views))), mix(targets), 2 * len(labelled)
        supervised = F.cross_entropy(logits[:split], targets[:split])
        unsupervised = F.mse_loss(logits[split:].softmax(1), targets[split:])
        return supervised + self.unsupervised_weight(epochs_done) * unsupervised + balance(logits)

    def unsupervised_weight(self, epochs_done: float) -> float:
        return float(self.settings.lambda_u * min(1, epochs_done / self.task.epochs_in(self.settings.ramp)))


def _mean_prediction(nets: Sequence[nn.Module], views: Sequence[Tensor]) -> Tensor:
    return torch.stack([net(view).softmax(1) for net in nets for view in views]).mean(0)
