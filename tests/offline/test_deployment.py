"""The Model Registry and the endpoint follow the served version."""

import base64
import contextlib
import os
import re
import socket
import subprocess
from pathlib import Path

import fake_vertex
import generators
import pytest
import requests
import serving
import stored
from commands import WGAN
from google.cloud import aiplatform_v1 as v1

from wgan import pipeline
from wgan.components.aftermath import ending
from wgan.components.cloud import deployment
from wgan.pipeline.vertex import validation
from wgan.schemas.records.runs import RunRecord


@pytest.fixture
def push(settings, tmp_path):
    def push(*overrides, model=None):
        remote = settings(*overrides).on_vertex()
        stored.push(model or stored.model(tmp_path / "model", os.urandom(8)), remote.destination)
        deployment.synchronise(remote)
        return remote

    return push


def traffic(vertex):
    [endpoint] = vertex.all(v1.Endpoint)
    return {each.display_name: endpoint.traffic_split.get(each.id, 0) for each in endpoint.deployed_models}


def uploads(vertex):
    return [request for method, request in vertex.calls if method == "UploadModel"]


def test_nothing_is_deployed_unless_asked(vertex, push):
    push()
    assert vertex.calls == []
    push("vertex.registry=yes", "vertex.service_account=a@b.example")
    assert [request.service_account for request in uploads(vertex)] == [""]
    assert vertex.all(v1.Endpoint) == []


@pytest.mark.slow
def test_a_push_and_a_rollback_take_the_traffic_and_the_version_before_is_undeployed(vertex, push):
    push("vertex.deploy=yes")
    remote = push("vertex.deploy=yes")
    assert traffic(vertex) == {"version-2": 100}
    pipeline.rollback(remote)
    assert traffic(vertex) == {"version-3": 100}
    vertex.calls.clear()
    deployment.synchronise(remote)
    assert all(method.startswith("Get") for method, _ in vertex.calls)


@pytest.mark.slow
def test_a_failed_deployment_leaves_the_old_version_serving_says_so_and_is_made_up_for(vertex, push):
    remote = push("vertex.deploy=yes")
    vertex.is_healthy = lambda model: False
    with pytest.raises(pipeline.WganError, match=r"never became ready.*still serves version-1"):
        push("vertex.deploy=yes")
    assert traffic(vertex) == {"version-1": 100}
    assert any("Version 2 is not deployed" in problem for problem in pipeline.status(remote).problems)
    vertex.is_healthy = lambda model: True
    deployment.synchronise(remote)
    assert traffic(vertex) == {"version-2": 100}
    assert not any("deployed" in problem for problem in pipeline.status(remote).problems)


def end_a_run(settings):
    ending.after_run(settings.on_vertex(), RunRecord(run_id="1", outcome="unchanged", reason=""))


def deploy_by_hand(vertex, endpoint, name, split, model="projects/project/locations/us-central1/models/theirs"):
    vertex.resources.setdefault(model, v1.Model())
    deployed = {"model": model, "display_name": name}
    vertex.DeployModel(v1.DeployModelRequest(endpoint=endpoint.name, deployed_model=deployed, traffic_split=split))


@pytest.mark.parametrize("changes", [[], ["vertex.registry=yes"], ["name=renamed"]])
def test_once_deployment_is_off_status_says_what_is_billed_and_the_next_run_undeploys(vertex, push, settings, changes):
    push("vertex.deploy=yes")
    off = settings("vertex.deploy=no", *changes)
    assert any("is still billed" in problem for problem in pipeline.status(off.on_vertex()).problems)
    end_a_run(off)
    assert traffic(vertex) == {}
    assert pipeline.status(off.on_vertex()).problems == ()
    end_a_run(settings("vertex.deploy=yes"))
    assert traffic(vertex) == {"version-1": 100}


@pytest.mark.parametrize(("before", "after"), [((10, 20), (33, 67)), ((0, 0), (0, 0))])
def test_turning_deployment_off_leaves_what_others_deployed_on_the_endpoint(vertex, push, settings, before, after):
    push("vertex.deploy=yes")
    [endpoint] = vertex.all(v1.Endpoint)
    ours, model = endpoint.deployed_models[0].id, endpoint.deployed_models[0].model
    deploy_by_hand(vertex, endpoint, "version-9", {ours: 100})
    theirs = endpoint.deployed_models[1].id
    deploy_by_hand(vertex, endpoint, "canary", {ours: 100 - sum(before), theirs: before[0], "0": before[1]}, model)
    end_a_run(settings("vertex.deploy=no"))
    assert traffic(vertex) == dict(zip(("version-9", "canary"), after, strict=True))


def test_turning_deployment_off_leaves_the_endpoint_of_another_root(vertex, push, settings):
    push("vertex.deploy=yes", "vertex.root=gs://bucket/other")
    end_a_run(settings("vertex.deploy=no"))
    assert traffic(vertex) == {"version-1": 100}


def test_with_deployment_left_out_a_rollback_says_that_the_endpoint_keeps_what_it_withdrew(push, settings, heard):
    for _ in range(2):
        push("vertex.deploy=yes")
    pipeline.rollback(remote := settings().on_vertex())
    [problem] = pipeline.status(remote).problems
    assert "still serves version 2, which a rollback withdrew" in problem
    assert problem in [event.text for event in heard if event.kind == "warning"]


