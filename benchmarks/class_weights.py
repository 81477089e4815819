"""Whether drawing small classes more often helps them: Fashion-MNIST with three classes cut short, with and without.

python benchmarks/class_weights.py [LARGE SMALL STEPS SEEDS]
"""

import sys
import tempfile
from collections import defaultdict

import numpy as np
import stages
from fashion import EVALUATE, FOLDER, SETTINGS, SHAPE

from wgan.components.gate.metrics import copying
from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.components.images import gathering, listing
from wgan.components.images.decode import packs
from wgan.components.training import profiling
from wgan.schemas.records.job import TrainingTask
from wgan.schemas.settings import recipes
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor

CUT = slice(1, None, 3)  # Of the ten classes, by name.
SCORED = 900  # Generated and unseen images, of the small classes and of the others.


def main(large: int = 3000, small: int = 300, steps: int = 4000, seeds: int = 2) -> None:
    data = SETTINGS.model_copy(update={"conditional": True})
    found = gathering.gather(listing.list_collection(data), data, FOLDER)
    by_class = defaultdict(list)
    for image in found.train:
        by_class[image.label].append(image)
    cut = sorted(by_class)[CUT]
    train = [image for label, images in by_class.items() for image in images[: small if label in cut else large]]
    train.sort(key=lambda image: image.key)
    trained_on, extract = packs.read_pixels(found.folder, train, SHAPE), Extractor(weights.fetch(EVALUATE))
    groups = {}
    for name, is_small in (("small", True), ("large", False)):
        unseen = [image for image in found.held_out if (image.label in cut) == is_small][:SCORED]
        pixels = packs.read_pixels(found.folder, unseen, SHAPE)
        limit = copying.Limit.of(copying.neighbours(pixels, [trained_on]))
        groups[name] = [image.label for image in unseen], FeatureSet(extract(pixels)), limit

    with tempfile.TemporaryDirectory() as scratch:
        examples, weighted = profiling.for_job(train, found.folder, data, scratch)
        print(f"{', '.join(cut)} have {small} images, and the others {large}. Weights: {weighted.class_weights}")
        profiles = {"weighted": weighted, "plain": weighted.model_copy(update={"class_weights": ()})}
        for seed in range(seeds):
            for kind, profile in profiles.items():
                recipe = recipes.resolve("fast", {"steps": steps})
                task = TrainingTask(recipe=recipe, profile=profile, train=examples, seed=seed)
                [(model, _)] = stages.trained(task, [task.recipe.steps], f"{scratch}/{kind}-{seed}")
                for name, (labels, real, limit) in groups.items():
                    made = model.images(np.arange(len(labels)), labels)
                    distance = FeatureComparison(real, FeatureSet(extract(made))).frechet
                    copied = limit.excess(copying.neighbours(made, [trained_on])).value
                    print(
                        f"seed {seed}, {kind}, {name} classes: FD-ResNet18 {distance:.1f}, copying {copied:.1%}",
                        flush=True,
                    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
