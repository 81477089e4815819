"""The spec that the real client sends, run task by task with each task's own command line, on gs://."""

import io
import json
import os
import signal

import fake_vertex
import jobs
import lineage_query
import numpy as np
import serving
import spec_runner
import stored
from commands import sets, wgan
from google.cloud import aiplatform_v1 as v1
from sklearn.datasets import load_digits

from wgan import pipeline
from wgan.components.cloud import api
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.job import TRAINING_FILE, Job, TrainingSummary
from wgan.schemas.records.lease import LEASE_FILE, LEASE_SECONDS, Lease
from wgan.schemas.records.runs import CARD_FILE
from wgan.schemas.settings.complete import CompleteSettings

STEPS = ["Survey", "ExampleGen", "StatisticsGen", "ExampleValidator", "Transform", "Trainer", "Evaluator", "Pusher"]


def add_digits(bucket, name, rows):
    buffer = io.BytesIO()
    np.save(buffer, np.rint(load_digits().images[rows] * 255 / 16).astype(np.uint8))
    bucket.objects[f"images/{name}.npy"] = buffer.getvalue()


def test_three_runs_give_pushed_unchanged_and_kept(vertex, bucket, settings, settings_file, tmp_path):
    runner = spec_runner.Runner(vertex, bucket, tmp_path)
    add_digits(bucket, "a", slice(1700))

    def preempt_once_and_lose_the_step(job, process):
        if len(vertex.training_jobs()) == 1:
            jobs.wait_for(lambda: any("/checkpoints/step-" in name for name in bucket.names("root/training")), process)
            process.kill()
            fake_vertex.end(job, "FAILED", "Preempted.", 14)
        elif len(vertex.training_jobs()) == 2:
            runner.step.kill()

    runner.while_training = preempt_once_and_lose_the_step
    with serving.webhook() as (address, told):
        chosen = sets(
            notify={"webhook": vertex.store_secret("hook", address)},
            train={"checkpoint_minutes": 0.005},
            vertex={"spot": True, "deploy": True},
            keep={"runs": 1},
        )
        first = wgan(tmp_path, "vertex", "submit", "--wait", *chosen)
        assert (first["state"], first["run"]["outcome"], first["run"]["version"]) == ("succeeded", "pushed", 1)
        assert sorted(runner.ran) == sorted([*STEPS, "Trainer", "Finish"])
        assert [job.state.name for job in vertex.training_jobs()] == ["JOB_STATE_FAILED", "JOB_STATE_SUCCEEDED"]
        assert "Resuming from the checkpoint" in runner.log()
        served = {name: bucket.objects[name] for name in bucket.names("root/serving/")}
        [upload] = [request for method, request in vertex.calls if method == "UploadModel"]
        assert upload.model.artifact_uri == "gs://bucket/root/serving/1"
        assert [name for name in served if "critic" in name or name.endswith(".safetensors")] == []
        assert json.loads(upload.model.version_description)["fid"] == first["run"]["metrics"]["fid"]
        [endpoint] = vertex.all(v1.Endpoint)
        assert [each.display_name for each in endpoint.deployed_models] == ["version-1"]
        [metrics], [page] = (
            runner.outputs["Evaluator"]["artifacts"][key]["artifacts"] for key in ("metrics", "report")
        )
        assert (metrics["type"]["schemaTitle"], page["type"]["schemaTitle"]) == ("system.Metrics", "system.HTML")
        assert (metrics["metadata"]["fid"], metrics["metadata"]["blessed"]) == (first["run"]["metrics"]["fid"], 1)
        shown, kept = (files.read(path).split(b"</header>") for path in (page["uri"], first["run"]["report"]))
        assert (shown[1], b"Pushed as version 1." in kept[0]) == (kept[1], True)
        [link] = json.loads(runner.outputs["Trainer"]["parameterValues"]["gcp_resources"])["resources"]
        assert link["resourceUri"].endswith(f"/v1/{vertex.training_jobs()[-1].name}")

        def scheduled_run(*overrides, **parameters):
            pipeline.schedule_apply(settings_file, [*chosen[1::2], *overrides])
            vertex.fire(*vertex.all(v1.Schedule), **parameters)
            vertex.threads[-1].join()

        scheduled_run()
        assert (pipeline.vertex_status(settings()).run.outcome, runner.ran) == ("unchanged", ["Survey", "Finish"])

        add_digits(bucket, "b", slice(1700, None))
        bucket.objects |= {f"more/{name}.npy": bucket.objects.pop(f"images/{name}.npy") for name in "ab"}
        scheduled_run("vertex.dataflow=true", "train.warm_start=false", source="gs://bucket/more", steps=5)
    third = pipeline.vertex_status(settings())
    assert (third.run.outcome, third.run.version, third.run.data.used) == ("kept", 1, 1797), runner.log()[-5000:]
    assert {name: bucket.objects[name] for name in bucket.names("root/serving/")} == served
    assert Job.read(vertex.training_jobs()[-1].job_spec.worker_pool_specs[0].container_spec.args[-1]).recipe.steps == 5
    assert [body["outcome"] for body in told] == ["pushed", "unchanged", "kept"]
    assert not any(b"secret-token" in content for content in bucket.objects.values())
    assert "secret-token" not in f"{vertex.calls} {runner.log()}"
    left = bucket.names(f"root/artifacts/123/{first['job']}")  # The served version's run keeps no real image.
    assert [name for name in left if name.endswith((".gz", "report.html")) and "listing" not in name] == []
    assert any(name.endswith("/state.safetensors") for name in left)
    client = api.client(settings().vertex, "Metadata")
    [(model, _, paths)] = lineage_query.in_vertex(client, "project", "us-central1", "gs://bucket/root/serving/1")
    assert (f"{model}/Format-Serving", paths) == (first["run"]["model"], ["gs://bucket/images"])
    [linked] = [request.events for method, request in vertex.calls if method == "AddExecutionEvents"]
    assert [vertex.resources[event.artifact].metadata["pushed_version"] for event in linked] == ["1"]
    assert not (tmp_path / "runs").exists() and not (tmp_path / "gs:").exists()

    status = pipeline.status(settings(*chosen[1::2]).on_vertex())
    assert (status.problems, status.version, status.runs_without_push) == ((), 1, 2)
    bucket.tunnels.clear()
    moved = sets(data={"source": "gs://bucket/more"})
    assert "copies" in wgan(tmp_path, "generate", "--vertex", "--out", "images.npy", "--count", 3, *moved)["left_out"]
    assert bucket.tunnels == [], "TensorFlow's own client was used, which knows no federated credentials."
    assert np.load(tmp_path / "images.npy").shape == (3, 8, 8, 1)


