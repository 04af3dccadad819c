"""The separate random streams of one seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch


class Stream(IntEnum):
    SPLIT = 1
    NOISE = 2
    WEIGHTS = 3
    ORDER = 4
    AUGMENTATION = 5
    METHOD = 6
    TAIL = 7
    MODEL = 8


def stream(seed: int, purpose: Stream, epoch: int = 0) -> np.random.Generator:
    """Starting afresh in each epoch leaves a checkpoint with no random state to store."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, epoch)))


def torch_generator(rng: np.random.Generator, device: torch.device) -> torch.Generator:
    return torch.Generator(device if device.type == "cuda" else "cpu").manual_seed(int(rng.integers(2**63)))


def seed_globals(rng: np.random.Generator) -> None:
    """Initialisers, dropout and plug-ins draw from the global streams."""
    for seed in (torch.manual_seed, np.random.seed, random.seed):
        seed(int(rng.integers(2**32)))


@contextmanager
def borrowed_process(threads: int | None = 1) -> Iterator[None]:
    """Train in the caller's process, and leave its threads and random streams as they were."""
    before, states = torch.get_num_threads(), (np.random.get_state(), random.getstate())
    torch.set_num_threads(threads or before)
    try:
        with torch.random.fork_rng([]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)
        np.random.set_state(states[0])
        random.setstate(states[1])
