"""Judges every sample of a data set."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor

from mixnoise.datasets import Dataset
from mixnoise.methods import CLEAN, CLOSED, Verdicts
from mixnoise.methods.auto import Auto
from mixnoise.methods.inference import infer, posterior, verdicts_from
from mixnoise.noise.mixed import UNCHECKED, NoisyLabels

from ..grid.rows import Row
from ..training.recipe import Recipe
from ..training.streams import Stream, seed_globals, stream
from ..training.task import NoisyTask
from ..training.trainer import Trainer
from .model import Model, trained_model

SEED = 0
# A large set needs fewer epochs of the MLP.
MOST_STEPS = 5000


@dataclass(frozen=True)
class Judgement:
    types: Tensor
    suggested: Tensor
    noise_score: Tensor
    open_score: Tensor | None
    model: Callable[[], Model]
    """Only made if it is to be saved."""


def _task(dataset: Dataset) -> NoisyTask:
    size = len(dataset.labels)
    given = NoisyLabels(dataset.labels, np.full(size, UNCHECKED), np.full(size, -1))
    return NoisyTask.of_training_only(dataset, np.arange(size), given)


def by_features(dataset: Dataset, recipe: Recipe) -> Judgement:
    """`auto`'s noise model on fixed vectors. Each sample is judged without the labels of its own unit."""
    vectors, labels = torch.tensor(dataset.images), torch.tensor(dataset.labels)
    seed_globals(stream(SEED, Stream.MODEL))
    noise_model = infer(vectors, labels, len(dataset.classes), groups=torch.tensor(dataset.units))
    verdicts = verdicts_from(posterior(noise_model.prior, noise_model.transition, labels), labels)
    assert (
        verdicts.types is not None
        and verdicts.suggested_labels is not None
        and verdicts.noise_score is not None
    )

    def model() -> Model:
        epochs = min(recipe.epochs, math.ceil(MOST_STEPS * recipe.batch_size / len(labels)))
        short = replace(recipe, epochs=epochs)
        trainer = Trainer(Auto, Auto.Settings(), _task(dataset), short, seed=SEED, device=torch.device("cpu"))
        assert isinstance(trainer.method, Auto)
        trainer.method.adopt(noise_model)
        for _ in range(epochs):
            trainer.train_epoch()
        return trained_model(trainer, short, "auto", noise_model)

    return Judgement(
        verdicts.types, verdicts.suggested_labels, verdicts.noise_score, verdicts.open_score, model
    )


def by_training(
    dataset: Dataset, recipe: Recipe, row: Row, device: torch.device, console: Console
) -> Judgement:
    """A method's verdicts after training on every sample. Its predictions fill in what it does not give."""
    labels = torch.tensor(dataset.labels)
    trainer = Trainer(row.method, row.settings, _task(dataset), recipe, seed=SEED, device=device)
    for _ in track(range(recipe.epochs), f"Training {row.title}", console=console, transient=True):
        trainer.train_epoch()
    chances = torch.from_numpy(trainer.probabilities(trainer.train_store))
    own = trainer.method.verdicts() or Verdicts()

    def either(theirs: Tensor | None, ours: Tensor) -> Tensor:
        return ours if theirs is None else theirs.detach().cpu()

    types = either(own.types, torch.where(chances.argmax(1) == labels, CLEAN, CLOSED))
    rivals = chances.scatter(1, labels[:, None], -1).argmax(1)
    suggested = either(own.suggested_labels, rivals).where(types == CLOSED, labels)
    noise_score = either(own.noise_score, 1 - chances.gather(1, labels[:, None])[:, 0])
    open_score = None if own.open_score is None else own.open_score.detach().cpu()
    return Judgement(
        types, suggested, noise_score, open_score, partial(trained_model, trainer, recipe, row.method_name)
    )
