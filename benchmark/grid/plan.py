"""Turns a request into runs, and refuses bad input before any of them starts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from mixnoise.datasets import Dataset, describe, load
from mixnoise.noise import GENERATORS, check_rates

from .. import options
from ..presets import load_preset, merged
from ..results.records import FORMAT, Record
from ..training.recipe import Recipe
from ..training.task import NoisyTask, make_task
from ..training.trainer import build_network
from .fingerprint import fingerprint, shared_code_fingerprint
from .request import Request
from .rows import Row, differences, resolve_rows

# The paper's hardest cell, and that of all its ablations.
FIRST_CELL = (0.4, 0.25)
# A rate meant for training from scratch would wipe out pretrained weights.
FINE_TUNING_LR = 1e-4
FIRST_DEVELOPMENT_SEED = 100


@dataclass(frozen=True)
class Run:
    row: Row
    dataset: Dataset
    recipe: Recipe
    noise: str
    alpha: float
    beta: float
    seed: int
    identity: Record
    """The part of the record that is known before training."""

    @property
    def key(self) -> str:
        return str(self.identity["key"])

    @property
    def work(self) -> float:
        return self.recipe.epochs * self.row.method.cost

    def task(self) -> NoisyTask:
        return make_task(self.dataset, noise=self.noise, alpha=self.alpha, beta=self.beta, seed=self.seed)

    def __str__(self) -> str:
        return f"{self.row.name} α={self.alpha:g} β={self.beta:g} seed {self.seed}"


def plan(request: Request) -> list[Run]:
    """The runs in the order of training: one whole column of the table after another."""
    dataset, noise, seeds, changes = request.dataset, request.noise, request.seeds, request.changes
    if noise not in GENERATORS:
        raise ValueError(f"--noise: unknown noise '{noise}'. Choose from {', '.join(GENERATORS)}.")
    preset = load_preset(request.preset)
    rows = resolve_rows(
        preset, dataset, request.methods, {k: v for k, v in changes.items() if k != "training"}
    )
    if (size := len(rows) * len(request.alphas) * len(request.betas) * len(seeds)) > options.MOST_RUNS:
        raise ValueError(f"This grid has {size:,} runs; the limit is {options.MOST_RUNS:,}.")
    cells = _cells(request.alphas, request.betas)
    for row in rows:
        if (
            request.methods
            and row.name in request.methods
            and row.cells
            and not row.cells.keys() & set(cells)
        ):
            raise ValueError(
                f"{row.name} exists only where (α, β) is one of {', '.join(map(str, row.cells))}."
            )
    preset_recipe = options.checked(Recipe, preset.training, owner="training")
    recipe = _recipe(preset.training, changes["training"], describe(dataset).mirror_safe)

    images = load(dataset, side=recipe.image_size, path=request.data, open_classes=request.open_classes)
    for row in rows:
        row.check(num_classes=len(images.classes), epochs=recipe.epochs)
    setup = {
        "dataset": dataset,
        "preset": Path(request.preset).stem,
        "noise": noise,
        "training": asdict(recipe),
        "weights": _weights_fingerprint(recipe, images),
        "data": {
            "fingerprint": images.fingerprint,
            "is_reference": images.is_reference,
            "images": len(images.labels),
            "classes": images.classes,
            "open_classes": images.open_classes,
        },
    }
    common = {"format": FORMAT, "setup": fingerprint(setup), **setup}
    common |= {
        "preset_overrides": differences(preset_recipe, recipe),
        "shared_code": shared_code_fingerprint(),
    }
    common["development"] = min(seeds) >= FIRST_DEVELOPMENT_SEED
    versions = {row.name: fingerprint([common["shared_code"], row.code, row.plain_settings]) for row in rows}
    runs = []
    for (alpha, beta), seed, row in product(cells, seeds, rows):
        if (settings := row.settings_at(alpha, beta)) is not None:
            place = {
                "method": row.name,
                "overrides": row.overrides,
                "alpha": alpha,
                "beta": beta,
                "seed": seed,
            }
            identity = {
                **common,
                **place,
                "key": fingerprint([common["setup"], versions[row.name], place]),
                "version": versions[row.name],
                "title": row.title,
                "is_plugin": row.is_plugin,
                "method_code": row.code,
                "settings": asdict(settings),
            }
            runs.append(Run(row, images, recipe, noise, alpha, beta, seed, identity))
    return runs


def _recipe(preset: dict[str, Any], changes: dict[str, Any], mirror_safe: bool) -> Recipe:
    recipe = options.checked(Recipe, merged(preset, changes), owner="training")
    if not mirror_safe and "flips" not in changes:
        recipe = replace(recipe, flips="none")
    if recipe.pretrained and not preset.get("pretrained") and "lr" not in changes:
        recipe = replace(recipe, lr=min(recipe.lr, FINE_TUNING_LR))
    return recipe


def _cells(alphas: list[float], betas: list[float]) -> list[tuple[float, float]]:
    for alpha, beta in product(alphas, betas):
        check_rates(alpha, beta)
    # Without noise, β means nothing: all such cells are one.
    cells = dict.fromkeys((alpha, beta if alpha else 0.0) for alpha, beta in product(alphas, betas))
    return sorted(cells, key=lambda cell: cell != FIRST_CELL)


def _weights_fingerprint(recipe: Recipe, dataset: Dataset) -> str | None:
    """Build the network once, which tests its name and input size and fetches any pretrained weights."""
    try:
        network = build_network(recipe, channels=dataset.images.shape[-1], num_classes=len(dataset.classes))
    except Exception as error:
        raise ValueError(
            f"Cannot build the backbone '{recipe.backbone}' for {recipe.image_size} px images"
            f"{' with pretrained weights' if recipe.pretrained else ''}: {error}"
        ) from error
    loads_weights = recipe.pretrained or "checkpoint_path" in recipe.backbone_options
    return fingerprint(network.encoder.state_dict()) if loads_weights else None


def check_tasks(runs: Sequence[Run]) -> None:
    """Draw each distinct split and noise, so that a small class or pool stops the grid before it starts."""
    for run in {(run.alpha, run.beta, run.seed): run for run in runs}.values():
        try:
            run.task()
        except ValueError as error:
            raise ValueError(f"α={run.alpha:g}, β={run.beta:g}, seed {run.seed}: {error}") from None
