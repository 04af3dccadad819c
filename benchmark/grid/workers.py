"""Worker processes that train side by side. Each outlives its runs, and one that dies fails one run."""

import importlib
import os
import signal
import traceback
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import torch

# Unlike multiprocessing's spawn, loky does not run the user's script again in each worker.
from joblib.externals.loky.backend import get_context

from ..results.records import Record
from .execute import execute
from .plan import Run

# glibc otherwise returns each large activation to the system, and the next step faults it in again.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}


def assign_devices(devices: list[torch.device], jobs: int | None, runs: Sequence[Run]) -> list[torch.device]:
    """A device per worker: by default one worker for each GPU, or as many as the cores allow."""
    if jobs is None and runs:
        jobs = (
            len(devices)
            if devices[0].type == "cuda"
            else max(1, joblib.cpu_count() // runs[0].recipe.threads)
        )
    return [devices[slot % len(devices)] for slot in range(min(jobs or 0, len(runs)))]


def run_all(
    runs: Sequence[Run], devices: Sequence[torch.device], checkpoints: Path
) -> Generator[tuple[Run, int | Record], None, None]:
    """Yield each run with its count of finished epochs as it trains, and last with its results."""
    waiting = deque(runs)
    busy: dict[Connection, _Worker] = {}

    def start(worker: _Worker) -> None:
        busy[worker.connection] = worker
        worker.give(waiting.popleft())

    try:
        for device in devices:
            start(_Worker(device, runs[0].recipe.threads, checkpoints))
        while busy:
            for worker in [busy[ready] for ready in wait(list(busy))]:  # type: ignore[index]
                run, message = worker.run, worker.receive()
                yield run, message
                if isinstance(message, int):
                    continue
                # A failure can leave a CUDA context unusable, so the next run gets a new process.
                is_usable = worker.process.is_alive() and (
                    message["status"] == "ok" or worker.device.type == "cpu"
                )
                if waiting and is_usable:
                    start(worker)
                    continue
                busy.pop(worker.connection).stop()
                if waiting:
                    start(_Worker(worker.device, run.recipe.threads, checkpoints))
    finally:
        for worker in busy.values():
            worker.stop()


class _Worker:
    run: Run

    def __init__(self, device: torch.device, threads: int, checkpoints: Path) -> None:
        self.device = device
        context = get_context("loky")
        self.connection, theirs = context.Pipe()
        limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
        environment = {name: os.environ.get(name, value) for name, value in ALLOCATOR.items()} | limits
        self.process = context.Process(target=_serve, args=(theirs, device, checkpoints), env=environment)
        self.process.start()
        theirs.close()

    def give(self, run: Run) -> None:
        self.run = run
        # A worker that has died shows in `receive`.
        with suppress(ConnectionError):
            self.connection.send_bytes(cloudpickle.dumps(run))

    def receive(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            cause = f"The worker died with exit code {self.process.exitcode}."
            return {"status": "failed", "error": f"{cause} If memory ran out, lower --jobs."}

    def stop(self) -> None:
        self.process.terminate()
        self.process.join()
        self.connection.close()


def _serve(connection: Connection, device: torch.device, checkpoints: Path) -> None:
    # Ctrl-C reaches every process; the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Optimisers and mixtures import these on first use, which would add seconds to one run's recorded time.
    for module in ("torch._dynamo", "sklearn.mixture"):
        importlib.import_module(module)
    # A closed pipe means that the parent is gone.
    with suppress(EOFError, ConnectionError):
        while True:
            job = connection.recv_bytes()
            try:
                run = cloudpickle.loads(job)
                results = execute(run, device, checkpoints / f"{run.key}.pt", connection.send)
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                results = {"status": "failed", "error": cause, "traceback": traceback.format_exc()}
            connection.send(results)
