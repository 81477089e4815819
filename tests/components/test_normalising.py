import os

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from tfx.v1.dsl import Channel
from tfx.v1.types import standard_artifacts

from wgan.components import Images, Trainer, normalising
from wgan.components.images import beam_workers, gathering, listing
from wgan.components.images.decode import packs
from wgan.components.images.split_history import SplitHistory
from wgan.components.options import Options
from wgan.runtime.errors import SettingsError, WganError
from wgan.trainer import data

PIXELS = np.random.default_rng(0).integers(256, size=(12, 8, 8, 3), dtype=np.uint8)
PIXELS[0, 0, 0] = (0xFF, 0xD8, 0xFF)  # As a JPEG file begins.
NAMES = {"key": "photo", "size": 8, "train_split": "learn", "eval_split": "test"}
FORMS = {
    "png": (lambda image: {"bytes_list": {"value": [tf.io.encode_png(image).numpy()]}}, {}),
    "bytes": (lambda image: {"bytes_list": {"value": [image.tobytes()]}}, {}),
    "integers": (lambda image: {"int64_list": {"value": image.ravel().tolist()}}, {}),
    "floats": (lambda image: {"float_list": {"value": image.ravel() / 127.5 - 1}}, {"range": (-1, 1)}),
}


def examples(folder, form, parts=(slice(8), slice(8, 12))):
    for split, rows in zip(("learn", "test"), parts, strict=True):
        (folder / f"Split-{split}").mkdir(parents=True)
        with tf.io.TFRecordWriter(str(folder / f"Split-{split}/data.gz"), "GZIP") as writer:
            for number in range(12)[rows]:
                features = {"photo": FORMS[form][0](PIXELS[number]), "kind": {"int64_list": {"value": [number % 2]}}}
                features = {key: tf.train.Feature(**fields) for key, fields in features.items()}
                writer.write(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())
    artifact = standard_artifacts.Examples()
    artifact.uri, artifact.split_names = str(folder), '["learn", "test"]'
    return {"examples": [artifact]}


def gather(inputs, folder, split_history=None, transformed=False, **images):
    folder.mkdir()
    options = Options(images=Images(**NAMES | images), transformed=transformed)
    found = normalising.gather(inputs, options, split_history or SplitHistory(), str(folder))
    pixels = packs.read_pixels(found.folder, found.train, options.images.data_settings().shape)
    return found, {image.tobytes(): row.label for image, row in zip(pixels, found.train, strict=True)}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels_and_labels(tmp_path, form):
    found, train = gather(examples(tmp_path, form), tmp_path / "scratch", label_key="kind", **FORMS[form][1])
    assert train == {PIXELS[number].tobytes(): str(number % 2) for number in range(8)}
    assert len(found.held_out) == 4


def test_examples_give_the_collection_that_the_same_files_give_as_a_source(tmp_path):
    inputs = examples(tmp_path, "png", (slice(8), slice(6, 12)))
    found, _ = gather(inputs, tmp_path / "scratch", label_key="kind", size=16)
    sources = {"source": (f"{tmp_path}/Split-learn/data.gz",), "holdout": (f"{tmp_path}/Split-test/data.gz",)}
    data = Images(size=16).data_settings().model_copy(update={**sources, "label_column": "kind"})
    expected = gathering.gather(listing.list_collection(data), data, str(tmp_path / "cache"))

    def described(each):
        splits = [[(image.key, image.origin, image.label) for image in part] for part in (each.train, each.held_out)]
        return each.ingest_report.summary, splits

    assert described(found) == described(expected)
    assert found.ingest_report.duplicates == 2


@pytest.mark.parametrize(
    ("damaged", "said"), [(1, r"1 of 12 images are unreadable.*learn\[0\]"), (8, "learn split holds no")]
)
def test_damaged_images_are_named(tmp_path, monkeypatch, damaged, said):
    contents = iter([b"\x89PNG, cut short"] * damaged + [tf.io.encode_png(image).numpy() for image in PIXELS[damaged:]])
    monkeypatch.setitem(FORMS, "damaged", (lambda _: {"bytes_list": {"value": [next(contents)]}}, {}))
    with pytest.raises(WganError, match=said):
        gather(examples(tmp_path, "damaged"), tmp_path / "scratch")


def test_raw_pixels_of_another_shape_are_resized(tmp_path):
    _, train = gather(examples(tmp_path, "bytes"), tmp_path / "scratch", raw_shape=(8, 8, 3), size=16, channels=1)
    assert [len(image) for image in train] == [256] * 8


