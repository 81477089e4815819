"""Remote jobs end themselves once the step that started them has stopped renewing its lease."""

import json
import subprocess
import sys
import time

import fake_dataflow
import jobs
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from wgan.components.cloud import dataflow_jobs
from wgan.pipeline.vertex import step
from wgan.schemas.records import lease
from wgan.trainer.__main__ import main

WORK = "gs://bucket/root/training/0123456789abcdef-0"
LEASE = f"{WORK}/{lease.LEASE_FILE}"
HANGING_TRAINER = """
import sys, time
from wgan.schemas.records import lease
from wgan.trainer import __main__ as entry
def hang(*_):
    lease.Lease(until=0).write(sys.argv[2])
    time.sleep(1000)
entry._run, entry.CHECKPOINT_SECONDS, lease.WATCH_SECONDS = hang, 0.1, 0.1
entry.main(sys.argv[1:2])
"""
# Beam's own start of a worker, which imports the plugins.
DATAFLOW_WORKER = """
import sys, time
from apache_beam.runners.worker.sdk_worker_main import create_harness
from wgan.schemas.records import lease
lease.WATCH_SECONDS = 0.1
create_harness({"PIPELINE_OPTIONS": sys.argv[1], "CONTROL_API_SERVICE_DESCRIPTOR": ""}, dry_run=True)
time.sleep(1000)
"""


@pytest.fixture
def job_file(bucket, tmp_path):
    jobs.job(tmp_path, jobs.recipe(steps=1), machine="remote").model_copy(update={"work_folder": WORK}).write(
        path := f"{WORK}/job.json"
    )
    return path


def test_a_job_that_leaves_the_queue_after_its_step_is_gone_trains_nothing(bucket, job_file, heard):
    lease.Lease(until=time.time() - 1).write(LEASE)
    before = bucket.names("")
    assert (main([job_file]), bucket.names("")) == (0, before)
    assert "The step that started this job is gone" in heard[-1].text


def test_a_trainer_that_hangs_is_ended_too(job_file):
    done = subprocess.run([sys.executable, "-c", HANGING_TRAINER, job_file, LEASE], timeout=120)
    assert done.returncode == 0


def test_a_lease_that_cannot_be_read_stops_nothing(bucket, heard, monkeypatch):
    lease.Lease(until=0).write(LEASE)
    monkeypatch.setattr(bucket, "answer", lambda *_: (403, {}))
    assert not lease.has_lapsed(LEASE)
    assert "cannot be read" in heard[-1].text


@pytest.mark.slow
def test_a_dataflow_worker_cancels_its_own_job_once_the_lease_has_lapsed(bucket, settings):
    dataflow = fake_dataflow.Dataflow(bucket)
    for run in ("this-run", "another-run"):
        dataflow.start(dataflow_jobs.name(run, "Transform"))
    flags = [*dataflow_jobs.beam_arguments(settings().vertex), *step.dataflow_options("this-run", "Transform", LEASE)]
    options = json.dumps({"options": PipelineOptions(flags).get_all_options(drop_default=True)})
    lease.Lease(until=time.time() + 1000).write(LEASE)
    with subprocess.Popen([sys.executable, "-c", DATAFLOW_WORKER, options]) as worker:
        try:
            jobs.wait_for(lambda: len(bucket.downloads) > 2, worker)
            assert dataflow.states() == ["RUNNING", "RUNNING"]
            lease.Lease(until=time.time() - 1).write(LEASE)
            jobs.wait_for(lambda: dataflow.states() == ["CANCELLING", "RUNNING"], worker)
        finally:
            worker.kill()
