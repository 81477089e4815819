"""The comparison that the other tests rely on."""

import pytest
from breaking_changes import assert_compatible, breaking_changes

BEFORE = {"run": {"default": False, "shape": [None, 8], "required": ["settings"]}, "rows": [{"step": 1}]}


def with_run(**changes):
    return BEFORE | {"run": BEFORE["run"] | changes}


@pytest.mark.parametrize(
    "now", [BEFORE, with_run(new=1), with_run(required=[]), BEFORE | {"rows": [{"step": 1, "loss": 2}]}]
)
def test_additions_pass(now):
    assert breaking_changes(BEFORE, now) == []


@pytest.mark.parametrize(
    ("now", "sentence"),
    [
        ({"rows": BEFORE["rows"]}, "/run is gone."),
        (BEFORE | {"rows": [{}]}, "/rows/0/step is gone."),
        (BEFORE | {"rows": []}, "/rows was [{'step': 1}], and is now []."),
        (with_run(default=True), "/run/default was False, and is now True."),
        (with_run(default=0), "/run/default was False, and is now 0."),
        (with_run(shape=[None, 16]), "/run/shape/1 was 8, and is now 16."),
        (with_run(required=["settings", "out"]), "/run now requires out."),
    ],
)
def test_removals_changes_and_new_requirements_fail(now, sentence):
    assert breaking_changes(BEFORE, now) == [sentence]
    with pytest.raises(AssertionError):
        assert_compatible(BEFORE, now)
