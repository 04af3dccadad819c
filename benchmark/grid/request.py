"""What a user asks of `bench` or `tune`, read from the values that they typed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from mixnoise.datasets import describe
from mixnoise.methods import load_plugin

from .. import options


@dataclass(frozen=True)
class Request:
    dataset: str
    data: str | Path | None
    open_classes: list[str] | None
    preset: str | Path
    methods: list[str] | None
    changes: dict[str, dict[str, Any]]
    """Settings by method, and the recipe's under `training`."""
    noise: str
    alphas: list[float]
    betas: list[float]
    seeds: list[int]
    devices: list[torch.device]
    jobs: int | None


def read_request(
    dataset: str,
    *,
    alpha: Any,
    beta: Any,
    seeds: Any,
    data: str | Path | None = None,
    preset: str | Path | None = None,
    methods: str | Iterable[str] | None = None,
    noise: str = "instance",
    open_classes: str | Iterable[str] | None = None,
    epochs: int | None = None,
    backbone: str | None = None,
    pretrained: bool | None = None,
    settings: Mapping[str, Any] | Iterable[str] | None = None,
    plugins: str | Path | Iterable[str | Path] | None = None,
    jobs: int | None = None,
    device: str = "auto",
) -> Request:
    default_preset, devices = describe(dataset).preset, find_devices(device)
    if jobs is not None and jobs < 1:
        raise ValueError(f"--jobs must be at least 1, not {jobs}.")
    load_plugins(plugins)
    changes = options.assignments(settings or ())
    shortcuts = {"epochs": epochs, "backbone": backbone, "pretrained": pretrained}
    changes["training"] = changes.get("training", {}) | {k: v for k, v in shortcuts.items() if v is not None}
    return Request(
        dataset=dataset,
        data=data,
        open_classes=None if open_classes is None else options.words("--open-classes", open_classes),
        preset=preset or default_preset or ("paper" if devices[0].type == "cuda" else "cpu"),
        methods=None if methods is None else options.words("--methods", methods),
        changes=changes,
        noise=noise,
        alphas=options.rates("--alpha", alpha),
        betas=options.rates("--beta", beta),
        seeds=options.seeds(seeds),
        devices=devices,
        jobs=jobs,
    )


def load_plugins(plugins: str | Path | Iterable[str | Path] | None) -> list[str]:
    """The names of the methods in these files."""
    files = [plugins] if isinstance(plugins, str | Path) else plugins or ()
    return [name for file in files for name in load_plugin(file)]


def find_devices(name: str) -> list[torch.device]:
    """The devices that `auto`, `cpu`, `cuda` or `cuda:N` stands for."""
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    choices = {"auto": gpus or [torch.device("cpu")], "cpu": [torch.device("cpu")]}
    if gpus:
        choices |= {"cuda": gpus} | {str(gpu): [gpu] for gpu in gpus}
    if name not in choices:
        raise ValueError(f"--device {name} is not available. Choose from {', '.join(choices)}.")
    return choices[name]
