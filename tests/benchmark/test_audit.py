"""`audit` and `predict`, without a pretrained download."""

import hashlib
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from mixnoise.benchmark import audit, bench, export, predict
from mixnoise.benchmark.cli import app
from mixnoise.datasets import load

from files import save, write_colours, write_weights
from support import MIXNOISE, ONE_CELL, ROOT


def clusters(sizes, seed=0, width=16):
    """Classes 0 to 3 and, for a fifth size, a group that is of none of them."""
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    return np.float32(6 * np.eye(width)[truth] + rng.standard_normal((len(truth), width))), truth


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    (features, truth), rng = clusters([200] * 4 + [100]), np.random.default_rng(1)
    is_wrong = (rng.random(len(truth)) < 0.2) | (truth == 4)
    labels = np.where(is_wrong, (truth + rng.integers(1, 4, len(truth))) % 4, truth)
    labels[truth == 4], out = rng.integers(4, size=100), tmp_path_factory.mktemp("audit")
    return audit(features, labels, out=out, quiet=True), truth, labels, out


def test_every_sample_is_judged_worst_first(noisy):
    frame, truth, labels, out = noisy
    assert (
        (out / "audit.csv")
        .read_text()
        .startswith("image,label,verdict,suggested_label,noise_score,open_score\n")
    )
    assert frame["noise_score"].is_monotonic_decreasing
    frame, expected = (
        frame.sort_index(),
        np.select([truth == 4, truth != labels], ["open", "closed"], "clean"),
    )
    assert np.mean(frame["verdict"] == expected) > 0.97
    assert np.mean(frame["suggested_label"][truth < 4] == truth[truth < 4].astype(str)) > 0.98
    assert frame["suggested_label"][frame["verdict"] == "open"].isna().all()


def test_new_samples_get_a_class_or_unknown_also_of_a_kind_never_seen(noisy):
    features, truth = clusters([50] * 6, seed=2)
    found = predict(noisy[3], features)
    assert np.mean(found["prediction"][truth < 4] == truth[truth < 4].astype(str)) > 0.95
    assert np.mean(found["prediction"][truth == 4] == "unknown") > 0.9
    assert np.mean(found["prediction"][truth == 5] == "unknown") > 0.7
    assert found["confidence"].between(0.25, 1).all()


def test_clean_labels_and_a_rare_class_are_left_alone():
    features, truth = clusters([500, 300, 8])
    frame = audit(features, truth, quiet=True).sort_index()
    assert np.mean(frame["verdict"] != "clean") < 0.01
    assert (frame["verdict"][truth == 2] == "clean").sum() >= 7


def test_one_patients_images_do_not_vouch_for_each_other():
    (features, truth), rng = clusters([20] * 3), np.random.default_rng(3)
    labels = np.where(np.arange(60) % 10 == 0, (truth + 1) % 3, truth).repeat(10)
    features = features.repeat(10, 0) + 0.05 * rng.standard_normal((600, 16))

    def found(groups):
        verdicts = audit(features, labels, groups=groups, quiet=True).sort_index()["verdict"]
        return np.mean(verdicts[labels != truth.repeat(10)] != "clean")

    assert found(np.arange(60).repeat(10)) > 0.9 > 0.2 > found(None)


def test_an_audit_repeats_and_leaves_the_callers_random_state():
    (features, truth), state = clusters([100, 100]), torch.get_rng_state()
    pd.testing.assert_frame_equal(*(audit(features, truth, quiet=True) for _ in range(2)))
    assert torch.equal(state, torch.get_rng_state())


