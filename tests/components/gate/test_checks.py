import functools
import itertools
import json
import math
import re
import subprocess
import sys
from pathlib import Path

import blobs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgan.components.gate import checks
from wgan.schemas.records.verdict import Scores, Verdict
from wgan.schemas.settings.sections import EvaluateSettings

pytestmark = pytest.mark.xdist_group("gate")
LIMITS = EvaluateSettings(features="random", max_fid=1000, max_wasserstein=5)


@functools.cache
def winning():
    models = blobs.Generator(classes=blobs.CLASSES), blobs.Generator(3, blobs.noisy(20), classes=blobs.CLASSES)
    return blobs.evaluate(*models).verdict.scores.model_dump_json()


def decide(changes):
    scores = json.loads(winning())
    scores["candidate"]["copying_error"] = 0.01
    # No class gains, and the champion's KID is so low that only the noise decides on a gain.
    scores["comparison"]["champion"]["kid"] = estimate(1e-3)
    scores["comparison"]["class_gains"] = {label: estimate(0) for label in blobs.CLASSES}
    for path, value in changes.items():
        *parents, last = path.split(".")
        functools.reduce(dict.get, parents, scores)[last] = value
    return checks.decide(Scores.model_validate(scores), LIMITS)


def numbers(value, path=""):
    if isinstance(value, dict):
        return [found for key, inner in value.items() for found in numbers(inner, f"{path}.{key}".lstrip("."))]
    return [path] if isinstance(value, float) else []


def estimate(value, error=1):
    return {"value": value, "error": error}


# The thresholds in standard errors are from a table of Student's t, for 500 held-out images.
@pytest.mark.parametrize(
    ("name", "path", "passing", "failing"),
    [
        ("critic_slope", "critic.gradient_norm", 1e-6, 0),
        ("critic_slope", "critic.gradient_norm", 10, 10.1),
        ("critic_unseen", "critic.gap", estimate(8.9, 0), estimate(9.1, 0)),
        ("critic_unseen", "critic.gap", estimate(19, 0.51), estimate(19, 0.49)),
        ("class_variety", "by_class.nw.diversity", 0.3, 0.29),
        ("no_copying", "by_class.nw.copying", estimate(0.349, 0.1), estimate(0.351, 0.1)),
        ("max_wasserstein", "critic.wasserstein", estimate(5), estimate(5.01)),
        ("max_wasserstein", "critic.wasserstein", estimate(-5), estimate(-5.01)),
        ("max_fid", "candidate.fid", 1000, 1001),
        ("no_collapse", "candidate.diversity", 0.3, 0.29),
        ("no_copying", "candidate.copying", 0.0349, 0.0351),
        ("labels", "classifiers.by_class.nw.agreement", estimate(0.261, 0.01), estimate(0.259, 0.01)),
        ("labels", "classifiers.overall.agreement", estimate(0.291, 0.01), estimate(0.289, 0.01)),
        ("classes_kept", "comparison.lost_classes", [], ["gone"]),
        ("enough_held_out", "held_out", 10, 9),
        ("fresh_critic", "comparison.fresh_critic_gain", estimate(-1.96), estimate(-1.97)),
        ("fresh_critic", "comparison.fresh_critic_gain", estimate(-0.005, 1e-9), estimate(-0.0051, 1e-9)),
        ("coverage", "comparison.coverage_gain", estimate(-1.96), estimate(-1.97)),
        ("classes", "comparison.class_gains.nw", estimate(-3.31), estimate(-3.32)),
        ("kid_gain", "comparison.kid_gain", estimate(2.9), estimate(2.89)),
    ],
)
def test_each_check_decides_alone_at_its_threshold(name, path, passing, failing):
    assert decide({path: passing}).blessed
    verdict = decide({path: failing})
    [check] = [check for check in verdict.checks if not check.passed]
    assert (verdict.blessed, check.name, verdict.reason) == (False, name, check.sentence)
    assert check.numbers


def with_gain(share, changes):
    """The checks that fail, if the candidate is sure to be rid of this share of the champion's KID."""
    scores = {"comparison.champion.kid": estimate(100), "comparison.kid_gain": estimate(100 * share + 1.965)}
    return decide(scores | changes).failed_checks


@pytest.mark.parametrize(("gap", "gain", "failed"), [(5, 0.1, ()), (5.1, 0.49, ("sharpness",)), (12, 0.51, ())])
def test_a_modest_gain_that_comes_with_blur_or_noise_is_refused(gap, gain, failed):
    assert with_gain(gain, {"comparison.detail_gaps": {"candidate": gap, "champion": 2}}) == failed


@pytest.mark.parametrize(
    ("real", "ours", "gain", "failed"),
    [(200, 85, 0.1, ()), (200, 84, 0.49, ("spread",)), (200, 50, 0.51, ()), (50, 43, 0.1, ())],
)
def test_a_modest_gain_that_comes_with_less_spread_than_is_real_is_refused(real, ours, gain, failed):
    assert with_gain(gain, {"comparison.spreads": {"real": real, "candidate": ours, "champion": 100}}) == failed


@pytest.mark.parametrize(("gain", "failed"), [(4.9, ("kid_gain",)), (5.1, ())])
def test_a_sure_gain_that_is_too_small_to_matter_is_refused(gain, failed):
    changes = {"comparison.champion.kid": estimate(100), "comparison.kid_gain": estimate(gain, 1e-6)}
    assert decide(changes).failed_checks == failed


@pytest.mark.parametrize(("gain", "blessed"), [(53.3, False), (53.4, True)])
def test_one_class_wins_a_push_only_if_its_kid_is_surely_halved(gain, blessed):
    one_class = {"comparison.champion_class_kids.nw": 100, "comparison.class_gains.nw": estimate(gain)}
    assert decide(one_class | {"comparison.kid_gain": estimate(0)}).blessed == blessed


