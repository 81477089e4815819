import contextlib
import itertools
import shutil
import threading

import jobs
import numpy as np
import pytest
import tensorflow as tf

from wgan.runtime.errors import SettingsError
from wgan.trainer import batches
from wgan.trainer.loop import Loop


@pytest.fixture(autouse=True, params=["in memory", "in files"])
def kept(request, monkeypatch):
    if request.param == "in files":
        monkeypatch.setattr(batches, "MAX_BYTES_IN_MEMORY", 0)
    return request.param


def numbers(job, position, count):
    examples = batches.open_examples(job.train, job.profile)
    stream = batches.global_batches(job, examples, position)
    return [examples.pixels(items)[:, 0, 0, 0].numpy().tolist() for items in stream.take(count)]


@pytest.mark.parametrize("count", [130, 20])
def test_batches_are_always_full_and_every_epoch_has_every_image_once(tmp_path, count):
    job = jobs.job(tmp_path, jobs.recipe(batch_size=64), count=count)
    strategy = jobs.devices(2)
    stream = batches.distributed(strategy, job, 0)
    assert all(images.shape == (32, 8, 8, 1) for _ in range(5) for images in next(stream)[0].values)
    first, second = np.ravel(numbers(job, 0, 5))[: 2 * count].reshape(2, count).tolist()
    assert sorted(first) == sorted(second) == list(range(count))
    assert first != second


def test_a_batch_that_does_not_divide_is_refused(tmp_path):
    with pytest.raises(SettingsError, match=r"63 does not divide among 2 replicas: use 64"):
        Loop(jobs.job(tmp_path, jobs.recipe(batch_size=63)), jobs.devices(2), threading.Event())


@pytest.mark.parametrize("buffer_images", [7, 1000])
def test_any_position_continues_the_same_stream_whatever_fits_in_memory(tmp_path, monkeypatch, buffer_images):
    monkeypatch.setattr(batches, "SHUFFLE_BYTES", buffer_images * (64 + 256))
    job = jobs.job(tmp_path, count=21)
    whole = numbers(job, 0, 12)
    assert sorted(np.ravel(whole)[:21]) == list(range(21))
    for position in (1, 3, 8):
        assert numbers(job, position, 12 - position) == whole[position:]
    assert numbers(job.model_copy(update={"seed": 1}), 0, 12) != whole


def test_a_split_that_lost_records_is_an_error(tmp_path):
    job = jobs.job(tmp_path)
    short = job.model_copy(update={"train": job.train.model_copy(update={"files": job.train.files[1:]})})
    with pytest.raises(tf.errors.FailedPreconditionError):
        numbers(short, 0, 1)


def test_a_lone_cpu_reads_the_same_batches_as_two_replicas_through_a_plain_iterator(tmp_path):
    job = jobs.job(tmp_path)
    alone = batches.distributed(tf.distribute.OneDeviceStrategy("/CPU:0"), job, 3)
    shared = batches.distributed(jobs.devices(2), job, 3)
    assert isinstance(alone, tf.data.Iterator)
    np.testing.assert_array_equal(next(alone)[0], np.concatenate(next(shared)[0].values))


@pytest.mark.parametrize("buffer_images", [12, 1000])
def test_an_epoch_has_each_image_as_often_as_its_weight_and_resumes_anywhere(tmp_path, monkeypatch, buffer_images):
    monkeypatch.setattr(batches, "SHUFFLE_BYTES", buffer_images * (64 + 256))
    job = jobs.job(tmp_path, count=21, classes=("a", "b", "c"))
    job = job.model_copy(update={"profile": job.profile.model_copy(update={"class_weights": (1, 4, 2)})})
    whole = numbers(job, 0, 20)
    for epoch in np.ravel(whole)[: 3 * 49].reshape(3, 49):
        assert np.bincount(epoch).tolist() == [1, 4, 2] * 7
    assert job.profile.training_shares == pytest.approx([1 / 7, 4 / 7, 2 / 7])
    for position in (1, 7, 13):
        assert numbers(job, position, 20 - position) == whole[position:]


def test_the_order_is_that_of_release_2c47851_so_its_checkpoints_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "SHUFFLE_BYTES", 9 * (64 + 256))
    job = jobs.job(tmp_path, seed=3)
    images = np.arange(45, dtype=np.uint8)[:, None, None, None] * np.ones([8, 8, 1], np.uint8)
    job = job.model_copy(update={"train": jobs.write_split(tmp_path / "many", images, [""] * 45, files=19)})
    recorded = "36 7 44 22 8 34 13 40 5 11 17 28 19 24 37 38 20 14 23 18 2 12 6 27 23 0 3 25 31 9 32 18"
    assert " ".join(map(str, np.ravel(numbers(job, 3, 4)))) == recorded


def test_only_a_split_that_fits_in_memory_needs_its_files_no_more(tmp_path, kept):
    job = jobs.job(tmp_path, count=16)
    stream = batches.distributed(jobs.devices(), job, 0)
    next(stream)
    shutil.rmtree(tmp_path / "train")
    with pytest.raises(tf.errors.NotFoundError) if kept == "in files" else contextlib.nullcontext():
        assert len(list(itertools.islice(stream, 40))) == 40


def test_every_level_is_scaled_to_between_minus_one_and_one_and_keeps_its_class(tmp_path):
    job = jobs.job(tmp_path, classes=("even", "odd"))
    images = np.arange(256, dtype=np.uint8)[:, None, None, None] * np.ones([8, 8, 1], np.uint8)
    job = job.model_copy(update={"train": jobs.write_split(tmp_path / "levels", images, ["even", "odd"] * 128)})
    epoch = itertools.islice(batches.distributed(jobs.devices(), job, 0), 256 // job.recipe.batch_size)
    scaled, classes = map(np.concatenate, zip(*epoch, strict=True))
    order = np.argsort(scaled[:, 0, 0, 0])
    np.testing.assert_allclose(scaled[order, 0, 0, 0], np.linspace(-1, 1, 256), atol=2e-7)
    assert classes[order].tolist() == [0, 1] * 128
