"""A trained model in one safetensors file: its weights, classes and preprocessing."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mixnoise.datasets import Rows
from mixnoise.datasets.decoding import Form
from mixnoise.methods import Method, Network, Task, lookup
from mixnoise.methods.inference import NoiseModel, infer
from mixnoise.methods.predictor import Predictor

from .. import options
from ..training.recipe import Recipe
from ..training.stores import Streamed
from ..training.streams import Stream, seed_globals, stream
from ..training.trainer import Trainer, build_network
from ..training.views import ImageViews, VectorViews, expected_statistics

FORMAT = 1
KEY = "mixnoise_model"
BATCH = 64
# The options that only say where weights came from, which a model carries itself.
WEIGHT_SOURCES = ("checkpoint_path", "pretrained_cfg_overlay")


@dataclass(frozen=True)
class Model:
    """Inputs pass through any frozen `embedder`, then the trained `method`. `predictor` knows the unknown."""

    classes: tuple[str, ...]
    recipe: Recipe
    form: Form | None
    """How images are decoded. None for feature vectors."""
    feature_names: tuple[str, ...]
    embedder: Network | None
    method: Method
    method_name: str
    statistics: Tensor
    """The mean and deviation of the method's inputs."""
    predictor: Predictor

    @torch.no_grad()
    def outputs(self, samples: NDArray[Any], device: torch.device) -> tuple[Tensor, Tensor]:
        """Each sample's probabilities over the known classes, and its chance of being of none."""
        method, embedder = self.method.eval().to(device), self.embedder and self.embedder.eval().to(device)
        vectors, logits = [], []
        for batch in Streamed(Rows(samples, np.arange(len(samples))), device).in_order(BATCH):
            if embedder:
                statistics = torch.tensor(expected_statistics(embedder, batch.shape[-1])).float()
                batch = embedder.features(_standardised(batch, statistics, self.recipe))
            inputs = _standardised(batch, self.statistics, self.recipe)
            logits.append(method.predict(inputs).cpu())
            vectors.append((batch if batch.ndim == 2 else method.net.features(inputs)).cpu())
        return torch.cat(logits).softmax(1), self.predictor(torch.cat(vectors))

    def serialised(self) -> bytes:
        tensors = {f"predictor.{name}": tensor for name, tensor in self.predictor.tensors().items()}
        tensors |= _modules(self.method).state_dict(prefix="method.") | {"statistics": self.statistics}
        options = {k: v for k, v in self.recipe.backbone_options.items() if k not in WEIGHT_SOURCES}
        about: dict[str, Any] = {
            "format": FORMAT,
            "classes": self.classes,
            "feature_names": self.feature_names,
            "recipe": asdict(replace(self.recipe, pretrained=False, backbone_options=options)),
            "form": self.form and asdict(self.form),
            "method": self.method_name,
            "settings": {k: v for k, v in asdict(self.method.settings).items() if not isinstance(v, Path)},
        }
        if self.embedder:
            config: Any = self.embedder.encoder.pretrained_cfg
            tensors |= self.embedder.encoder.state_dict(prefix="embedder.")
            about["embedder"] = {"mean": config["mean"], "std": config["std"]}
        copies = {
            name: tensor.cpu().clone(memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
        return safetensors.torch.save(copies, metadata={KEY: json.dumps(about)})


def _modules(method: Method) -> nn.Module:
    """All that predicts. A method's own buffers are about its training samples."""
    holder = nn.Module()
    for name, module in method.named_children():
        holder.add_module(name, module)
    return holder


def _standardised(batch: Tensor, statistics: Tensor, recipe: Recipe) -> Tensor:
    mean, deviation = statistics.to(batch.device)
    return (VectorViews if batch.ndim == 2 else ImageViews)(recipe, mean, deviation, torch.Generator()).plain(
        batch
    )


@torch.no_grad()
def trained_model(
    trainer: Trainer, recipe: Recipe, name: str, noise_model: NoiseModel | None = None
) -> Model:
    """The method as it stands. The unknown is learnt from its inputs if vectors, else its features."""
    method, dataset = trainer.method.eval(), trainer.task.dataset
    has_vectors, labels = dataset.images.ndim == 2, method.labels.cpu()
    batches = trainer.samples(0).batches(shuffle=False)
    vectors = torch.cat(
        [(b.images if has_vectors else method.net.features(b.plain())).cpu() for b in batches]
    )
    seed_globals(stream(trainer.seed, Stream.MODEL))
    noise_model = noise_model or infer(vectors, labels, len(dataset.classes), whiten=not has_vectors)
    predictor, form = noise_model.predictor(vectors, labels), dataset.form
    embedder = (
        build_network(recipe, shape=form.shapes["images"], num_classes=1) if recipe.frozen and form else None
    )
    return Model(
        dataset.classes,
        recipe,
        form,
        dataset.feature_names,
        embedder,
        method,
        name,
        trainer.statistics,
        predictor,
    )


def load_model(file: Path) -> Model:
    file = file / "model.safetensors" if file.is_dir() else file
    if not file.is_file():
        raise FileNotFoundError(f"{file} does not exist.")
    try:
        with safetensors.safe_open(file, "pt") as stored:
            about = json.loads((stored.metadata() or {})[KEY])
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise ValueError(
            f"{file} is not a whole model from `mixnoise audit` or `bench --save-models`."
        ) from None
    if about["format"] > FORMAT:
        raise ValueError(f"{file} has model format {about['format']}. Upgrade mixnoise to read it.")
    recipe, classes = Recipe(**about["recipe"]), tuple(about["classes"])
    # timm would fetch a name with a source, and run the configuration that it finds there.
    if ":" in recipe.backbone or recipe.pretrained or recipe.backbone_options.keys() & WEIGHT_SOURCES:
        raise ValueError(f"{file} names weights outside itself, which are never loaded.")

    def part(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}

    form, predictor = about["form"] and Form(**about["form"]), Predictor.of(part("predictor."))
    network, embedder = partial(build_network, num_classes=len(classes)), None
    if "embedder" in about:
        embedder = network(recipe, shape=form.shapes["images"])
        embedder.encoder.load_state_dict(part("embedder."))
        vars(embedder.encoder)["pretrained_cfg"] = about["embedder"]
    if embedder or not form:
        build = partial(network, recipe.for_vectors(), shape=(predictor.width,))
    else:
        build = partial(network, recipe, shape=form.shapes["images"])
    kind, name = lookup(about["method"]), about["method"]
    task = Task(len(classes), torch.arange(len(classes)), recipe.epochs, recipe.batch_size, build)
    method = kind(task, options.checked(kind.Settings, about["settings"], owner=name))
    try:
        _modules(method).load_state_dict(part("method."))
    except RuntimeError:
        raise ValueError(f"{file} does not fit the method {name} as it is now.") from None
    features = tuple(about["feature_names"])
    return Model(classes, recipe, form, features, embedder, method, name, tensors["statistics"], predictor)
