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

from mixnoise.datasets import Dataset, Rows
from mixnoise.datasets.decoding import Form
from mixnoise.methods import Method, Network, Task, lookup
from mixnoise.methods.inference import infer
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


@dataclass
class Model:
    """Inputs pass through a frozen `embedder`, a trained `method`, or both. `predictor` knows the unknown."""

    classes: tuple[str, ...]
    recipe: Recipe
    form: Form | None
    """How images are decoded. None for feature vectors."""
    feature_names: tuple[str, ...]
    predictor: Predictor
    embedder: Network | None = None
    method: Method | None = None
    method_name: str | None = None
    statistics: Tensor | None = None
    """The mean and deviation of the method's inputs."""

    @torch.no_grad()
    def outputs(self, samples: NDArray[Any], device: torch.device) -> tuple[Tensor, Tensor]:
        """Each sample's probabilities over the known classes, and its chance of being of none."""
        embedder, method = (part and part.eval().to(device) for part in (self.embedder, self.method))
        vectors, logits = [], []
        for batch in Streamed(Rows(samples, np.arange(len(samples))), device).in_order(BATCH):
            if isinstance(embedder, Network):
                statistics = torch.tensor(expected_statistics(embedder, batch.shape[-1])).float()
                batch = embedder.features(_standardised(batch, statistics, self.recipe))
            if isinstance(method, Method) and self.statistics is not None:
                inputs = _standardised(batch, self.statistics, self.recipe)
                logits.append(method.predict(inputs).cpu())
                batch = batch if batch.ndim == 2 else method.net.features(inputs)
            vectors.append(batch.cpu())
        known, unknown = self.predictor(torch.cat(vectors))
        return torch.cat(logits).softmax(1) if logits else known, unknown

    def serialised(self) -> bytes:
        tensors = {f"predictor.{name}": tensor for name, tensor in self.predictor.tensors().items()}
        about = {"format": FORMAT, "classes": self.classes, "feature_names": self.feature_names}
        options = {k: v for k, v in self.recipe.backbone_options.items() if k not in WEIGHT_SOURCES}
        about |= {"recipe": asdict(replace(self.recipe, pretrained=False, backbone_options=options))}
        about |= {"form": self.form and asdict(self.form), "method": None, "embeds": bool(self.embedder)}
        if self.embedder:
            tensors |= self.embedder.encoder.state_dict(prefix="embedder.")
            about["expected"] = {key: self.embedder.encoder.pretrained_cfg[key] for key in ("mean", "std")}  # type: ignore[index]
        if self.method and self.statistics is not None:
            # A method's own buffers are about its training samples; predictions come from its modules.
            for name, module in self.method.named_children():
                tensors |= module.state_dict(prefix=f"method.{name}.")
            tensors["statistics"] = self.statistics
            settings = {k: v for k, v in asdict(self.method.settings).items() if not isinstance(v, Path)}
            about |= {"method": self.method_name, "settings": settings}
        copies = {
            name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
        return safetensors.torch.save(copies, metadata={KEY: json.dumps(about)})


def _standardised(batch: Tensor, statistics: Tensor, recipe: Recipe) -> Tensor:
    mean, deviation = statistics.to(batch.device)
    return (VectorViews if batch.ndim == 2 else ImageViews)(recipe, mean, deviation, torch.Generator()).plain(
        batch
    )


def model_of(dataset: Dataset, recipe: Recipe, predictor: Predictor) -> Model:
    model = Model(dataset.classes, recipe, dataset.form, dataset.feature_names, predictor)
    if recipe.frozen and dataset.form:
        model.embedder = build_network(recipe, shape=dataset.form.shapes["images"], num_classes=1)
    return model


@torch.no_grad()
def trained_model(trainer: Trainer, recipe: Recipe, name: str) -> Model:
    """The method as it stands, with the unknown learnt from its features of the training set."""
    method, dataset, batches = (
        trainer.method.eval(),
        trainer.task.dataset,
        trainer.samples(0).batches(shuffle=False),
    )
    has_vectors = dataset.images.ndim == 2
    vectors = torch.cat(
        [(b.images if has_vectors else method.net.features(b.plain())).cpu() for b in batches]
    )
    seed_globals(stream(trainer.seed, Stream.MODEL))
    noise_model = infer(vectors, method.labels.cpu(), len(dataset.classes), whiten=not has_vectors)
    model = model_of(dataset, recipe, noise_model.predictor(vectors))
    return replace(model, method=method, method_name=name, statistics=trainer.statistics)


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
    model = Model(classes, recipe, form, tuple(about["feature_names"]), predictor)
    network = partial(build_network, num_classes=len(classes))
    if about["embeds"]:
        model.embedder = network(recipe, shape=form.shapes["images"])
        model.embedder.encoder.load_state_dict(part("embedder."))
        vars(model.embedder.encoder)["pretrained_cfg"] = about["expected"]
    if about["method"]:
        method, sees_vectors = lookup(about["method"]), about["embeds"] or not form
        shape = (predictor.width,) if sees_vectors else form.shapes["images"]
        build = partial(network, recipe.for_vectors() if sees_vectors else recipe, shape=shape)
        task = Task(len(classes), torch.arange(len(classes)), recipe.epochs, recipe.batch_size, build)
        model.method = method(
            task, options.checked(method.Settings, about["settings"], owner=about["method"])
        )
        model.statistics = tensors["statistics"]
        try:
            nn.ModuleDict(model.method.named_children()).load_state_dict(part("method."))  # type: ignore[arg-type]
        except RuntimeError:
            raise ValueError(f"{file} does not fit the method {about['method']} as it is now.") from None
    return model
