import jobs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgan.components.training import profiling


@given(st.dictionaries(st.text(), st.integers(1, 10**6), min_size=1))
def test_no_class_is_drawn_more_than_the_largest_and_a_smaller_one_has_no_lower_weight(sizes):
    classes = sorted(profiling.counted(sizes), key=lambda each: each.size)
    assert [each.weight for each in classes] == sorted((each.weight for each in classes), reverse=True)
    assert all(1 <= each.weight <= 10 and each.size * each.weight <= classes[-1].size for each in classes)


def test_classes_of_similar_sizes_are_left_alone():
    classes = profiling.counted({"a": 100, "b": 51, "c": 50, "d": 11, "e": 1})
    assert [each.weight for each in classes] == [1, 1, 2, 9, 10]


@pytest.mark.parametrize(("soft_images", "hard"), [(0, True), (2, True), (8, False)])
def test_the_edges_are_hard_if_those_of_most_images_are(tmp_path, soft_images, hard):
    images = np.zeros((10, 8, 8, 4), np.uint8)
    images[:, :4] = 255
    images[:soft_images, 4] = 100
    found = profiling.measure(jobs.write_split(tmp_path, images, [""] * 10), jobs.profile(8, 8, 4).shape, [])
    assert found.hard_edges == hard
    assert found.mean[0] > 0.5  # The white that shows, and not the black under clear pixels.
