"""The Trainer's custom job, against a fake that fails, preempts and expires. A function stands in for the trainer."""

import signal
import time
from datetime import timedelta

import jobs
import pytest
import serving
import stored
from fake_vertex import NO_AGENT_YET, end, run_out_of_machines
from google.cloud import aiplatform_v1 as v1

from wgan.components.cloud import api, vertex_job
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.records import lease
from wgan.schemas.records.job import Failure, Job
from wgan.schemas.records.runs import RunFlags, VertexJobContext

WORK = "gs://bucket/root/training/0123456789abcdef-0"


@pytest.fixture
def train(settings, tmp_path):
    job = jobs.job(tmp_path).model_copy(update={"work_folder": WORK})

    def train(*overrides, run_id="1", owns_root=True, **flags):
        vertex_job.run(
            job,
            VertexJobContext(
                vertex=settings(*overrides).vertex,
                name="wgan",
                run_id=run_id,
                flags=RunFlags(**flags),
                owns_root=owns_root,
            ),
        )
        assert (tmp_path / "model/saved_model.pb").read_bytes() == b"graph"

    return train


def script(vertex, *behaviours):
    """Sets one behaviour for each job that is created."""
    waiting = list(behaviours)
    vertex.on_custom_job = lambda job: waiting.pop(0)(job)


def succeed(job):
    stored.model(Job.read(job.job_spec.worker_pool_specs[0].container_spec.args[-1]).model_folder)
    end(job, "SUCCEEDED")


def crash(job):
    end(job, "FAILED", "The replica was killed.", 3)


def checkpoint_then_crash(job):
    files.write(f"{WORK}/checkpoints/step-{job.name.rpartition('/')[2]}.safetensors", b"")
    crash(job)


def count(vertex):
    return len(vertex.all(v1.CustomJob))


@pytest.mark.parametrize(
    ("overrides", "machine", "strategy"),
    [
        (
            ["vertex.tpu=v2-8"],
            {"machine_type": "cloud-tpu", "accelerator_type": "TPU_V2", "accelerator_count": 8},
            "tpu",
        ),
        (
            ["vertex.tpu=v3-8"],
            {"machine_type": "cloud-tpu", "accelerator_type": "TPU_V3", "accelerator_count": 8},
            "tpu",
        ),
        (["vertex.tpu=v5e-1"], {"machine_type": "ct5lp-hightpu-1t", "tpu_topology": "1x1"}, "tpu"),
        (["vertex.tpu=v5e-4"], {"machine_type": "ct5lp-hightpu-4t", "tpu_topology": "2x2"}, "tpu"),
        (["vertex.tpu=V5E-8"], {"machine_type": "ct5lp-hightpu-8t", "tpu_topology": "2x4"}, "tpu"),
        (
            ["vertex.gpu=l4", "vertex.gpu_count=2"],
            {"machine_type": "g2-standard-24", "accelerator_type": "NVIDIA_L4", "accelerator_count": 2},
            "mirrored",
        ),
        (["vertex.machine=c2-standard-8"], {"machine_type": "c2-standard-8"}, "single"),
    ],
)
def test_the_machine_and_a_strategy_that_cannot_fall_back(vertex, train, overrides, machine, strategy):
    script(vertex, succeed)
    train(*overrides, "vertex.hours=2", "vertex.service_account=a@b.example", "vertex.labels=team=art")
    [job] = vertex.all(v1.CustomJob)
    [pool] = job.job_spec.worker_pool_specs
    assert (pool.machine_spec, pool.replica_count) == (v1.MachineSpec(machine), 1)
    assert (job.job_spec.scheduling.timeout, job.job_spec.service_account) == (timedelta(hours=2), "a@b.example")
    assert (job.labels["team"], Job.read(f"{WORK}/job.json").strategy) == ("art", strategy)


def test_vertex_is_told_where_the_curves_are_and_which_tensorboard_gets_them(vertex, train):
    script(vertex, succeed)
    train("vertex.tensorboard=123", "vertex.service_account=a@b.example")
    [job] = vertex.all(v1.CustomJob)
    assert job.job_spec.tensorboard == "projects/project/locations/us-central1/tensorboards/123"
    assert job.job_spec.base_output_directory.output_uri_prefix == WORK


