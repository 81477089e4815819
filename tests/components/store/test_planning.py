"""What a run decides, for each kind of root. The states are plain values: no file is written or read."""

from dataclasses import replace

import jobs
import pytest
import stored
from hypothesis import given, settings
from hypothesis import strategies as st

from wgan.components.store import planning, versions
from wgan.components.store.root import Root
from wgan.components.store.starting import SavedModel, SavedModels
from wgan.components.store.state import RootState
from wgan.components.store.versions import ServedVersion
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.records.job import TrainingSummary
from wgan.schemas.records.runs import LineEnd, ModelRef, Plan, RunFlags, RunRecord, Version

SAME, EMPTY = stored.FINGERPRINTS, RootState(Root("/nowhere"), "/nowhere/serving")
SETTINGS = stored.settings("/nowhere")
TRAINING = TrainingSummary(
    recipe=jobs.recipe(), profile=jobs.profile(), steps=1, total_steps=1, seconds=1, devices="", state_digest="state"
)


def changed(*names):
    return SAME.model_copy(update=dict.fromkeys(names, "other"))


NEW_DATA = changed("data")


def serving(state, **fields):
    number = max([0, *state.cards]) + 1
    card = stored.card(version=number, **fields)
    served = ServedVersion(f"version {number}", Version(number=number, digest=card.digest), card)
    return replace(state, champion=served, cards={number: card, **state.cards})


def after(*events, state=EMPTY):
    """Returns the state after these events. The runs' ids count from 1."""
    for event in events:
        run_id = str(len(state.runs) + 1)
        if event == "rollback":
            first = state.cards[min(state.cards)]
            state = serving(state, run_id=first.run_id, digest=first.digest, restores=first.version)
            continue
        parent = state.champion and state.champion.version.number
        if event == "pushed":
            state = serving(state, run_id=run_id, digest=run_id)
        outcome, condition = {
            "pushed": ("pushed", "sound"),
            "refused": ("kept", "sound"),
            "held": ("kept", "sound"),
            "worse": ("kept", "worse"),
            "young": ("kept", "worse"),  # From scratch, and so worse than the served model.
            "unsound": ("kept", "unsound"),
            "diverged": ("failed", "unsound"),
            "killed": ("failed", None),
            "unchanged": ("unchanged", None),
        }[event]
        end = {"parent_version": None if event == "young" else parent, "signature": SETTINGS.data.signature}
        run = RunRecord(
            run_id=run_id,
            outcome=outcome,
            reason=f"The reason of run {run_id}.",
            fingerprints=None if event == "killed" else SAME,
            line=condition and LineEnd(condition=condition, **end),
            held=event == "held",
            **versions.record_fields(state.champion),
        )
        state = replace(state, runs=(run, *state.runs), on_hold=state.on_hold or event == "held")
    return state


def saved(name, state="state", **fields):
    return SavedModel(ModelRef(folder=name, digest=name, name=name, state=state, **fields), TRAINING)


def whole_models(state):
    head = state.head and state.head[0]
    return SavedModels(
        head=saved(f"run {head.run_id}") if head and head.outcome == "kept" else None,
        served=saved(f"run {state.champion.card.run_id}") if state.champion else None,
    )


def decide(state, now=NEW_DATA, data=None, train=None, models=None, **flags):
    request = planning.Request("next", stored.settings("/nowhere", data, **train or {}), now, RunFlags(**flags))
    return planning.decide(state, request, lambda: whole_models(state)._replace(**models or {}))