def test_a_folder_from_the_command_line_to_a_prediction(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root, weights = write_colours(tmp_path / "scans", ["red", "green", "blue"]), write_weights(tmp_path)

    def contents():
        return {file: hashlib.sha256(file.read_bytes()).digest() for file in root.rglob("*.*")}

    before, invoke = contents(), CliRunner().invoke
    result = invoke(
        app,
        ["audit", "scans", "--backbone=test_resnet", f"--weights={weights}", "--set=training.image_size=32"],
    )
    assert result.exit_code == 0, result.output
    frame = pd.read_csv("runs/scans-audit/audit.csv")
    assert sorted(frame["image"][:3]) == ["blue/0.png", "green/0.png", "red/0.png"]
    assert (frame["verdict"] != "clean").sum() == 3
    assert contents() == before

    weights.unlink()
    assert b"weights.safetensors" not in (tmp_path / "runs/scans-audit/model.safetensors").read_bytes()
    assert (
        "\nscans/red/0.png,green," in invoke(app, ["predict", "runs/scans-audit", "scans/red/0.png"]).stdout
    )
    (tmp_path / "new.csv").write_text("file\nscans/blue/5.png\n")
    assert predict("runs/scans-audit/model.safetensors", "new.csv")["prediction"].tolist() == ["blue"]
    assert len(predict("runs/scans-audit", "scans")) == len(frame)


@pytest.mark.parametrize("method", ["ce", "pnp"])
def test_any_method_end_to_end(tmp_path, method):
    root = write_colours(tmp_path / "scans", ["red", "green", "blue"])
    frame = audit(root, method=method, preset="demo", out=tmp_path / "out", quiet=True)
    assert (len(frame), frame["noise_score"].notna().all()) == (90, True)
    found = predict(tmp_path / "out", root)
    assert np.mean(found["likeliest_class"] == found["image"].str.split("/").str[0]) == pytest.approx(87 / 90)


def test_a_deep_image_is_scaled_as_in_training_when_it_comes_alone(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        pixels = rng.integers(2000, size=(8, 8)) + 2000 * (number % 2)
        save(pixels.astype(np.uint16), tmp_path / f"scans/{['dim', 'bright'][number % 2]}/{number}.png")
    audit(tmp_path / "scans", method="ce", preset="demo", epochs=40, out=tmp_path / "out", quiet=True)
    for name in ("dim/0.png", "bright/1.png"):
        assert (
            predict(tmp_path / "out", tmp_path / "scans" / name)["likeliest_class"][0] == name.split("/")[0]
        )


def test_bench_saves_models_that_predict_as_they_scored(tmp_path):
    request = ONE_CELL | {"methods": "cmwnet", "seeds": 0, "epochs": 4, "out": tmp_path}
    settings = {"training.precision": "float32"}
    (score,) = bench("digits", save_models=True, settings=settings, **request)["test_acc"]
    (file,), test = tmp_path.glob("exports/*-model.safetensors"), export("digits").query("split == 'test'")
    found = predict(file, load("digits", side=8).images[test["row"]])
    assert 100 * np.mean(found["likeliest_class"].to_numpy() == test["label"].to_numpy()) == pytest.approx(
        score
    )


def test_features_are_matched_by_name_and_corrections_apply(tmp_path):
    features, truth = clusters([40, 40], width=3)
    table = pd.DataFrame(features, columns=list("abc")).assign(label=truth)
    table.to_csv(tmp_path / "old.csv", index=False)
    table[["c", "b", "a"]].to_csv(tmp_path / "new.csv", index=False)
    audit(tmp_path / "old.csv", out=tmp_path, quiet=True)
    assert predict(tmp_path, tmp_path / "new.csv")["likeliest_class"].tolist() == list(map(str, truth))
    (tmp_path / "corrected.csv").write_text("image,label\nrow 2,1\nrow 4,0\n")
    data = load(tmp_path / "old.csv", side=8, corrections=tmp_path / "corrected.csv")
    assert (data.labels.tolist(), data.images.tolist()) == ([1, 0], features[[0, 2]].tolist())


def test_a_model_of_format_1_opens():
    found = predict(
        ROOT / "tests/benchmark/formats/model-1.safetensors", clusters([5, 5], seed=9, width=4)[0]
    )
    assert found["likeliest_class"].tolist() == ["0"] * 5 + ["1"] * 5


def test_bad_input(noisy, tmp_path):
    features, truth = clusters([20, 20])
    shutil.copy(noisy[3] / "audit.csv", tmp_path)
    for call, message in [
        (lambda: audit(features), "needs labels"),
        (lambda: audit(features, truth[1:]), "not one value for each of 40"),
        (lambda: audit(features, truth, epochs=3), "--epochs needs --method"),
        (lambda: audit(features, truth, groups=truth, method="ce"), "would vouch for each other"),
        (lambda: audit(tmp_path / "audit.csv", out=tmp_path), "would overwrite its input"),
        (lambda: predict(noisy[3], features[:, :5]), "takes 16 features, not 5"),
        (lambda: predict(noisy[3], np.zeros((1, 8, 8))), "takes feature vectors"),
        (lambda: predict(tmp_path / "audit.csv", features), "not a whole model"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_without_weights_or_a_network_the_error_says_what_to_do(tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [MIXNOISE, "audit", write_colours(tmp_path / "scans", ["a", "b"])]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.endswith("pass it with --weights.\n")
