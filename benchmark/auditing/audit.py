"""`mixnoise audit`: from the user's options to `audit.csv`, the review page and a model."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixnoise.datasets import Dataset, Source
from mixnoise.methods import CLEAN, CLOSED, OPEN

from .. import options
from ..grid.backbones import recipe_of, with_backbone
from ..grid.local import messages
from ..grid.request import find_devices, load_plugins
from ..grid.rows import resolve_rows
from ..presets import load_preset
from ..results.captions import network_text
from ..results.files import csv_text, require_writable, write_text, written_atomically
from ..training.streams import borrowed_process
from .judging import Judgement, by_features, by_training
from .page import review_page

VERDICTS = {CLEAN: "clean", CLOSED: "closed", OPEN: "open"}
FILES = ("audit.csv", "review.html", "model.safetensors")


def run_audit(
    source: Source,
    out: Path | None,
    *,
    method: str | None = None,
    preset: str | Path | None = None,
    epochs: int | None = None,
    backbone: str | None = None,
    weights: str | Path | None = None,
    settings: Mapping[str, Any] | Iterable[str] | None = None,
    plugins: Any = None,
    device: str = "auto",
    quiet: bool = False,
) -> pd.DataFrame:
    if out and (clash := [name for name in FILES if (out / name).resolve() in source.files]):
        raise ValueError(
            f"--out: the audit would overwrite its input, {out / clash[0]}. Give another folder."
        )
    console, (place, *_) = messages(quiet), find_devices(device)
    load_plugins(plugins)
    if not method and (epochs or preset not in (None, "frozen")):
        raise ValueError(
            f"--{'epochs' if epochs else 'preset'} needs --method, since by default nothing is trained."
        )
    for_images = "frozen" if not method else "paper" if place.type == "cuda" else "cpu"
    chosen = load_preset(
        preset or ("features" if source.has_vectors else for_images), source.family, source.about.flips
    )
    changes = options.assignments(settings or ())
    training = options.with_shortcuts(
        changes.pop("training", {}), epochs=epochs, backbone=backbone, weights=weights
    )
    recipe = recipe_of(chosen.training, training, source.has_vectors)
    rows = resolve_rows(chosen, [method] if method else [], changes)
    if out:
        require_writable(out)

    pictures = source.load(recipe.image_size)
    for line in source.listing.remarks:
        console.print(line)
    for row in rows:
        row.check(num_classes=len(pictures.classes), epochs=recipe.epochs)
        if pictures.has_groups:
            raise ValueError(
                "--method trains on all images at once, so one patient's images would vouch for each other. "
                "Leave it out, or pass --group-column none."
            )
    evidence = network_text(vars(recipe)) if rows or recipe.frozen else "their features"
    how = " on ".join([*(row.title for row in rows), evidence])
    console.print(f"Judging {len(pictures.labels):,} samples of {len(pictures.classes)} classes by {how}.")
    with borrowed_process(threads=None):
        dataset, _ = with_backbone(pictures, recipe, place)
        judged = (
            by_training(dataset, recipe, rows[0], place, console) if rows else by_features(dataset, recipe)
        )

    frame = _frame(source, pictures, judged)
    counts = frame["verdict"].value_counts()
    console.print(
        f"{counts.get('closed', 0):,} look mislabelled and {counts.get('open', 0):,} seem to be of no known "
        f"class: {(frame['verdict'] != 'clean').mean():.1%} in all."
    )
    if out:
        write_text(out / FILES[0], csv_text(frame))
        write_text(out / FILES[1], review_page(source, pictures, frame))
        with borrowed_process(threads=None), written_atomically(out / FILES[2]) as draft:
            draft.write_bytes(judged.model().serialised())
        console.print(f"Open {out / FILES[1]} to review them. {FILES[0]} and {FILES[2]} are beside it.")
        frame.attrs["out"] = str(out)
    return frame


def _frame(source: Source, dataset: Dataset, judged: Judgement) -> pd.DataFrame:
    """Worst first. The index is each sample's position in the data set."""
    classes, types = np.array(dataset.classes, object), judged.types.numpy()
    frame = pd.DataFrame(
        {
            "image": source.listing.as_written,
            "label": classes[dataset.labels],
            "verdict": [VERDICTS[kind] for kind in types],
            "suggested_label": np.where(types == OPEN, None, classes[judged.suggested.numpy()]),
            "noise_score": judged.noise_score.double().numpy(),
            "open_score": np.nan if judged.open_score is None else judged.open_score.double().numpy(),
        }
    )
    return frame.iloc[np.lexsort([-frame["noise_score"], types == CLEAN])].round(6)
