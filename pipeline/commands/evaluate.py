"""The gate's verdict on any exported model."""

import os

from wgan.components.store import choosing, collection, versions
from wgan.components.store.root import Root
from wgan.pipeline.commands import models
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.verdict import Verdict
from wgan.schemas.settings.sections import Settings
from wgan.trainer import quiet
from wgan.trainer.exported import ExportedModel


def evaluate(settings: Settings, model: str | os.PathLike[str] | int) -> Verdict:
    """Scores a model on the current images, and returns the gate's verdict. Nothing is pushed.

    The model is compared with the served one, if that makes images of the same shape. Images that the model is known to
    have been trained on are not scored.

    Args:
        settings: The settings, from `load_settings`.
        model: A version's number, or a model's folder.

    Returns:
        The verdict, with `blessed`, its `reason`, the gate's `checks` and the `scores`.

    Raises:
        SettingsError: There is no such model, or its images do not have the shape in the settings.
        WganError: The model, the images or the feature network's weights cannot be read, or too few images are held
            out.

    Example:
        verdict = pipeline.evaluate(pipeline.load_settings(), 1)
        print(verdict.blessed, verdict.reason)
    """
    quiet.import_tensorflow()
    from wgan.components.gate import evaluation
    from wgan.components.gate.evaluation import Champion
    from wgan.components.gate.image_streams import RealImages
    from wgan.components.store import other_roots

    folder, settings = models.find(settings, model), choosing.complete(settings)
    folder = folder if files.is_remote(folder) else os.path.abspath(folder)
    candidate, shape = ExportedModel(folder), settings.data.shape
    if candidate.shape != shape:
        raise SettingsError(f"The model makes {candidate.shape} images, not {shape}: set data.size and data.channels.")
    served, champion = versions.champion(settings.destination), None
    if served and served.card.shape == shape:
        champion = Champion(ExportedModel(served.folder), served.version.number)
    extractor, cache = evaluation.load_extractor(settings.evaluate), Root(settings.root).features
    inception = evaluation.load_inception(settings.evaluate, on_vertex=False)
    for warning in settings.evaluate.warnings(candidate.training.recipe):
        events.warn(warning)
    if not (trained := other_roots.training_images(folder)):
        events.warn(
            "It is not known which images the model was trained on, because its root's splits.npz was not found. "
            "If some are held out here, the scores flatter it."
        )
    found = collection.of_root(settings, collection.recorded_splits(settings).trained_on(trained))
    events.note(found.ingest_report.sentence())
    real = RealImages.of_collection(found, shape)
    return evaluation.evaluate(
        candidate, champion, real, settings.evaluate, extractor, cache, inception=inception
    ).verdict