def test_with_deployment_left_out_the_endpoint_stays_and_status_says_that_it_is_billed(vertex, push, settings):
    push("vertex.deploy=yes")
    end_a_run(settings())
    assert traffic(vertex) == {"version-1": 100}
    status = pipeline.status(settings().on_vertex())
    assert (status.ok, ["is billed" in warning for warning in status.warnings]) == (True, [True])


@pytest.mark.parametrize(
    ("image", "is_taken"),
    [
        ("us-central1-docker.pkg.dev/project/wgan/serving:1", True),
        ("us-docker.pkg.dev/project/wgan/serving:1", False),
        ("us-docker.pkg.dev/vertex-ai/prediction/tf2-cpu.2-15:latest", True),
    ],
)
def test_a_serving_image_that_the_registry_will_not_take_is_named_before_the_run(
    push, settings, heard, image, is_taken
):
    chosen = "vertex.registry=yes", f"vertex.serving_image={image}"
    validation.require(settings(*chosen))
    assert any("copy it under us-central1-docker.pkg.dev" in event.text for event in heard) != is_taken
    assert any("ends on 2027-01-14" in event.text for event in heard) == ("/vertex-ai/" in image)
    with contextlib.nullcontext() if is_taken else pytest.raises(pipeline.WganError, match="INVALID_ARGUMENT"):
        push(*chosen)


@pytest.fixture
def endpoint(vertex, push, monkeypatch):
    """Calls `:predict` on the deployed container, which is a server in this process with the container's variables."""
    push("vertex.deploy=yes", model=generators.shared())
    [request] = uploads(vertex)
    for variable in request.model.container_spec.env:
        monkeypatch.setenv(variable.name, variable.value)
    with pipeline.serve(None, port=0, model=request.model.artifact_uri) as server:
        yield lambda **fields: fake_vertex.predict(server.url + request.model.container_spec.predict_route, **fields)


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_seeds_and_a_signature_get_through_an_endpoint_that_carries_numbers_as_doubles(endpoint):
    rows = [{"seed": seed, "label": "shoes"} for seed in (7, str(2**53 + 1))]
    status, answer = endpoint(instances=rows, parameters={"signature_name": "images"})
    assert status == 200, answer
    expected = generators.images(generators.shared(), [7, 2**53 + 1], ["shoes"] * 2)
    assert generators.levels_apart(answer["predictions"], expected) <= 1
    status, answer = endpoint(instances=[{"seed": 2**53 + 1, "label": ""}])
    assert (status, "send it as a string" in answer["error"]) == (400, True)


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_a_reply_too_large_for_the_endpoint_is_refused_with_a_number_of_images_that_fits(endpoint):
    def ask(count):
        rows = [{"latent": [number / 500] * 8, "class_index": 1} for number in range(count)]
        return endpoint(instances=rows, parameters={"signature_name": "floats"})

    status, answer = ask(500)
    assert status == 400
    fitting = int(re.search(r"at most (\d+) images", answer["error"])[1])
    status, answer = ask(fitting)
    assert (status, len(answer["predictions"])) == (200, fitting)
    assert fitting > 150


def test_tensorflow_serving_is_given_a_numbered_folder_and_vertexs_port(vertex, bucket, push):
    for _ in range(2):
        push("vertex.registry=yes", "vertex.serving_image=registry.example/serving:1")
    model = uploads(vertex)[-1].model
    container, folder = model.container_spec, model.artifact_uri.removeprefix("gs://bucket/")
    assert [name for name in bucket.names(folder) if name.endswith(".pb")] == [f"{folder}/2/saved_model.pb"]
    assert f"--rest_api_port={container.ports[0].container_port}" in container.args
    assert "--model_base_path=$(AIP_STORAGE_URI)" in container.args


@pytest.mark.slow
@pytest.mark.xdist_group("generators")
def test_the_registered_command_answers_its_routes_when_started_with_vertexs_variables(vertex, push, tmp_path):
    """predictions/custom-container-requirements names the variables."""
    push("vertex.registry=yes", model=generators.shared())
    [request] = uploads(vertex)
    container = request.model.container_spec
    port = container.ports[0].container_port
    variables = {
        "AIP_HTTP_PORT": str(port),
        "AIP_HEALTH_ROUTE": container.health_route,
        "AIP_PREDICT_ROUTE": container.predict_route,
        "AIP_STORAGE_URI": request.model.artifact_uri,
        "PATH": str(Path(WGAN).parent),
    }
    address = f"http://127.0.0.2:{port}"  # A server that listened on 127.0.0.1 alone would not answer here.
    (tmp_path / "empty").mkdir()

    def is_listening():
        assert server.poll() is None
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.2", port)):
            return True

    with subprocess.Popen(
        [*container.command, *container.args], env=os.environ | variables, cwd=tmp_path / "empty"
    ) as server:
        try:
            serving.wait_for(is_listening)
            assert requests.get(address + container.health_route).status_code == 200
            body = {"instances": [{"seed": 7, "label": "shoes"}]}
            answer = requests.post(address + container.predict_route, json=body).json()
        finally:
            server.terminate()
    image = generators.decoded(base64.b64decode(answer["predictions"][0]["b64"]))
    assert generators.levels_apart(image, generators.images(generators.shared(), [7], ["shoes"])[0]) <= 1
