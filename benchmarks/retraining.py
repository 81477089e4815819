"""Twelve runs on a collection of photos that grows, with one class arriving late. Does the served model get better?

python benchmarks/retraining.py PHOTOS.zip FOLDER

Every pushed model is scored on photos that no run saw, beside one trained from scratch on all the photos for the same
steps in total. FOLDER keeps the root, and each model's images for another scorer. Run it again to continue.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import photo_set
from photo_set import Photos
from PIL import Image

from wgan.components.gate import evaluation
from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.trainer.exported import ExportedModel

RUNS, LATE_CLASS_RUN = 12, 7
FIRST_PHOTOS, LAST_PHOTOS = 600, 2300
GENERATED = 500
OVERRIDES = [
    *photo_set.CHOICES,
    "data.conditional=true",
    "data.holdout=0.17",  # What `wgan init` chooses for 600 images.
    f"train.steps={photo_set.STEPS // RUNS}",
]
WGAN = Path(sys.executable).with_name("wgan")


def add_photos(photos: Photos, run: int, folder: Path) -> int:
    """Writes the photos that have arrived by this run, and returns how many there are."""
    late_class, _ = Counter(photos.labels).most_common()[len(set(photos.labels)) // 2]
    rows = np.flatnonzero((photos.labels != late_class) | (run >= LATE_CLASS_RUN))
    for row in rows[: round(np.interp(run, [1, RUNS], [FIRST_PHOTOS, LAST_PHOTOS]))]:
        if not (path := folder / photos.labels[row] / f"{row}.png").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(photos.images[row]).save(path)
    return len(list(folder.glob("*/*.png")))


def run_pipeline(folder: Path) -> dict[str, Any]:
    command = [WGAN, "run", "--json", *(f"--set={override}" for override in OVERRIDES)]
    return json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)


def images_of(model: ExportedModel) -> np.ndarray:
    """Each seed draws its own class, as it does for a caller who names none."""
    return np.concatenate([model.images(seeds, [""] * len(seeds)) for seeds in np.split(np.arange(GENERATED), 5)])


def main(archive: Path, folder: Path) -> None:
    photos, unseen = photo_set.read(archive)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pipeline.yaml").write_text("data: {source: photos}\n")
    np.save(folder / "unseen.npy", unseen.images)
    extract = evaluation.load_extractor(photo_set.settings().evaluate)
    real, served = FeatureSet(extract(unseen.images)), None

    def scored(images: np.ndarray) -> FeatureComparison:
        return FeatureComparison(real, FeatureSet(extract(images)))

    for run in range(1, RUNS + 1):
        count, saved = add_photos(photos, run, folder / "photos"), folder / f"run-{run}.json"
        if not saved.exists():
            record = run_pipeline(folder)
            if record["outcome"] == "pushed":
                model = ExportedModel(str(folder / "runs/serving" / str(record["version"])))
                np.save(saved.with_suffix(".npy"), images_of(model))
            saved.write_text(json.dumps(record))
        record = json.loads(saved.read_text())
        print(f"Run {run}, {count} photos, {record['outcome']}: {record['reason']}", flush=True)
        if record["outcome"] == "pushed":
            before, served = served, scored(np.load(saved.with_suffix(".npy")))
            gain = f", KID gain {(before.kid - served.kid).estimate}" if before else ""
            print(f"  On unseen photos: FD-DINOv2-S {served.frechet:.0f}{gain}", flush=True)

    np.save(folder / "scratch.npy", images := images_of(photo_set.one_long_run(archive)[-1]))
    scratch = scored(images).frechet
    print(f"From scratch: {scratch:.0f}. The last served model has {served.frechet / scratch:.2f} times that.")
    if record["outcome"] != "pushed":
        last = scored(images_of(ExportedModel(record["model"]))).frechet
        print(f"The last run's model, which was not pushed, has {last:.0f}: {last / scratch:.2f} times that.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).absolute())
