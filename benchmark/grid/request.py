"""What a user asks of `bench` or `tune`, read from the values that they typed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from mixnoise.methods import load_plugin

from .. import options
from ..tasks.request import TaskRequest, read_task_request


@dataclass(frozen=True)
class Request:
    tasks: TaskRequest
    preset: str | Path
    methods: list[str] | None
    changes: dict[str, dict[str, Any]]
    """Settings by method, and the recipe's under `training`."""
    devices: list[torch.device]
    jobs: int | None


def read_request(
    dataset: str | Path,
    *,
    preset: str | Path | None = None,
    methods: str | Iterable[str] | None = None,
    epochs: int | None = None,
    backbone: str | None = None,
    pretrained: bool | None = None,
    settings: Mapping[str, Any] | Iterable[str] | None = None,
    plugins: str | Path | Iterable[str | Path] | None = None,
    jobs: int | None = None,
    device: str = "auto",
    **task_options: Any,
) -> Request:
    tasks, devices = read_task_request(dataset, **task_options), find_devices(device)
    if jobs is not None and jobs < 1:
        raise ValueError(f"--jobs must be at least 1, not {jobs}.")
    load_plugins(plugins)
    changes = options.assignments(settings or ())
    shortcuts = {"epochs": epochs, "backbone": backbone, "pretrained": pretrained}
    changes["training"] = changes.get("training", {}) | {k: v for k, v in shortcuts.items() if v is not None}
    by_device = "paper" if devices[0].type == "cuda" else "cpu"
    return Request(
        tasks=tasks,
        preset=preset or tasks.source.about.preset or ("features" if tasks.source.has_vectors else by_device),
        methods=None if methods is None else options.words("--methods", methods),
        changes=changes,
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
