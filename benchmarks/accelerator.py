"""Time to quality on an accelerator that has JAX and no TensorFlow, with the trainer's own step.

python benchmarks/accelerator.py lower PHOTOS.zip FOLDER [CONTENDER ...]
python benchmarks/accelerator.py pack FOLDER
python FOLDER/send/accelerator_run.py FOLDER/send     # On the accelerator. Copy its results/ into FOLDER.
python benchmarks/accelerator.py score FOLDER

PHOTOS.zip holds JPEGs in a folder for each class. A contender is a name, its seconds of training, and any settings,
such as wide:60:train.width=96. It ends sooner if it reaches train.steps. `lower` can add to a folder.
"""

import argparse
import io
import json
import lzma
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import accelerator_lowering
import accelerator_run
import photo_set
import photos as on_a_cpu

from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.components.store import defaults
from wgan.pipeline.tpu_check import compiler
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor
from wgan.trainer.state import State

# What `wgan init` chooses for one accelerator. The rates are constant, so every stage is a finished model.
CHOICES = [
    f"data.size={defaults.PHOTO_ACCELERATOR_SIDE}",
    *(f"{name}={choice.value}" for name, choice in defaults.for_machine(chips=1, photo=True).items()),
    "train.steps=10000000",
]
CONTENDERS = ["residual:86:train.precision=bfloat16", "photo:86:train.precision=bfloat16:train.generator=photo"]
SAMPLES = 512
SETTLING_STEPS = 100
PIECE_BYTES = 50 * 10**6


def lower(archive: Path, folder: Path, contenders: list[str], stages: int) -> None:
    for contender in contenders or CONTENDERS:
        name, seconds, *changes = contender.split(":")
        settings = photo_set.settings(*CHOICES, *changes)
        if settings.data.conditional or settings.data.channels != 3:
            raise SystemExit(f"{name}: the benchmark trains on colour photos, without classes.")
        height, width, _ = settings.data.shape.dims
        training, sheet = photo_set.read(archive, (height, width))[0], f"{archive.stem}-{height}x{width}.jpg"
        with tempfile.TemporaryDirectory() as scratch:
            task = photo_set.task(training, settings, scratch)
            state = State.fresh(task.recipe, task.profile, task.seed, task.backbone, task.train)
            plan = {"seconds": float(seconds), "stages": stages, "photos": sheet, "archive": str(archive.resolve())}
            accelerator_lowering.lower(task, state, SAMPLES, folder / "contenders" / name, changes=changes, **plan)
        accelerator_run.write_sheet(training.images[: task.train.count], folder / sheet)
        print(f"{name}: {state.generator.count_params():,} weights in the generator", flush=True)


def pack(folder: Path) -> None:
    """Writes FOLDER/send: the script, and pieces that hold the photos and the contenders that have no results yet."""
    packed, sheets = io.BytesIO(), set()
    # Every program holds the backbone several times. With a window this long, it is stored once.
    long_window = [{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 1 << 27}]
    with lzma.open(packed, "wb", filters=long_window) as stream, tarfile.open(fileobj=stream, mode="w") as archive:
        archive.add(compiler.__file__, "tpu_compiler.py")
        for contender in sorted((folder / "contenders").iterdir()):
            if not (folder / "results" / f"{contender.name}.json").exists():
                archive.add(contender, f"contenders/{contender.name}")
                sheets.add(_plan(contender)["photos"])
        for sheet in sorted(sheets):
            archive.add(folder / sheet, sheet)
    shutil.rmtree(send := folder / "send", ignore_errors=True)
    send.mkdir()
    shutil.copy(accelerator_run.__file__, send)
    content = packed.getvalue()
    for number, start in enumerate(range(0, len(content), PIECE_BYTES)):
        (send / f"piece-{number:03d}").write_bytes(content[start : start + PIECE_BYTES])
    print(f"{send}: {len(content) / 1e6:.0f} MB")


def score(folder: Path) -> None:
    """Scores every stage that has come back, prints the contenders from best to worst, and plots them against time."""
    extract, known = Extractor(weights.fetch(photo_set.settings().evaluate)), {}
    curves: dict[str, list[dict[str, Any]]] = {}
    for path in sorted((folder / "results").glob("*.json")):
        plan, result = _plan(folder / "contenders" / path.stem), json.loads(path.read_text())
        for stage in (each for each in result["stages"] if "score" not in each):
            if plan["photos"] not in known:
                training, unseen = photo_set.read(Path(plan["archive"]), stage["shape"][1:3])
                known[plan["photos"]] = training.images, unseen.images, FeatureSet(extract(unseen.images))
            training, unseen, real = known[plan["photos"]]
            made = accelerator_run.read_sheet(path.with_name(stage["sheet"]), stage["shape"])[: on_a_cpu.GENERATED]
            distances = FeatureComparison(real, FeatureSet(extract(made))).distances()
            stage |= {"score": distances.fid, "precision": distances.precision, "recall": distances.recall}
            stage["copying"] = on_a_cpu.copied_share(made, training, unseen)
            path.write_text(json.dumps(result))
        if result["diverged"]:
            print(f"{path.stem} diverged.")
        if later := [loss for step, loss in result["critic_losses"] if step > SETTLING_STEPS]:
            print(f"{path.stem}: the critics' loss was at most {max(later):.3g} after step {SETTLING_STEPS}.")
        if result["stages"]:
            curves[path.stem] = result["stages"]
    for name, stages in sorted(curves.items(), key=lambda curve: curve[1][-1]["score"]):
        scores = ", ".join("{score:.0f} at {seconds:.0f} s".format(**stage) for stage in stages)
        figures = "{step} steps, {images_per_second:.0f} images a second, precision {precision:.2f}, "
        figures += "recall {recall:.2f}, copying {copying:.1%}"
        print(f"{name}: FD-DINOv2-S {scores}; {figures.format(**stages[-1])}")
    lines = {name: [(each["seconds"] / 60, each["score"]) for each in stages] for name, stages in curves.items()}
    on_a_cpu.plot(lines, str(folder / "scores.png"))


def _plan(contender: Path) -> dict[str, Any]:
    return json.loads((contender / "plan.json").read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for function in (lower, pack, score):
        command = commands.add_parser(function.__name__)
        command.set_defaults(function=function)
        if function is lower:
            command.add_argument("--stages", type=int, default=3, help="how many times each contender is sampled")
            command.add_argument("archive", type=Path)
        command.add_argument("folder", type=Path)
        if function is lower:
            command.add_argument("contenders", nargs="*")
    arguments = vars(parser.parse_args())
    arguments.pop("function")(**arguments)
