import gzip
import hashlib
import os
import subprocess
from pathlib import Path

import made
import needs
import numpy as np
import pytest
import serving

from wgan.components.images import builtin_datasets
from wgan.runtime.errors import WganError

NAME, CONTENT, SOURCE = "train-images-idx3-ubyte.gz", b"the images", "sample:fashion-mnist"


@pytest.fixture
def places(tmp_path, monkeypatch):
    """An empty cache, no installed package, an empty download site, and an apt with no archives."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(builtin_datasets, "FASHION", {SOURCE: {NAME: hashlib.sha256(CONTENT).hexdigest()}})
    monkeypatch.setattr(builtin_datasets, "INSTALLED", str(tmp_path / "installed"))
    monkeypatch.setattr(builtin_datasets, "APT_FOLDER", str(tmp_path / "apt"))
    with serving.folder(tmp_path / "site") as address:
        monkeypatch.setattr(builtin_datasets, "OFFICIAL", address)
        yield tmp_path


def located():
    with gzip.open(builtin_datasets.locate(SOURCE)) as stream:
        assert stream.read() == CONTENT
    return builtin_datasets.locate(SOURCE)


def test_the_installed_package_comes_before_the_download_and_the_cache_before_both(places):
    made.write(places / "site" / NAME, gzip.compress(CONTENT))
    installed = made.write(places / "installed" / NAME, gzip.compress(CONTENT, 1))
    assert located() == str(installed)
    made.write(installed, gzip.compress(b"other images"))
    cached = located()
    assert cached.startswith(str(places / "cache"))
    made.write(installed, gzip.compress(CONTENT))
    assert located() == cached


def test_when_the_download_is_wrong_debians_package_is_unpacked_into_the_cache(places):
    needs.program("apt-get")
    made.write(places / "site" / NAME, gzip.compress(b"other images"))
    control = (
        f"Package: {builtin_datasets.PACKAGE}\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n"
    )
    made.write(places / "package/DEBIAN/control", control.encode())
    made.write(places / "package/usr/share/datasets/fashion-mnist" / NAME, gzip.compress(CONTENT))
    subprocess.run(["dpkg-deb", "--build", places / "package", places / "site/a.deb"], check=True, capture_output=True)
    package = (places / "site/a.deb").read_bytes()
    index = f"{control}Filename: a.deb\nSize: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n"
    made.write(places / "site/Packages", index.encode())
    made.write(
        places / "apt/sources.list.d/debian.sources",
        f"Types: deb\nURIs: {builtin_datasets.OFFICIAL}\nSuites: ./\nTrusted: yes\n".encode(),
    )
    assert located().startswith(str(places / "cache"))


def test_with_no_way_to_get_it_the_error_says_what_to_do(places):
    with pytest.raises(WganError, match=rf"404.*Put {NAME} in .*sample:digits"):
        builtin_datasets.locate(SOURCE)
    assert not os.path.exists(places / "cache/wgan/samples/fashion-mnist" / NAME)


def test_digits_need_no_network(places):
    ingest_report = made.Taken("sample:digits").ingest_report
    assert (ingest_report.used, len(ingest_report.labels)) == (1797, 10)


@pytest.mark.parametrize("damage", [lambda whole: whole[:1000], lambda whole: whole[:999] + b"\x01" + whole[1000:]])
def test_damaged_digits_are_written_again(places, damage):
    path = Path(builtin_datasets.locate("sample:digits"))
    with np.load(path) as before:
        images = before["images"]
    path.write_bytes(damage(path.read_bytes()))
    with np.load(builtin_datasets.locate("sample:digits")) as after:
        assert np.array_equal(after["images"], images)
