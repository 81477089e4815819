"""Compiling, submitting, cancelling and scheduling."""

import json
import os
import re
from pathlib import Path
from pkgutil import resolve_name

import fake_dataflow
import made
import pytest
import serving
import spec_runner
import stored
import yaml
from apache_beam.options.pipeline_options import PipelineOptions
from commands import wgan
from google.cloud import aiplatform_v1 as v1

from wgan import pipeline
from wgan.components.cloud import api, dataflow_jobs, pipeline_jobs
from wgan.components.store.root import Root
from wgan.pipeline.vertex import validation
from wgan.runtime import code

KEY = "projects/p/locations/us-central1/keyRings/r/cryptoKeys/k"
NETWORK = "projects/123/global/networks/private"


def containers(spec):
    return {
        name.removesuffix("_executor"): each["container"] for name, each in spec["deploymentSpec"]["executors"].items()
    }


def shown_settings(request):
    survey = request["pipelineSpec"]["components"]["tfx-dag"]["dag"]["tasks"]["Survey"]
    return survey["inputs"]["parameters"]["written_settings"]["runtimeValue"]["constant"]


@pytest.mark.slow
def test_another_process_compiles_the_same_spec(settings, tmp_path):
    wgan(tmp_path, "vertex", "compile", "--out", "a.json", "--set=vertex.dataflow=yes", "--set=vertex.labels=a=b")
    pipeline.vertex_compile(settings("vertex.dataflow=yes", "vertex.labels=a=b"), tmp_path / "b.json")
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()


def test_the_spec_is_repeatable_uncached_and_names_what_exists(vertex, settings, settings_file, tmp_path):
    chosen = ["vertex.dataflow=yes", "vertex.evaluator_gpu=t4", "vertex.labels=a=b", f"vertex.encryption_key={KEY}"]
    for name in ("a.json", "b.json", "b.json", "b.yaml"):
        pipeline.vertex_compile(settings(*chosen), tmp_path / name)
    text = (tmp_path / "a.json").read_text()
    assert text == (tmp_path / "b.json").read_text()
    assert not any(str(path) in text for path in (tmp_path, Path(__file__).parents[2]))
    assert not re.search(
        r"20\d{6}", text.replace(json.loads(text)["labels"]["wgan-spec"], "").replace(code.build(), "")
    )
    assert vertex.calls == []

    spec = yaml.safe_load((tmp_path / "b.yaml").read_text())
    assert spec == json.loads(text)["pipelineSpec"]
    tasks = [*spec["components"]["tfx-dag"]["dag"]["tasks"].values(), spec["root"]["dag"]["tasks"]["Finish"]]
    assert [task["cachingOptions"] for task in tasks] == [{"enableCache": False}] * 9
    on_dataflow = set()
    for name, container in containers(spec).items():
        assert hasattr(resolve_name(container["command"][2]), "main")
        assert hasattr(resolve_name(container["args"][1]), "Do")
        assert ("accelerator" in container["resources"]) == (name == "Evaluator")
        if flags := container["args"][6:]:
            on_dataflow.add(name)
            known = PipelineOptions(flags).get_all_options(drop_default=True).values()
            assert len(known) == len(flags) and KEY in known
    assert on_dataflow == {"ExampleGen", "StatisticsGen", "Transform"}

    before = settings_file.read_bytes()
    os.link(settings_file, tmp_path / "link.yaml")
    for out in (settings_file, tmp_path / "link.yaml"):
        with pytest.raises(pipeline.SettingsError, match="left alone"):
            pipeline.vertex_compile(settings(), out)
    assert settings_file.read_bytes() == before


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.source=photos"], "Vertex cannot reach"),
        (["data.holdout=photos"], "data.holdout is"),
        (["push.destination=served"], "push.destination is"),
        (["evaluate.features=inception", "evaluate.weights=a.pth"], "evaluate.weights is"),
        (["vertex.tpu=v6e-4"], "TensorFlow cannot use"),
        (["vertex.tpu=v5e-8", "train.batch_size=60"], "use 64"),
        (["vertex.tpu=v3-8", "vertex.trainer_image=null"], "needs vertex.trainer_image"),
        (["vertex.region=us-central1-a"], "not a zone"),
        (["vertex.labels=Team=Art"], "lower-case"),
        (["train.strategy=tpu"], "remove train.strategy"),
        (["vertex.hours=168", "train.minutes=10050"], "cancels a step after 7 days"),
    ],
)
def test_wrong_settings_are_refused_before_anything_is_sent(vertex, settings, overrides, message):
    with pytest.raises(pipeline.SettingsError, match=message):
        pipeline.vertex_submit(settings(*overrides))
    assert vertex.calls == []


