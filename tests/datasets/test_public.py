"""Each public set, on a few files in its real layout."""

import pickle
import shutil

import numpy as np
import pytest
import torch

from mixnoise.datasets import Source, load, split
from mixnoise.datasets.dataset import TEST, TRAIN, VAL
from mixnoise.datasets.public import medmnist, retinopathy

from files import pixels, write_images
from support import planned

BATCHES = [*(f"data_batch_{number}" for number in "12345"), "test_batch"]
EYES = [f"{patient}_{side}" for patient in range(120) for side in ("left", "right")]


def grades(eyes, header="image,level"):
    return "\n".join([header, *(f"{eye},{max(0, EYES.index(eye) % 9 - 4)}" for eye in eyes)])


@pytest.fixture(scope="module")
def kaggle(tmp_path_factory):
    root = tmp_path_factory.mktemp("dr")
    write_images(root, [f"{'train' if n < 160 else 'test'}/{eye}.jpeg" for n, eye in enumerate(EYES)])
    (root / "trainLabels.csv").write_text(grades(EYES[:160]))
    (root / "retinopathy_solution.csv").write_text(grades(EYES[160:], "image,level,Usage"))
    return root


def test_dr_with_gold_labels(kaggle, tmp_path, monkeypatch):
    monkeypatch.setattr(retinopathy, "NORMALS_KEPT", 50)
    (tmp_path / "gold.csv").write_text(
        "Image;Grade\n" + "".join(f"{p}_left.jpeg;{p % 5}\n" for p in range(10))
    )
    data = load("dr", side=8, data=kaggle, gold=tmp_path / "gold.csv")
    parts = split(data, np.random.default_rng(0))
    patients = np.array([int(name.rsplit("/")[-1].split("_")[0]) for name in data.names])
    assert data.labels[parts.test].tolist() == [0, 1, 2, 3, 4] * 2
    assert data.is_checked.tolist() == (patients < 10).tolist()
    assert (patients < 10).sum() == 10
    assert (data.labels[patients >= 10] == 0).sum() == 50
    assert patients.max() == 119
    assert not set(patients[parts.train]) & set(patients[parts.val])
    assert len(parts.val) / (patients >= 10).sum() == pytest.approx(0.1, abs=0.02)
    (tmp_path / "list.txt").write_text("\n".join(EYES[100:130]))
    listed = load(
        "dr-binary", side=8, data=kaggle, gold=tmp_path / "gold.csv", train_list=tmp_path / "list.txt"
    )
    assert (listed.classes, (listed.parts == TRAIN).sum()) == (("Normal", "DR"), 30)
    assert listed.labels[listed.parts == TEST].tolist() == [0, 1, 1, 1, 1] * 2


def test_dr_without_gold_labels_says_that_the_test_set_is_noisy(kaggle):
    runs = planned("dr", data=kaggle, preset="paper", methods=None, alpha=None, beta=None)
    run = next(run for run in runs if run.row.name == "encofa-printed")
    assert (run.recipe.backbone, run.recipe.epochs, run.recipe.lr) == ("resnet34", 100, 3e-4)
    assert (run.alpha, run.row.settings.warmup, len(run.task().split.test)) == (None, 10, 80)
    assert "The test labels are as given, so they are noisy too." in run.identity["data"]["notes"]


@pytest.mark.parametrize(("name", "shape"), [("bloodmnist", (28, 28, 3)), ("organamnist", (28, 28))])
def test_medmnist(tmp_path, name, shape):
    arrays = {}
    for number, part in enumerate(("train", "val", "test")):
        arrays |= {f"{part}_images": pixels(number, (11, *shape)), f"{part}_labels": np.arange(11)[:, None]}
    np.savez_compressed(tmp_path / f"{name}.npz", **arrays)
    data = load(name, side=28, data=tmp_path)
    assert np.array_equal(data.images[-11:].squeeze(), arrays["test_images"])
    assert data.labels.tolist() == list(range(11)) * 3
    assert data.parts[::11].tolist() == [TRAIN, VAL, TEST]
    assert len(medmnist.SETS) == 11


