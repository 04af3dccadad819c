import pandas as pd
import pytest
from typer.testing import CliRunner

from mixnoise.benchmark import bench, tune
from mixnoise.benchmark.cli import app
from mixnoise.benchmark.tuning import Search
from mixnoise.methods import Between

from support import ONE_CELL

REQUEST = ONE_CELL | {
    "methods": "ce,ildr,encofa",
    "seeds": 100,
    "settings": ["ildr.delta=0.5", "encofa.k_cap=none"],
}


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    out = tmp_path_factory.mktemp("tuning")
    return out, tune("digits", trials=2, out=out, **REQUEST)


def test_each_method_gets_the_same_trials_starting_from_its_settings(tuned):
    out, trials = tuned
    assert trials["method"].tolist() == ["ildr", "ildr", "encofa", "encofa"]
    assert [set(values) for values in trials["settings"][:2]] == [set(), {"alpha", "beta"}]
    assert (
        trials["val_acc"][trials["best"]].tolist()
        == trials.groupby("method", sort=False)["val_acc"].max().tolist()
    )
    assert not any("test" in file.read_text() for file in out.glob("*.csv"))


def test_the_preset_reproduces_the_best_trials(tuned, tmp_path):
    _, trials = tuned
    request = {
        "alpha": 0.4,
        "beta": 0.25,
        "seeds": 100,
        "methods": "encofa,ildr",
        "device": "cpu",
        "quiet": True,
    }
    runs = bench("digits", preset=trials.attrs["preset"], out=tmp_path, **request)
    assert runs["val_acc"].tolist() == trials[trials["best"]].sort_values("method")["val_acc"].tolist()


def test_more_trials_go_on_from_the_finished_ones(tuned):
    out, trials = tuned
    before = {file: file.stat().st_mtime_ns for file in out.glob("trials/records/*")}
    more = tune("digits", trials=3, out=out, **REQUEST)
    kept = more[more["trial"] < 3].drop(columns="best").reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, trials.drop(columns="best"))
    assert {file: file.stat().st_mtime_ns for file in out.glob("trials/records/*")}.items() > before.items()


def test_a_search_finds_a_peak_and_repeats_no_point():
    search = Search({"x": Between(1e-3, 10.0, log=True), "n": Between(1, 3), "kind": [None, "a"]})
    for _ in range(30):
        values = search.ask()
        search.tell(values, 1 / (1 + abs(values["x"] - 1)) if values else None)
    best = search.results[search.best()][0]
    assert best["x"] == pytest.approx(1, abs=0.3)
    assert isinstance(best["n"], int)
    small = Search({"kind": "abc"})
    for _ in range(4):
        small.tell(small.ask(), 1)
    assert sorted(values["kind"] for values, _ in small.results[1:]) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--score=test_acc", "--score cannot be"),
        ("--methods=ce", "None of these"),
        ("--trials=0", "at least 1"),
    ],
)
def test_bad_input(option, message, tmp_path):
    result = CliRunner().invoke(app, ["tune", "digits", option, f"--out={tmp_path}"])
    assert result.exit_code == 2
    assert message in result.stderr
