"""The labels that the Evaluator gives its seeds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wgan.components.gate.image_streams import labels_for_seeds


def labels_with(counts):
    return np.random.default_rng(0).permutation(np.repeat([f"class {n}" for n in range(len(counts))], counts))


@given(st.lists(st.integers(1, 200), min_size=1, max_size=30), st.integers(1, 5000))
def test_any_number_of_seeds_has_the_real_share_of_each_class(counts, seeds):
    labels = labels_for_seeds(labels_with(counts), seeds)
    assert len(labels) == seeds
    for number, count in enumerate(counts):
        assert abs((labels == f"class {number}").sum() - seeds * count / sum(counts)) <= 5


def test_most_seeds_keep_their_label_when_images_are_added():
    before, after = (labels_for_seeds(labels_with(counts), 2000) for counts in ([90, 60, 30, 20], [97, 68, 32, 23]))
    assert (before == after).mean() > 0.97
