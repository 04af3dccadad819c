"""Notes where in the cache a report finds examples of each noise type. The output folder gets no pixels."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..results.files import write_text
from ..results.samples import read_samples, samples_file
from .insights import TYPES
from .plan import Run

EXAMPLES = 8


def point_to_samples(runs: Sequence[Run], out: Path) -> None:
    noisy = [run for run in runs if run.alpha != 0 and run.dataset.images.ndim > 2]
    # Best, a cell that has both kinds of noise.
    in_order = sorted(noisy[::-1], key=lambda run: run.beta not in (0, 1))
    for setup, run in {run.identity["setup"]: run for run in in_order}.items():
        if read_samples(out, setup):
            continue
        task, rng = run.task(), np.random.default_rng(0)
        train, types = task.train, task.train.types
        chosen = [rng.permutation(np.flatnonzero(types == kind))[:EXAMPLES] for kind in TYPES]
        examples = [np.stack([task.train_rows[c], train.labels[c], train.true_labels[c]], 1) for c in chosen]
        samples = {
            "images": str(run.dataset.images_file.resolve()),
            "examples": [e.tolist() for e in examples],
        }
        write_text(samples_file(out, setup), json.dumps(samples))