def test_what_the_baseline_trained_on_is_never_scored(tmp_path):
    first, _ = gather(examples(tmp_path / "1", "png"), tmp_path / "a")
    moved = examples(tmp_path / "2", "png", (slice(6), slice(6, 12)))
    assert len(gather(moved, tmp_path / "b")[0].held_out) == 6
    assert len(gather(moved, tmp_path / "c", first.split_history.hashes_only())[0].held_out) == 4


def test_a_transform_graph_is_applied_once(tmp_path):
    def invert(inputs):
        return {"photo": 1 - tf.cast(inputs["photo"], tf.float32) / tf.cast(tft.max(inputs["photo"]), tf.float32)}

    spec = tft.DatasetMetadata.from_feature_spec({"photo": tf.io.FixedLenFeature([192], tf.int64)})
    with beam_workers.local_pipeline() as pipeline, tft_beam.Context(str(tmp_path / "temporary")):
        rows = pipeline | tft_beam.impl.beam.Create([{"photo": image.ravel().astype(int)} for image in PIXELS])
        _ = (rows, spec) | tft_beam.AnalyzeDataset(invert) | tft_beam.WriteTransformFn(str(tmp_path / "graph"))
        _ = spec | tft_beam.WriteMetadata(str(tmp_path / "graph/metadata"), pipeline)
    graph = standard_artifacts.TransformGraph()
    graph.uri = str(tmp_path / "graph")
    inputs = examples(tmp_path, "integers") | {"transform_graph": [graph]}
    _, train = gather(inputs, tmp_path / "a", range=(0, 1), label_key="kind")
    assert train == {(255 - PIXELS[number]).tobytes(): str(number % 2) for number in range(8)}
    assert set(gather(inputs, tmp_path / "b", transformed=True)[1]) == {image.tobytes() for image in PIXELS[:8]}


@pytest.mark.parametrize(
    ("form", "images", "said"),
    [
        ("png", {"key": "image"}, "no feature image, only kind, photo"),
        ("png", {"label_key": "label"}, "no feature label"),
        ("png", {"eval_split": "eval"}, "no split eval, only learn, test"),
        ("bytes", {"size": 16}, "192 values.*raw_shape"),
        ("floats", {}, "holds floats"),
        ("floats", {"range": (0, 1)}, "outside 0 to 1"),
    ],
)
def test_a_wrong_description_is_named(tmp_path, form, images, said):
    with pytest.raises(SettingsError, match=said):
        gather(examples(tmp_path, form), tmp_path / "scratch", **images)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"train": {"step": 5}}, "train.step: Extra inputs"),
        ({"train": {"critic": "absent:make"}}, "no module absent"),
        (
            {"vertex": {"tpu": "v5e-4", "project": "my-project"}},
            "needs vertex.region, vertex.root, vertex.trainer_image",
        ),
    ],
)
def test_wrong_arguments_fail_when_the_pipeline_is_built(arguments, said):
    with pytest.raises(SettingsError, match=said):
        Trainer(examples=Channel(type=standard_artifacts.Examples), images=Images(), **arguments)


def test_normalised_examples_are_in_the_form_of_our_own_and_are_removed_afterwards(tmp_path):
    options = Options(images=Images(**NAMES, label_key="kind"))
    with normalising.normalised(examples(tmp_path, "png"), options) as ours:
        [records] = data.in_order(ours.train).batch(100)
        pixels, labels = data.parse(records, ours.info.shape)
        assert dict(zip(map(bytes, pixels.numpy()), labels.numpy(), strict=True)) == {
            PIXELS[number].tobytes(): str(number % 2).encode() for number in range(8)
        }
        assert (ours.info.train_labels, ours.held_out.count) == ({"0": 4, "1": 4}, 4)
        artifact = standard_artifacts.Examples()
        artifact.uri = ours.folder
        with normalising.normalised({"examples": [artifact]}, Options()) as again:
            assert again.train == ours.train
    assert not os.path.exists(ours.folder)


def test_other_peoples_examples_need_a_description(tmp_path):
    inputs = examples(tmp_path, "png")
    with pytest.raises(SettingsError, match="images=Images"), normalising.normalised(inputs, Options()):
        pass
    with pytest.raises(SettingsError, match="images=Images"):
        Trainer(examples=Channel(type=standard_artifacts.Examples))
