import json

import pytest
import stored
from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx.types import standard_artifacts

from wgan.components.trainer import component as trainer
from wgan.schemas.records.ingest import IngestReport
from wgan.schemas.records.runs import Plan
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError


def test_an_anomaly_stops_the_trainer_before_it_starts_a_job(tmp_path):
    kinds = {"plan": "HyperParameters", "examples": "Examples", "anomalies": "ExampleAnomalies"}
    inputs = {key: [getattr(standard_artifacts, kind)()] for key, kind in kinds.items()}
    for [artifact] in inputs.values():
        artifact.uri = str(tmp_path)
    for key in ("examples", "anomalies"):
        inputs[key][0].split_names = '["train", "eval"]'
    plan = Plan(run_id="1", fingerprints=stored.FINGERPRINTS, champion=None, champion_competes=False, start=None)
    plan.write(f"{tmp_path}/plan.json")
    IngestReport(found=2, used=2, duplicates=0, train=2, held_out=0, labels={}).write(f"{tmp_path}/account.json")
    anomalies = anomalies_pb2.Anomalies(anomaly_info={"brightness": anomalies_pb2.AnomalyInfo(description="Too high.")})
    files.write(f"{tmp_path}/Split-train/SchemaDiff.pb", anomalies.SerializeToString())
    with pytest.raises(WganError, match="brightness: Too high"):
        trainer.Executor().Do(inputs, {}, {"settings": json.dumps(stored.settings(tmp_path).model_dump())})
    assert not (tmp_path / "training").exists()
