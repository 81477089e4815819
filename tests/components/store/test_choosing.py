"""What a run makes of settings that are left out."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import stored
from PIL import Image

from wgan import pipeline
from wgan.components.store import choosing
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.components.store.state import RootState
from wgan.schemas.records.runs import new_run_id
from wgan.schemas.settings.complete import CompleteSettings
from wgan.trainer import probe


def write_photos(folder, count, side=100):
    random = np.random.default_rng(side)
    for number in range(count):
        (path := folder / f"class-{number % 2}/{side}-{number}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize((side, side)).save(path)


@pytest.fixture
def timed(monkeypatch):
    """The times that a step is said to take, each used once."""
    times = [0.5, 1.0]
    monkeypatch.setattr(choosing, "_seconds_per_step", lambda *_: times.pop(0))
    return times


@pytest.fixture
def load(tmp_path, timed):
    write_photos(tmp_path / "photos", 133)  # A quarter are held out, which leaves 100.
    base = [f"root={tmp_path}/runs", f"data.source={tmp_path}/photos"]
    return lambda *overrides: pipeline.load_settings(None, [*base, *overrides], default_file=False)


def summary(settings):
    found = choosing.complete(settings)
    return found.data.shape.dims, found.data.holdout, found.train.recipe, found.evaluate.features


def keep_choices(settings, scored=True):
    """Leaves in the root what a first run would."""
    choosing.for_next_run(RootState.read(settings), settings, timed=True).write(Root(settings.root).layout)
    stored.finished(Root(settings.root), new_run_id(), "kept" if scored else "failed", "")


@pytest.mark.parametrize("gpus", [0, 1, 3])
@pytest.mark.parametrize(
    "overrides", [[], ["train.recipe=fast"], ["train.steps=9000"], ["train.strategy=tpu", "vertex.tpu=v5e-4"]]
)
def test_a_first_run_chooses_what_init_writes_but_for_classes_and_mirroring(
    load, tmp_path, timed, monkeypatch, gpus, overrides
):
    timed[:] = [0.5, 0.5]
    monkeypatch.setattr(probe, "local_gpus", lambda: gpus)
    written = pipeline.init(tmp_path / "photos", tmp_path / "init.yaml", overrides=overrides)
    seen_by_a_person = ["data.conditional=false", "data.labels=null", "data.label_level=null", "train.mirror=false"]
    from_file = pipeline.plan(pipeline.load_settings(written.path, seen_by_a_person)).settings
    bare = pipeline.plan(load(*overrides)).settings
    assert [bare[section] for section in ("data", "train", "evaluate")] == [
        from_file[section] for section in ("data", "train", "evaluate")
    ]
    assert written.settings["data.conditional"]
    assert not (tmp_path / "runs").exists()


def test_a_first_run_on_a_cpu_gets_the_steps_that_its_few_photos_need(load):
    planned = pipeline.plan(load())
    assert (planned.settings["train"]["steps"], planned.settings["train"]["batch_size"]) == (1600, 8)
    assert (
        "data.size 64x64, data.channels 3, data.holdout 0.25, train.recipe photo, train.steps 1600" in planned.notes[0]
    )


def test_a_first_run_on_vertex_gets_a_batch_for_its_tpu_and_times_nothing(load, tmp_path, timed):
    settings = load("vertex.root=gs://bucket/runs", "vertex.tpu=v5e-4").on_vertex()
    chosen = choosing.apply(choosing.propose(settings).layout, settings)
    assert (chosen.train.resolved.batch_size, chosen.evaluate.samples, len(timed)) == (64, 2000, 2)


def test_an_interrupted_first_run_gets_the_same_steps_again_so_that_it_resumes(load):
    keep_choices(load(), scored=False)
    assert pipeline.plan(load()).settings["train"]["steps"] == 1600
    assert pipeline.plan(load("train.width=16")).settings["train"]["steps"] == 900


def test_choices_for_one_recipe_do_not_hold_for_another(load, monkeypatch):
    monkeypatch.setattr(probe, "local_gpus", lambda: 1)
    keep_choices(load())
    recipes = [choosing.complete(load(*each)).train.resolved for each in ([], ["train.recipe=fast"])]
    assert [(each.generator, each.width) for each in recipes] == [("residual", 64), ("conv", 24)]


def test_a_file_of_weights_is_resnet18_only_in_a_root_of_an_earlier_release(load):
    settings = load("train.recipe=photo", "train.backbone_weights=file")
    keep_choices(settings)
    assert choosing.complete(settings).train.resolved.backbone == "vit-tiny"
    Path(Root(settings.root).layout).write_text('{"format_version": 1, "has_reading": true, "accelerated": false}')
    assert choosing.complete(settings).train.resolved.backbone == "resnet18"


def test_replicas_that_do_not_divide_the_recipes_batch_are_refused(load):
    with pytest.raises(pipeline.SettingsError, match="8 does not divide among 3 replicas: use 9"):
        choosing.complete(load("train.replicas=3"))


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
def test_the_root_keeps_its_choices_once_it_has_a_model(load, tmp_path, scored, recipe):
    keep_choices(load(), scored)
    shutil.rmtree(tmp_path / "photos")
    write_photos(tmp_path / "photos", 20, side=12)
    assert summary(load())[2] == recipe


def test_a_recipe_that_is_set_later_is_not_scored_by_its_own_backbone(load):
    keep_choices(load("train.recipe=fast"))
    assert summary(load("train.recipe=photo")) == ((32, 32, 3), 0.25, "photo", "dinov2")


def test_a_root_of_an_earlier_release_keeps_the_defaults_that_it_had(load):
    stored.finished(Root(load().root), new_run_id(), "kept", "")
    assert summary(load()) == ((32, 32, 3), 0.1, "fast", "inception")
    keep_choices(load())
    assert summary(load()) == ((32, 32, 3), 0.1, "fast", "inception")


def test_a_new_root_for_a_served_model_takes_the_settings_of_its_card(load, tmp_path):
    served = stored.push(stored.model(tmp_path / "model"), load().destination)
    described = CompleteSettings.of(
        load("data.size=8", "data.channels=1", "evaluate.features=random"), {}
    ).describing_model()
    served.card.model_copy(update={"settings": described}).write(f"{served.folder}/assets.extra/card.json")
    assert summary(load()) == ((8, 8, 1), 0.1, "fast", "random")


def test_a_first_run_that_was_killed_does_not_fix_the_choices(load, tmp_path):
    settings = load()
    choosing.for_next_run(RootState.read(settings), settings).write(Root(settings.root).layout)
    Run.begin(Root(settings.root), settings.destination)
    write_photos(tmp_path / "icons", 100, side=24)
    assert summary(load(f"data.source={tmp_path}/icons"))[0] == (24, 24, 3)