def test_a_class_that_was_not_compared_is_named():
    verdict = decide({"comparison.class_gains": {label: estimate(0) for label in blobs.CLASSES if label != "se"}})
    assert verdict.not_checked == ("These classes were not compared with version 7: se.",)


def test_an_equal_fid_is_no_gain():
    verdict = decide({"comparison.candidate_fid": 3, "comparison.champion.fid": 3})
    assert verdict.failed_checks == ("kid_gain",) and verdict.reason.startswith("It is no better than version 7")


@pytest.mark.parametrize(("error", "blessed"), [(0.06, True), (0.05, False)])
def test_a_gap_between_two_estimates_near_zero_refuses_only_beyond_doubt(error, blessed):
    assert decide({"critic.wasserstein": estimate(-0.15), "critic.gap": estimate(0.2, error)}).blessed == blessed


def test_a_critic_without_a_penalty_may_have_any_slope_but_none():
    assert [decide({"critic.penalised": False, "critic.gradient_norm": norm}).blessed for norm in (50, 0)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(("held_out", "needed"), [(10, 3.835), (25, 3.183), (300, 2.901)])
def test_fewer_held_out_images_need_a_larger_gain(held_out, needed):
    few = {"held_out": held_out, "comparison.champion.real_count": held_out}
    blessed = [decide(few | {"comparison.kid_gain": estimate(needed + by)}).blessed for by in (0.005, -0.005)]
    assert blessed == [True, False]


def test_a_small_loss_on_one_class_does_not_outweigh_a_gain_overall():
    def with_loss(loss):
        return decide({"comparison.champion_class_kids.nw": 100, "comparison.class_gains.nw": estimate(-loss)}).blessed

    assert (with_loss(25), with_loss(26)) == (True, False)


def test_the_manual_lists_each_check_under_its_group():
    manual = (Path(__file__).parents[3] / "docs/gate.md").read_text()
    rows = re.findall(r"^\| (\*\*Is it [a-z ]+\?\*\*|`\w+`) \|", manual.partition("## Scores")[0], re.MULTILINE)
    expected = []
    for group, members in itertools.groupby(checks.CHECKS, lambda row: row.group):
        expected += [f"**Is it {group}?**", *(f"`{row.name}`" for row in members)]
    assert rows == expected


@given(st.data(), st.sampled_from([None, math.nan, math.inf, -math.inf]))
def test_any_missing_or_non_finite_score_refuses_and_is_stored_as_valid_json(data, value):
    path = data.draw(st.sampled_from(numbers(json.loads(winning()))))
    verdict = decide({path: value})
    assert not verdict.blessed
    assert path in verdict.reason
    assert not Verdict.parse(json.dumps(verdict.model_dump(), allow_nan=False), "test").blessed


def test_a_renamed_class_needs_accepting_and_a_real_gain():
    renamed = {"comparison.lost_classes": ["cats"], "comparison.added_classes": ["cat"]}
    assert "--accept-data" in decide(renamed).reason
    assert checks.decide(decide(renamed).scores, LIMITS, may_lose_classes=True).blessed
    assert not checks.decide(decide(renamed | {"comparison.kid_gain": estimate(0)}).scores, LIMITS, True).blessed


def test_a_missing_comparison_refuses():
    assert not decide({"comparison": None}).blessed
    assert not decide({"comparison": None, "champion_version": None}).blessed


def test_a_learnt_class_allows_a_loss_within_noise_and_no_more():
    added = {"comparison.added_classes": ["new"], "comparison.learnt_classes": ["new"]}
    assert [decide(added | {"comparison.kid_gain": estimate(gain)}).blessed for gain in (-1.96, -1.97)] == [True, False]


@pytest.mark.parametrize("change", [{"comparison.learnt_classes": ["new"]}, {"comparison.without_labels": True}])
def test_wide_errors_do_not_excuse_a_large_loss_in_a_model_with_new_classes(change):
    wide = change | {"comparison.kid_gain": estimate(-1, 1000), "comparison.champion.fid": 100}
    wide["comparison.real_variance"] = 200
    assert decide(wide | {"comparison.candidate_fid": 109}).blessed
    assert decide(wide | {"comparison.candidate_fid": 111}).failed_checks == ("no_loss",)


def test_a_first_model_must_score_below_the_trivial_one():
    def first(fid):
        trivial = {"count": 100, "candidate_fid": fid, "fid": 10}
        return decide({"comparison": None, "champion_version": None, "trivial": trivial}).blessed

    assert (first(9.99), first(10)) == (True, False)


@given(st.sets(st.sampled_from([row.name for row in checks.CHECKS] + ["retired"])), st.sampled_from([1, 999, 1000]))
def test_a_fault_makes_the_line_unsound_and_a_loss_makes_it_worse(failed, steps):
    if failed & {"finite", "critic_slope", "no_copying"} or ("no_collapse" in failed and steps == 1000):
        assert checks.condition(failed, steps) == "unsound"
    else:
        assert checks.condition(failed, steps) == ("worse" if "no_loss" in failed else "sound")


def test_only_too_few_held_out_images_and_lost_classes_have_a_lasting_remedy():
    remedies = {row.name: remedy for row in checks.CHECKS if (remedy := checks.lasting_remedy(row.name))}
    assert list(remedies) == ["enough_held_out", "classes_kept"]
    assert "data.holdout" in remedies["enough_held_out"] and "--accept-data" in remedies["classes_kept"]
    assert checks.lasting_remedy("retired") is None


def test_the_table_is_read_without_a_numerical_library():
    program = "import sys, wgan.components.gate.checks; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"tensorflow", "numpy", "scipy", "matplotlib"}.intersection(imported)
