import gc
import os
import shutil
import subprocess
import sys
import weakref

import generators
import numpy as np
import pytest
import stored
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import geometric_slerp

from wgan import pipeline
from wgan.pipeline.generation.generator import Generator, slerp
from wgan.runtime import events
from wgan.schemas.records.job import QUICK_FILE


@given(st.integers(0, 2**32), st.integers(2, 64))
def test_slerp_follows_the_great_circle(seed, size):
    a, b = (each / np.linalg.norm(each) for each in np.random.default_rng(seed).standard_normal((2, size)))
    shares = np.linspace(0, 1, 5)
    np.testing.assert_allclose(slerp(3 * a, 3 * b, shares), 3 * geometric_slerp(a, b, shares), atol=1e-4)
    np.testing.assert_allclose(slerp(a, a, shares), [a] * 5, atol=1e-6)


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_between_two_classes_the_ends_are_exact_and_the_class_changes_gradually():
    folder, labels = generators.shared(), ["007", "shoes"]
    model = Generator(folder)
    images = model.between(*model.latents(np.array([5, 5]), labels), np.linspace(0, 1, 21)).astype(int)
    assert generators.levels_apart(images[[0, -1]], generators.images(folder, [5, 5], labels)) <= 1
    assert np.abs(np.diff(images, axis=0)).mean(axis=(1, 2, 3)).max() < np.abs(images[0] - images[-1]).mean() / 4


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_a_command_frees_a_model_that_it_has_finished_with():
    with events.printing():
        first = pipeline.load(generators.shared())
        first.itself = first  # Only the garbage collector frees a cycle.
        pipeline.load(generators.shared())
    remains = weakref.ref(first)
    del first
    gc.collect()
    assert remains() is None


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
@pytest.mark.parametrize("has_quick_form", [True, False])
def test_a_loaded_model_gives_the_saved_models_images(tmp_path, heard, has_quick_form):
    folder = shutil.copytree(generators.shared("photo"), tmp_path / "model")
    if not has_quick_form:
        os.remove(folder / QUICK_FILE)
    model = pipeline.load(folder)
    assert model.labels == generators.LABELS
    assert any("loaded with TensorFlow" in event.text for event in heard) != has_quick_form
    assert generators.levels_apart(model.sample(70, seed=5), generators.images(folder, range(5, 75), [""] * 70)) <= 1
    truncated = generators.truncated_images(folder, [0, 1], ["shoes"] * 2, 0.5)
    assert generators.levels_apart(model.sample(2, label="shoes", truncation=0.5), truncated) <= 1
    ends = model.interpolate(3, 17, 5, label="007", to_label="shoes")[[0, -1]]
    assert generators.levels_apart(ends, generators.images(folder, [3, 17], ["007", "shoes"])) <= 1


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_load_takes_settings_or_a_version(tmp_path, monkeypatch):
    (tmp_path / "pipeline.yaml").write_text("data: {source: photos}")
    monkeypatch.chdir(tmp_path)
    settings = pipeline.load_settings()
    for seed in (0, 1):
        stored.push(generators.shared(seed=seed), settings.destination)
    models = pipeline.load(), pipeline.load(settings), pipeline.load(1), pipeline.load(settings, model=1)
    assert [model.version for model in models] == [2, 2, 1, 1]


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_a_notebook_shows_images_as_a_sheet_and_they_compute_as_an_array():
    images = pipeline.load(generators.shared()).sample(4)
    np.testing.assert_array_equal(generators.decoded(images._repr_png_())[10:, 12:], images[3])
    assert (type(images / 255), type(images.mean()), images[..., 0, 0]._repr_png_()) == (np.ndarray, np.float64, None)


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
@pytest.mark.parametrize(
    "wrong", [{"count": 0}, {"count": 10**12}, {"count": 2.5}, {"seed": -1}, {"label": 7}, {"truncation": 2}]
)
def test_a_wrong_argument_of_sample_is_named(wrong):
    with pytest.raises(pipeline.SettingsError, match=next(iter(wrong))):
        pipeline.load(generators.shared()).sample(**wrong)


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_loading_generating_and_serving_import_no_tensorflow(tmp_path):
    program = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "tfx", "apache_beam", "scipy", "sklearn", "pyarrow"]))
from wgan import pipeline
print(pipeline.load(sys.argv[1]).sample(2).shape, pipeline.generate(None, "a.png", model=sys.argv[1]).images)
pipeline.serve(None, model=sys.argv[1], port=0).close()
"""
    printed = subprocess.check_output([sys.executable, "-c", program, generators.shared()], cwd=tmp_path, text=True)
    assert printed == "(2, 10, 12, 3) 64\n"
