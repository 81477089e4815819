"""Finds what is wrong with each generated image, by the measures that the gate uses for the whole model."""

from functools import cached_property

import numpy as np

from wgan.components.gate import image_streams
from wgan.components.gate.metrics import classifiers, distances
from wgan.pipeline.generation.generator import Generator
from wgan.pipeline.generation.real_images import RootImages
from wgan.pipeline.generation.screening import COPIES, FAR, MISLABELLED
from wgan.runtime import events
from wgan.trainer.exported import batch_size


class ImageJudge:
    """Always looks for copies. If `filtered`, it also does what precision and label agreement do."""

    def __init__(self, model: Generator, real: RootImages, truncation: float = 1, filtered: bool = False) -> None:
        self._model, self._real, self._truncation = model, real, truncation
        self.faults: tuple[str, ...] = (COPIES,)
        if filtered:
            self.faults += (FAR, MISLABELLED) if len(model.classes) > 1 else (FAR,)

    def __call__(self, seeds: np.ndarray, labels: np.ndarray) -> np.ndarray:
        faults, small, size = np.full(len(seeds), "", object), [], batch_size(self._model.shape)
        for place in (slice(start, start + size) for start in range(0, len(seeds), size)):
            latents, drawn = self._model.latents(seeds[place], labels[place].tolist(), self._truncation)
            images = self._model.pixels(latents, drawn)
            small.append(image_streams.smaller(images))
            if FAR in self.faults:
                features = self._real.features(images)
                if MISLABELLED in self.faults:
                    faults[place][self._classify(features) != drawn] = MISLABELLED
                faults[place][~distances.are_near(self._real_features, features)] = FAR
            events.progress("Checking images", min(place.stop, len(seeds)), len(seeds), 0)
        faults[self._real.are_copied(np.concatenate(small))] = COPIES
        return faults

    @cached_property
    def _classify(self) -> classifiers.Classifier:
        return classifiers.fit(self._real.train)

    @cached_property
    def _real_features(self) -> distances.FeatureSet:
        return distances.FeatureSet(self._real.train.features)
