"""What the executors refuse, called directly."""

import json

import pytest
import stored
from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx.types import standard_artifacts

from wgan.components.steps import pusher, trainer
from wgan.components.store import versions
from wgan.schemas import files
from wgan.schemas.account import Account
from wgan.schemas.errors import WganError
from wgan.schemas.runs import Plan
from wgan.schemas.verdict import Verdict


@pytest.fixture
def step(tmp_path):
    """Inputs, outputs and properties for a blessed first model."""
    kinds = {"plan": "HyperParameters", "examples": "Examples", "model": "Model", "blessing": "ModelBlessing"}
    kinds |= {"anomalies": "ExampleAnomalies", "pushed_model": "PushedModel"}
    artifacts = {key: [getattr(standard_artifacts, kind)()] for key, kind in kinds.items()}
    for key, [artifact] in artifacts.items():
        artifact.uri = str(tmp_path / key)
    for key in ("examples", "anomalies"):
        artifacts[key][0].split_names = '["train", "eval"]'
    model = stored.model(tmp_path / "model/Format-Serving")
    artifacts["model"][0].set_string_custom_property("work_folder", str(tmp_path / "work"))
    artifacts["blessing"][0].set_string_custom_property("model_digest", versions.model_digest(model))
    Plan(run_id="1", fingerprints=stored.FINGERPRINTS, champion=None, champion_competes=False, start=None).write(
        f"{tmp_path}/plan/plan.json"
    )
    Account(found=2, used=2, duplicates=0, train=2, held_out=0, labels={}).write(f"{tmp_path}/examples/account.json")
    Verdict(blessed=True, reason="", small_gain_only=False, checks=(), scores=stored.SCORES).write(
        f"{tmp_path}/blessing/verdict.json"
    )
    return artifacts, artifacts, {"settings": json.dumps(stored.settings(tmp_path).model_dump())}


def test_the_pusher_refuses_once_the_champion_has_changed(step, tmp_path):
    pusher.Executor().Do(*step)
    with pytest.raises(WganError, match="served model changed"):
        pusher.Executor().Do(*step)
    assert files.names(f"{tmp_path}/serving") == ["1"]


def test_the_pusher_refuses_files_that_are_not_those_scored(step, tmp_path):
    stored.model(tmp_path / "model/Format-Serving", b"other weights")
    with pytest.raises(WganError, match="changed after they were scored"):
        pusher.Executor().Do(*step)
    assert files.names(f"{tmp_path}/serving") == []


def test_an_anomaly_stops_the_trainer_before_it_starts_a_job(step, tmp_path):
    anomalies = anomalies_pb2.Anomalies(anomaly_info={"brightness": anomalies_pb2.AnomalyInfo(description="Too high.")})
    files.write(f"{tmp_path}/anomalies/Split-train/SchemaDiff.pb", anomalies.SerializeToString())
    with pytest.raises(WganError, match="brightness: Too high"):
        trainer.Executor().Do(*step)
    assert not (tmp_path / "training").exists()
