"""What holds for every registered method."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mixnoise.methods import registered

from support import assert_same_state, digits_task, trained, trainer

pytestmark = pytest.mark.parametrize("name", registered())

# Seven classes, and 60% of the labels right: above this, a method has seen through some of the noise.
LEARNT = 70


def test_it_learns(name):
    assert trained(trainer(name, epochs=8)).history[-1]["dev_acc"] > LEARNT


def test_a_rerun_is_identical_and_another_seed_is_not(name):
    first, other, second = (trained(trainer(name, seed=seed)) for seed in (100, 101, 100))
    assert_same_state(first, second)
    assert first.history == second.history != other.history
    assert first.final_scores() == second.final_scores()


def test_a_run_saved_and_restored_after_every_epoch_is_identical(name, tmp_path):
    whole, resumed = trained(trainer(name)), trainer(name)
    for _ in range(4):
        resumed.train_epoch()
        torch.save(resumed.state_dict(), tmp_path / "state.pt")
        resumed = trainer(name)
        resumed.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    assert_same_state(whole, resumed)
    assert whole.history == resumed.history
    assert whole.final_scores() == resumed.final_scores()


def test_test_labels_change_no_weight_and_no_chosen_epoch(name):
    task = digits_task()
    labels = task.dataset.labels.copy()
    labels[task.split.test] = (labels[task.split.test] + 1) % 7
    relabelled = replace(task, dataset=replace(task.dataset, labels=labels))
    honest, misled = (trained(trainer(name, task=t)) for t in (task, relabelled))
    assert honest.final_scores()["test_acc"] > 50 > misled.final_scores()["test_acc"]
    assert_same_state(honest, misled)
    assert honest.best_epoch == misled.best_epoch


def test_true_training_labels_change_no_weight(name):
    task = digits_task()
    shuffled = replace(task.train, true_labels=np.random.default_rng(0).permutation(task.train.true_labels))
    assert_same_state(*(trained(trainer(name, task=t)) for t in (task, replace(task, train=shuffled))))


class OnlyMetaTensors(TorchDispatchMode):
    """The meta device itself accepts CPU indices, which on a GPU would be copied in every step."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        for value in tree_leaves((args, kwargs)):
            assert not isinstance(value, torch.Tensor) or value.is_meta or value.ndim == 0, (
                f"CPU tensor in {func}"
            )
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("epochs_before", [1, 3])
def test_a_step_runs_on_the_meta_device(name, epochs_before):
    """Meta tensors hold no values, so reading one on the host fails."""
    run = trained(trainer(name, epochs=8, flips="dihedral", shift=0.1, precision="float32"), epochs_before)
    method = run.method.to("meta").train()
    # The fused optimisers have no meta kernels.
    method.optimisers = method.make_optimisers(lambda parameters: torch.optim.Adam(parameters))
    run.device = torch.device("meta")
    run._train_images, run._statistics = run._train_images.to("meta"), run._statistics.to("meta")
    batch = next(run.samples(epochs_before).batches())
    with OnlyMetaTensors():
        method.step(batch)
    assert method.net.head.weight.grad.is_meta


@pytest.mark.parametrize("size", [3, 65])
def test_fewer_samples_than_a_batch_or_one_more(name, size):
    task = digits_task()
    rows = np.linspace(0, len(task.split.train) - 1, size).astype(int)
    small = replace(task, split=replace(task.split, train=task.split.train[rows]), train=task.train[rows])
    assert np.isfinite(trained(trainer(name, task=small)).history[-1]["loss"])


@pytest.mark.gpu
def test_it_learns_on_a_gpu(name):
    run = trained(trainer(name, epochs=8, device="cuda:0"))
    assert run.final_scores()["dev_acc"] > LEARNT
    assert run.measured["peak_memory_gb"] > 0


@pytest.mark.gpu
def test_a_step_never_waits_for_the_gpu(name):
    run = trained(trainer(name, epochs=8, device="cuda:0"), 3)
    run.method.train()
    batches = list(run.samples(3).batches())
    torch.cuda.set_sync_debug_mode("error")
    try:
        for batch in batches:
            run.method.step(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(run.method.pop_mean_loss())
