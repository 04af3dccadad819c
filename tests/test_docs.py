"""The manual's examples, run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mixnoise.benchmark.cli import app
from mixnoise.benchmark.grid.rows import resolve_rows
from mixnoise.benchmark.presets import load_preset
from mixnoise.benchmark.results.report import write_views

from support import ROOT, example


def test_from_an_empty_file_to_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mygce.py").write_text(example("adding-a-method", "python"))
    for command in example("adding-a-method", "sh").splitlines():
        result = CliRunner().invoke(app, shlex.split(command)[1:])
        assert result.exit_code == 0, result.output
    for row in ("\nCE &", "\nENCOFA &", "\nmygce &", "\nmygce (q=0.5) &", "against mygce;"):
        assert row in result.stdout


def test_the_example_preset(tmp_path):
    (tmp_path / "mine.toml").write_text(example("running", "toml"))
    (row,) = resolve_rows(load_preset(tmp_path / "mine.toml"), ["encofa-no-ensc"], {})
    assert (row.settings.warmup, row.settings.lambda_ensc) == (3, 0)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_published_tables_follow_from_the_published_records(tmp_path):
    published = ROOT / "results" / "kather-cpu"
    shutil.copytree(published / "records", tmp_path / "records")
    write_views(tmp_path, reference=None)
    tables = (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert tables == (published / "tables.md").read_text(encoding="utf-8")
    quoted = re.findall(r"[\d.]+±[\d.]+", (ROOT / "docs/results.md").read_text(encoding="utf-8"))
    assert quoted
    assert [figure for figure in quoted if figure not in tables] == []


def test_the_noise_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("noise", "python"), names := {})
    assert names["noisy"].realised_alpha == pytest.approx(0.4, abs=0.03)
    assert CliRunner().invoke(app, shlex.split(example("noise", "sh"))[1:]).exit_code == 0
    assert Path("split.csv").read_text().startswith("image,split,label,true_label,noise_type,group,row\n")


def test_the_auditing_and_auto_pages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("auditing", "python"), names := {})
    assert names["verdicts"].iloc[0].tolist()[:4] == ["7", "0", "closed", "1"]
    exec(example("auto", "python"), names)
    assert names["beliefs"].shape == (600, 4)