def test_passing_errors_neither_fail_it_nor_start_a_second_job(vertex, train):
    script(vertex, succeed)
    vertex.fail("ListCustomJobs", "UNAVAILABLE")
    vertex.fail("CreateCustomJob", "UNAVAILABLE")
    vertex.fail("CreateCustomJob", "DEADLINE_EXCEEDED", after=True)
    train()
    assert count(vertex) == 1
    script(vertex, succeed)
    files.remove(f"{WORK}/model")
    vertex.fail("GetCustomJob", "INTERNAL")
    vertex.fail("GetCustomJob", "RESOURCE_EXHAUSTED")
    train()
    assert (count(vertex), vertex.faults["GetCustomJob"]) == (2, [])


def test_a_step_that_is_retried_after_its_job_succeeded_pays_for_no_other(vertex, train):
    script(vertex, succeed)
    train()
    train()
    assert count(vertex) == 1


def test_preempted_jobs_go_on_while_they_advance_within_one_time_limit(vertex, train):
    def slowly(job):
        job.start_time -= timedelta(hours=1)
        checkpoint_then_crash(job)

    script(vertex, *[slowly] * 4, crash, succeed)
    train("vertex.spot=yes", "vertex.hours=10")
    schedules = [job.job_spec.scheduling for job in vertex.all(v1.CustomJob)]
    assert [round(each.timeout / timedelta(hours=1)) for each in schedules] == [10, 9, 8, 7, 6, 6]
    assert {each.strategy.name for each in schedules} == {"SPOT"}


@pytest.mark.parametrize(
    ("behaviour", "spot", "paid", "message"),
    [
        (crash, False, 1, "ended as failed: The replica was killed"),
        (crash, True, 3, "3 jobs in a row made no checkpoint"),
        (lambda job: end(job, "SUCCEEDED"), False, 3, "It left no model"),
        (lambda job: end(job, "EXPIRED"), True, 1, "raise vertex.hours"),
        (lambda job: end(job, "CANCELLED"), True, 1, "ended as cancelled"),
        (lambda job: end(job, "PARTIALLY_SUCCEEDED"), True, 1, "ended as partially succeeded"),
        (lambda job: end(job, "FAILED", "No TPUs.", 8), True, 1, "Ask for more quota"),
        (lambda job: end(job, "FAILED", NO_AGENT_YET, 9), False, 1, "submit again in five minutes"),
    ],
)
def test_ends_that_are_final(vertex, train, behaviour, spot, paid, message):
    vertex.on_custom_job = behaviour
    with pytest.raises(WganError, match=message):
        train(f"vertex.spot={spot}")
    assert count(vertex) == paid


def test_a_lasting_failure_is_paid_for_once_for_each_machine(vertex, train):
    vertex.on_custom_job = lambda job: Failure(reason="Out of memory.", lasting=True).write(f"{WORK}/failure.json")
    for overrides, flags, paid in [([], {}, 1), ([], {}, 1), ([], {"force": True}, 2), (["vertex.tpu=v3-8"], {}, 3)]:
        with pytest.raises(WganError, match="Out of memory"):
            train(*overrides, **flags)
        assert [job.state.name for job in vertex.all(v1.CustomJob)] == ["JOB_STATE_CANCELLED"] * paid


def test_a_step_that_is_cancelled_cancels_its_job(vertex, train):
    vertex.on_custom_job = lambda job: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train()
    assert [job.state.name for job in vertex.all(v1.CustomJob)] == ["JOB_STATE_CANCELLED"]


