import gc
import weakref

import generators
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import geometric_slerp

from wgan.pipeline import generation
from wgan.pipeline.generation.generator import Generator, slerp
from wgan.runtime import events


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
        first = generation.load(generators.shared())
        first.itself = first  # Only the garbage collector frees a cycle.
        generation.load(generators.shared())
    remains = weakref.ref(first)
    del first
    gc.collect()
    assert remains() is None
