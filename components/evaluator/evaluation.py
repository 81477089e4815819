"""Evaluates a model. The Evaluator step, the public Evaluator and `wgan evaluate` all call `evaluate`."""

from typing import NamedTuple

from wgan.components.evaluator import gate, scoring
from wgan.components.evaluator.image_streams import RealImages
from wgan.components.evaluator.models import Champion, Model
from wgan.schemas.records.verdict import Verdict
from wgan.schemas.settings.sections import EvaluateSettings
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor


class Evaluation(NamedTuple):
    verdict: Verdict
    images: scoring.ReportImages


def load_extractor(settings: EvaluateSettings) -> Extractor:
    """Fetches the feature network. Call it before reading the images, so that missing weights are reported at once."""
    return Extractor(weights.fetch(settings))


def evaluate(
    candidate: Model,
    champion: Champion | None,
    real: RealImages,
    settings: EvaluateSettings,
    extractor: Extractor,
    cache_folder: str | None = None,
    data_change_accepted: bool = False,
) -> Evaluation:
    """Scores the candidate and the champion, and returns the gate's verdict. `cache_folder` keeps the features.

    A candidate that lacks one of the champion's classes is refused, unless the user has accepted that change in the
    data. Only a run can carry that acceptance, by --accept-data or --reset.
    """
    scores, images = scoring.score(candidate, champion, real, settings.samples, extractor, cache_folder)
    return Evaluation(gate.decide(scores, settings, may_lose_classes=data_change_accepted), images)
