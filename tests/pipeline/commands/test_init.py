import shutil

import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgan import pipeline
from wgan.pipeline.commands import init, init_defaults


def test_init_notices_a_split_and_writes_settings_that_load_and_can_move(tmp_path):
    top = tmp_path / "old"
    made.folder(top / "2024 #1: [a]/train", made.pictures(50, 12))
    made.folder(top / "2024 #1: [a]/test", made.pictures(6, 12, seed=1))
    started = pipeline.init(top / "2024 #1: [a]", top / "pipeline.yaml")
    assert started.minutes >= 1
    with pytest.raises(pipeline.SettingsError, match="--overwrite"):
        pipeline.init("sample:digits", top / "pipeline.yaml")
    top = top.rename(tmp_path / "new")
    settings = pipeline.load_settings(top / "pipeline.yaml")
    assert (settings.data.source, settings.data.holdout) == (
        (f"{top}/2024 #1: [a]/train",),
        (f"{top}/2024 #1: [a]/test",),
    )
    assert (settings.data.shape.dims, settings.data.conditional, settings.train.augment) == ((12, 12, 1), True, True)
    assert (settings.evaluate.features, settings.train.steps) == ("resnet18", started.settings["train.steps"])


def test_init_passes_over_captions_and_unlabelled_test_images(tmp_path):
    made.folder(tmp_path / "set/train", made.pictures(50))
    made.folder(tmp_path / "set", made.pictures(6, seed=1), ["test"])
    made.write(tmp_path / "set/annotations/a.json", b"{}")
    made.write(tmp_path / "set/train/README.txt", b"hello")
    archive = shutil.make_archive(tmp_path / "train", "zip", tmp_path / "set/train")
    for source, taken in ((tmp_path / "set", f"{tmp_path}/set/train"), (archive, archive)):
        started = pipeline.init(source, tmp_path / "p.yaml", tpu="v5e-1", overwrite=True)
        assert (started.images, started.settings["data.source"], started.settings["data.conditional"]) == (
            50,
            taken,
            True,
        )
        assert isinstance(started.settings["data.holdout"], float)


def test_init_for_a_tpu(tmp_path, monkeypatch):
    monkeypatch.setattr(init, "_seconds_per_step", None)
    photos = np.repeat(made.smooth_pictures(5), 4, axis=1).repeat(3, axis=2)
    pipeline.init(
        made.folder(tmp_path / "photos", photos), tmp_path / "p.yaml", tpu="V5E-8", overrides=["train.seed=3"]
    )
    settings = pipeline.load_settings(tmp_path / "p.yaml")
    assert (settings.data.shape.dims, settings.data.conditional, settings.data.holdout) == ((72, 56, 3), False, 0.25)
    assert (settings.train.strategy, settings.train.batch_size, settings.train.seed) == ("tpu", 512, 3)


@pytest.mark.parametrize("labels", [{"a": 50, "": 50}, {"train": 50, "Test": 50}, {"a": 50, "b": 3}, {"a": 100}])
def test_init_is_not_conditional_on_unsuitable_labels(labels):
    assert not init_defaults.for_data([(8, 8)], True, labels, False)["data.conditional"].value


def test_init_follows_overrides_and_names_a_wrong_one(tmp_path):
    photos = made.folder(tmp_path / "photos", made.pictures(10))
    written = pipeline.init(photos, tmp_path / "a.yaml", tpu="v5e-1", overrides=["train.steps=5", "data.size=16x8"])
    settings = pipeline.load_settings(written.path)
    assert (settings.train.steps, settings.train.augment, settings.data.size) == (5, False, (16, 8))
    with pytest.raises(pipeline.SettingsError, match=r"--set: train\.steps cannot be 'many'"):
        pipeline.init(photos, tmp_path / "b.yaml", tpu="v5e-1", overrides=["train.steps=many"])


@given(st.lists(st.tuples(st.integers(1, 9000), st.integers(1, 9000)), min_size=1, max_size=5), st.booleans())
def test_any_images_get_an_allowed_size(sizes, accelerated):
    size = init_defaults.for_data(sizes, True, {"": 1000}, accelerated)["data.size"].value
    assert 8 <= np.min(size) <= np.max(size) <= 256
