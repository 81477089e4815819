"""The Pusher's executor, called directly."""

import json

import jobs
import pytest
import stored
from tfx.types import standard_artifacts

from wgan import pipeline
from wgan.components.pusher import component as pusher
from wgan.components.pusher import pushing
from wgan.components.store import versions
from wgan.schemas.records.ingest import DataStats, IngestReport
from wgan.schemas.records.runs import Hold, Plan
from wgan.schemas.records.verdict import Verdict
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError


@pytest.fixture
def step(tmp_path):
    """Inputs, outputs and properties for a blessed first model."""
    kinds = {"plan": "HyperParameters", "examples": "Examples", "model": "Model", "blessing": "ModelBlessing"}
    kinds |= {"model_run": "ModelRun", "pushed_model": "PushedModel"}
    artifacts = {key: [getattr(standard_artifacts, kind)()] for key, kind in kinds.items()}
    for key, [artifact] in artifacts.items():
        artifact.uri = str(tmp_path / key)
    model = stored.model(tmp_path / "model/Format-Serving")
    jobs.job(tmp_path / "job").write(f"{tmp_path}/model_run/job.json")
    artifacts["examples"][0].set_string_custom_property("data_fingerprint", stored.FINGERPRINTS.data)
    artifacts["blessing"][0].set_string_custom_property("model_digest", versions.model_digest(model))
    Plan(run_id="1", fingerprints=stored.FINGERPRINTS, champion=None, champion_competes=False, start=None).write(
        f"{tmp_path}/plan/plan.json"
    )
    IngestReport(found=2, used=2, duplicates=0, train=2, held_out=0, labels={}).write(
        f"{tmp_path}/examples/account.json"
    )
    DataStats(count=2, classes=(), sampled=2, blank_share=0, percentiles={}).write(
        f"{tmp_path}/examples/data_stats.json"
    )
    Verdict(blessed=True, reason="", small_gain_only=False, checks=(), scores=stored.SCORES).write(
        f"{tmp_path}/blessing/verdict.json"
    )
    return artifacts, artifacts, {"settings": json.dumps(stored.settings(tmp_path).model_dump())}


def test_the_pusher_refuses_once_the_champion_has_changed(step, tmp_path):
    pusher.Executor().Do(*step)
    with pytest.raises(WganError, match="served model changed"):
        pusher.Executor().Do(*step)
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
        pusher.Executor().Do(*step)


def test_the_pusher_refuses_once_the_champions_files_have_changed(step, tmp_path):
    settings = stored.settings(tmp_path)
    served = stored.push(stored.model(tmp_path / "earlier", b"scored against"), settings.destination)
    plan_against(settings)
    stored.model(served.folder, b"overwritten")
    with pytest.raises(WganError, match="not those that were pushed"):
        pusher.Executor().Do(*step)


def test_a_refused_model_is_not_pushed(step, tmp_path):
    path = f"{tmp_path}/blessing/verdict.json"
    Verdict.read(path).model_copy(update={"blessed": False}).write(path)
    pusher.Executor().Do(*step)
    assert (files.names(f"{tmp_path}/serving"), step[1]["pushed_model"][0].get_int_custom_property("pushed")) == ([], 0)


def test_a_push_carries_on_what_was_withdrawn_and_takes_no_number_that_was_ever_used(step, tmp_path):
    settings = stored.settings(tmp_path)
    for weights in (b"first", b"second"):
        stored.push(stored.model(tmp_path / "earlier", weights), settings.destination)
    pipeline.rollback(settings)
    plan_against(settings, highest_version=7)
    pusher.Executor().Do(*step)
    assert (versions.numbers(settings.destination)[-1], pipeline.history(settings).withdrawn) == (8, (2,))


def test_the_pusher_refuses_files_that_are_not_those_scored(step, tmp_path):
    stored.model(tmp_path / "model/Format-Serving", b"other weights")
    with pytest.raises(WganError, match="changed after they were scored"):
        pusher.Executor().Do(*step)
    assert files.names(f"{tmp_path}/serving") == []


def test_withdrawn_weights_are_not_pushed_again(step, tmp_path):
    settings = stored.settings(tmp_path)
    for weights in (b"first", b"weights"):
        stored.push(stored.model(tmp_path / "earlier", weights), settings.destination)
    pipeline.rollback(settings)
    plan_against(settings)
    pusher.Executor().Do(*step)
    [record] = pipeline.history(settings).runs
    assert (record.outcome, record.version, record.reason) == ("kept", 3, pushing.WITHDRAWN)


def test_a_hold_keeps_a_blessed_model_for_later(step, tmp_path):
    Hold(since="").write(f"{tmp_path}/hold.json")
    pusher.Executor().Do(*step)
    [record] = pipeline.history(stored.settings(tmp_path)).runs
    assert (record.outcome, record.held, files.names(f"{tmp_path}/serving")) == ("kept", True, [])