@pytest.mark.parametrize(
    ("name", "folder", "meta", "batches", "prefix", "human"),
    [
        ("cifar10", "cifar-10-batches-py", "batches.meta", BATCHES, "", "worse_label"),
        ("cifar100", "cifar-100-python", "meta", ["train", "test"], "fine_", "noisy_label"),
    ],
)
def test_cifar_and_its_human_labels(tmp_path, name, folder, meta, batches, prefix, human):
    (root := tmp_path / folder).mkdir()
    (root / meta).write_bytes(pickle.dumps({f"{prefix}label_names": ["truck", "cat"]}, 2))
    for number, batch in enumerate(batches):
        content = {"data": pixels(number, (2, 3072)), f"{prefix}labels": [0, 1]}
        (root / batch).write_bytes(pickle.dumps(content, 2))
    data = load(name, side=32, data=tmp_path)
    assert np.array_equal(data.images[1, :, :, 2].ravel(), pixels(0, (2, 3072))[1, 2048:])
    assert (data.classes, data.parts[-3:].tolist()) == (("truck", "cat"), [TRAIN, TEST, TEST])
    archive = shutil.make_archive(tmp_path / "cifar", "gztar", tmp_path, folder)
    assert load(name, side=32, data=archive).fingerprint == data.fingerprint

    clean, file = data.labels[:-2], tmp_path / f"CIFAR-{name[5:]}_human.pt"
    torch.save({"clean_label": clean, human: 1 - clean}, file)
    noisy = load(f"{name}n", side=32, data=tmp_path)
    assert np.array_equal(noisy.true_labels, data.labels)
    assert np.array_equal(noisy.labels != data.labels, data.parts == TRAIN)
    for content, message in [
        ({"clean_label": 1 - clean, human: clean}, "order is unknown"),
        (print, "builtin"),
    ]:
        torch.save(content, file)
        with pytest.raises(ValueError, match=message):
            load(f"{name}n", side=32, data=tmp_path)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("animal10n", ["testing/1_img_9.jpg", "training/0_img_1.jpg", "training/1_img_2.jpg"]),
        ("webfg-bird", ["web-bird/train/0/x.jpg", "web-bird/train/1/x.jpg", "web-bird/val/1/x.jpg"]),
        ("mini-webvision", ["google/q1/a b.jpg", "google/q2/c.jpg", "val_images_256/val1.jpg"]),
    ],
)
def test_web_sets_test_on_their_checked_images(tmp_path, name, files):
    (write_images(tmp_path, files) / "info").mkdir()
    (tmp_path / "info/train_filelist_google.txt").write_text(
        f"{files[0]} 0\n{files[1]} 1\ngoogle/q/z.jpg 50\n"
    )
    (tmp_path / "info/val_filelist.txt").write_text("val1.jpg 1\nval2.jpg 999\n")
    data = load(name, side=8, data=tmp_path)
    found = sorted(zip(data.parts, data.labels, data.is_checked, strict=True))
    assert found == [(TRAIN, 0, False), (TRAIN, 1, False), (TEST, 1, True)]


def test_a_set_that_cannot_be_downloaded_and_an_option_that_does_not_apply(monkeypatch):
    monkeypatch.delenv("MIXNOISE_DATA", raising=False)
    with pytest.raises(OSError, match=r"from Kaggle.*--data"):
        load("dr", side=8)
    with pytest.raises(ValueError, match="kather takes no --label-column"):
        Source("kather", columns={"label": "x"})


def test_real_kather_by_slide(real_kather):
    data = load("kather-slides", side=48, data=real_kather)
    parts = split(data, np.random.default_rng(0))
    sides = [[*parts.train, *parts.train_pool], [*parts.val, *parts.val_pool], parts.test]
    slides = [{data.names[row].split("HE-")[1][:2] for row in rows} for rows in sides]
    assert sum(map(len, slides)) == 10
    assert np.bincount(data.labels[parts.test]).min() > 90