def test_a_dry_run_sends_nothing_and_shows_what_a_submit_sends(vertex, settings, heard):
    chosen = settings(f"vertex.network={NETWORK}", "vertex.service_account=a@b.example", f"vertex.encryption_key={KEY}")
    dry = pipeline.vertex_submit(chosen, dry_run=True)
    assert vertex.calls == []
    vertex.fail("CreatePipelineJob", "UNAVAILABLE", after=True)
    sent = pipeline.vertex_submit(chosen)
    [job] = vertex.all(v1.PipelineJob)
    assert job.name == f"projects/project/locations/us-central1/pipelineJobs/{sent.job}"
    assert (job.network, job.service_account, job.encryption_spec.kms_key_name) == (NETWORK, "a@b.example", KEY)
    assert dict(job.labels) == dry.request["labels"]
    pipeline.vertex_submit(settings("vertex.tpu=v3-8", "vertex.region=asia-east1"), dry_run=True)
    assert "not in asia-east1" in heard[-1].text


@pytest.mark.parametrize(("gpu", "warnings"), [("gpu=t4", 1), ("evaluator_gpu=t4", 1), ("gpu=l4", 0)])
def test_a_gpu_that_google_is_withdrawing_gets_a_warning(settings, heard, gpu, warnings):
    validation.require(settings(f"vertex.{gpu}"))
    assert sum("only until 2027-08-01" in event.text for event in heard) == warnings


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        ("UNAUTHENTICATED", "application-default login"),
        ("PERMISSION_DENIED", "wgan vertex setup"),
        ("RESOURCE_EXHAUSTED", "Quotas"),
    ],
)
def test_each_refusal_has_its_way_out(vertex, settings, status, advice):
    vertex.fail("CreatePipelineJob", status)
    with pytest.raises(pipeline.WganError, match=f"Could not submit the pipeline: The fake says {status}. .*{advice}"):
        pipeline.vertex_submit(settings())


def test_a_new_projects_first_job_fails_with_advice_that_works(vertex, settings):
    vertex.has_service_agent = False
    first = pipeline.vertex_submit(settings(), wait=True)
    assert first.failed and "submit again in five minutes" in first.error
    assert pipeline.vertex_submit(settings()).state == "running"


