"""Small training jobs on made-up images."""

import importlib.metadata
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from wgan.schemas.records.job import WEIGHTS_FILE, DataProfile, Job, Split
from wgan.schemas.settings import recipes
from wgan.schemas.shape import Shape
from wgan.trainer import checkpoints
from wgan.trainer.devices import strategy
from wgan.trainer.loop import Loop

SMALL = {"width": 4, "latent_size": 8, "batch_size": 8}

NEEDS_XLA = pytest.mark.skipif(
    any(importlib.metadata.distributions(name="tensorflow-tpu")), reason="tensorflow-tpu has no XLA for CPUs."
)


def profile(height=8, width=8, channels=1, classes=()):
    shape = Shape(height=height, width=width, channels=channels)
    shares = tuple(1 / len(classes) for _ in classes)
    return DataProfile(
        shape=shape, mean=(0.0,) * channels, deviation=(0.5,) * channels, classes=classes, class_shares=shares
    )


def recipe(name="fast", **changes):
    return recipes.resolve(name, SMALL | changes)


def write_split(folder, images, labels, files=3):
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, rows in enumerate(np.array_split(np.arange(len(images)), files)):
        paths.append(str(folder / f"{number}.gz"))
        with tf.io.TFRecordWriter(paths[-1], "GZIP") as writer:
            for row in rows:
                example = tf.train.Example()
                example.features.feature["pixels"].bytes_list.value.append(images[row].tobytes())
                example.features.feature["label"].bytes_list.value.append(labels[row].encode())
                writer.write(example.SerializeToString())
    return Split(files=tuple(paths), count=len(images))


def job(folder, chosen=None, count=50, classes=(), **fields):
    """Each image's first pixel is its number."""
    data = profile(classes=classes)
    images = np.random.default_rng(0).integers(256, size=(count + 16, *data.shape.dims), dtype=np.uint8)
    images[:, 0, 0, 0] = np.arange(len(images))
    labels = np.resize(classes or [""], len(images))
    return Job(
        recipe=chosen or recipe(),
        profile=data,
        train=write_split(folder / "train", images[:count], labels[:count]),
        held_out=write_split(folder / "eval", images[count:], labels[count:]),
        work_folder=str(folder / "work"),
        model_folder=str(folder / "model"),
        **fields,
    )


def weights_of(job):
    """A finished job's model as a folder to start from, with its weights but without its training state."""
    start = shutil.copytree(job.model_folder, f"{job.model_folder}-start", dirs_exist_ok=True)
    shutil.copy(f"{job.work_folder}/{WEIGHTS_FILE}", f"{start}/{WEIGHTS_FILE}")
    return start


def devices(replicas=1):
    return strategy.create("mirrored", replicas) if replicas > 1 else strategy.create("single", None)


def train(job, replicas=1):
    loop = Loop(job, devices(replicas), threading.Event())
    loop.run()
    return loop


def gradients(optimizer):
    """With no momentum, Adam's first moment is the gradient that it was handed, summed over replicas."""
    return [variable.numpy() for variable in optimizer._momentums]


def start(job, name="trainer", environment=None):
    """As a process of its own."""
    path = Path(job.work_folder, "job.json")
    job.write(str(path))
    with open(path.with_name(f"{name}.log"), "a") as log:
        return subprocess.Popen([sys.executable, "-m", "wgan.trainer", path], stderr=log, env=environment)


def saved_steps(job):
    return sorted(int(path.stem[5:]) for path in Path(job.work_folder, "checkpoints").glob("step-*"))


def last_checkpoint(job):
    return checkpoints.read(f"{job.work_folder}/checkpoints/step-{saved_steps(job)[-1]:09d}.safetensors")[0]


def wait_for(condition, process, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "The process ended early."
        assert time.monotonic() < deadline
        time.sleep(0.002)