def test_a_retried_step_reattaches_and_keeps_the_lease_from_lapsing(vertex, train, settings, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    chosen, path, renewals = settings().vertex, f"{WORK}/{lease.LEASE_FILE}", set()
    lease.Lease(until=time.time() + 1).write(path)

    def succeed_after_some_renewals(job):
        serving.wait_for(lambda: renewals.add(lease.Lease.read(path).until) or len(renewals) > 3)
        stored.model(f"{WORK}/model")
        end(job, "SUCCEEDED")

    script(vertex, succeed_after_some_renewals)
    fields = api.common_fields(chosen, work=api.short_name(WORK), run="1")
    vertex.CreateCustomJob(v1.CreateCustomJobRequest(parent=chosen.parent, custom_job=fields))
    train()
    assert count(vertex) == 1
    assert max(renewals) > time.time() + lease.LEASE_SECONDS / 2


def test_a_job_that_ended_itself_with_no_model_is_continued_by_another(vertex, train):
    script(vertex, lambda job: end(job, "SUCCEEDED"), succeed)
    train()
    assert count(vertex) == 2


def test_a_step_near_vertexs_seven_days_cancels_its_job_even_if_that_only_queued(vertex, train, monkeypatch):
    monkeypatch.setattr(vertex_job, "MAX_TRAINING_HOURS", 0.0001)
    vertex.on_custom_job = lambda job: setattr(job, "state", v1.JobState.JOB_STATE_QUEUED)
    with pytest.raises(WganError, match="cancels a step after 7 days"):
        train("vertex.hours=168")
    assert [job.state.name for job in vertex.all(v1.CustomJob)] == ["JOB_STATE_CANCELLED"]


@pytest.mark.parametrize("owns_root", [True, False])
def test_a_job_for_other_work_is_cancelled_only_by_the_roots_owner(vertex, train, settings, owns_root):
    chosen = settings().vertex
    left = v1.CreateCustomJobRequest(parent=chosen.parent, custom_job=api.common_fields(chosen, work="other", run="0"))
    vertex.CreateCustomJob(left)
    script(vertex, succeed)
    train(owns_root=owns_root)
    other, own = (job.state.name for job in vertex.all(v1.CustomJob))
    assert (other == "JOB_STATE_CANCELLED", own) == (owns_root, "JOB_STATE_SUCCEEDED")


def test_the_custom_job_that_runs_the_step_itself_is_never_cancelled(vertex, train, settings):
    chosen = settings().vertex
    run = v1.PipelineJob(name=f"{chosen.parent}/pipelineJobs/run", **api.common_fields(chosen))
    step = vertex.start_step(run, "Trainer")
    script(vertex, succeed)
    train()
    assert (vertex_job.cancel(chosen), step.state.name) == ([], "JOB_STATE_RUNNING")


@pytest.mark.parametrize("spot", [True, False])
def test_a_stockout_is_tried_again_and_not_taken_for_a_lack_of_quota(vertex, train, spot):
    script(vertex, lambda job: end(job, "FAILED", "Resources are insufficient: STOCKOUT", 8), succeed)
    train(f"vertex.spot={spot}")
    assert count(vertex) == 2


@pytest.mark.parametrize("code", [3, 8, 14])
def test_a_region_with_no_free_machine_is_tried_again_and_named_under_any_code(vertex, train, code):
    vertex.on_custom_job = lambda job: run_out_of_machines(job, code)
    with pytest.raises(WganError, match="The region has no such machine free"):
        train()
    assert count(vertex) == 3


def test_an_error_code_that_is_set_after_the_job_has_ended_is_waited_for(vertex, train):
    def lose_the_machine(job):
        end(job, "FAILED")
        asked = len(vertex.calls)
        while len(vertex.calls) < asked + 2:
            time.sleep(0.01)
        job.error = {"code": 14, "message": "The machine was lost."}

    script(vertex, lose_the_machine, succeed)
    train()
    assert count(vertex) == 2


def test_a_job_that_stays_queued_is_reported_once(vertex, train, heard, monkeypatch):
    def queue(job):
        job.state = v1.JobState.JOB_STATE_QUEUED
        while sum(method == "GetCustomJob" for method, _ in vertex.calls) < 3:
            time.sleep(0.01)
        succeed(job)

    monkeypatch.setattr(vertex_job, "USUAL_QUEUE_SECONDS", 0)
    script(vertex, queue)
    train()
    assert sum("is still queued" in event.text for event in heard) == 1


def test_a_stale_image_does_not_block_the_next_run(vertex, train):
    script(
        vertex,
        lambda _: Failure(reason="Stale.", lasting=True, wrong_build=True).write(f"{WORK}/failure.json"),
        succeed,
    )
    with pytest.raises(WganError, match="Stale"):
        train()
    train()
