import io
import subprocess
import sys

import generators
import jobs
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from wgan.trainer.exported import ExportedModel
from wgan.trainer.state import State

pytestmark = pytest.mark.xdist_group("export")

WITH_TENSORFLOW_ALONE = """
import sys
sys.modules.update(dict.fromkeys(["wgan", "tf_keras", "tfx"]))
import numpy as np, tensorflow as tf
serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
def decoded(seeds):
    files = serve(seed=tf.constant(seeds, tf.int64), label=tf.constant([""] * len(seeds)))["png_bytes"]
    return [tf.io.decode_png(file) for file in files]
np.savez(sys.argv[2], alone=decoded([41]), batch=decoded(list(range(64))))
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    job = jobs.job(
        tmp_path_factory.mktemp("export"), jobs.recipe(steps=40, precision="bfloat16"), classes=("rare", "usual")
    )
    job = job.model_copy(update={"profile": job.profile.model_copy(update={"class_shares": (0.2, 0.8)})})
    return job, jobs.train(job).state, tf.saved_model.load(job.model_folder)


def test_a_seed_gives_the_scored_image_alone_and_in_a_batch_with_tensorflow_alone(trained, tmp_path):
    job, _, _ = trained
    subprocess.run([sys.executable, "-c", WITH_TENSORFLOW_ALONE, job.model_folder, tmp_path / "out.npz"], check=True)
    served = np.load(tmp_path / "out.npz")
    scored = ExportedModel(job.model_folder).images(np.arange(64), [""] * 64).astype(int)
    assert np.abs(served["alone"][0] - scored[41]).max() <= 1
    assert np.abs(served["batch"] - scored).max() <= 1
    assert len(np.unique(scored, axis=0)) == 64


def test_the_export_is_the_average_with_its_own_batch_norm_statistics(trained):
    job, state, model = trained
    generator = State.fresh(job.recipe.model_copy(update={"precision": "float32"}), job.profile, 0).generator
    for weight, average in zip(generator.trainable_weights, state.average, strict=True):
        weight.assign(average)
    random = np.random.default_rng(0)
    latent, classes = random.standard_normal((20_000, 8), np.float32), (random.random(20_000) > 0.2).astype(int)
    # In training mode, a huge batch is normalised by the true statistics.
    expected = (generator([latent, np.eye(2)[classes]], training=True).numpy()[:200] + 1) * 127.5
    labels = tf.constant(np.array(job.profile.classes)[classes[:200]])
    images = model.signatures["pixels"](latent=tf.constant(latent[:200]), label=labels)["images"]
    assert images.dtype == tf.uint8
    assert np.abs(images.numpy() - expected).mean() < 1.5


@pytest.mark.parametrize("signature", ["images", "pixels"])
def test_an_empty_label_draws_a_class_by_its_share(trained, signature):
    first = (
        {"seed": tf.range(2000, dtype=tf.int64)}
        if signature == "images"
        else {"latent": tf.random.stateless_normal([2000, 8], [0, 0])}
    )
    drawn, rare, usual = (
        trained[2].signatures[signature](**first, label=tf.fill([2000], label))["images"].numpy()
        for label in ("", "rare", "usual")
    )
    is_rare, is_usual = ((drawn == other).all(axis=(1, 2, 3)) for other in (rare, usual))
    assert (is_rare ^ is_usual).all()
    assert is_rare.mean() == pytest.approx(0.2, abs=0.03)


def test_png_bytes_are_png_files_and_an_unknown_label_is_named(trained):
    serve = trained[2].signatures["serving_default"]
    [file] = serve(seed=tf.constant([-(2**63)], tf.int64), label=tf.constant(["rare"]))["png_bytes"].numpy()
    assert Image.open(io.BytesIO(file), formats=["PNG"]).size == (8, 8)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Unknown label.*odd.*rare"):
        serve(seed=tf.constant([0], tf.int64), label=tf.constant(["odd"]))


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "classes"), [("fast", ()), ("photo", generators.LABELS)])
def test_a_seeds_latent_and_class_give_its_image_as_floats_with_a_gradient(recipe, classes):
    folder = generators.shared(recipe, classes)
    signatures = generators.loaded(folder).signatures
    inputs = signatures["latents"](seed=tf.range(20, dtype=tf.int64))
    with tf.GradientTape() as tape:
        tape.watch(latent := inputs["latent"])
        images = signatures["floats"](**inputs)["images"]
        corners = tf.reduce_sum(images[:, :4, :4], axis=(1, 2, 3))
    expected = generators.images(folder, range(20), [""] * 20 if classes else None)
    assert generators.levels_apart(np.rint((images + 1) * 127.5), expected) <= 1

    direction, step = tf.random.stateless_normal(latent.shape, [0, 0]), 1e-3
    ahead, behind = (
        signatures["floats"](**inputs | {"latent": latent + s * direction})["images"] for s in (step, -step)
    )
    slopes = tf.reduce_sum((ahead - behind)[:, :4, :4], axis=(1, 2, 3)) / (2 * step)
    found = tf.reduce_sum(tape.gradient(corners, latent) * direction, axis=1)
    assert np.linalg.norm(found - slopes) < 0.05 * np.linalg.norm(slopes)
    if classes:
        with pytest.raises(tf.errors.InvalidArgumentError, match="Unknown class_index"):
            signatures["floats"](latent=latent, class_index=tf.fill([20], 4))


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
@jobs.NEEDS_XLA
def test_a_seed_gives_the_same_image_under_xla():
    folder = generators.shared(classes=())
    draw = tf.function(lambda seeds: generators.loaded(folder).signatures["images"](seed=seeds), jit_compile=True)
    images = draw(tf.range(8, dtype=tf.int64))["images"]
    assert generators.levels_apart(images, generators.images(folder, range(8))) <= 1


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_keras_3_calls_a_conditional_model():
    import keras  # noqa: TID251

    layer = keras.layers.TFSMLayer(generators.shared(), call_endpoint="images")
    images = layer({"seed": tf.constant([7], tf.int64), "label": tf.constant(["shoes"])})["images"]
    assert generators.levels_apart(images, generators.images(generators.shared(), [7], ["shoes"])) == 0
