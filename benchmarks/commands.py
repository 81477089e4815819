"""Seconds for the commands, the functions and the server's routes, cold and warm, beside another commit's code.

python benchmarks/commands.py COMMIT SOURCE IMAGE [COMMAND ...] [KEY=VALUE ...]

Each side trains a root of its own on SOURCE, so give it enough train.steps for a push. IMAGE is a file to project. Cold
is a command in a new process, or a route's first request. Warm is the function's second call in one process, or the
route's next request. `tune` and `compare` take the time that they are given, and Vertex's commands wait for Google, so
those are left out. If commands are named, only those and the two runs are timed.
"""

import asyncio
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import checkouts
import requests
from serving import served_rate

PROJECTED = [f"{number}.png" for number in range(10)]
# A command's arguments, and the call of its function.
CALLS = {
    "run, unchanged": ("run", "run(settings)"),
    "status": ("status", "status(settings)"),
    "history": ("history", "history(settings)"),
    "report": ("report", "report(settings)"),
    "clean": ("clean --dry-run", "clean(settings, dry_run=True)"),
    "check": ("check", "check(settings)"),
    "inspect": ("inspect", "inspect(settings)"),
    "generate, a sheet": ("generate --out a.png", "generate(settings, 'a.png')"),
    "generate, 2,000": ("generate --count 2000 --out a.npy", "generate(settings, 'a.npy', count=2000)"),
    "project": ("project 0.png --out one", "project(settings, ['0.png'], 'one')"),
    "project, ten": (f"project {' '.join(PROJECTED)} --out ten", None),
    "export": ("export --out g.onnx", None),  # The function starts a process too.
    "evaluate": ("evaluate 1", "evaluate(settings, 1)"),
    "usefulness": ("usefulness", "usefulness(settings)"),
}
ROUTES = ("/", "/image?seed=1", "/between?seed=1&to_seed=2", "/labels", "/health", "/v1/models/wgan/metadata")
WARM = """
import json, sys, time
from wgan import pipeline
settings = pipeline.load_settings(None, sys.argv[2:])
for name, call in json.loads(sys.argv[1]).items():
    for _ in range(2):
        began = time.perf_counter()
        eval(f"pipeline.{call}")
    print(json.dumps({name: time.perf_counter() - began}))
"""


class Side:
    def __init__(self, checkout: Path, folder: str, settings: list[str]) -> None:
        self.figures: dict[str, float] = {}
        self._folder, self._settings = folder, settings
        self._options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(checkout / ".typing")}, "text": True}

    def start(self, arguments: str) -> subprocess.Popen:
        command = [sys.executable, "-m", "wgan.pipeline.cli", *arguments.split(), "--json"]
        command += [f"--set={each}" for each in self._settings]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **self._options)

    def command(self, name: str, arguments: str) -> dict:
        began, child = time.perf_counter(), self.start(arguments)
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status and arguments != "evaluate 1":  # A model does not beat itself.
            sys.exit(output)
        self.figures[f"{name}, cold"] = time.perf_counter() - began
        if name == "generate, a sheet":
            self.figures[f"{name}, MB"] = usage.ru_maxrss / 1024
        return json.loads(output)

    def run(self, name: str, arguments: str) -> None:
        record = self.command(name, arguments)
        training = json.loads(Path(record["model"], "assets.extra/training.json").read_text())["seconds"]
        self.figures[f"{name}, besides training"] = self.figures.pop(f"{name}, cold") - training
        print(name, record["outcome"], {step: round(seconds, 1) for step, seconds in record["seconds"].items()})

    def functions(self, chosen: dict[str, tuple[str, str | None]]) -> None:
        calls = json.dumps({f"{name}, warm": call for name, (_, call) in chosen.items() if call})
        command = [sys.executable, "-c", WARM, calls, *self._settings]
        for line in subprocess.check_output(command, stderr=subprocess.DEVNULL, **self._options).splitlines():
            self.figures |= json.loads(line)

    def server(self) -> None:
        async def image(session: object, seed: int) -> list[bytes]:
            async with session.get(f"/image?seed={seed}") as answer:
                return [await answer.read()]

        began = time.perf_counter()
        with self.start("serve --port 0") as server:
            url = json.loads("".join(itertools.takewhile(lambda line: line != "}\n", server.stdout)) + "}")["url"]
            requests.get(f"{url}/image?seed=0").raise_for_status()
            self.figures["serve, first answer"] = time.perf_counter() - began
            peak = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            self.figures["serve, MB"] = int(peak) / 1024
            for route, state in itertools.product(ROUTES, ("cold", "warm")):
                self.figures[f"GET {route}, {state}"] = requests.get(url + route).elapsed.total_seconds()
            self.figures["serve, 1,000 single images to 16 clients"] = 1000 / asyncio.run(served_rate(url, image, 4))
            server.terminate()


def main(commit: str, source: str, image: str, *changes: str) -> None:
    settings = [f"data.source={os.path.abspath(source)}", *(change for change in changes if "=" in change)]
    named = [change for change in changes if "=" not in change]
    chosen = {name: each for name, each in CALLS.items() if not named or each[0].split()[0] in named}
    with checkouts.of(commit) as checkout, tempfile.TemporaryDirectory() as top:
        sides = []
        for each in (checkout, checkouts.TOP):
            sides.append(Side(each, folder := tempfile.mkdtemp(dir=top), settings))
            for name in PROJECTED:
                shutil.copy(image, Path(folder, name))
        for side in sides:
            side.run("a first run", "run")
        for (name, (arguments, _)), side in itertools.product(chosen.items(), sides):  # In turns, as speed drifts.
            side.command(name, arguments)
        for side in sides:
            if not named or "serve" in named:
                side.server()
            side.functions(chosen)
        for side in sides:
            side.run("a second run", "run --force")
    before, now = (side.figures for side in sides)
    for name in before:
        print(f"{name:<46} {before[name]:9.3f} {now[name]:9.3f}  {now[name] / before[name]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
