"""Seconds and peak memory for each step of the default run, and the start-up of commands.

python benchmarks/overhead.py [KEY=VALUE ...]
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

import psutil

from wgan import pipeline
from wgan.schemas.records.job import TRAINING_FILE, TrainingSummary
from wgan.schemas.support.events import Event

SETTINGS = Path(__file__).parents[1] / "pipeline.yaml"
WGAN = Path(sys.executable).with_name("wgan")


class Memory:
    """The highest sum over a run's processes, by step."""

    def __init__(self) -> None:
        self.step, self.peaks, self.done = "", defaultdict(int), threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def __call__(self, event: Event) -> None:
        self.step = event.step if event.kind == "started" else self.step

    def _watch(self) -> None:
        while not self.done.wait(0.5):
            with contextlib.suppress(psutil.Error):
                used = sum(child.memory_info().rss for child in psutil.Process().children(recursive=True))
                self.peaks[self.step] = max(self.peaks[self.step], used)


def start_up(*arguments: object, times: int = 5) -> float:
    took = []
    for _ in range(times):
        began = time.monotonic()
        subprocess.run([WGAN, *map(str, arguments)], check=True, capture_output=True)
        took.append(time.monotonic() - began)
    return statistics.median(took)


def main(overrides: list[str]) -> None:
    with tempfile.TemporaryDirectory() as root:
        overrides, memory, began = [*overrides, f"root={root}"], Memory(), time.monotonic()
        record = pipeline.run(pipeline.load_settings(SETTINGS, overrides), on_event=memory)
        whole = time.monotonic() - began
        memory.done.set()
        if record.metrics is None:
            sys.exit(record.reason)
        training = TrainingSummary.read(f"{record.model}/{TRAINING_FILE}").seconds
        for step, seconds in record.seconds.items():
            print(f"{step:<18} {seconds:6.1f} s {memory.peaks[step] / 1e9:5.1f} GB")
        print(f"{'Between the steps':<18} {whole - sum(record.seconds.values()):6.1f} s")
        print(f"{record.outcome} in {whole:.0f} s with a score of {record.metrics.fid:.3g}")
        print(f"Training {training:.0f} s, everything else {whole - training:.0f} s")
        chosen = ["-c", SETTINGS, *(part for override in overrides for part in ("--set", override))]
        print(f"wgan --help {start_up('--help'):.2f} s, status {start_up('status', *chosen):.2f} s")
        print(f"An unchanged run {start_up('run', *chosen, times=1):.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
