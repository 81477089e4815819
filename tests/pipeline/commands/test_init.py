import shutil

import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgan import pipeline
from wgan.components.images.choices import Choice
from wgan.components.images.infer import deciding
from wgan.components.store import choosing, defaults
from wgan.components.store.defaults import Probe
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.registry import BACKBONES

SHAPE = {"data.size": 8, "data.channels": 1}


def test_init_notices_a_split_and_writes_settings_that_load_and_can_move(tmp_path):
    top = tmp_path / "old"
    made.folder(top / "2024 #1: [a]/train", made.pictures(50, 12))
    made.folder(top / "2024 #1: [a]/test", made.pictures(6, 12, seed=1))
    started = pipeline.init(top / "2024 #1: [a]", top / "pipeline.yaml")
    assert started.minutes >= 1
    with pytest.raises(pipeline.SettingsError, match="--overwrite"):
        pipeline.init("sample:digits", top / "pipeline.yaml")
    top = top.rename(tmp_path / "new")
    settings = CompleteSettings.of(pipeline.load_settings(top / "pipeline.yaml"), {})
    assert (settings.data.source, settings.data.test_split) == ((f"{top}/2024 #1: [a]",), ("/test",))
    assert (settings.data.shape.dims, settings.data.conditional, settings.train.augment) == ((12, 12, 1), True, True)
    assert (settings.evaluate.features, settings.train.steps) == ("resnet18", started.settings["train.steps"])


def test_init_passes_over_captions_and_unlabelled_test_images(tmp_path):
    made.folder(tmp_path / "set/train", made.pictures(50))
    made.folder(tmp_path / "set", made.pictures(6, seed=1), ["test"])
    made.write(tmp_path / "set/annotations/a.json", b"{}")
    made.write(tmp_path / "set/train/README.txt", b"hello")
    archive = shutil.make_archive(tmp_path / "train", "zip", tmp_path / "set/train")
    for source, excluded in ((tmp_path / "set", ["/test"]), (archive, None)):
        started = pipeline.init(source, tmp_path / "p.yaml", tpu="v5e-1", overwrite=True)
        assert (started.images, started.settings.get("data.exclude")) == (50, excluded)
        assert started.settings["data.conditional"]
        assert started.settings["data.holdout"] > 0


def test_init_for_a_tpu(tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "_seconds_per_step", None)
    photos = np.repeat(made.smooth_pictures(5), 4, axis=1).repeat(3, axis=2)
    pipeline.init(
        made.folder(tmp_path / "photos", photos), tmp_path / "p.yaml", tpu="V5E-8", overrides=["train.seed=3"]
    )
    settings = CompleteSettings.of(pipeline.load_settings(tmp_path / "p.yaml"), {})
    assert (settings.data.shape.dims, settings.data.conditional, settings.data.holdout) == ((160, 128, 3), False, 0.25)
    assert (settings.train.strategy, settings.train.batch_size, settings.train.seed) == ("tpu", 64, 3)
    assert (settings.train.recipe, settings.evaluate.features, settings.warnings()) == ("photo", "dinov2", [])
    assert (settings.train.resolved.generator, settings.train.resolved.width) == ("residual", 64)


@pytest.mark.parametrize(("overrides", "samples"), [([], 2000), (["vertex.evaluator_gpu=l4"], 5000)])
def test_init_for_a_tpu_scores_as_many_images_as_the_evaluators_own_machine_can(tmp_path, overrides, samples):
    photos = made.folder(tmp_path / "photos", made.smooth_pictures(5))
    pipeline.init(photos, tmp_path / "p.yaml", tpu="v5e-4", overrides=["train.recipe=photo", *overrides])
    assert pipeline.load_settings(tmp_path / "p.yaml").evaluate.samples == samples


def test_init_for_photos_without_the_backbone_says_what_to_do_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(BACKBONES, "vit-tiny", BACKBONES["vit-tiny"]._replace(url="http://127.0.0.1:1/weights"))
    photos = made.folder(tmp_path / "photos", made.smooth_pictures(5))
    with pytest.raises(pipeline.WganError, match=r"train\.backbone_weights to the file, or set train\.recipe"):
        pipeline.init(photos, tmp_path / "p.yaml")
    assert not (tmp_path / "p.yaml").exists()
    chosen = pipeline.init(photos, tmp_path / "p.yaml", tpu="v5e-1", overrides=["train.recipe=fast"]).settings
    assert (chosen["train.recipe"], chosen["evaluate.features"]) == ("fast", "inception")


def test_scoring_a_model_by_its_critics_backbone_is_warned_of():
    chosen = ["data.source=a", "train.recipe=photo", "train.backbone=resnet18", "evaluate.features=resnet18"]
    [warning] = CompleteSettings.of(pipeline.load_settings(None, chosen, default_file=False), SHAPE).warnings()
    assert "The critic saw resnet18" in warning


@given(st.integers(128, 9000), st.integers(128, 9000), st.booleans())
def test_photos_get_64_pixels_on_a_cpu_and_128_on_an_accelerator(height, width, accelerated):
    found = Probe(1000, [(height, width)], 3, None, 0, Choice(False))
    assert defaults.recipe(found).value == "photo"
    size = defaults.for_data(found, accelerated, True)["data.size"].value
    assert np.min(size) == (128 if accelerated else 64)


@pytest.mark.parametrize(
    "labels", [{"a": 50, "b": 50, "": 5}, {"train": 50, "Test": 50}, {"a": 50, "b": 3}, {"a": 100}]
)
def test_init_is_not_conditional_on_unsuitable_labels(labels):
    assert not deciding.conditional(labels).value


def test_a_stray_picture_does_not_cost_a_collection_its_classes():
    assert deciding.conditional({"a": 100, "b": 100, "": 1}).value


def test_init_follows_overrides_and_names_a_wrong_one(tmp_path):
    photos = made.folder(tmp_path / "photos", made.pictures(10))
    written = pipeline.init(photos, tmp_path / "a.yaml", tpu="v5e-1", overrides=["train.steps=5", "data.size=16x8"])
    settings = pipeline.load_settings(written.path)
    assert (settings.train.steps, settings.train.augment, settings.data.size) == (5, False, (16, 8))
    with pytest.raises(pipeline.SettingsError, match=r"--set: train\.steps cannot be 'many'"):
        pipeline.init(photos, tmp_path / "b.yaml", tpu="v5e-1", overrides=["train.steps=many"])


@given(
    st.lists(st.tuples(st.integers(1, 9000), st.integers(1, 9000)), min_size=1, max_size=5),
    st.booleans(),
    st.booleans(),
)
def test_any_images_get_an_allowed_size(sizes, accelerated, photo):
    size = defaults.for_data(Probe(1000, sizes, 1, None, 0, Choice(False)), accelerated, photo)["data.size"].value
    assert 8 <= np.min(size) <= np.max(size) <= 256


@given(st.integers(100, 10**6), st.sampled_from([8, 32, 64]), st.none() | st.floats(0.001, 0.5), st.booleans())
def test_a_photo_run_sees_no_image_much_more_than_500_times(count, batch_size, seconds_per_step, accelerated):
    steps = defaults.steps(count, batch_size, seconds_per_step, accelerated, True).value
    assert 500 <= steps <= 500 * count / batch_size + 50
