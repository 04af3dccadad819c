"""Trains a grid on Slurm: an array of tasks, each of which claims runs until none is left."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..results.files import write_text

# Stops a run whose epochs outlast the time limit from being requeued for ever.
MOST_TIME_OUTS = 100
WARNING_SECONDS = 20


@dataclass(frozen=True)
class Slurm:
    partition: str | None = None
    gpus: int = 1
    minutes: int = 240
    array_size: int = 8
    sbatch: dict[str, str | bool] = field(default_factory=dict)
    """Further options of sbatch, which win over ours."""

    def __post_init__(self) -> None:
        if self.gpus < 0 or self.array_size < 1:
            raise ValueError("--gpus must be at least 0, and --array-size at least 1.")
        if not all(str(text).isprintable() for text in (self.partition, *self.sbatch, *self.sbatch.values())):
            raise ValueError("--partition and --sbatch take one line each.")
        if find_spec("submitit") is None:
            raise ValueError(
                "--on slurm needs submitit, which the 'slurm' extra installs: pip install submitit"
            )
        if missing := [name for name in ("sbatch", "srun", "squeue") if not shutil.which(name)]:
            raise ValueError(
                f"--on slurm: there is no {missing[0]} here. Run this on a cluster's login node."
            )


def _submissions(out: Path) -> Path:
    return out / "slurm" / "submitted.json"


def live_jobs(out: Path) -> dict[str, list[str]] | None:
    """The runs of each job of this folder that Slurm still has, or None if Slurm does not answer."""
    if not (file := _submissions(out)).exists():
        return {}
    if not shutil.which("squeue"):
        return None
    # Unlike sacct, squeue works on a cluster without accounting.
    answer = subprocess.run(["squeue", "--all", "--noheader", "--format=%F"], capture_output=True, text=True)
    if answer.returncode:
        return None
    listed = set(answer.stdout.split())
    return {job: keys for job, keys in json.loads(file.read_bytes()).items() if job in listed}


def submit(task: Any, keys: list[str], out: Path, slurm: Slurm, *, workers: int, threads: int) -> list[str]:
    """The jobs that will train these runs: a new one, unless earlier ones cover them all."""
    import submitit

    folder = _submissions(out).parent
    if "%" in str(folder):
        raise ValueError(f"--out: Slurm cannot write to {out}, since it takes % for a pattern.")
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "submitted.lock"):
        if (live := live_jobs(out)) is None:
            raise OSError(
                "squeue does not answer, so it is unknown whether these runs are queued. Try again."
            )
        ours = [job for job, covered in live.items() if not set(keys).isdisjoint(covered)]
        if not (uncovered := set(keys).difference(*live.values())):
            return ours
        # -P keeps the folder `datasets` of a checkout from hiding another package.
        executor = submitit.SlurmExecutor(folder, MOST_TIME_OUTS, python=f"{shlex.quote(sys.executable)} -P")
        executor.update_parameters(
            job_name="mixnoise",
            partition=slurm.partition,
            time=slurm.minutes,
            cpus_per_task=workers * threads,
            gres=f"gpu:{slurm.gpus}" if slurm.gpus else None,
            signal_delay_s=WARNING_SECONDS,
            array_parallelism=slurm.array_size,
            stderr_to_stdout=True,
            wckey=None,
            setup=["export HF_HUB_OFFLINE=1"],
            additional_parameters={"requeue": True} | slurm.sbatch,
        )
        try:
            first, *_ = executor.submit_array([task] * min(slurm.array_size, -(-len(uncovered) // workers)))
        except submitit.core.utils.FailedJobError as error:
            hint = " Without GPUs, pass --gpus 0." * bool(slurm.gpus)
            raise ValueError(f"Slurm refused the job: {' '.join(str(error).split())}.{hint}") from None
        job = first.job_id.partition("_")[0]
        write_text(_submissions(out), json.dumps(live | {job: keys}))
    return [*ours, job]
