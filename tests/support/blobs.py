"""A made-up kind of image, and generators of it whose quality is known by construction."""

import functools
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from wgan.components.gate import evaluation
from wgan.components.gate.evaluation import Champion
from wgan.components.gate.image_streams import RealImages
from wgan.schemas.records.verdict import CriticScores
from wgan.schemas.settings.sections import EvaluateSettings
from wgan.schemas.shape import Shape
from wgan.trainer.backbones.extractor import Extractor
from wgan.trainer.backbones.weights import Weights

SHAPE = Shape(height=12, width=12, channels=1)
CENTRES = {"nw": (3, 3), "ne": (3, 8), "sw": (8, 3), "se": (8, 8)}
CLASSES = tuple(CENTRES)
POOL = 2000
CRITIC = CriticScores(
    wasserstein={"value": 1, "error": 0.1}, gap={"value": 0, "error": 0.1}, gradient_norm=1, penalised=True
)


@functools.cache
def pool(label, seed, spread=1.0):
    """A blob near its class's corner, over a faint texture. `spread` below 1 truncates."""
    random = np.random.default_rng([seed, CLASSES.index(label)])
    row, column, size, level = spread * random.standard_normal((4, POOL, 1, 1))
    rows, columns = np.indices((12, 12))
    squared = (rows - CENTRES[label][0] - row) ** 2 + (columns - CENTRES[label][1] - column) ** 2
    blob = (150 + 20 * level) * np.exp(-squared / (8 * np.exp(0.3 * size)))
    return (blob + 40 + 12 * spread * random.standard_normal((POOL, 12, 12))).clip(0, 255).astype(np.uint8)[..., None]


def draw(seed, numbers, labels, spread=1.0):
    return np.stack([pool(label, seed, spread)[number] for number, label in zip(numbers, labels, strict=True)])


def random_labels(seed, classes=CLASSES):
    return np.random.default_rng(seed).choice(classes, POOL)


def training_images():
    return draw(0, range(1000), random_labels(0)[:1000])


def data(held_out=500):
    def stream(seed, count):
        labels = random_labels(seed)[:count]
        return lambda: (
            (draw(seed, range(count)[at : at + 400], labels[at : at + 400]), labels[at : at + 400])
            for at in range(0, count, 400)
        )

    return RealImages(SHAPE, stream(0, 1000), stream(1, held_out), held_out, 1000)


def noisy(level):
    def change(images, seeds):
        return images + level * np.stack([np.random.default_rng(seed).standard_normal(SHAPE.dims) for seed in seeds])

    return change


def blurred(images, _):
    return ndimage.gaussian_filter(images.astype(float), (0, 1, 1, 0))


class Generator:
    """Perfect, unless spoilt by an argument."""

    def __init__(self, seed=2, change=None, spread=1.0, draws=CLASSES, classes=(), renamed=None, critic=CRITIC):
        self.seed, self.change, self.spread, self.draws = seed, change, spread, draws
        self.classes, self.renamed, self.training = classes, renamed or {}, SimpleNamespace(critic=critic)

    def images(self, seeds, labels):
        labels = (
            [self.renamed.get(label, label) for label in labels]
            if self.classes
            else random_labels(self.seed, self.draws)[seeds]
        )
        assert set(labels) <= set(self.classes or CLASSES)
        images = draw(self.seed, seeds, labels, self.spread)
        return np.rint(self.change(images, seeds)).clip(0, 255).astype(np.uint8) if self.change else images


@functools.cache
def extractor():
    return Extractor(Weights(network="random"))


def evaluate(candidate, champion=None, held_out=500, cache=None, accepted=False, **settings):
    champion = Champion(champion, 7) if champion else None
    chosen = EvaluateSettings(features="random", samples=1000, **settings)
    return evaluation.evaluate(candidate, champion, data(held_out), chosen, extractor(), cache, accepted)