def test_missing_credentials(settings, monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    api.credentials.cache_clear()
    with pytest.raises(pipeline.WganError, match="no working Google credentials"):
        api.credentials()


def test_one_job_at_a_time_and_cancel_stops_the_training_job_too(vertex, settings):
    remote = settings().on_vertex()
    for _ in range(3):
        pipeline.vertex_cancel(settings(), pipeline.vertex_submit(settings()).job)
    job = pipeline.vertex_submit(settings())
    with pytest.raises(pipeline.LockedError, match=job.job):
        pipeline.vertex_submit(settings())
    stored.begun(Root(remote.root), "20260101-000000-000000", job=job.job)
    assert pipeline.status(remote).running
    ours, theirs = (
        vertex.CreateCustomJob(v1.CreateCustomJobRequest(parent=remote.vertex.parent, custom_job=fields))
        for fields in (api.common_fields(remote.vertex, work="a", run="20260101-000000-000000"), {})
    )
    assert pipeline.vertex_cancel(settings()).state == "cancelled"
    assert (ours.state.name, theirs.state.name) == ("JOB_STATE_CANCELLED", "JOB_STATE_RUNNING")
    assert "It was cancelled" in pipeline.status(remote).problems[0]


def test_cancel_stops_every_dataflow_job_of_the_run_and_no_other(vertex, bucket, settings):
    dataflow, job = fake_dataflow.Dataflow(bucket), pipeline.vertex_submit(settings("vertex.dataflow=yes")).job
    dataflow.start("somebody-elses")
    dataflow.start(dataflow_jobs.name("another-run", "Transform"))
    dataflow.start(dataflow_jobs.name(job, "ExampleGen"), "DONE")
    for step in ("StatisticsGen", "Transform"):
        dataflow.start(dataflow_jobs.name(job, step))
    api.credentials.cache_clear()
    pipeline.vertex_cancel(settings())
    assert dataflow.states() == ["RUNNING", "RUNNING", "DONE", "CANCELLING", "CANCELLING"]


def test_a_dataflow_job_that_ends_just_before_it_is_cancelled_does_not_stop_the_cancelling(bucket, settings):
    dataflow = fake_dataflow.Dataflow(bucket)
    for step in dataflow_jobs.STEPS:
        dataflow.start(dataflow_jobs.name("run", step), "CANCELLING" if step == "Transform" else "RUNNING")
    dataflow.after_listing = lambda: setattr(dataflow.jobs[0], "current_state", "JOB_STATE_DONE")
    assert dataflow_jobs.cancel(settings().vertex, "run") == [dataflow_jobs.name("run", "StatisticsGen")]
    assert dataflow.states() == ["DONE", "CANCELLING", "CANCELLING"]


def test_the_spec_has_the_settings_as_defaults_and_a_submit_gives_its_flags_as_values(settings):
    sent = pipeline.vertex_submit(settings(), dry_run=True, force=True).request
    declared = sent["pipelineSpec"]["root"]["inputDefinitions"]["parameters"]
    defaults = {"source": "gs://bucket/images", "steps": 400, "force": False, "reset": False, "accept_data": False}
    assert {name: each["defaultValue"] for name, each in declared.items()} == defaults
    assert sent["runtimeConfig"]["parameterValues"] == {"force": True}
    assert shown_settings(sent)["train"] == {"recipe": "fast", "steps": 400, "warm_up": 80, "width": 16}


def test_a_smoke_run_takes_the_recipe_and_size_that_the_users_own_images_would_get(vertex, bucket, settings):
    bucket.objects |= made.named(lambda n: f"images/{n}.png", made.smooth_pictures(8))
    pipeline.vertex_submit(settings("train.recipe=null", "data.size=null"), smoke=True)
    chosen = shown_settings(pipeline_jobs.as_fields(*vertex.all(v1.PipelineJob)))
    assert (chosen["train"]["recipe"], chosen["data"]["size"]) == ("photo", [48, 48])


def test_a_smoke_run_can_come_before_the_images_are_copied_to_a_bucket(vertex, settings):
    pipeline.vertex_submit(settings("data.source=photos", "train.steps=5000"), smoke=True)
    chosen = shown_settings(pipeline_jobs.as_fields(*vertex.all(v1.PipelineJob)))
    assert chosen["data"]["source"] == ["gs://bucket/root/smoke/digits.npz"]
    assert (chosen["data"]["size"], chosen["train"]["width"], chosen["train"]["steps"]) == ([8, 8], 16, 1000)


def test_cancel_finds_a_smoke_run_and_does_not_guess_between_two(vertex, settings):
    smoke, real = (pipeline.vertex_submit(settings(), smoke=smoke).job for smoke in (True, False))
    with pytest.raises(pipeline.SettingsError, match="name the one"):
        pipeline.vertex_cancel(settings())
    assert [pipeline.vertex_cancel(settings(), job).job for job in (real, None)] == [real, smoke]


@pytest.mark.slow
def test_a_stale_image_is_refused_and_the_exit_handler_reports_it(vertex, bucket, settings, tmp_path, monkeypatch):
    runner = spec_runner.Runner(vertex, bucket, tmp_path)
    monkeypatch.setattr(code, "build", lambda *_: "9.9.9-newer")
    with serving.webhook() as (address, told):
        job = pipeline.vertex_submit(settings(f"notify.webhook={vertex.store_secret('hook', address)}"), wait=True)
    assert (job.failed, runner.ran, job.steps["Survey"]) == (True, ["Survey", "Finish"], "failed")
    assert [body["reason"] for body in told] == [job.run.reason]
    assert job.run.artifacts == f"gs://bucket/root/artifacts/123/{job.job}", "Retention would not find them."
    assert re.match("Survey: This image holds .* submitted by 9.9.9-newer", job.run.reason)


@pytest.mark.slow
def test_a_scheduled_run_gives_way_to_one_in_progress(vertex, bucket, settings, settings_file, tmp_path):
    pipeline.vertex_submit(settings())
    pipeline.schedule_apply(settings_file)
    runner = spec_runner.Runner(vertex, bucket, tmp_path)
    vertex.fire(*vertex.all(v1.Schedule))
    vertex.threads[-1].join()
    assert (runner.ran, bucket.names("root/history")) == (["Survey", "Finish"], [])
    assert "is using gs://bucket/root" in runner.log()


def test_one_schedule_replaced_with_no_gap(vertex, settings, settings_file):
    for name in "abc":
        pipeline.schedule_apply(settings_file, [f"name={name}", f"vertex.root=gs://bucket/{name}"])
    others = [each.name for each in vertex.all(v1.Schedule)]
    vertex.calls.clear()
    assert (
        pipeline.schedule_apply(settings_file, dry_run=True)
        .next_times[0]
        .endswith(("03:00:00+01:00", "03:00:00+02:00"))
    )
    assert vertex.calls == []
    assert [pipeline.schedule_apply(settings_file).action for _ in range(2)] == ["created", "unchanged"]
    ours = vertex.all(v1.Schedule)[-1]
    assert (ours.cron, ours.max_concurrent_active_run_count) == ("TZ=Europe/Amsterdam 0 3 * * 1", 1)
    assert pipeline.schedule_pause(settings()).state == pipeline.schedule_show(settings()).state == "paused"

    vertex.calls.clear()
    replaced = pipeline.schedule_apply(settings_file, ["train.steps=7"])
    changes = [method for method, _ in vertex.calls if not method.startswith(("List", "Get"))]
    assert changes == ["CreateSchedule", "PauseSchedule", "DeleteSchedule"]
    assert (replaced.action, replaced.state, len(vertex.all(v1.Schedule))) == ("replaced", "paused", 4)
    assert len(pipeline.schedule_resume(settings()).next_times) == 3
    with pytest.raises(pipeline.SettingsError, match=r"--set vertex\.root=gs://bucket/root`"):
        pipeline.schedule_apply(settings_file, ["vertex.root=gs://bucket/moved"])
    assert [pipeline.schedule_delete(settings()).action for _ in range(2)] == ["deleted", "unchanged"]
    assert [each.name for each in vertex.all(v1.Schedule)] == others


def test_a_schedule_that_release_e4cfbae_made_is_found_shown_and_replaced(vertex, settings, settings_file):
    job = {
        "labels": {"wgan-root": "ec9632cd9c7fbee5", "wgan-spec": "0" * 32}
    }  # The first is its label for gs://bucket/root.
    parent = "projects/project/locations/us-central1"
    schedule = v1.Schedule(
        display_name="digits",
        cron="TZ=UTC 0 5 * * *",
        create_pipeline_job_request={"parent": parent, "pipeline_job": job},
        max_concurrent_run_count=1,
    )
    old = vertex.CreateSchedule(v1.CreateScheduleRequest(parent=parent, schedule=schedule))
    assert pipeline.schedule_show(settings()).next_times[0].endswith("05:00:00+00:00")
    assert pipeline.schedule_apply(settings_file).action == "replaced"
    [new] = vertex.all(v1.Schedule)
    assert new.name != old.name
