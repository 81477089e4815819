import json
import shutil

import generators
import jobs
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from generators import LABELS
from tensorflow.lite.python import schema_py_generated as tflite_schema
from tensorflow.python.eager import context

from wgan import pipeline
from wgan.pipeline.commands import export
from wgan.schemas.records.job import QUICK_FILE
from wgan.trainer import converters
from wgan.trainer.exported import ExportedModel

pytestmark = pytest.mark.xdist_group("generators")


def run_onnx(path, inputs):
    return onnxruntime.InferenceSession(str(path)).run(["images"], inputs)[0]


def run_tflite(path, inputs):
    operators = tflite_schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0).operatorCodes
    assert operators and not any(operator.customCode for operator in operators)  # Flex's are custom ones.
    shapes = [each["shape_signature"] for each in tf.lite.Interpreter(str(path)).get_input_details()]
    assert np.concatenate(shapes).min() > 0  # LiteRT.js refuses an open size.
    return tf.lite.Interpreter(str(path)).get_signature_runner()(**inputs)["images"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "run"), [("g.onnx", run_onnx), ("g.tflite", run_tflite)])
@pytest.mark.parametrize(
    ("recipe", "classes", "changes"),
    [("fast", LABELS, {}), ("fast", (), {}), ("photo", LABELS, {}), ("photo", LABELS, {"generator": "residual"})],
)
def test_an_export_gives_the_saved_models_images(tmp_path, recipe, classes, changes, name, run):
    model = generators.shared(recipe, classes, **changes)
    export.write(model, str(tmp_path / name))
    labels = json.loads((tmp_path / f"{name}.json").read_text())["labels"]
    drawn = generators.loaded(model).signatures["latents"](seed=tf.range(50, dtype=tf.int64))
    inputs = {key: value.numpy() for key, value in drawn.items()}
    expected = generators.images(
        model, range(50), [labels[each] for each in inputs["class_index"]] if classes else None
    )
    assert tuple(labels) == classes
    assert expected.std(axis=0).mean() > 5
    assert generators.levels_apart(run(tmp_path / name, inputs), expected) <= 1


@pytest.mark.slow
def test_a_generator_of_the_users_own_is_exported(tmp_path):
    recipe = jobs.recipe(generator="user_networks:labelled_generator")
    model = generators.write(tmp_path / "model", recipe, jobs.profile(classes=("a", "b")))
    export.write(model, str(tmp_path / "g.onnx"))
    latent = generators.loaded(model).signatures["latents"](seed=tf.constant([4], tf.int64))["latent"].numpy()
    images = run_onnx(tmp_path / "g.onnx", {"latent": latent, "class_index": np.array([1], np.int32)})
    assert generators.levels_apart(images, generators.images(model, [4], ["b"])) <= 1


@pytest.mark.slow
def test_an_export_that_gives_other_images_is_not_written(tmp_path, monkeypatch):
    convert, load = converters.FORMATS[".tflite"]

    def load_with_a_fault(content):
        run = load(content)
        return lambda name, given: run(name, given) ^ 2 * np.uint8(given["class_index"] == 3)[:, None, None, None]

    monkeypatch.setitem(converters.FORMATS, ".tflite", (convert, load_with_a_fault))
    with pytest.raises(pipeline.WganError, match=r"up to [23] levels"):
        export.write(generators.shared(), str(tmp_path / "g.tflite"))
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_gpu_with_shorter_products_does_not_fail_an_export(monkeypatch):
    model = ExportedModel(generators.shared())
    exact = model.signatures["pixels"]

    def on_the_default_device(**inputs):
        """TensorFlow prefers a GPU unless a scope names the CPU, and TF32 moves pixels by 2 levels."""
        images = exact(**inputs)["images"]
        return {"images": images if "CPU" in context.context().device_name else images ^ 2}

    monkeypatch.setattr(ExportedModel, "signatures", {**model.signatures, "pixels": on_the_default_device})
    assert converters.for_export(model, ".onnx").difference <= 1


@pytest.mark.slow
def test_a_quick_form_that_gives_other_images_is_not_kept(tmp_path, monkeypatch, heard):
    folder, (convert, load) = shutil.copytree(generators.shared(), tmp_path / "model"), converters.FORMATS[".onnx"]
    monkeypatch.setitem(converters.FORMATS, ".onnx", (convert, lambda file: lambda *given: load(file)(*given) ^ 2))
    converters.add_quick_form(str(folder))
    assert not (folder / QUICK_FILE).exists()
    assert any("no quick form" in event.text for event in heard)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "run"), [("g.onnx", run_onnx), ("g.tflite", run_tflite)])
def test_an_export_keeps_the_transparency(tmp_path, name, run):
    profile = jobs.profile(12, 10, 4).model_copy(update={"hard_edges": True})
    model = generators.write(tmp_path / "model", jobs.recipe("photo", backbone="none"), profile)
    export.write(model, str(tmp_path / name))
    latent = generators.loaded(model).signatures["latents"](seed=tf.range(4, dtype=tf.int64))["latent"].numpy()
    images = run(tmp_path / name, {"latent": latent})
    assert set(np.unique(images[..., 3])) == {0, 255}
    assert np.mean(np.abs(images.astype(int) - generators.images(model, range(4))) <= 1) > 0.99
