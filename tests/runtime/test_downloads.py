import hashlib
import os
from pathlib import Path

import made
import pytest
import serving

from wgan.runtime import files

SHA256 = hashlib.sha256(b"weights").hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    made.write(tmp_path / "site/a", b"weights")
    with serving.folder(tmp_path / "site") as address:
        yield address


def test_a_file_is_downloaded_only_if_it_is_missing_or_has_another_checksum(site, capsys):
    path = Path(files.fetch(f"{site}/a", SHA256, "folder", "a.bin"))
    assert (str(path), path.stat().st_mode & 0o777) == (files.cache_path("folder", "a.bin"), 0o644)
    assert [files.fetch(f"{site}/gone", sha256, "folder", "a.bin") for sha256 in (SHA256, None)] == [str(path)] * 2
    path.write_bytes(b"damaged")
    files.fetch(f"{site}/a", SHA256, "folder", "a.bin")
    assert (path.read_bytes(), capsys.readouterr().out) == (b"weights", "")


@pytest.mark.parametrize(("name", "message"), [("gone", "404"), ("a", "wrong checksum")])
def test_a_failure_is_an_os_error_and_leaves_no_file(site, name, message):
    with pytest.raises(OSError, match=message):
        files.fetch(f"{site}/{name}", "0" * 64, "a.bin")
    assert os.listdir(files.cache_path()) == []
