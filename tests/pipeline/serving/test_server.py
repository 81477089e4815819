"""The server over time: its start and end, pushes, rollbacks and damage."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import generators
import pytest
import requests
import stored
from generators import decoded, levels_apart
from serving import wait_for

from wgan import pipeline
from wgan.pipeline.serving import watcher
from wgan.pipeline.serving.endpoint import Endpoint

pytestmark = pytest.mark.xdist_group("generators")
WITHOUT_TFX = """
import sys
sys.modules.update(dict.fromkeys(["tfx", "apache_beam", "tensorflow_transform", "ml_metadata"]))
from wgan.pipeline.cli import main
main()
"""


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(watcher, "RETRY_SECONDS", 0.05)
    return stored.settings(tmp_path / "runs")


def damage(folder):
    Path(folder, "variables/variables.data-00000-of-00001").write_bytes(b"")


@pytest.mark.slow
def test_sixteen_clients_lose_no_request_across_five_pushes_and_a_rollback(settings):
    models, done, seen = [generators.shared(), generators.shared(seed=1)], threading.Event(), set()
    expected = [generators.images(model, range(16), ["shoes"] * 16) for model in models]
    assert levels_apart(*expected) > 20
    model_of = {1: 0, 2: 1, 3: 0, 4: 1, 5: 0, 6: 1, 7: 0}

    def client(seed):
        versions, body = [], {"signature_name": "images", "instances": [{"seed": seed, "label": "shoes"}]}
        with requests.Session() as session:
            while not done.wait(0.05):
                if seed % 2:
                    answer = session.get(f"{server.url}/image?seed={seed}&label=shoes", timeout=60)
                else:
                    answer = session.post(f"{server.url}/v1/models/wgan:predict", json=body, timeout=60)
                assert answer.status_code == 200
                image = decoded(answer.content) if seed % 2 else answer.json()["predictions"][0]
                versions.append(version := int(answer.headers["Model-Version"]))
                assert levels_apart(image, expected[model_of[version]][seed]) <= 1
                seen.add((seed, version))
        return [version for version, _ in itertools.groupby(versions)]

    def all_have_seen(version):
        return any(each.done() for each in clients) or all((seed, version) in seen for seed in range(16))

    stored.push(models[0], settings.destination)
    with pipeline.serve(settings, port=0) as server, ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(client, seed) for seed in range(16)]
        try:
            for version in range(1, 8):
                if version == 7:
                    pipeline.rollback(settings)
                elif version > 1:
                    stored.push(models[model_of[version]], settings.destination)
                wait_for(lambda version=version: all_have_seen(version))
        finally:
            done.set()
        assert [each.result() for each in clients] == [[1, 2, 3, 4, 5, 6, 7]] * 16


@pytest.mark.slow
def test_a_damaged_version_is_named_and_passed_over_until_it_is_restored(settings, tmp_path, heard):
    stored.push(generators.shared(), settings.destination)
    second = stored.push(generators.shared(seed=1), settings.destination).folder
    whole = shutil.move(second, tmp_path / "whole")
    with pipeline.serve(settings, port=0) as server:
        damage(shutil.copytree(whole, tmp_path / "damaged"))
        os.rename(tmp_path / "damaged", second)
        wait_for(lambda: requests.get(f"{server.url}/health").json()["problems"])
        statuses = requests.get(f"{server.url}/v1/models/wgan").json()["model_version_status"]
        assert [(each["version"], each["state"]) for each in statuses] == [("2", "END"), ("1", "AVAILABLE")]
        assert "Version 2 is damaged" in statuses[0]["status"]["error_message"]
        assert str(tmp_path) not in f"{statuses} {requests.get(f'{server.url}/health').text}"
        assert any("not those that were pushed" in event.text for event in heard)
        assert [event.text[:24] for event in heard if event.kind == "warning"] == ["Version 2 is not served."]
        with pipeline.serve(settings, port=0) as restarted:
            assert restarted.version == 1

        shutil.rmtree(f"{settings.destination}/1")
        assert requests.get(f"{server.url}/image?seed=1").headers["Model-Version"] == "1"
        assert requests.get(f"{server.url}/v1/models/wgan/metadata").json()["model_spec"]["version"] == "1"
        shutil.copytree(whole, second, dirs_exist_ok=True)
        wait_for(lambda: server.version == 2)
        wait_for(lambda: not requests.get(f"{server.url}/health").json()["problems"])


@pytest.mark.slow
def test_a_withdrawn_version_does_not_stand_in_for_a_damaged_one(settings):
    for seed in (0, 1):
        stored.push(generators.shared(seed=seed), settings.destination)
    damage(f"{settings.destination}/{pipeline.rollback(settings).version}")
    with pipeline.serve(settings, port=0) as server:
        assert server.version == 1


@pytest.mark.slow
def test_a_server_starts_on_the_version_before_one_that_a_newer_release_pushed(settings):
    stored.push(generators.shared(seed=0), settings.destination)
    newer = stored.push(generators.shared(seed=1), settings.destination)
    newer.card.model_copy(update={"format_version": 99}).write(f"{newer.folder}/assets.extra/card.json")
    with pipeline.serve(settings, port=0) as server:
        assert server.version == 1


@pytest.mark.slow
def test_a_withdrawn_version_is_not_served_when_the_one_that_replaced_it_is_deleted(settings):
    for seed in (0, 1):
        stored.push(generators.shared(seed=seed), settings.destination)
    pipeline.rollback(settings)
    with pipeline.serve(settings, port=0) as server:
        shutil.rmtree(f"{settings.destination}/3")
        wait_for(lambda: server.version != 3)
        assert server.version == 1
    with pipeline.serve(settings, port=0) as restarted:
        assert restarted.version == 1
        assert requests.get(f"{restarted.url}/health").json()["problems"] == ["A rollback withdrew version 2."]


@pytest.mark.slow
def test_the_command_takes_vertexs_variables_needs_no_tfx_and_ends_on_sigterm(tmp_path):
    model, route = generators.shared(classes=()), "/v1/endpoints/1/deployedModels/2"
    variables = {"HTTP_PORT": "0", "STORAGE_URI": model, "HEALTH_ROUTE": route, "PREDICT_ROUTE": f"{route}:predict"}
    environment = os.environ | {f"AIP_{name}": value for name, value in variables.items()}
    command = [sys.executable, "-c", WITHOUT_TFX, "serve", "--host", "127.0.0.1", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = json.loads("".join(process.stdout.readline() for _ in range(4)))["url"]
            assert requests.get(url + route).json()["ok"]
            answer = requests.post(f"{url}{route}:predict", json={"signature_name": "images", "instances": [7]})
            assert levels_apart(answer.json()["predictions"], generators.images(model, [7])) <= 1
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("host", "port", "environment", "expected"),
    [
        (None, None, {}, ("127.0.0.1", 8501)),
        (None, None, {"AIP_HTTP_PORT": "8080"}, ("0.0.0.0", 8080)),
        ("::1", 0, {"AIP_HTTP_PORT": "8080"}, ("::1", 0)),
    ],
)
def test_only_vertexs_port_or_an_option_opens_it_beyond_loopback(host, port, environment, expected):
    assert Endpoint.chosen(host, port, environment)[:2] == expected


def test_a_port_in_use_is_reported_before_the_model_is_loaded(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(pipeline.WganError, match="another --port"):
        pipeline.serve(None, port=taken.getsockname()[1], model=tmp_path)
