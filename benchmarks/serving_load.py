"""How long the next image takes, and how much memory `wgan serve` holds, after clients that leave or stall.

python benchmarks/serving_load.py MODEL [ROUNDS]

MODEL is a version's folder. The server is this script's own, on loopback. Each round sends 100 full requests whose
clients leave, opens 450 connections that stall, and then sends 16 full requests whose answers are never read.
"""

import contextlib
import itertools
import json
import select
import socket
import statistics
import subprocess
import sys
import time

import psutil
import requests

ABANDONED, STALLED, UNREAD = 100, 450, 16
STALLED_BYTES = 1 << 20
WAIT_SECONDS = 15  # For the server to close the stalled connections.


def post(body: bytes, length: int) -> bytes:
    return (
        f"POST /v1/models/wgan:predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode() + body
    )


def send(port: int, content: bytes) -> socket.socket:
    client = socket.create_connection(("127.0.0.1", port), timeout=5)
    with contextlib.suppress(OSError):  # The server may refuse it part-way.
        client.sendall(content)
    return client


def is_closed(client: socket.socket) -> bool:
    poll = select.poll()
    poll.register(client, select.POLLRDHUP)
    return bool(poll.poll(0))


def measure(url: str, server: psutil.Process, rounds: int) -> None:
    def next_image() -> float:
        began = time.perf_counter()
        while (answer := requests.get(f"{url}/image?seed=7", timeout=300)).status_code == 503:
            assert time.perf_counter() - began < 300
            time.sleep(0.05)
        answer.raise_for_status()
        return time.perf_counter() - began

    def megabytes() -> float:
        return server.memory_info().rss / 1e6

    port, labels = int(url.rpartition(":")[2]), requests.get(f"{url}/labels", timeout=60).json()["labels"]
    seeds = range(requests.get(f"{url}/health", timeout=60).json()["most_images"])
    rows = [{"seed": seed, "label": ""} if labels else seed for seed in seeds]
    full, as_numbers = (json.dumps({"instances": rows, "signature_name": name}).encode() for name in ("", "images"))
    for body in (full, as_numbers):  # A first full batch takes memory that stays in use.
        began = time.perf_counter()
        requests.post(f"{url}/v1/models/wgan:predict", body, timeout=300).raise_for_status()
    print(f"A full request of {len(rows)} images takes {time.perf_counter() - began:.2f} s.")
    print(
        f"At rest: the next image in {statistics.median(next_image() for _ in range(20)):.3f} s, {megabytes():.0f} MB"
    )
    stalls = [b"", b"GET /health HTTP/1.1\r\nHo", post(b" " * STALLED_BYTES, 2 * STALLED_BYTES)]
    for number in range(1, rounds + 1):
        clients = [send(port, post(full, len(full))) for _ in range(ABANDONED)]
        time.sleep(0.2)
        for client in clients:
            client.close()
        after_abandoned = next_image()
        clients = [send(port, content) for content in itertools.islice(itertools.cycle(stalls), STALLED)]
        beside_stalled, held = next_image(), megabytes()
        unread = [send(port, post(as_numbers, len(as_numbers))) for _ in range(UNREAD)]
        time.sleep(WAIT_SECONDS)
        print(
            f"Round {number}: the next image in {after_abandoned:.2f} s after the abandoned requests, and in "
            f"{beside_stalled:.3f} s beside the stalled connections, with {held:.0f} MB. {WAIT_SECONDS} s later, "
            f"{sum(map(is_closed, clients))} of {STALLED} are closed, with {megabytes():.0f} MB."
        )
        for client in clients + unread:
            client.close()
        next_image()


def main(folder: str, rounds: int) -> None:
    command = [sys.executable, "-m", "wgan.pipeline.cli", "serve", "--port", "0", "--model", folder, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads("".join(itertools.takewhile(lambda line: line != "}\n", server.stdout)) + "}")["url"]
            measure(url, psutil.Process(server.pid), rounds)
        finally:
            server.kill()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1], min(20, int(sys.argv[2])) if len(sys.argv) > 2 else 5)
