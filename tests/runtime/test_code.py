"""What makes a run retrain, and what makes an image stale."""

import hashlib

import made
import numpy as np
import pytest

from wgan.components.images.decode import decoding, pixel_cache
from wgan.runtime import code
from wgan.runtime.values import digest
from wgan.schemas.settings import recipes
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.shape import Shape


def keys():
    """The fingerprint, the pixel cache's key and the build."""
    code._text_digest.cache_clear()
    found = code.fingerprint(), pixel_cache.folder_for("cache", made.settings("source")), code.build()
    code._text_digest.cache_clear()
    return found


def changed(before):
    return [old != new for old, new in zip(before, keys(), strict=True)]


def test_the_image_check_covers_all_four_packages_and_their_templates():
    assert {name.split("/")[0] for name in code.sources()} == {
        "components",
        "pipeline",
        "runtime",
        "schemas",
        "trainer",
    }
    assert {"html", "pbtxt"} <= {name.rpartition(".")[2] for name in code.sources()}


def test_an_edit_to_our_source_needs_a_new_image_but_does_not_retrain(tmp_path, monkeypatch):
    before, edited = keys(), made.write(tmp_path / "step.py", b"x = 1")
    sources = code.sources() | {"trainer/step.py": edited, "components/images/decode/decoding.py": edited}
    monkeypatch.setattr(code, "sources", lambda: sources)
    assert changed(before) == [False, False, True]


@pytest.mark.parametrize(("number", "decodes"), [("DECODING_VERSION", True), ("TRAINING_VERSION", False)])
def test_a_new_version_number_retrains(monkeypatch, number, decodes):
    before = keys()
    monkeypatch.setattr(code, number, 1000)
    assert changed(before)[:2] == [True, decodes]


def test_an_edit_to_the_users_own_network_retrains(tmp_path):
    own = {"mine.py": made.write(tmp_path / "mine.py", b"width = 1")}
    before = code.fingerprint(own)
    own["mine.py"].write_text("width = 2")
    assert code.fingerprint(own) != before


def test_the_training_version_was_raised_with_any_change_to_a_recipe_or_a_default():
    """If this fails, raise code.TRAINING_VERSION, unless a new default changes nothing. Then edit the hash."""
    defaults = [recipes.resolve(name, {}) for name in sorted(recipes.RECIPES)], DataSettings(source="a")
    assert (code.TRAINING_VERSION, digest(defaults)) == (5, "41a19a54ff4a0fbebb48231ace7fdb8b")


def test_the_decoding_version_was_raised_with_any_change_to_the_pixels():
    """If this fails and Pillow is as it was, raise code.DECODING_VERSION, and only then write the new hash here."""
    ramp = (np.arange(20 * 30 * 4) * 7 % 256).astype(np.uint8).reshape(20, 30, 4)
    images = [made.encoded(ramp), made.encoded(ramp[..., :3]), made.tiff(ramp[..., :3].astype("<u2") * 200)]
    shapes = [Shape(height=8, width=8, channels=channels) for channels in (1, 3)]
    fits = [decoding.Options(fit=fit) for fit in ("crop", "pad", "stretch")]
    pixels = [decoding.decode(each, shape, fit).pixels for each in images for shape in shapes for fit in fits]
    found = hashlib.sha256(b"".join(each.tobytes() for each in pixels)).hexdigest()[:16]
    assert (code.DECODING_VERSION, found) == (3, "4831322e95b5e761")
