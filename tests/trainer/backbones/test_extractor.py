import json
import os
import pickle
from pathlib import Path

import needs
import numpy as np
import pth
import pytest
import seeded_weights
import serving

from wgan.runtime.errors import WganError
from wgan.runtime.files import sha256
from wgan.schemas.records.verdict import distance_name
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.registry import BACKBONES
from wgan.schemas.settings.sections import EvaluateSettings
from wgan.trainer.backbones import state_dict, weights
from wgan.trainer.backbones.extractor import Extractor

DATA = Path(__file__).parent / "data"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The Inception download, served from loopback."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with serving.folder(tmp_path) as address:
        monkeypatch.setitem(BACKBONES, "inception", BACKBONES["inception"]._replace(url=f"{address}/inception.pth"))
        yield tmp_path / "inception.pth"


def test_inception_is_downloaded_once_and_gives_torch_fidelitys_features(site, monkeypatch):
    pth.write(site, seeded_weights.inception(json.loads((DATA / "inception.json").read_text())))
    monkeypatch.setitem(BACKBONES, "inception", BACKBONES["inception"]._replace(sha256=sha256(str(site))))
    fetched = weights.fetch(EvaluateSettings())
    site.unlink()
    assert weights.fetch(EvaluateSettings()) == fetched
    assert distance_name(fetched.name) == "FID"
    expected = np.load(DATA / "inception-features.npy")
    assert np.abs(expected[0] - expected[1]).max() > 0.01
    np.testing.assert_allclose(Extractor(fetched)(seeded_weights.images()), expected, atol=1e-4, rtol=1e-4)


def downloaded(network):
    return Extractor(needs.download(network))


def test_resnet18_gives_pytorchs_features():
    found = downloaded("resnet18")(seeded_weights.images())
    np.testing.assert_allclose(found, np.load(DATA / "resnet18-features.npy"), atol=1e-3)


def test_dinov2_gives_pytorchs_features_for_small_and_for_large_images():
    extract, small = downloaded("dinov2"), seeded_weights.images()
    found = np.concatenate([extract(small), extract(np.tile(small, (1, 6, 3, 1)))])
    np.testing.assert_allclose(found, np.load(DATA / "dinov2-features.npy"), atol=2e-3)
    assert distance_name(extract.name) == "FD-DINOv2-S"


def test_a_backbone_that_cannot_be_had_names_the_ways_out(site, monkeypatch, tmp_path):
    monkeypatch.setitem(BACKBONES, "vit-tiny", BACKBONES["inception"])
    assert weights.fetch_backbone(CompleteTrain()) is None
    with pytest.raises(WganError, match=r"Could not download.*train\.backbone_weights.*train\.recipe to fast"):
        weights.fetch_backbone(CompleteTrain(recipe="photo"))
    with pytest.raises(WganError, match=r"train\.backbone_weights .* is not the vit-tiny file"):
        weights.fetch_backbone(CompleteTrain(recipe="photo", backbone_weights=str(DATA / "zip.pth")))


@pytest.mark.parametrize("served", [None, b"half of it"])
def test_weights_that_cannot_be_had_stop_with_the_way_to_supply_them(site, served):
    if served:
        site.write_bytes(served)
    with pytest.raises(WganError, match=r"Could not download the inception weights.*inception\.pth.*evaluate\.weights"):
        weights.fetch(EvaluateSettings())
    assert not [path for path in site.parent.glob("cache/**/*") if path.is_file()]


def test_a_supplied_file_is_checked_and_other_weights_are_not_called_fid(tmp_path):
    path = str(tmp_path / "weights.pth")
    with pytest.raises(WganError, match=r"evaluate\.weights cannot be read"):
        weights.fetch(EvaluateSettings(weights=path))
    Path(path).write_bytes((DATA / "zip.pth").read_bytes())
    with pytest.raises(WganError, match="cut short or is not the inception file"):
        weights.fetch(EvaluateSettings(weights=path))
    accepted = weights.fetch(EvaluateSettings(weights=path, weights_sha256=sha256(path)))
    assert distance_name(accepted.name) == f"FD-inception-{sha256(path)[:8]}"
    with pytest.raises(WganError, match="does not hold inception weights"):
        Extractor(accepted)


@pytest.mark.parametrize("name", ["zip.pth", "legacy.pth"])
def test_files_that_torch_saved_are_read_whole_or_not_at_all(name):
    content = (DATA / name).read_bytes()
    state, table = state_dict.load_pth(content), np.arange(12.0).reshape(3, 4)
    np.testing.assert_array_equal(state["table"], table)
    np.testing.assert_array_equal(state["view"], table.T[1:])
    assert (state["running_var"].tolist(), state["num_batches_tracked"].tolist()) == ([1, 1], 0)
    for length in range(0, len(content) - 1, 37):
        with pytest.raises(ValueError):
            state_dict.load_pth(content[:length])


def test_pickled_code_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match="asks to run"):
        state_dict.load_pth(pickle.dumps(MakesAFolder()))
    assert not (tmp_path / "ran").exists()


def test_grey_and_the_same_in_rgb_have_the_same_features():
    extract = Extractor(weights.Weights(network="random"))
    grey = np.random.default_rng(0).integers(256, size=(3, 8, 8, 1), dtype=np.uint8)
    np.testing.assert_array_equal(extract(grey), extract(grey.repeat(3, axis=3)))
