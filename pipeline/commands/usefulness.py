"""Whether a conditional model's images help a classifier of the real ones."""

import os

import numpy as np

from wgan.components.gate.metrics import usefulness as measures
from wgan.components.gate.metrics.classifiers import Labelled
from wgan.components.gate.metrics.usefulness import Usefulness
from wgan.pipeline.commands import models
from wgan.pipeline.generation import screening
from wgan.runtime import events
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.settings.sections import Settings
from wgan.trainer import quiet

MAX_GENERATED = 3000


def usefulness(
    settings: Settings, *, model: str | os.PathLike[str] | int | None = None, filter: bool = False
) -> Usefulness:
    """Measures whether adding generated images makes a linear classifier more accurate on the held-out images.

    Args:
        settings: Those of the root that trained the model. The classifier works on their `evaluate.features`.
        model: A version's number or a model's folder. By default, the served version.
        filter: Whether the generated images are filtered, as `generate` does with that argument.

    Returns:
        The balanced accuracy with the real training images, with small classes repeated, and with generated images
        added; the paired differences between those; each class's result, `by_class`; and a sentence of conclusion.

    Raises:
        WganError: The model has no classes, or its training images cannot be read.

    Example:
        print(pipeline.usefulness(settings).conclusion)
    """
    generator = models.load(settings, model)
    quiet.import_tensorflow()
    from wgan.components.gate import image_streams
    from wgan.pipeline.generation.judging import ImageJudge
    from wgan.pipeline.generation.real_images import NoRealImagesError, RootImages

    if len(generator.classes) < 2:
        raise SettingsError("The model has no classes to tell apart: train one with data.conditional: true.")
    try:
        real = RootImages(settings, generator)
    except NoRealImagesError as error:
        raise WganError(f"The model's usefulness cannot be measured. {error}") from error
    classes, counts = np.unique(real.train.labels, return_counts=True)
    held_out = real.held_out.part(np.isin(real.held_out.labels, classes))
    if len(tested := np.unique(held_out.labels)) < 2:
        raise WganError("Fewer than two of the model's classes have held-out images: add some with data.holdout.")
    if untested := len(generator.classes) - len(tested):
        events.warn(f"{untested:,} of the model's classes lack training or held-out images, and are not tested.")

    lacking = np.minimum(measures.class_size(real.train.labels) - counts, max(1, MAX_GENERATED // len(classes)))
    wanted = {str(label): place + len(classes) * np.arange(lacking[place]) for place, label in enumerate(classes)}
    wanted = {label: seeds for label, seeds in wanted.items() if len(seeds)}
    judge = ImageJudge(generator, real, filtered=filter)
    screened = screening.screen(wanted, len(classes), judge, judge.faults)
    events.note(screened.sentence())
    seeds = np.concatenate(list(screened.groups.values()))
    labels = np.repeat(list(screened.groups), [len(each) for each in screened.groups.values()])
    features: list[np.ndarray] = []
    for images, _ in image_streams.generated(generator, seeds, labels, generator.shape):
        features.extend(real.features(images))
        events.progress("Features of generated images", len(features), len(seeds), 0)
    return measures.measure(real.train, held_out, Labelled(np.array(features), labels))
