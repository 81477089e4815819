"""`wgan init` trains on mirror images only where the collection is as likely either way round."""

import digits
import layouts
import made
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from wgan.components.images.infer import probing


def letter(text, seed):
    random = np.random.default_rng(seed)
    image = Image.new("RGB", (48, 48), tuple(random.integers(128, size=3).tolist()))
    place, ink = (24 + random.integers(-3, 4, 2)).tolist(), tuple(random.integers(160, 256, 3).tolist())
    ImageDraw.Draw(image).text(place, text, ink, anchor="mm", font_size=int(random.integers(26, 42)))
    return np.asarray(image)


def mirrors(tmp_path, images, classes=(".",)):
    written, _ = layouts.init(made.folder(tmp_path / "set", images, classes))
    assert written["train.recipe"] == "photo"
    return written["train.mirror"]


def test_digits_are_not_mirrored(tmp_path):
    assert not mirrors(tmp_path, digits.images(48)[0][:200])


def test_letters_are_not_mirrored(tmp_path):
    assert not mirrors(tmp_path, [letter(chr(ord("A") + number % 26), number) for number in range(200)])


@pytest.mark.parametrize("has_classes", [True, False])
def test_classes_that_are_each_others_mirror_images_are_not_mirrored(tmp_path, has_classes):
    images = [letter("F", number)[:, :: (1, -1)[number % 2]] for number in range(200)]
    assert mirrors(tmp_path, images, ("right", "left") if has_classes else (".",)) != has_classes


@pytest.mark.parametrize(("count", "expected"), [(200, True), (60, False)])
def test_images_that_face_no_way_are_mirrored_if_there_are_enough_to_tell(tmp_path, count, expected):
    assert mirrors(tmp_path, made.smooth_pictures(count)) == expected


def test_what_the_user_says_holds(tmp_path):
    source = made.folder(tmp_path / "set", digits.images(48)[0][:200], ["."])
    assert layouts.init(source, "train.mirror=true")[0]["train.mirror"] in (True, "true")


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1))
def test_any_images_that_are_flipped_at_random_are_mostly_mirrored(seed):
    random, (images, labels) = np.random.default_rng(seed), digits.images(32)
    found = []
    for _ in range(10):
        rows = random.choice(len(images), 100, replace=False)
        sample = np.stack([images[row, :, :: random.choice([1, -1]), None] for row in rows])
        found.append(probing.choose_mirror(sample, labels[rows].astype(str)).value)
    assert sum(found) >= 7
