"""The job that the Trainer makes of its inputs in our own graph, with the stock Transform before it."""

import json

import made
import numpy as np
import pytest
import steps
import stored
from tfx import v1 as tfx

from wgan.components import Images, Trainer, channels, tfx_internals, tfx_patches
from wgan.components.images.examples import Examples
from wgan.components.images.split_history import SplitHistory
from wgan.components.training import launching, profiling
from wgan.components.transform import class_transform
from wgan.runtime import files
from wgan.schemas.records.job import LOG_FILE, STATE_FILE
from wgan.trainer import converters

SIZES = {"zebra": 90, "\u00e9t\u00e9": 20, "Ant, red": 9, "owl": 2}
IMAGES = made.pictures(sum(SIZES.values()), channels=3) // np.array([1, 2, 4], np.uint8)


def channel(name):
    return tfx.dsl.Channel(type=channels.ARTIFACT_TYPES[name])


@pytest.fixture
def job_of(tmp_path, monkeypatch):
    """Returns a function that runs ExampleGen, Transform and the Trainer, and returns the job instead of training."""
    labels = [name for name, size in SIZES.items() for _ in range(size)]
    np.savez(tmp_path / "set.npz", images=IMAGES, labels=labels)
    np.savez(tmp_path / "held.npz", images=made.pictures(10, channels=3, seed=1), labels=["zebra"] * 10)
    artifacts, started = steps.Artifacts(tmp_path), []

    def only_start(job, python):
        started.append(job)
        for name in (LOG_FILE, STATE_FILE):
            files.write(f"{job.work_folder}/{name}", b"")

    monkeypatch.setattr(launching, "_run_here", only_start)
    monkeypatch.setattr(converters, "add_quick_form", lambda folder: None)

    def job_of(conditional=True, rule_in_trainer=None, **arguments):
        data = {
            "source": f"{tmp_path}/set.npz",
            "size": 8,
            "channels": 3,
            "holdout": f"{tmp_path}/held.npz",
            "conditional": conditional,
        }
        artifacts.plan(settings := stored.settings(tmp_path / "root", data))
        artifacts.examples(settings)
        tfx_patches.use_plain_local_runner()
        transform = class_transform(examples=channel("examples"), schema=channel("schema"), conditional=conditional)
        inputs = {name: artifacts[name] for name in ("examples", "schema")}
        outputs = {"transform_graph": [artifacts.one("transform_graph")]}
        transform.EXECUTOR_SPEC.executor_class().Do(inputs, outputs, transform.exec_properties)
        if rule_in_trainer:
            monkeypatch.setattr(profiling, "class_weights", rule_in_trainer)
        graph = channel("transform_graph")
        artifacts.run(Trainer(examples=channel("examples"), transform_graph=graph, root=settings.root, **arguments))
        return started[-1]

    job_of.artifacts, job_of.started = artifacts, started
    return job_of


def test_each_class_and_its_weight_come_from_the_graph(job_of):
    profile = job_of().profile
    assert profile.classes == ("Ant, red", "owl", "zebra", "\u00e9t\u00e9")
    assert profile.class_shares == pytest.approx(np.array([9, 2, 90, 20]) / 121)
    assert profile.class_weights == (10, 10, 1, 4)
    pixels = IMAGES.reshape(-1, 3) / 127.5 - 1
    assert [*profile.mean, *profile.deviation] == pytest.approx([*pixels.mean(axis=0), *pixels.std(axis=0)], abs=1e-4)
    graph = job_of.artifacts.one("transform_graph").uri
    assert [each.name for each in profiling.from_transform(graph, ["zebra", "unseen", "", "owl"])] == ["owl", "zebra"]


def test_the_trainer_takes_the_graphs_weights_and_does_not_compute_its_own(job_of):
    assert job_of(rule_in_trainer=lambda sizes: sizes + 1).profile.class_weights == (10, 10, 1, 4)


def test_the_recipe_is_that_of_the_hyperparameters_and_the_model_keeps_what_it_has_seen(job_of):
    artifacts = job_of.artifacts
    content = json.dumps({"space": [], "values": {"steps": 7, "seed": 5}}).encode()
    files.write(f"{artifacts.one('hyperparameters').uri}/{tfx_internals.HYPERPARAMETERS_FILE}", content)
    job = job_of(conditional=False, train={"steps": 3})
    assert (job.recipe.steps, job.seed, job.recipe.width) == (7, 5, 4)
    assert (job.profile.classes, job.profile.class_weights, job.profile.shape.dims) == ((), (), (8, 8, 3))
    seen = SplitHistory.read(f"{artifacts.one('model').uri}/splits.npz").train
    np.testing.assert_array_equal(seen.hashes, Examples(artifacts.one("examples").uri).split_history.train.hashes)
    assert (len(seen.hashes) >= len(IMAGES), len(seen.thumbnails)) == (True, 0)


def test_without_our_transform_the_same_images_give_the_same_profile(job_of, tmp_path):
    ours = job_of().profile
    artifacts = job_of.artifacts
    del artifacts["transform_graph"]
    images = Images(key="pixels", label_key="label", size=8, eval_split="train")
    artifacts.run(Trainer(examples=channel("examples"), images=images, root=str(tmp_path / "root")))
    first, second = job_of.started
    assert second.profile == ours and second.train.files != first.train.files
