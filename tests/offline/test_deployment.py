"""The Model Registry and the endpoint follow the served version."""

import base64
import contextlib
import os
import socket
import subprocess
from pathlib import Path

import generators
import pytest
import requests
import serving
import stored
from commands import WGAN
from google.cloud import aiplatform_v1 as v1

from wgan import pipeline
from wgan.components.finish import deployment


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