@pytest.mark.parametrize(
    ("state", "now", "reason"),
    [
        (EMPTY, SAME, "this is the first run"),
        (after("pushed"), SAME, None),
        (after("pushed", "refused", "unchanged"), SAME, None),
        (after("pushed", "pushed", "rollback"), SAME, None),
        (after("pushed", "held"), SAME, None),
        (replace(after("pushed", "held"), on_hold=False), SAME, "the hold was released"),
        (after("pushed", "killed"), SAME, "the last run did not finish"),
        (after("pushed", "diverged"), SAME, "the last run did not finish"),
        (serving(after("pushed"), digest="theirs"), SAME, "the served model is not the one that the last run left"),
        (after("pushed"), changed("data"), "the data changed"),
        (after("pushed"), changed("settings"), "the settings changed"),
        (after("pushed"), changed("data", "code"), "the data and the code changed"),
        (after("pushed"), changed("settings", "code"), "the code changed"),
    ],
)
def test_a_run_trains_only_for_a_reason(state, now, reason):
    decision = decide(state, now)
    if reason:
        assert decision.reason == reason
    else:
        assert (decision.outcome, decision.version) == ("unchanged", state.champion.version.number)


WITHDRAWN, DAMAGED = {"heads_files_were_withdrawn": True}, {"head": None}


@pytest.mark.parametrize(
    ("events", "models", "start", "abandoned"),
    [
        ((), {}, None, None),
        (("refused",), {}, "run 1", None),
        (("pushed",), {}, "run 1", None),
        (("pushed", "refused", "refused", "killed"), {}, "run 3", None),
        (("pushed", "worse"), {}, "run 2", None),
        (("unsound",), {}, None, "1"),
        (("diverged",), {}, None, "1"),
        (("pushed", "refused", "unsound"), {}, "run 1", "3"),
        (("pushed", "refused", "diverged"), {}, "run 1", "3"),
        (("pushed", "worse"), WITHDRAWN, "run 1", "2"),
        (("pushed", "refused"), WITHDRAWN, "run 2", None),
        (("pushed", "young"), WITHDRAWN, "run 2", None),
        (("pushed", "pushed", "refused", "rollback"), {}, "run 1", "3"),
        (("pushed", "pushed", "rollback", "refused"), {}, "run 3", None),
        (("pushed", "refused"), DAMAGED, "run 1", None),
    ],
)
def test_where_the_line_is_taken_up(events, models, start, abandoned):
    plan = decide(after(*events), models=models)
    assert (plan.start and plan.start.name, plan.abandoned) == (start, abandoned)
    assert any("goes back" in note for note in plan.notes) == bool(abandoned)
    assert any("is damaged" in warning for warning in plan.warnings) == (models == DAMAGED)


def test_a_changed_setting_continues_the_line_if_the_weights_still_fit():
    assert decide(after("refused"), train={"generator_lr": 1e-4, "batch_size": 16, "replicas": 2}).start
    plan = decide(after("refused"), train={"loss": "wgan-lp"})
    assert (plan.start, plan.keeps_split) == (None, False)
    assert plan.notes == ("Training from scratch: train.loss changed from wgan-gp to wgan-lp.",)


def test_a_served_version_whose_state_is_lost_is_continued_from_its_weights():
    plan = decide(after("pushed"), models={"served": saved("version 1", state=None)})
    assert (plan.start.name, plan.start.state) == ("version 1", None)
    assert "only its weights are taken" in plan.warnings[0]


def test_another_model_is_needed_only_when_there_is_nothing_to_continue():
    other, unreadable = {"other": saved("theirs", transfer=True)}, {"other": WganError("It is damaged.")}
    plan = decide(EMPTY, models=other)
    assert (plan.start.name, plan.keeps_split) == ("theirs", False)
    assert decide(after("pushed"), models=other, reset=True).start.name == "theirs"
    assert decide(after("pushed"), models=unreadable).start.name == "run 1"
    with pytest.raises(WganError, match="It is damaged"):
        decide(EMPTY, models=unreadable)
    with pytest.raises(SettingsError, match=r"set data\.size to 8x8, train\.width to 4, or remove"):
        decide(EMPTY, data={"size": 16}, train={"width": 6}, models=other)


TWO_VERSIONS = after("pushed", "pushed")
WITH_CLASSES = serving(EMPTY, data_stats=stored.card().data_stats.model_copy(update={"classes": ("a", "b")}))


