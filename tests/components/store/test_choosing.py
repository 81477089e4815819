"""What a run makes of settings that are left out."""

import shutil

import numpy as np
import pytest
import stored
from PIL import Image

from wgan import pipeline
from wgan.components.store import choosing, planning
from wgan.components.store.changes import Changes
from wgan.components.store.root import Root
from wgan.pipeline.commands import init
from wgan.schemas.records.runs import RunFlags, new_run_id


def write_photos(folder, count, side=100):
    random = np.random.default_rng(side)
    for number in range(count):
        (path := folder / f"class-{number % 2}/{side}-{number}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize((side, side)).save(path)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "_check_before_training", lambda settings: None)
    write_photos(tmp_path / "photos", 100)
    base = [f"root={tmp_path}/runs", f"data.source={tmp_path}/photos"]
    return lambda *overrides: pipeline.load_settings(None, [*base, *overrides], default_file=False)


def summary(settings):
    found = choosing.filled(settings)
    return found.data.shape.dims, found.data.holdout, found.train.recipe, found.evaluate.features


def play_first_run(settings, scored=True):
    planning.plan_run(changes := Changes(settings, RunFlags(), run_id := new_run_id()))
    changes.layout.write(Root(settings.root).layout)
    stored.finished(Root(settings.root), run_id, "kept" if scored else "failed", "")


def test_a_bare_source_gets_what_init_writes_but_no_classes(load, tmp_path, monkeypatch):
    monkeypatch.setattr(init, "_seconds_per_step", lambda *_: 1.0)
    written = pipeline.init(tmp_path / "photos", tmp_path / "init.yaml")
    assert summary(load()) == ((64, 64, 3), 0.25, "photo", "dinov2")
    assert summary(pipeline.load_settings(written.path)) == summary(load())
    assert (written.settings["data.conditional"], choosing.filled(load()).data.conditional) == (True, False)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["data.size=48"], ((48, 48, 3), 0.25, "photo", "dinov2")),
        (["train.recipe=fast"], ((32, 32, 3), 0.25, "fast", "resnet18")),
        (["train.recipe=fast", "train.backbone=resnet18"], ((32, 32, 3), 0.25, "fast", "dinov2")),
        (
            ["data.holdout=0.1", "data.channels=1", "evaluate.features=inception"],
            ((64, 64, 1), 0.1, "photo", "inception"),
        ),
        (["evaluate.weights=inception.pth"], ((64, 64, 3), 0.25, "photo", "inception")),
        (["train.strategy=tpu"], ((100, 100, 3), 0.25, "photo", "dinov2")),
        (["data.source=sample:digits"], ((8, 8, 1), 0.1, "fast", "resnet18")),
    ],
)
def test_what_is_set_stays_and_the_rest_suits_it(load, overrides, expected):
    assert summary(load(*overrides)) == expected


@pytest.mark.parametrize(("scored", "recipe"), [(True, "photo"), (False, "fast")])
def test_the_root_keeps_its_choices_once_it_has_a_model(load, tmp_path, scored, recipe, heard):
    play_first_run(load(), scored)
    assert any("data.size 64x64, data.channels 3, data.holdout 0.25, train.recipe photo" in e.text for e in heard)
    shutil.rmtree(tmp_path / "photos")
    write_photos(tmp_path / "photos", 20, side=12)
    assert summary(load())[2] == recipe


def test_a_recipe_that_is_set_later_is_not_scored_by_its_own_backbone(load):
    play_first_run(load("train.recipe=fast"))
    assert summary(load("train.recipe=photo")) == ((32, 32, 3), 0.25, "photo", "dinov2")


def test_a_root_of_an_earlier_release_keeps_the_defaults_that_it_had(load):
    stored.finished(Root(load().root), new_run_id(), "kept", "")
    assert summary(load()) == ((32, 32, 3), 0.1, "fast", "inception")
    play_first_run(load())
    assert summary(load()) == ((32, 32, 3), 0.1, "fast", "inception")


def test_a_new_root_for_a_served_model_takes_the_settings_of_its_card(load, tmp_path):
    served = stored.push(stored.model(tmp_path / "model"), load().destination)
    described = load("data.size=8", "data.channels=1", "evaluate.features=random").describing_model()
    served.card.model_copy(update={"settings": described}).write(f"{served.folder}/assets.extra/card.json")
    assert summary(load()) == ((8, 8, 1), 0.1, "fast", "random")
