"""Time to quality on photos: FD-DINOv2-S of 500 generated images against 768 unseen photos, by training time.

python benchmarks/photos.py PHOTOS.zip OUT.png [CONTENDER ...]

PHOTOS.zip holds JPEGs in a folder for each class. A contender is a recipe or lightweight-gan, then its minutes, then
any settings, such as photo:20:data.conditional=true. Among them, `images=100` limits the training photos, and
`small=hat,skirt` cuts those classes to a tenth of the largest. Each contender is trained once, and kept in the user's
cache with its images and a sheet of real and generated ones. The default ones take over two hours on an idle machine.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import photo_set
from matplotlib.figure import Figure
from photo_set import Photos

from wgan.components.gate import image_streams
from wgan.components.gate.metrics import classifiers, copying
from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.pipeline.experiments.trial_data import TrialData
from wgan.pipeline.experiments.trial_run import TrialRun
from wgan.runtime import code, files
from wgan.schemas.settings.sections import Settings
from wgan.trainer import bitmaps, timing
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor
from wgan.trainer.devices import strategy
from wgan.trainer.image_ops import quantised
from wgan.trainer.snapshot import Snapshot

PEER = "lightweight-gan"
CONTENDERS = ["fast:2", "fast:20", f"{PEER}:20", "photo:2", "photo:20", "photo:60"]
GENERATED = 500
PER_CLASS = 100
HERE, DEVICES = Path(__file__).parent, strategy.create("auto", None)


def train_ours(
    photos: Photos, settings: Settings, seconds: float, extract: Extractor, real: FeatureSet, out: str
) -> dict[str, Any]:
    """Trains for the steps that fill the time, unless train.steps is set, and saves generated images."""
    with tempfile.TemporaryDirectory() as scratch:
        task = photo_set.task(photos, settings, scratch)
        backbones, recipe = (task.backbone,) if task.backbone else (), task.recipe
        data = TrialData("", DEVICES, task.profile, task.train, extract, real, backbones)
        if "steps" not in settings.train.model_fields_set:
            steps = timing.steps_within(seconds, recipe, task.profile, task.backbone, DEVICES)
            recipe = recipe.model_copy(update={"steps": steps})
        run = TrialRun(data, recipe, task.seed, settings.train.recipe)
        run.advance(1)
    np.save(out, run.images(GENERATED))
    result = {"seconds": run.bursts.seconds, "steps": recipe.steps}
    if task.profile.classes:
        np.save(out.replace(".npy", "-by-class.npy"), by_class(run.snapshot()))
    return result


def by_class(model: Snapshot) -> np.ndarray:
    """uint8 [classes, PER_CLASS, H, W, C]."""
    latents = model.latents(PER_CLASS)
    classes = (np.full(PER_CLASS, number, np.int32) for number in range(len(model.profile.classes)))
    return np.stack([quantised(model.generate(latents, each)) for each in classes])


def agreement(made: np.ndarray, photos: Photos, extract: Extractor) -> dict[str, float]:
    """For each class, the share of its generated images that a classifier of all the real `photos` gives its label."""
    names = np.unique(photos.labels)
    generated = classifiers.Labelled(extract(np.concatenate(made)), np.repeat(names, PER_CLASS))
    [found] = classifiers.hits(classifiers.Labelled(extract(photos.images), photos.labels), generated)
    return {str(name): float(found.of(name).mean()) for name in names}


def with_small_classes(photos: Photos, names: list[str]) -> Photos:
    most = np.unique(photos.labels, return_counts=True)[1].max() // 10
    surplus = [row for name in names for row in np.flatnonzero(photos.labels == name)[most:]]
    return photos.part(np.setdiff1d(np.arange(len(photos.labels)), surplus))


def train_peer(photos: Photos, minutes: str, arguments: list[str], out: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        np.save(source := f"{scratch}/train.npy", photos.images)
        command = [HERE / "peers.sh", HERE / "lightweight_peer.py", source, minutes, str(GENERATED), out, *arguments]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def measure(archive: Path, contender: str, stem: Path) -> dict[str, Any]:
    name, minutes, *changes = contender.split(":")
    cuts = dict(change.split("=") for change in changes if change.startswith(("images=", "small=")))
    changes = [change for change in changes if change.partition("=")[0] not in cuts]
    settings = photo_set.settings(*([] if name == PEER else [f"train.recipe={name}", *changes]))
    uncut, (unseen, _) = photo_set.read(archive, settings.data.shape.dims[:2])
    photos = with_small_classes(uncut, cuts.get("small", "").split(",")).part(slice(int(cuts.get("images", 10**9))))
    extract = Extractor(weights.fetch(settings.evaluate))
    train, real = photos.images, FeatureSet(extract(unseen))
    if name == PEER:
        result = train_peer(photos, minutes, changes, f"{stem}.npy")
    else:
        result = train_ours(photos, settings, 60 * float(minutes), extract, real, f"{stem}.npy")
    made = np.load(f"{stem}.npy")
    Path(f"{stem}.png").write_bytes(bitmaps.png(beside(bitmaps.sheet(train[:64]), bitmaps.sheet(made[:64]))))
    if settings.data.conditional:
        result["agreement"] = agreement(np.load(f"{stem}-by-class.npy"), uncut, extract)
    found = FeatureComparison(real, FeatureSet(extract(made))).distances()
    return result | {"score": found.fid, "recall": found.recall, "copying": copied_share(made, train, unseen)}


def copied_share(made: np.ndarray, train: np.ndarray, unseen: np.ndarray) -> float:
    ours, real = (copying.neighbours(image_streams.smaller(x), [image_streams.smaller(train)]) for x in (made, unseen))
    return copying.Limit.of(real).excess(ours).value


def beside(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.concatenate([left, np.full_like(left[:, :16], 255), right], axis=1)


def by_recipe(results: dict[str, dict[str, Any]]) -> dict[str, list[tuple[float, float]]]:
    """Minutes and scores, for each recipe with its settings."""
    lines: dict[str, list[tuple[float, float]]] = {}
    for contender, result in results.items():
        name, _, *changes = contender.split(":")
        label = " ".join([name, *(change for change in changes if not change.startswith("train.steps="))])
        lines.setdefault(label, []).append((result["seconds"] / 60, result["score"]))
    return lines


def plot(lines: dict[str, list[tuple[float, float]]], out: str) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for label, points in lines.items():
        axes.plot(*zip(*sorted(points), strict=True), "o-", label=label)
    axes.set(xlabel="minutes of training", ylabel="FD-DINOv2-S", xlim=0, ylim=0)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.savefig(out, dpi=100)


def main(archive: Path, out: str, contenders: list[str]) -> None:
    folder, results = Path(files.cache_path("benchmarks", code.fingerprint()[:8], archive.stem)), {}
    folder.mkdir(parents=True, exist_ok=True)
    for contender in contenders:
        if not (path := folder / f"{contender}.json").exists():
            path.write_text(json.dumps(measure(archive, contender, folder / contender)))
        results[contender] = result = json.loads(path.read_text())
        figures = "{seconds:.0f} s, {steps} steps, FD-DINOv2-S {score:.0f}, recall {recall:.2f}, copying {copying:.1%}"
        print(f"{contender}: {figures.format(**result)}, {folder / contender}.png", flush=True)
        if shares := result.get("agreement"):
            print("  Label agreement:", ", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    plot(by_recipe(results), out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:] or CONTENDERS)