@pytest.mark.parametrize(
    ("state", "request_", "message", "way_on"),
    [
        (after("pushed"), {"data": {"size": 16}}, "makes 8x8x1 images.*--reset", "reset"),
        (after("pushed"), {"data": {"fit": "pad"}}, r"\(crop\).*\(pad\).*--reset", "reset"),
        (after("pushed"), {"data": {"conditional": True}}, "would have to send a `label`.*--reset", "reset"),
        (WITH_CLASSES, {}, "could no longer send a `label`.*--reset", "reset"),
        (replace(TWO_VERSIONS, champion=None, cards={}), {}, "Version 2 was being served.*--reset", "reset"),
        (replace(TWO_VERSIONS, champion=after("pushed").champion), {}, "it is gone.*wgan rollback 1", "reset"),
        (replace(TWO_VERSIONS, absent_model="folder"), {}, "from run 2, but folder is missing.*--force", "force"),
        (after("pushed", "unsound", "diverged"), {"now": SAME}, "until the images.*The reason of run 3", "force"),
    ],
)
def test_a_refusal_names_a_way_on_that_works(state, request_, message, way_on):
    with pytest.raises(WganError, match=message):
        decide(state, **request_)
    assert isinstance(decide(state, **request_, **{way_on: True}), Plan)


def test_a_damaged_served_model_is_refused_whatever_the_flags():
    with pytest.raises(WganError, match="not those that were pushed"):
        decide(replace(EMPTY, champion_damage=WganError("not those that were pushed")), reset=True, force=True)


@pytest.mark.parametrize("name", ["data", "settings", "code"])
def test_any_change_lets_a_run_train_again_after_two_unsound_ones(name):
    assert decide(after("pushed", "unsound", "diverged"), changed(name)).start.name == "run 1"


def test_after_a_reset_the_served_model_competes_only_at_the_same_shape():
    plans = [decide(after("pushed"), data=data, reset=True) for data in ({"size": 16}, {"fit": "pad"})]
    assert [(plan.champion_competes, plan.start) for plan in plans] == [(False, None), (True, None)]


def test_one_reset_is_enough_for_a_new_signature_although_its_model_is_refused():
    state = after("young", state=serving(EMPTY, fit="pad"))
    assert decide(state).start.name == "run 1"
    with pytest.raises(SettingsError, match="--reset"):
        decide(state, data={"fit": "stretch"})


EVENTS = ["pushed", "refused", "held", "worse", "young", "unsound", "diverged", "killed", "unchanged", "rollback"]
STATES = st.lists(st.sampled_from(EVENTS), max_size=8).map(lambda events: after("pushed", *events))


@settings(max_examples=300)
@given(STATES, st.booleans(), st.booleans())
def test_training_never_goes_on_from_an_unsound_model_or_from_a_withdrawn_line(state, withdrawn, damaged):
    plan = decide(state, models=(WITHDRAWN if withdrawn else {}) | (DAMAGED if damaged else {}))
    run = state.run(plan.start.name.removeprefix("run "))
    assert run.line.condition != "unsound"
    assert run.run_id == state.champion.card.run_id or run.version == state.champion.version.number
    assert (plan.keeps_split, plan.champion, plan.champion_competes) == (True, state.champion.version, True)


@settings(max_examples=100)
@given(STATES)
def test_unchanged_runs_change_no_later_decision(state):
    assert decide(after("unchanged", "unchanged", state=state)) == decide(state)


@settings(max_examples=100)
@given(STATES, st.sampled_from([SAME, NEW_DATA]))
def test_force_always_trains_and_reset_or_no_warm_start_begin_a_new_line(state, now):
    assert decide(state, now, force=True).start == decide(state).start
    assert decide(state, now, reset=True).start is None
    assert decide(state, now, train={"warm_start": False}, force=True).start is None


def test_a_run_with_nothing_to_do_checks_no_models_files():
    assert planning.decide(after("pushed"), planning.Request("next", SETTINGS, SAME), None).outcome == "unchanged"
