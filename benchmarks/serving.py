"""Images a second from `wgan serve` to 16 clients on loopback, against calling the SavedModel directly in batches.

python benchmarks/serving.py MODEL [SECONDS]

MODEL is a version's folder. Both sides make PNG files, and the clients share the machine with the server. Each
figure is the median of five rounds of SECONDS.
"""

import asyncio
import base64
import itertools
import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
import numpy as np

from wgan.pipeline.serving.batching import most_images
from wgan.trainer import quiet
from wgan.trainer.exported import ExportedModel

CLIENTS = 16
ROUNDS = 5
REQUEST_SIZE = 32
DIRECT_BATCHES = (16, 64, 256)

Request = Callable[[aiohttp.ClientSession, int], Awaitable[list[bytes]]]


def rate(call: Callable[[], int], seconds: float) -> float:
    call()
    count, began = 0, time.perf_counter()
    while time.perf_counter() - began < seconds:
        count += call()
    return count / (time.perf_counter() - began)


async def served_rate(url: str, request: Request, seconds: float) -> float:
    seeds = itertools.count(step=REQUEST_SIZE)

    async def client(until: float) -> int:
        count = 0
        while time.perf_counter() < until:
            files = await request(session, next(seeds))
            assert all(file.startswith(b"\x89PNG") for file in files)
            count += len(files)
        return count

    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        for length in (seconds / 4, seconds):  # The first round warms up.
            began = time.perf_counter()
            counts = await asyncio.gather(*(client(began + length) for _ in range(CLIENTS)))
        return sum(counts) / (time.perf_counter() - began)


def main(folder: str, seconds: float) -> None:
    quiet.import_tensorflow()
    model = ExportedModel(folder)

    def direct(size: int) -> int:
        labels = {"label": np.array([b""] * size, object)} if model.classes else {}
        return len(model.signatures["serving_default"](seed=np.arange(size), **labels)["png_bytes"])

    async def predict(session: aiohttp.ClientSession, first: int) -> list[bytes]:
        seeds = range(first, first + min(REQUEST_SIZE, most_images(model.shape)))
        rows = [{"seed": seed, "label": ""} if model.classes else seed for seed in seeds]
        async with session.post("/v1/models/wgan:predict", json={"instances": rows}) as answer:
            return [base64.b64decode(each["b64"]) for each in (await answer.json())["predictions"]]

    async def image(session: aiohttp.ClientSession, seed: int) -> list[bytes]:
        async with session.get(f"/image?seed={seed}") as answer:
            return [await answer.read()]

    sizes = [size for size in DIRECT_BATCHES if size <= most_images(model.shape)]
    requests = {f"predict, {REQUEST_SIZE} a request": predict, "GET /image": image}
    directly, served = defaultdict(list), defaultdict(list)
    command = [sys.executable, "-m", "wgan.pipeline.cli", "serve", "--port", "0", "--model", folder, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads("".join(itertools.takewhile(lambda line: line != "}\n", server.stdout)) + "}")["url"]
            for _ in range(ROUNDS):  # In turns, because a shared machine's speed drifts.
                for size in sizes:
                    directly[size].append(rate(partial(direct, size), seconds))
                for name, request in requests.items():
                    served[name].append(asyncio.run(served_rate(url, request, seconds)))
        finally:
            server.terminate()
    size = max(sizes, key=lambda size: np.median(directly[size]))
    print(f"{model.shape}\nDirectly, at its best batch of {size}: {np.median(directly[size]):,.0f} images a second")
    for name, rates in served.items():
        low, middle, high = np.percentile(np.divide(rates, directly[size]), [0, 50, 100])
        print(f"{name}: {np.median(rates):,.0f} images a second, {middle:.2f} of that ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 1.0)
