"""The Pusher's executor, called directly."""

import pytest
import steps
import stored

from wgan import pipeline
from wgan.components.pusher import Pusher
from wgan.components.store import pushing, versions
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.records.ingest import DataStats, IngestReport
from wgan.schemas.records.runs import Hold, Layout, Plan, RunFlags, RunRecord
from wgan.schemas.records.verdict import Verdict


@pytest.fixture
def step(tmp_path):
    """The inputs for a blessed first model."""
    artifacts = steps.Artifacts(tmp_path)
    artifacts.plan(stored.settings(tmp_path))
    model = stored.model(f"{artifacts.one('model').uri}/Format-Serving")
    artifacts.one("examples").set_string_custom_property("data_fingerprint", stored.FINGERPRINTS.data)
    artifacts.one("blessing").set_string_custom_property("model_digest", versions.model_digest(model))
    report = IngestReport(found=2, used=2, duplicates=0, train=2, held_out=0, labels={})
    report.write(f"{tmp_path}/examples/account.json")
    stats = DataStats(count=2, classes=(), sampled=2, blank_share=0, percentiles={})
    stats.write(f"{artifacts.one('anomalies').uri}/data_stats.json")
    verdict = Verdict(blessed=True, reason="", checks=(), scores=stored.SCORES)
    verdict.write(f"{tmp_path}/blessing/verdict.json")
    return artifacts


def outcome(step):
    return RunRecord.read(f"{step.one('outcome').uri}/outcome.json")


def test_the_pushed_model_holds_what_was_pushed_and_the_step_writes_no_record(step, tmp_path):
    step.run(Pusher)
    pushed = step.one("pushed_model")
    assert versions.model_digest(pushed.uri) == versions.champion(f"{tmp_path}/serving").version.digest
    assert pushed.get_string_custom_property("pushed_destination") == f"{tmp_path}/serving/1"
    assert (outcome(step).outcome, files.names(f"{tmp_path}/history")) == ("pushed", [])


def test_the_pusher_refuses_once_the_champion_has_changed(step, tmp_path):
    step.run(Pusher)
    with pytest.raises(WganError, match="served model changed"):
        step.run(Pusher)
    assert files.names(f"{tmp_path}/serving") == ["1"]


def plan_against(settings, **fields):
    path = f"{settings.root}/plan/plan.json"
    Plan.read(path).model_copy(update={"champion": versions.champion(settings.destination).version, **fields}).write(
        path
    )


def test_the_pusher_refuses_another_champion_under_the_same_number(step, tmp_path):
    settings = stored.settings(tmp_path)
    stored.push(stored.model(tmp_path / "earlier", b"scored against"), settings.destination)
    plan_against(settings)
    files.remove(settings.destination)
    stored.push(stored.model(tmp_path / "earlier", b"another"), settings.destination)
    with pytest.raises(WganError, match="served model changed"):
        step.run(Pusher)


def test_the_pusher_refuses_once_the_champions_files_have_changed(step, tmp_path):
    settings = stored.settings(tmp_path)
    served = stored.push(stored.model(tmp_path / "earlier", b"scored against"), settings.destination)
    plan_against(settings)
    stored.model(served.folder, b"overwritten")
    with pytest.raises(WganError, match="not those that were pushed"):
        step.run(Pusher)


def test_a_refused_model_is_not_pushed(step, tmp_path):
    path = f"{tmp_path}/blessing/verdict.json"
    Verdict.read(path).model_copy(update={"blessed": False}).write(path)
    step.run(Pusher)
    assert (files.names(f"{tmp_path}/serving"), step.one("pushed_model").get_int_custom_property("pushed")) == ([], 0)


def test_a_push_carries_on_what_was_withdrawn_and_takes_no_number_that_was_ever_used(step, tmp_path):
    settings = stored.settings(tmp_path)
    for weights in (b"first", b"second"):
        stored.push(stored.model(tmp_path / "earlier", weights), settings.destination)
    pipeline.rollback(settings)
    plan_against(settings)
    stored.finished(Root(settings.root), "0", "pushed", "", version=7)
    step.run(Pusher)
    assert (versions.numbers(settings.destination)[-1], pipeline.history(settings).withdrawn) == (8, (2,))


def test_the_pusher_refuses_files_that_are_not_those_scored(step, tmp_path):
    stored.model(tmp_path / "model/Format-Serving", b"other weights")
    with pytest.raises(WganError, match="changed after they were scored"):
        step.run(Pusher)
    assert files.names(f"{tmp_path}/serving") == []


def test_withdrawn_weights_are_not_pushed_again(step, tmp_path):
    settings = stored.settings(tmp_path)
    for weights in (b"first", b"weights"):
        stored.push(stored.model(tmp_path / "earlier", weights), settings.destination)
    pipeline.rollback(settings)
    plan_against(settings)
    step.run(Pusher)
    record = outcome(step)
    assert (record.outcome, record.version, record.reason) == ("kept", 3, pushing.WITHDRAWN)


def test_a_hold_keeps_a_blessed_model_for_later(step, tmp_path):
    Hold(since="").write(f"{tmp_path}/hold.json")
    step.run(Pusher)
    record = outcome(step)
    assert (record.outcome, record.held, files.names(f"{tmp_path}/serving")) == ("kept", True, [])


def test_a_push_stands_if_its_artifact_cannot_be_written(step, heard):
    files.write(step.one("pushed_model").uri, b"in the way")
    step.run(Pusher)
    assert (outcome(step).outcome, "no complete copy" in heard[-1].text) == ("pushed", True)


def test_a_reset_that_has_made_a_model_keeps_its_new_choices(step, tmp_path):
    step.plan(stored.settings(tmp_path), flags=RunFlags(reset=True))
    files.make_folder(Root(str(tmp_path)).cache)
    Layout(values={"data.size": 32}).write(Root(str(tmp_path)).layout)
    step.run(Pusher)
    assert Layout.read(Root(str(tmp_path)).layout) == Layout()
