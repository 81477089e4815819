from types import SimpleNamespace

import blobs
import numpy as np
import stored

from wgan import pipeline
from wgan.components.evaluator.metrics import fresh_critic
from wgan.schemas.records.runs import CARD_FILE
from wgan.schemas.records.verdict import Estimate
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.settings.sections import Settings
from wgan.trainer import exported


def test_a_model_that_lacks_a_served_class_is_refused(tmp_path, monkeypatch):
    labels = blobs.random_labels(0)[:400]
    np.savez(tmp_path / "images.npz", images=blobs.training_images()[:400], labels=labels)
    data = {"source": str(tmp_path / "images.npz"), "size": 12, "channels": 1, "conditional": True, "holdout": 0.5}
    settings = Settings(root=str(tmp_path / "root"), data=data, evaluate={"features": "random", "samples": 200})
    served = stored.push(stored.model(tmp_path / "model"), settings.destination)
    served.card.model_copy(update={"shape": blobs.SHAPE}).write(f"{served.folder}/{CARD_FILE}")

    champion, candidate = (
        blobs.Generator(3, blobs.noisy(20), classes=blobs.CLASSES),
        blobs.Generator(classes=("ne", "nw")),
    )
    candidate.shape, candidate.training = blobs.SHAPE, SimpleNamespace(recipe=Recipe())
    monkeypatch.setattr(exported, "ExportedModel", {served.folder: champion, "candidate": candidate}.get)
    monkeypatch.setattr(fresh_critic, "gain", lambda *_: Estimate(value=0, error=1))  # It is slow.
    verdict = pipeline.evaluate(settings, "candidate")
    assert [check.name for check in verdict.checks if not check.passed] == ["classes_kept"]
    assert (verdict.blessed, "It lacks se, sw" in verdict.reason) == (False, True)
