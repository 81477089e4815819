import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgan.pipeline import WganError
from wgan.pipeline.generation import screening
from wgan.pipeline.generation.real_images import rows_within


def judge_by(is_bad, fault="copies"):
    return lambda seeds, labels: np.array([fault if is_bad(seed) else "" for seed in seeds.tolist()], object)


@given(st.sets(st.integers(0, 150)), st.integers(1, 30), st.integers(1, 3), st.integers(1, 50))
def test_each_class_gets_its_first_seeds_that_pass_whatever_the_size_of_a_round(bad, count, classes, size):
    groups = {str(first): first + classes * np.arange(count) for first in range(classes)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(screening, "ROUND", size)
        found = screening.screen(groups, classes, judge_by(bad.__contains__), ("copies",))
    skipped = 0
    for first in range(classes):
        expected = list(itertools.islice((seed for seed in itertools.count(first, classes) if seed not in bad), count))
        assert found.groups[str(first)].tolist() == expected
        skipped += len(bad.intersection(range(first, expected[-1], classes)))
    assert found.left_out == {"copies": skipped}


@pytest.mark.parametrize(("fault", "advice"), [("copies", "add more of them"), ("far", "leave out --filter")])
def test_a_class_that_hardly_ever_passes_is_given_up_by_name(fault, advice):
    with pytest.raises(WganError, match=f"Only 2 of 200 images of hat passed.*{advice}"):
        screening.screen({"hat": np.arange(5)}, 1, judge_by(lambda seed: seed % 100, fault), ("copies", "far"))


def test_the_seeds_stop_at_the_highest():
    with pytest.raises(WganError, match="Only 0 of 3 images"):
        screening.screen({"": np.array([2**63 - 3])}, 1, judge_by(lambda seed: True), ("copies",))


@given(st.lists(st.sampled_from("aaaabbc"), max_size=40), st.integers(3, 30))
def test_only_the_largest_classes_are_cut(labels, total):
    before, after = Counter(labels), Counter(labels[row] for row in rows_within(labels, total))
    assert min(len(labels), total - 2) <= after.total() <= total
    assert all(after[label] in (count, max(after.values())) for label, count in before.items())
