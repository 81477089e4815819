"""Lineage in Vertex ML Metadata. The compiled spec decides what is recorded, and Survey is real, but nothing trains."""

import json

import lineage_query
import made
import pytest
import spec_runner
import steps
import stored

from wgan import pipeline
from wgan.components.cloud import api
from wgan.components.lineage import linking
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.components.survey import Survey
from wgan.runtime import files
from wgan.schemas.records.runs import RunFlags


class QuickRunner(spec_runner.Runner):
    """In place of the containers: Survey runs in this process, and the Pusher pushes a stand-in for a model."""

    def run(self, settings):
        self.settings, self.this_run = settings, Run.begin(Root(settings.root), settings.destination)
        job = pipeline.vertex_submit(settings, wait=True)
        assert job.state == "succeeded", job.error
        linking.update(settings)
        return self.outputs["Trainer"]["artifacts"]["model"]["artifacts"][0]["uri"]

    def _run_step(self, job, custom_job, image, command):
        outputs = json.loads(command[command.index("--json_serialized_invocation_args") + 1])["outputs"]
        properties = {}
        if custom_job.display_name == "Survey":
            artifacts = steps.Artifacts(self.folder / self.this_run.id)
            artifacts.run(Survey(self.settings, flags=RunFlags(force=True), run_id=self.this_run.id))
            properties = {
                key: {name: each.get_custom_property(name) for name in each.mlmd_artifact.custom_properties}
                for key, [each] in artifacts.items()
            }
        elif custom_job.display_name == "Pusher":
            model = stored.model(self.folder / "model", self.this_run.id.encode())
            served = stored.push(model, self.settings.destination)
            properties = {"pushed_model": {"pushed_destination": served.folder}}
        written = {key: {"artifacts": [{"metadata": values}]} for key, values in properties.items()}
        result = {"artifacts": written, "parameterValues": dict.fromkeys(outputs["parameters"], "")}
        files.write(outputs["outputFile"].replace("/gcs/", "gs://"), json.dumps(result).encode())
        return True


@pytest.fixture
def runner(vertex, bucket, tmp_path):
    bucket.objects["images/a.png"] = made.encoded(made.pictures(1)[0])
    return QuickRunner(vertex, bucket, tmp_path)


@pytest.fixture
def remote(settings):
    return settings("train.width=4", "train.latent_size=8").on_vertex()


def ancestry(settings, version):
    client = api.client(settings.vertex, "Metadata")
    found = list(lineage_query.in_vertex(client, "project", "us-central1", f"{settings.destination}/{version}"))
    assert all(paths == ["gs://bucket/images"] for _, _, paths in found)
    assert all(examples == model.replace("Trainer_1/model", "ExampleGen_1/examples") for model, examples, _ in found)
    return [model for model, _, _ in found]


def test_the_query_crosses_three_runs_and_a_rollback(runner, remote):
    first, second, withdrawn = (runner.run(remote) for _ in range(3))
    assert pipeline.rollback(remote).version == 4
    last = runner.run(remote)
    assert ancestry(remote, 5) == [last, second, first]
    assert ancestry(remote, 4) == [second, first]
    assert ancestry(remote, 3) == [withdrawn, second, first]


@pytest.mark.parametrize("call", ["ListArtifacts", "CreateExecution", "AddExecutionEvents"])
def test_a_rollback_stands_if_its_lineage_fails_and_the_next_run_adds_that(runner, remote, vertex, heard, call):
    first, _ = (runner.run(remote) for _ in range(2))
    vertex.fail(call, "PERMISSION_DENIED")
    assert pipeline.rollback(remote).version == 3
    assert "The lineage is not up to date" in heard[-1].text
    last = runner.run(remote)
    assert ancestry(remote, 4) == [last, first]
