"""Clients that name another host, leave, or stall. A stand-in for the model lets each test say when it answers."""

import contextlib
import http.client
import json
import socket
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import requests
from serving import wait_for

from wgan.pipeline.serving import batching, connections, signatures
from wgan.pipeline.serving.endpoint import Endpoint, Hosts
from wgan.pipeline.serving.server import Server
from wgan.runtime.errors import SettingsError
from wgan.schemas.shape import Shape

PREDICT = "/v1/models/wgan:predict"
FULL_BATCH = json.dumps({"instances": list(range(1024))}).encode()


class Model:
    shape, classes, image_bytes = Shape(height=8, width=8, channels=1), (), 10
    card = version = identity = None

    def __init__(self):
        self.drawn, self.may_answer = [], threading.Event()
        self.may_answer.set()

    def call(self, signature, inputs):
        self.drawn.append(len(inputs["seed"]))
        assert self.may_answer.wait(120)
        if -1 in inputs["seed"]:
            raise OSError(5, "Input/output error", "/private/place")
        return {"png_bytes": np.array([b"x" * self.image_bytes] * len(inputs["seed"]), object)}


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(signatures, "call", Model.call)
    return Model()


@pytest.fixture
def server(model, monkeypatch):
    monkeypatch.setattr(connections, "SWEEP_SECONDS", 0.02)
    watcher = SimpleNamespace(current=model, failures={}, load_first=lambda: None, watch=lambda stop: None)
    with Server(watcher, Endpoint.chosen(None, 0, {}), ["Images.example"]) as running:
        yield running
        model.may_answer.set()


@pytest.fixture
def connect(server):
    """Opens a connection to the server, and sends it some bytes."""
    with contextlib.ExitStack() as stack:

        def connect(content=b""):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", int(server.url.split(":")[2])), 60))
            client.sendall(content)
            return client

        yield connect


def post(body, length=None):
    return (
        f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n\r\n".encode() + body
    )


def answer(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    response.read()
    return response


def read_to_the_end(client):
    received = 0
    with contextlib.suppress(ConnectionResetError):
        while chunk := client.recv(1 << 20):
            received += len(chunk)
    return received


@pytest.mark.parametrize("path", ["/", "/image?seed=1", "/health", "/missing"])
@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "127.0.0.1.other.example:8501", "[", ""])
def test_a_request_for_another_host_is_refused(server, model, host, path):
    refusal = requests.get(server.url + path, headers={"Host": host})
    assert (refusal.status_code, "--allow-host" in refusal.json()["error"], model.drawn) == (403, True, [])


@pytest.mark.parametrize("host", ["localhost:8501", "LOCALHOST", "127.0.0.1", "[::1]:80", "images.example:443"])
def test_its_own_names_and_its_proxys_are_answered(server, host):
    assert requests.get(f"{server.url}/image?seed=1", headers={"Host": host}).status_code == 200


def test_beyond_loopback_names_are_checked_only_if_some_are_given():
    assert Hosts.chosen("0.0.0.0", False, []).allow("any.example")
    named = Hosts.chosen("0.0.0.0", False, ["https://images.example/"])
    assert [named.allow(host) for host in ("images.example", "any.example")] == [True, False]
    with pytest.raises(SettingsError, match="whole host name"):
        Hosts.chosen("127.0.0.1", True, ["*.example"])


def test_a_failure_inside_the_server_names_its_path_only_in_the_log(server, heard):
    failure = requests.get(f"{server.url}/image?seed=-1")
    assert (failure.status_code, "/private/place" in failure.text) == (500, False)
    assert "/private/place" in heard[-1].text


def test_the_queue_is_bounded_and_the_work_of_clients_that_left_is_dropped(server, model, connect):
    def fits():
        """Whether the queue has room. A request that it takes gets no answer while the model is held up."""
        with contextlib.suppress(requests.ReadTimeout):
            refusal = requests.get(f"{server.url}/image?seed=1", timeout=0.3)
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
            return False
        return True

    model.may_answer.clear()
    clients = [connect(post(FULL_BATCH)) for _ in range(100)]
    wait_for(lambda: not fits())
    assert answer(clients[-1]).status == 503
    for client in clients:
        client.close()
    wait_for(fits)
    requests.get(f"{server.url}/health")
    model.may_answer.set()
    assert requests.get(f"{server.url}/image?seed=1").status_code == 200
    assert sum(model.drawn) < 2 * batching.MAX_IMAGES  # The one batch that had begun.


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\nHo", post(b'{"instances"', 5000)])
@pytest.mark.parametrize("after_a_request", [False, True])
def test_a_connection_whose_request_stalls_is_closed(connect, monkeypatch, sent, after_a_request):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.5)
    client = connect()
    if after_a_request:
        client.sendall(post(b'{"instances": [1]}'))
        assert answer(client).status == 200
    client.sendall(sent or b"G" * after_a_request)
    assert read_to_the_end(client) == 0


def test_neither_a_slow_model_nor_a_pause_between_requests_is_a_stall(model, connect, monkeypatch):
    idle = connect(post(b'{"instances": [1]}'))
    assert answer(idle).status == 200
    model.may_answer.clear()
    waiting = connect(post(b'{"instances": [1]}'))
    wait_for(lambda: len(model.drawn) == 2)
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.1)
    assert read_to_the_end(connect()) == 0  # The limit has passed.
    monkeypatch.setattr(connections, "STALL_SECONDS", 60)
    model.may_answer.set()
    idle.sendall(post(b'{"instances": [1]}'))
    assert (answer(waiting).status, answer(idle).status) == (200, 200)


def test_a_connection_that_does_not_read_its_answer_is_closed(model, connect, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.3)
    model.image_bytes = 30_000
    client = connect(post(FULL_BATCH))
    client.recv(1)
    for _ in range(3):
        read_to_the_end(connect())  # Each waits for the limit to pass.
    assert read_to_the_end(client) < 1024 * model.image_bytes


def test_past_the_limit_on_connections_the_quietest_makes_room(server, connect, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 600)
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 5)
    oldest, *_ = (connect() for _ in range(5))
    assert requests.get(f"{server.url}/image?seed=1").status_code == 200
    assert read_to_the_end(oldest) == 0


def test_stalled_uploads_hold_only_so_much_and_stop_no_small_request(server, connect, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 600)
    monkeypatch.setattr(connections, "MAX_ARRIVING_BYTES", 1 << 20)
    padded = b'{"instances": [1]}' + b" " * 300_000
    stalled = connect(post(b" " * 900_000, 2_000_000))
    wait_for(lambda: requests.post(server.url + PREDICT, padded).status_code == 503)
    assert requests.post(server.url + PREDICT, json={"instances": [1]}).status_code == 200
    stalled.close()
    wait_for(lambda: requests.post(server.url + PREDICT, padded).status_code == 200)