def test_a_smoke_run_trains_the_users_own_recipe_in_a_root_of_its_own(vertex, bucket, settings, tmp_path):
    runner = spec_runner.Runner(vertex, bucket, tmp_path)
    own = os.environ.get("WGAN_TEST_SETTINGS", "train.latent_size=24").split()  # See scripts/check-images.sh.
    chosen = settings("push.destination=gs://bucket/served", "evaluate.max_fid=1e-9", *own)
    job = pipeline.vertex_submit(chosen, smoke=True, wait=True)
    assert (job.failed, job.run and job.run.outcome) == (False, "pushed"), runner.log()[-5000:]
    assert "Self-test on 1 x CPU" in runner.log()
    trained = TrainingSummary.read(f"gs://bucket/root/smoke/serving/1/{TRAINING_FILE}")
    complete = CompleteSettings.model_validate(chosen.model_dump(exclude_unset=True))
    assert (trained.recipe, trained.profile.shape) == (complete.train.resolved, complete.data.shape)
    assert job.run.metrics.features == chosen.evaluate.features
    assert all(name.startswith("root/smoke/") or name == "root/" for name in bucket.objects)
    assert pipeline.vertex_status(settings(), job.job) == job


def test_cancelling_in_the_console_stops_the_training_job_with_no_exit_handler(vertex, bucket, settings, tmp_path):
    runner = spec_runner.Runner(vertex, bucket, tmp_path)
    add_digits(bucket, "a", slice(500))

    def cancel(job, process):
        process.kill()
        vertex.CancelPipelineJob(*vertex.all(v1.PipelineJob))
        serving.wait_for(lambda: job.state != v1.JobState.JOB_STATE_RUNNING)

    runner.while_training = cancel
    pipeline.vertex_submit(settings())
    vertex.threads[0].join()
    assert ([job.state.name for job in vertex.training_jobs()], runner.ran[-1]) == (["JOB_STATE_CANCELLED"], "Trainer")
    assert not pipeline.status(settings().on_vertex()).ok


def test_after_a_cancel_that_kills_the_step_the_training_job_saves_and_ends_itself(vertex, bucket, settings, tmp_path):
    runner, statuses = spec_runner.Runner(vertex, bucket, tmp_path), []
    add_digits(bucket, "a", slice(500))

    def cancel_and_let_the_lease_lapse(job, process):
        try:
            work = Job.read(job.job_spec.worker_pool_specs[0].container_spec.args[-1]).work_folder
            jobs.wait_for(lambda: any("tfevents" in name for name in bucket.names("root/training")), process)
            vertex.CancelPipelineJob(*vertex.all(v1.PipelineJob))
            vertex.threads[0].join()
            until = Lease.read(path := f"{work}/{LEASE_FILE}").until
            Lease(until=until - LEASE_SECONDS).write(path)
            statuses.append(process.wait(240))
        finally:
            process.kill()

    runner.while_training, runner.cancel_signal = cancel_and_let_the_lease_lapse, signal.SIGKILL
    pipeline.vertex_submit(settings("train.steps=1000000"))
    for thread in vertex.threads:
        thread.join()
    assert statuses == [0], "Vertex would restart a job that ends with any other status."
    assert "CancelCustomJob" not in [method for method, _ in vertex.calls]
    assert any("/checkpoints/step-" in name for name in bucket.names("root/training"))
    assert not pipeline.status(settings().on_vertex()).ok


def test_drifted_images_fail_the_validators_task_and_no_training_job_is_paid_for(vertex, bucket, settings, tmp_path):
    runner, served = spec_runner.Runner(vertex, bucket, tmp_path), "gs://bucket/root/serving"
    card = stored.push(stored.model(tmp_path / "model"), served).card
    white = DataStats(count=300, classes=(), sampled=300, blank_share=0, percentiles={"brightness": [255] * 101})
    card.model_copy(update={"data_stats": white, "root_id": Root("gs://bucket/root").id}).write(
        f"{served}/1/{CARD_FILE}"
    )
    add_digits(bucket, "a", slice(300))
    job = pipeline.vertex_submit(settings(), wait=True)
    assert (job.state, job.steps["ExampleValidator"], job.run.failed_step) == ("failed", "failed", "ExampleValidator")
    assert "Their brightness drifted" in job.run.reason
    assert ("Trainer" in runner.ran, vertex.training_jobs()) == (False, [])
