import blobs
import made
import numpy as np
import pytest
import stored

from wgan import pipeline
from wgan.components.gate.metrics import critics
from wgan.components.store.root import Root
from wgan.pipeline.commands import evaluate
from wgan.schemas.records.runs import CARD_FILE
from wgan.schemas.records.verdict import Estimate
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.settings.sections import Settings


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
    candidate.shape, candidate.training.recipe = blobs.SHAPE, Recipe()
    monkeypatch.setattr(
        evaluate, "ExportedModel", lambda folder, *_: champion if folder == served.folder else candidate
    )
    monkeypatch.setattr(critics, "gain", lambda *_: Estimate(value=0, error=1))  # It is slow.
    verdict = pipeline.evaluate(settings, "candidate")
    assert [check.name for check in verdict.checks if not check.passed] == ["classes_kept"]
    assert (verdict.blessed, "It lacks se, sw" in verdict.reason) == (False, True)


@pytest.mark.parametrize("known", [True, False])
def test_images_that_another_roots_model_was_trained_on_are_not_scored(tmp_path, monkeypatch, heard, known):
    np.save(source := tmp_path / "images.npy", made.pictures(400, 12))
    theirs, ours = (made.Taken(source, size=12, holdout=share) for share in (0.2, 0.5))
    other = Root(str(tmp_path / "other"))
    served = stored.push(stored.model(tmp_path / "model"), f"{other.path}/serving")
    stored.finished(other, served.card.run_id, "pushed", "")
    if known:
        theirs.split_history.write(other.split_history)
    model = blobs.Generator()
    model.shape, model.training.recipe = blobs.SHAPE, Recipe()
    monkeypatch.setattr(evaluate, "ExportedModel", lambda *_: model)
    monkeypatch.chdir(other.path)
    data = {"source": str(source), "size": 12, "channels": 1, "holdout": 0.5}
    settings = Settings(root=str(tmp_path / "root"), data=data, evaluate={"features": "random", "samples": 200})
    assert pipeline.evaluate(settings, "serving/1").scores.held_out == len((theirs if known else ours).held_out)
    assert any("It is not known which images" in event.text for event in heard) != known
