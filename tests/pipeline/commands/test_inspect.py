import made
import numpy as np
import pytest
import stored

from wgan import pipeline
from wgan.pipeline.commands import inspect
from wgan.schemas.support import files

IMAGES = made.pictures(50)


@pytest.fixture
def settings(tmp_path):
    np.save(tmp_path / "set.npy", IMAGES)
    with made.without_beam():
        yield stored.settings(tmp_path / "root", {"source": f"{tmp_path}/set.npy", "size": 8, "channels": 1})


def test_an_npz_that_is_written_in_blocks_holds_every_image_in_order(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(inspect, "BLOCK_BYTES", 7 * 64)
    pipeline.inspect(settings, tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as written:
        np.testing.assert_array_equal(written["images"], IMAGES)
        assert written["paths"][-1].endswith("set.npy[49]")


def test_no_pixels_are_written_unless_they_are_asked_for(settings, monkeypatch):
    written, write = [], files.write
    monkeypatch.setattr(files, "write", lambda path, *rest: written.append(path) or write(path, *rest))
    assert pipeline.inspect(settings).used == 50
    assert {path.rpartition(".")[2] for path in written} == {"thumbnails", "json"}
