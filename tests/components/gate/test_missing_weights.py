from types import SimpleNamespace

import pytest
import stored

from wgan import pipeline
from wgan.components.store import collection
from wgan.pipeline.commands import evaluate
from wgan.runtime.errors import WganError
from wgan.schemas.settings.sections import EvaluateSettings


def test_missing_weights_are_reported_before_the_images_are_read(tmp_path, monkeypatch):
    missing = EvaluateSettings(features="resnet18", weights=str(tmp_path / "absent.pth"))
    settings = stored.settings(tmp_path).model_copy(update={"evaluate": missing})
    monkeypatch.setattr(evaluate, "ExportedModel", lambda *_: SimpleNamespace(shape=settings.data.shape))
    monkeypatch.delattr(collection, "of_root")
    with pytest.raises(WganError, match=r"absent\.pth"):
        pipeline.evaluate(settings, "candidate")
