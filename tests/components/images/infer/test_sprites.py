"""Transparency and pixel art, from the choice of settings to the pixels that are trained on."""

import io

import layouts
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from wgan import pipeline
from wgan.components.images.decode import decoding
from wgan.components.store import choosing
from wgan.schemas.shape import Shape


def sprite(seed, height=24, width=24):
    """Six colours and clear pixels at random. The clear ones are black, as a run stores them."""
    random = np.random.default_rng(seed)
    palette = np.vstack([[0, 0, 0, 0], np.column_stack([random.integers(256, size=(6, 3)), [255] * 6])])
    return palette[random.integers(7, size=(height, width))].astype(np.uint8)


def enlarged(image, times):
    return image.repeat(times, axis=0).repeat(times, axis=1)


def collection(folder, images):
    layouts.write(folder, {f"{number:03}.png": image for number, image in enumerate(images)})
    return folder


def read(source):
    pipeline.inspect(layouts.settings(source), out := f"{source}.npz")
    return np.load(out)["images"]


def chosen(source, *overrides):
    settings = choosing.complete(layouts.settings(source, *overrides))
    return settings.data.shape.dims, settings.data.fit, settings.train.recipe


@pytest.fixture(autouse=True)
def _quickly():
    with layouts.made.without_beam():
        yield


@pytest.mark.parametrize("times", [1, 8])
def test_sprites_keep_their_pixels_also_if_they_were_saved_enlarged(tmp_path, times):
    sprites = [sprite(seed) for seed in range(60)]
    source = collection(tmp_path / "sprites", [enlarged(each, times) for each in sprites])
    np.testing.assert_array_equal(read(source), sprites)
    written, _ = layouts.init(source)
    assert (written["data.size"], written["data.channels"], written["train.recipe"]) == (24, 4, "photo")


def test_sprites_of_two_sizes_are_centred_on_a_clear_canvas_that_holds_both(tmp_path):
    sprites = [sprite(seed, 36 if seed % 4 == 0 else 24) for seed in range(60)]
    source = collection(tmp_path / "sprites", sprites)
    assert chosen(source) == ((36, 24, 4), "pixels", "photo")
    np.testing.assert_array_equal(read(source)[:2], [sprites[0], np.pad(sprites[1], [(6, 6), (0, 0), (0, 0)])])


@pytest.mark.parametrize("setting", ["data.channels=3", "data.background=black"])
def test_a_user_who_asks_for_opaque_images_gets_them(tmp_path, setting):
    assert chosen(collection(tmp_path / "sprites", map(sprite, range(60))), setting)[0] == (24, 24, 3)


def test_a_few_logos_among_photos_give_no_fourth_channel(tmp_path):
    source = collection(tmp_path / "photos", [*layouts.photos(60, 80), sprite(0), sprite(1)])
    assert chosen(source, "data.fit=pad") == ((64, 64, 3), "pad", "photo")


@given(st.integers(0, 1000), st.sampled_from(["crop", "pad", "stretch", "pixels"]), st.integers(8, 40))
def test_the_colour_under_clear_pixels_changes_nothing(seed, fit, side):
    plain = sprite(seed, 20, 16)
    hidden = np.where(plain[..., 3:] == 0, np.array([255, 0, 255, 0], np.uint8), plain)
    shape, options = Shape(height=side, width=16, channels=4), decoding.Options(fit=fit)
    Image.fromarray(hidden).save(file := io.BytesIO(), "PNG")
    expected = decoding.decode(plain, shape, options).pixels
    for content in (hidden, file.getvalue()):
        np.testing.assert_array_equal(decoding.decode(content, shape, options).pixels, expected)
    assert not expected[expected[..., 3] == 0].any()


def test_the_plain_variants_of_sprites_are_no_masks(tmp_path):
    def variants(number, photo):
        alpha = sprite(number, 32, 32)[..., 3:]
        return {
            f"ghost_{number}.png": np.dstack([photo, alpha]),
            f"bones_{number}.png": np.dstack([photo // 200 * 255, alpha]),
        }

    files = {name: image for each in enumerate(layouts.photos(20)) for name, image in variants(*each).items()}
    assert len(read(layouts.write(tmp_path / "sprites", files))) == 40
