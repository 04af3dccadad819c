from dataclasses import dataclass
from itertools import count

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.optim import Optimizer

from .base import CLEAN, CLOSED, OPEN, Method, OptimiserFactory, Verdicts
from .batch import Batch, Samples
from .losses import balance, one_hot, sharpen
from .mixtures import loss_mixture
from .mixup import draw_mixup
from .registry import register
from .settings import Epochs, Share, Warmup, tunable


def evidential_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Per sample: near 0 when confidently right, near 2 when confidently wrong, between without evidence."""
    evidence = logits.relu() + 1
    strength = evidence.sum(1, keepdim=True)
    belief = evidence / strength
    return ((one_hot(labels, logits.shape[1]) - belief) ** 2 + belief * (1 - belief) / (strength + 1)).sum(1)


@register("edm")
class Edm(Method):
    """EvidentialMix (Sachdeva et al., WACV 2021, arXiv:2011.05704), following the authors' code.

    `net` is their NetD and `sorter` their NetS. The warm-ups come out of the epochs and the ramp is a share
    of them; both networks follow the preset's schedule. Equal scores make every sample clean, and the
    sorter's logits start above 0.
    """

    @dataclass(frozen=True)
    class Settings:
        warmup: Warmup = tunable(0.13, [0.13, 0.25, 0.4, 0.6])
        classifier_warmup: Epochs | None = tunable(10, [10, None])  # None: all of the warm-up
        ramp: Epochs = 0.07
        lambda_u: NonNegativeFloat = tunable(25.0, [0.0, 5.0, 25.0])
        temperature: PositiveFloat = 0.5
        mixup: NonNegativeFloat = tunable(4.0, [0.5, 4.0])
        initial_evidence: NonNegativeFloat = 5.0
        components: PositiveInt = 20
        clean_below: Share = tunable(0.3, [0.3, 0.45])
        closed_from: Share = 0.7

    title = "EDM"
    cost = 3.8
    settings: Settings

    def setup(self) -> None:
        self.warmup = self.task.epochs_in(self.settings.warmup)
        self.sorter = self.task.network()
        # Adam's first steps can push a class's logit below 0 everywhere, where it never gets a gradient.
        self.sorter.head.get_parameter("bias").data += self.settings.initial_evidence
        self.memberships = nn.Buffer(torch.zeros(len(self.labels), 3))

    def make_optimisers(self, preset_optimiser: OptimiserFactory) -> dict[str, Optimizer]:
        return {
            "main": preset_optimiser(self.net.parameters()),
            "sorter": preset_optimiser(self.sorter.parameters()),
        }

    def train_epoch(self, data: Samples) -> None:
        if self.epoch < self.warmup:
            super().train_epoch(data)
            return
        scores = evidential_loss(data.logits(self.sorter), self.labels)
        self.sort(scores)
        clean, closed = (self.memberships.argmax(1) == kind for kind in (CLEAN, CLOSED))
        clean[scores.argmin()] = closed[scores.argmax()] = True
        # The authors' batch of 128 is 64 clean and 64 closed-set samples.
        half = self.task.batch_size // 2
        self._closed_batches = data.cycle(closed, batch_size=half)
        self._main_epochs_done = count(self.epoch - self.warmup, 1 / (int(clean.sum()) // half + 1))
        for batch in data.batches(clean, batch_size=half):
            self.step(batch)
        refined = self.relabel(data.logits(self.net))
        for batch in data.batches():
            self._step_sorter(batch, refined[batch.indices])

    def sort(self, scores: Tensor) -> None:
        """Pool the mixture's components into the three types by their means."""
        posteriors, means = loss_mixture(scores, self.settings.components)
        kinds = torch.where(means < self.settings.closed_from, OPEN, CLOSED)
        self.memberships.copy_(
            posteriors @ one_hot(kinds.where(means >= self.settings.clean_below, CLEAN), 3)
        )

    def relabel(self, logits: Tensor) -> Tensor:
        given = one_hot(self.labels, self.task.num_classes)
        return given.lerp(logits.softmax(1), self.memberships[:, CLOSED, None]).argmax(1)

    def step(self, batch: Batch) -> None:
        if self.epoch >= self.warmup:
            self.update(self.mixmatch_loss(batch, next(self._closed_batches), next(self._main_epochs_done)))
            return
        self._step_sorter(batch, batch.labels)
        if self.epoch < self.task.epochs_in(self.settings.classifier_warmup or self.warmup):
            self.update(F.cross_entropy(self.net(batch.weak()), batch.labels))

    def _step_sorter(self, batch: Batch, labels: Tensor) -> None:
        self.update(evidential_loss(self.sorter(batch.weak()), labels).mean(), "sorter")

    def mixmatch_loss(self, clean: Batch, closed: Batch, main_epochs_done: float) -> Tensor:
        settings = self.settings
        views = [clean.weak(), clean.weak(), closed.weak(), closed.weak()]
        with torch.no_grad():
            clean_1, clean_2, closed_1, closed_2 = (self.net(view).softmax(1) for view in views)
            given = one_hot(clean.labels, self.task.num_classes)
            refined = ((clean_1 + clean_2) / 2).lerp(given, self.memberships[clean.indices, CLEAN, None])
            guessed = (closed_1 + closed_2) / 2
            targets = sharpen(torch.cat([refined, refined, guessed, guessed]), 1 / settings.temperature)
        mix = draw_mixup(settings.mixup, len(targets), targets.device)
        logits, targets, labelled = self.net(mix(torch.cat(views))), mix(targets), 2 * len(clean)
        supervised = F.cross_entropy(logits[:labelled], targets[:labelled])
        unsupervised = F.mse_loss(logits[labelled:].softmax(1), targets[labelled:])
        return supervised + self.unsupervised_weight(main_epochs_done) * unsupervised + balance(logits)

    def unsupervised_weight(self, main_epochs_done: float) -> float:
        return self.settings.lambda_u * min(1, main_epochs_done / self.task.epochs_in(self.settings.ramp))

    def verdicts(self) -> Verdicts | None:
        if self.epoch < self.warmup:
            return None
        return Verdicts(self.memberships.argmax(1), 1 - self.memberships[:, CLEAN], self.memberships[:, OPEN])
