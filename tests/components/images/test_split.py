"""The split's rules, on made-up hashes: a key below half of the range is drawn for a share of 0.5."""

import made
import pytest

from wgan.components.images import split
from wgan.components.images.listing import Entry
from wgan.components.images.manifest import Row
from wgan.components.images.split_history import SplitHistory

THUMBNAILS = made.pictures(5, 16).reshape(5, 256)
LOW, HIGH = 1, 2**64 - 2**20


def assign(keys, share, split_history=None, groups=None, looks=None, origins=None):
    rows = [Row(Entry("", ""), key=key, origin=origin) for key, origin in zip(keys, origins or keys, strict=True)]
    thumbnails = THUMBNAILS[looks or range(len(keys))]
    return split.assign(rows, thumbnails, groups or [None] * len(keys), share, split_history or SplitHistory())


@pytest.mark.parametrize(("before", "now", "held"), [(0.0, 1.0, False), (1.0, 0.0, True)])
def test_a_new_image_takes_the_recorded_side_of_its_group(before, now, held):
    split_history = assign([LOW], before, groups=["a"]).split_history
    assert assign([LOW, LOW + 1, LOW + 2], now, split_history, ["a", "a", "b"]).held_out.tolist() == [
        held,
        held,
        not held,
    ]


@pytest.mark.parametrize(("old", "new", "held"), [(HIGH, LOW, False), (LOW, HIGH, True)])
def test_an_image_keeps_its_side_by_its_looks_or_by_its_file_alone(old, new, held):
    split_history = assign([old], 0.5).split_history
    assert assign([new, new + 1], 0.5, split_history).held_out.tolist() == [held, not held]
    decoded_otherwise = assign([new, new + 1], 0.5, split_history, looks=[2, 3], origins=[old, new + 1])
    assert decoded_otherwise.held_out.tolist() == [held, not held]


@pytest.mark.parametrize(("keys", "held"), [([HIGH, 2**32 - 1], False), ([HIGH, LOW], True)])
def test_a_first_runs_twins_both_take_the_side_of_the_one_with_the_lower_low_bits(keys, held):
    found = assign([*keys, LOW + 1], 0.5, looks=[0, 0, 1])
    assert (found.held_out.tolist(), found.twin.tolist()) == ([held, held, True], [-1, -1, -1])


def test_twins_that_their_groups_keep_apart_are_not_scored():
    keys, groups = range(1, 7), list("aaabbb")
    found = assign(keys, 0.5, groups=groups, looks=[0, 1, 2, 0, 3, 4])
    held, trained = (0, 3) if found.held_out[0] else (3, 0)
    assert found.held_out.sum() == 3
    assert found.twin.tolist() == [trained if place == held else -1 for place in range(6)]


def test_a_holdout_sources_image_is_not_scored_if_its_group_was_trained_on_earlier():
    split_history = assign([HIGH], 0.5).split_history
    rows = [Row(Entry("", ""), key=key, origin=key, is_test=True) for key in (HIGH, LOW, LOW + 1)]
    twins = split.assign(rows, THUMBNAILS[:3], ["a", "a", "b"], None, split_history).twin
    assert twins.tolist() == [split.EARLIER, split.EARLIER, -1]
