"""Time to quality on Fashion-MNIST: FD-ResNet18 of 10,000 images against the test images, by training time.

python benchmarks/quality.py OUT.png [CONTENDER ...]

Each contender is trained once, and kept in the user's cache with its images; all of them take over two hours, with
the machine otherwise idle. The plot has those that are kept. Remove a contender's .json there to train it again.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import fashion
import numpy as np
from matplotlib.figure import Figure

from wgan.components.gate.metrics.distances import FeatureSet
from wgan.pipeline import load_settings
from wgan.pipeline.experiments.trial_data import TrialData
from wgan.pipeline.experiments.trial_run import TrialRun
from wgan.schemas.settings.complete import CompleteSettings, CompleteTrain
from wgan.trainer.backbones import weights
from wgan.trainer.devices import strategy

HERE, FOLDER = Path(__file__).parent, Path(fashion.FOLDER, "quality")
EXAMPLES = HERE.parent / "examples/fashion"
SAMPLES = 10_000
PEER_MINUTES = ("1", "3", "10", "30")
FASHION = ["data.source=sample:fashion-mnist", "data.size=28", "data.channels=1"]
PLAIN = CompleteSettings.of(load_settings(HERE / "plain.yaml", [*FASHION, "train.steps=1e7"])).train.resolved
PLAIN_MINUTES = (1, 3, 10, 20)

Points = list[dict[str, Any]]  # Each with seconds, steps, and the path of its images.


def kept(trial_run: TrialRun, name: str) -> dict[str, Any]:
    np.save(path := FOLDER / f"{name}.npy", trial_run.images(SAMPLES))
    return {"seconds": trial_run.bursts.seconds, "steps": trial_run.bursts.step, "images": str(path)}


def ours(name: str, seeds: int, *overrides: str) -> Callable[[TrialData, fashion.Fashion], Points]:
    """The rates may decay to the end, so each length is a run of its own."""

    def train(bench: TrialData, data: fashion.Fashion) -> Points:
        settings = CompleteSettings.of(load_settings(EXAMPLES / f"{name}.yaml", [*FASHION, *overrides]))
        recipe, points = settings.train.resolved, []
        if settings.data.conditional:
            bench = replace(bench, profile=data.conditional_profile)
        for seed in range(seeds):
            trial_run = TrialRun(bench, recipe, seed, name)
            trial_run.advance(1)
            points.append(kept(trial_run, f"{name}-{recipe.steps}-{seed}"))
        return points

    return train


def plain(bench: TrialData, _: fashion.Fashion) -> Points:
    trial_run, points = TrialRun(bench, PLAIN, 0, "plain"), []
    for minutes in PLAIN_MINUTES:
        while trial_run.bursts.seconds < 60 * minutes:
            trial_run.advance((trial_run.bursts.step + 20) / PLAIN.steps)
        points.append(kept(trial_run, f"plain-{minutes}"))
    return points


def peer(name: str) -> Callable[[TrialData, fashion.Fashion], Points]:
    def train(_: TrialData, data: fashion.Fashion) -> Points:
        np.save(source := FOLDER / "train.npy", data.train)
        command = [HERE / "peers.sh", HERE / "torch_gans.py", "train", name, source, FOLDER, *PEER_MINUTES]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    return train


# By name: the line of the plot that it belongs to, and how to train it.
CONTENDERS = {
    "10-seconds": ("wgan-pipeline", ours("2-minutes", 3, "train.steps=600")),
    "2-minutes": ("wgan-pipeline", ours("2-minutes", 3)),
    "6-minutes": ("wgan-pipeline", ours("6-minutes", 1)),
    "20-minutes": ("wgan-pipeline", ours("20-minutes", 1)),
    # These have no line: their critics see ResNet-18, so FD-ResNet18 flatters them.
    "backbone-2-minutes": ("", ours("backbone-2-minutes", 1)),
    "backbone-20-minutes": ("", ours("backbone-20-minutes", 1)),
    "plain": ("A plain WGAN-GP on our step", plain),
    "paper": ("The WGAN-GP paper's, in PyTorch", peer("paper")),
    "keras-io": ("keras.io's, in PyTorch", peer("keras-io")),
}


def measure(names: list[str]) -> None:
    devices, data = strategy.create("single", None), fashion.Fashion()
    real = FeatureSet(data.extract(data.test))
    backbone = weights.fetch_backbone(CompleteTrain.model_validate({"backbone": "resnet18"}))
    bench = TrialData("", devices, data.profile, data.examples, data.extract, real, (backbone,))
    for name in names:
        points = CONTENDERS[name][1](bench, data)
        points = [point | {"score": bench.score(np.load(point["images"]))} for point in points]
        (FOLDER / f"{name}.json").write_text(json.dumps(points))


def plot(out: str) -> None:
    lines: dict[str, dict[int, Points]] = {}
    for name, (line, _) in CONTENDERS.items():
        for point in json.loads(path.read_text()) if (path := FOLDER / f"{name}.json").exists() else []:
            print(f"{name:<12}", "{seconds:6.0f} s {steps:7} steps {score:7.2f}  {images}".format(**point))
            if line:
                lines.setdefault(line, {}).setdefault(point["steps"], []).append(point)
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for number, (line, by_steps) in enumerate(lines.items()):
        means = [[fmean(point[key] for point in seeds) for seeds in by_steps.values()] for key in ("seconds", "score")]
        axes.plot(*means, f"C{number}-", label=line)
        for point in (point for seeds in by_steps.values() for point in seeds):
            axes.plot(point["seconds"], point["score"], f"C{number}o", markersize=4)
    axes.set(xscale="log", yscale="log", xlabel="seconds of training", ylabel="FD-ResNet18")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25, which="both")
    axes.legend(frameon=False)
    figure.savefig(out, dpi=100)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    if missing := [name for name in sys.argv[2:] or CONTENDERS if not (FOLDER / f"{name}.json").exists()]:
        measure(missing)
    plot(sys.argv[1])
