import hashlib
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mixnoise.datasets import load
from mixnoise.datasets.download import Download
from mixnoise.datasets.public import kather as kather_module

from support import loopback, write_tiles

TOP = "Kather_texture_2016_image_tiles_5000"


@pytest.fixture
def tiles(tmp_path):
    return write_tiles(tmp_path / "unpacked" / TOP)


@pytest.fixture
def archive(tmp_path, tiles):
    (tmp_path / "served").mkdir()
    return Path(shutil.make_archive(tmp_path / "served" / TOP, "zip", tiles.parent))


def test_zip_folder_and_lossless_conversion_are_one_data_set(tmp_path, tiles, archive):
    webp = write_tiles(tmp_path / "webp", ".webp")
    first, *others = (load("kather", side=8, data=path) for path in (archive, tiles, tiles.parent, webp))
    for other in others:
        assert other.fingerprint == first.fingerprint
        assert np.array_equal(other.labels, first.labels)
        assert np.array_equal(other.images, first.images)


def test_known_classes_are_chosen_by_name(tiles):
    kather = load("kather", side=8, data=tiles)
    assert kather.classes == ("01_TUMOR", "02_STROMA", "03_COMPLEX", "04_LYMPHO", "06_MUCOSA")
    assert kather.labels[::12].tolist() == [0, 1, 2, 3, -1, 4, -1, -1]
    assert not kather.is_reference


def test_size_changes_neither_fingerprint_nor_thumbnails(tiles):
    small, large = (load("kather", side=side, data=tiles) for side in (8, 16))
    assert large.images.shape == (96, 16, 16, 3)
    assert small.fingerprint == large.fingerprint
    assert np.array_equal(small.thumbnails, large.thumbnails)


def test_images_are_decoded_once_until_a_file_changes(tiles, monkeypatch):
    before = load("kather", side=8, data=tiles)
    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", lambda file: pytest.fail("decoded again"))
        assert load("kather", side=8, data=tiles).images_file == before.images_file
    Image.new("RGB", (20, 20)).save(next(tiles.glob("*/*.tif")))
    assert load("kather", side=8, data=tiles).fingerprint != before.fingerprint


def test_clutter_and_letter_case_change_nothing(tiles):
    before = load("kather", side=8, data=tiles).fingerprint
    for name in ("Thumbs.db", ".DS_Store", "._0.tif"):
        (tiles / "01_TUMOR" / name).write_text("clutter")
    tile = next((tiles / "02_STROMA").iterdir())
    tile.rename(tile.with_suffix(".TIF"))
    (tiles / "03_COMPLEX").rename(tiles / "03_complex")
    assert load("kather", side=8, data=tiles).fingerprint == before


def test_every_unreadable_image_is_named(tiles):
    (tiles / "01_TUMOR" / "empty.tif").touch()
    (tiles / "08_EMPTY" / "cut.tif").write_bytes(next(tiles.glob("02*/*.tif")).read_bytes()[:600])
    with pytest.raises(ValueError, match=r"(?s)empty\.tif.*cut\.tif"):
        load("kather", side=8, data=tiles)


def test_two_copies_of_a_tile_are_refused(tiles):
    tile = next(tiles.glob("*/*.tif"))
    Image.open(tile).save(tile.with_suffix(".png"))
    with pytest.raises(ValueError, match="two copies"):
        load("kather", side=8, data=tiles)


def test_wrong_paths_are_explained(tiles, archive):
    shutil.rmtree(tiles / "06_MUCOSA")
    archive.write_bytes(archive.read_bytes()[:5000])
    for path, message in [
        (tiles, "06_MUCOSA"),
        (archive, "whole zip"),
        (tiles / "nowhere", "does not exist"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            load("kather", side=8, data=path)


def test_the_data_folder_comes_from_the_environment(archive, monkeypatch):
    monkeypatch.setenv("MIXNOISE_DATA", str(archive.parent))
    assert len(load("kather", side=8).labels) == 96


@pytest.fixture
def serve(archive, tmp_path, monkeypatch):
    monkeypatch.delenv("MIXNOISE_DATA", raising=False)
    monkeypatch.setenv("MIXNOISE_CACHE", str(tmp_path / "cache"))

    def point_at(address, sha256=None):
        sha256 = sha256 or hashlib.sha256(archive.read_bytes()).hexdigest()
        monkeypatch.setattr(
            kather_module, "ARCHIVE", Download(f"{address}/{archive.name}", f"sha256:{sha256}")
        )

    return loopback(partial(SimpleHTTPRequestHandler, directory=archive.parent)), point_at


def test_a_download_is_made_once(serve):
    server, point_at = serve
    with server as address:
        point_at(address)
        downloaded = load("kather", side=8)
    assert load("kather", side=16).fingerprint == downloaded.fingerprint


def test_a_download_with_the_wrong_checksum_is_not_kept(serve, tmp_path):
    server, point_at = serve
    with server as address, pytest.raises(OSError, match="checksum is wrong"):
        point_at(address, "0" * 64)
        load("kather", side=8)
    assert not list((tmp_path / "cache").rglob("*.zip"))


def test_without_a_network_the_error_gives_address_and_option(serve):
    server, point_at = serve
    with server as address:
        point_at(address)
    with pytest.raises(OSError, match=f"{address}/{TOP}.zip.*--data PATH"):
        load("kather", side=8)


def test_digits_and_other_open_classes():
    digits = load("digits", side=8)
    assert digits.is_reference
    assert digits.classes == tuple("0123456")
    assert load("digits", side=8, open_classes=["0"]).classes == tuple("123456789")
    with pytest.raises(ValueError, match="no class ten"):
        load("digits", side=8, open_classes=["ten"])


def test_real_kather_is_the_reference_copy(real_kather):
    kather = load("kather", side=48, data=real_kather)
    assert kather.is_reference
    assert np.bincount(kather.labels + 1).tolist() == [1875] + [625] * 5
