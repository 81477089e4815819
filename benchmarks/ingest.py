"""Reading speed and memory, through the real `wgan run`, which is interrupted once training starts.

python benchmarks/ingest.py photos   500 photos of 12 megapixels, against a plain Pillow loop
python benchmarks/ingest.py again    3,000 such photos, then 1% more
python benchmarks/ingest.py scale    60,000 and 600,000 small images
"""

import io
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from PIL import Image

PHOTOS = 500
SIDE = 64


class Measured(NamedTuple):
    seconds: dict[str, float]
    gigabytes: float
    lines: int
    waited: float  # From the command to the start of training.

    @property
    def ingest(self) -> float:
        return self.seconds["Survey"] + self.seconds["ExampleGen"]


def until_training(source: Path, size: int, channels: int, root: str = "runs") -> Measured:
    """Memory is the peak, over time, of the sum over all the run's processes."""
    chosen = {"data.source": source, "data.size": size, "data.channels": channels, "evaluate.features": "random"}
    chosen["root"], began, waited = root, time.perf_counter(), 0.0
    command = [
        Path(sys.executable).with_name("wgan"),
        "run",
        "--json",
        *(f"--set={name}={value}" for name, value in chosen.items()),
    ]
    with tempfile.TemporaryDirectory() as folder:
        run = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        totals, lines = [], 0
        threading.Thread(target=watch, args=(run, totals), daemon=True).start()
        for line in run.stderr:
            lines += 1
            if "Training on" in line:
                waited = time.perf_counter() - began
                run.terminate()
        result = json.loads(run.communicate()[0])
    if result["failed_step"] != "Trainer":
        sys.exit(result["reason"])
    return Measured(result["seconds"], max(totals) / 1e9, lines, waited)


def watch(run: psutil.Process, totals: list[int]) -> None:
    while run.is_running():
        try:
            totals.append(sum(process.memory_info().rss for process in [run, *run.children(recursive=True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.2)


def write_photos(folder: Path, numbers: range) -> None:
    # Smooth colour under fine grain: about 3 MB each, as from a phone.
    random = np.random.default_rng(numbers.start)
    grain = Image.fromarray(random.integers(256, size=(3000, 4000), dtype=np.uint8)).convert("RGB")
    for number in numbers:
        colours = Image.fromarray(random.integers(256, size=(6, 8, 3), dtype=np.uint8)).resize(
            (400, 300), Image.Resampling.BICUBIC
        )
        Image.blend(colours.resize(grain.size, Image.Resampling.NEAREST), grain, 0.06).save(
            folder / f"{number}.jpg", quality=90
        )


def again(folder: Path) -> None:
    """Each photo stands several times, with other bytes after its end, so that every copy is decoded."""
    write_photos(folder, range(100))
    for copy in range(100, 3000):
        (folder / f"{copy}.jpg").write_bytes((folder / f"{copy % 100}.jpg").read_bytes() + str(copy).encode())
    time.sleep(3)  # The hash of a file this fresh is not remembered.
    with tempfile.TemporaryDirectory() as root:
        first = until_training(folder, SIDE, 3, root)
        write_photos(folder, range(3000, 3030))
        second = until_training(folder, SIDE, 3, root)
    print(f"First {first}\nSecond {second}\nThe second waits {second.waited / first.waited:.2f} of the first's time")


def photos(folder: Path) -> None:
    write_photos(folder, range(PHOTOS))
    paths = list(folder.iterdir())
    began = time.perf_counter()
    for path in paths:
        with Image.open(path) as image:
            image.resize((SIDE, SIDE)).save(io.BytesIO(), "PNG")
    plain, ours = time.perf_counter() - began, until_training(folder, SIDE, 3)
    print(f"{PHOTOS} photos of {sum(path.stat().st_size for path in paths) / PHOTOS / 1e6:.1f} MB: {ours}")
    print(
        f"Pillow loop {plain:.1f} s, Survey and ExampleGen {ours.ingest:.1f} s: {plain / ours.ingest:.1f} times as fast"
    )


def scale(folder: Path) -> None:
    results = []
    for count in (60_000, 600_000):
        coarse = np.random.default_rng(0).integers(256, size=(count, 7, 7), dtype=np.uint8)
        np.save(folder / "images.npy", coarse.repeat(4, axis=1).repeat(4, axis=2))
        results.append(until_training(folder / "images.npy", 28, 1))
        print(f"{count:,} images: {results[-1]}", flush=True)
    small, large = results
    print(f"Survey and ExampleGen take {large.ingest / small.ingest:.1f} times as long")
    print(
        f"All steps before training take {sum(large.seconds.values()) / sum(small.seconds.values()):.1f} times as long"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"photos": photos, "again": again, "scale": scale}[sys.argv[1]](Path(scratch))
