import io
import struct
import zlib

import made
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin

from wgan.components.images.decode import decoding
from wgan.schemas.shape import Shape


def pixels(content, height=8, width=8, channels=3, fit="crop"):
    return decoding.decode(
        content, Shape(height=height, width=width, channels=channels), decoding.Options(fit)
    ).pixels.astype(int)


def png(depth, colour_type, row, key=b"", size=(8, 8)):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + (chunk(b"tRNS", key) if key else b"")
        + chunk(b"IDAT", zlib.compress((b"\0" + row) * 8))
        + chunk(b"IEND", b"")
    )


def test_a_red_cmyk_jpeg_is_red():
    assert np.abs(pixels(made.encoded(Image.new("CMYK", (16, 16), (0, 255, 255, 0)), "JPEG")) - [255, 0, 0]).max() <= 2


# For each EXIF orientation, how a camera stores an upright picture.
STORED = {
    1: lambda x: x,
    2: lambda x: x[:, ::-1],
    3: lambda x: x[::-1, ::-1],
    4: lambda x: x[::-1],
    5: lambda x: x.swapaxes(0, 1),
    6: lambda x: np.rot90(x, 1),
    7: lambda x: x[::-1, ::-1].swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_comes_out_upright(orientation, kind):
    upright, exif = made.smooth_pictures(1)[0][:32], Image.Exif()
    exif[0x0112] = orientation
    options = {} if kind == "TIFF" else {"quality": 95}
    decoded = decoding.decode(
        made.encoded(np.ascontiguousarray(STORED[orientation](upright)), kind, exif=exif, **options), None
    )
    assert (decoded.source_height, decoded.source_width) == (32, 48)
    assert np.abs(decoded.pixels.astype(int) - upright).mean() < 5


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled(kind):
    assert (pixels(made.encoded(np.full((8, 8), 32896, np.uint16), kind)) == 128).all()


def palette(**info):
    image = Image.new("P", (8, 8), 0)
    image.putpalette([0, 0, 255])
    return made.encoded(image, **info)


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (palette(), (0, 0, 255)),
        (palette(transparency=0), (255, 255, 255)),
        (palette(kind="GIF", transparency=0), (255, 255, 255)),
        (made.encoded(Image.new("LA", (8, 8), (0, 128))), (127, 127, 127)),
        (made.encoded(Image.new("RGBA", (20, 20), (255, 0, 0, 0))), (255, 255, 255)),
        (made.encoded(Image.new("RGBA", (20, 20), (255, 0, 0, 128))), (255, 127, 127)),
        (made.encoded(Image.new("1", (8, 8), 1)), (255, 255, 255)),
        (png(4, 0, b"\x33" * 4, key=b"\0\3"), (255, 255, 255)),
        (png(4, 0, b"\x33" * 4, key=b"\0\4"), (51, 51, 51)),
        (png(16, 0, b"\x12\x34" * 8, key=b"\x12\x34"), (255, 255, 255)),
        (png(16, 2, b"\x12\x34" * 24, key=b"\x12\x34" * 3), (255, 255, 255)),
    ],
    ids=range(11),
)
def test_palettes_and_transparency_are_laid_over_white(content, colour):
    assert np.abs(pixels(content) - colour).max() <= 1
    assert np.abs(pixels(content, channels=1) - np.dot(colour, [0.299, 0.587, 0.114])).max() <= 1


def test_pictures_are_read_by_content(tmp_path):
    images = made.smooth_pictures(9)
    heic = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(images[0])).save(heic, quality=95)
    made.write(tmp_path / "0.jpg", heic.getvalue())
    for number, kind in enumerate(["BMP", "PNG", "WEBP", "TIFF", "AVIF", "GIF"], 1):
        made.write(tmp_path / f"{number}.jpg", made.encoded(images[number], kind))
    made.write(tmp_path / "b.JPG", made.encoded(images[7], "JPEG"))
    made.write(tmp_path / "bare", made.encoded(images[8], "JPEG"))
    found = np.stack([np.frombuffer(image, np.uint8) for image in made.Taken(tmp_path, size=48, channels=3).found])
    assert len(found) == 9
    assert np.abs(found.astype(int) - images.reshape(9, 1, -1)).mean(axis=2).min(axis=1).max() < 10


def test_a_colour_profile_is_applied():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = b"br"
    for kind in ("PNG", "JPEG"):
        content = made.encoded(Image.new("RGB", (8, 8), (200, 0, 0)), kind, icc_profile=bytes(profile))
        assert np.abs(pixels(content) - [0, 0, 200]).max() <= 3
    assert (pixels(made.encoded(Image.new("RGB", (8, 8), (200, 0, 0)), icc_profile=b"broken")) == [200, 0, 0]).all()


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_shrinking_is_antialiased(kind):
    checks = (np.indices((500, 500)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert np.abs(pixels(made.encoded(checks, kind)) - 127.5).max() < 3


def test_crop_pad_and_stretch():
    wide = np.zeros((80, 320), np.uint8)
    wide[:, 80:240] = 100
    crop, pad, stretch = (pixels(made.encoded(wide), 16, 16, 1, fit)[..., 0] for fit in ("crop", "pad", "stretch"))
    assert (crop == 100).all()
    assert pad[:, 8].tolist() == [255] * 6 + [100] * 4 + [255] * 6
    assert stretch[:, [0, 8, 15]].tolist() == [[0, 100, 0]] * 16


def test_too_many_pixels_are_refused_before_decoding():
    with pytest.raises(decoding.UnreadableError, match="250 megapixels"):
        pixels(png(8, 0, b"", size=(60_000, 60_000)))


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.integers(8, 40),
    st.integers(8, 40),
    st.sampled_from(["crop", "pad", "stretch"]),
)
def test_any_picture_comes_out_in_the_wanted_shape(rows, columns, height, width, fit):
    result = pixels(made.encoded(np.full((rows, columns), 77, np.uint8)), height, width, 3, fit)
    assert result.shape == (height, width, 3)
    assert result.min() == 77
    assert result.max() in ((77, 255) if fit == "pad" else (77,))


@given(st.sampled_from(["JPEG", "PNG", "BMP", "WEBP"]), st.floats(0, 0.9))
def test_a_file_that_is_cut_short_is_never_taken(kind, share):
    content = made.encoded(made.pictures(1, 64, 3)[0], kind)
    with pytest.raises(decoding.UnreadableError):
        pixels(content[: int(share * len(content))])


def tiff(bits, photometric, row):
    tags = {256: 8, 257: 8, 258: bits, 259: 1, 262: photometric, 273: 8 + 2 + 12 * 8 + 4, 278: 8, 279: 8 * len(row)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + row * 8


def test_a_deep_tiff_has_the_white_that_its_tags_give():
    assert np.unique(pixels(tiff(12, 1, b"\xcc" * 12))) == [204]
    assert np.unique(pixels(tiff(16, 0, b"\xcc" * 16))) == [51]


def test_odd_metadata_does_not_cost_a_picture():
    upright = np.kron(np.arange(4).reshape(2, 2) * 80, np.ones((4, 4))).astype(np.uint8)
    # Orientation 6, and a resolution unit written as text.
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIIHHI4sI", 8, 2, 0x112, 3, 1, 6, 0x128, 2, 3, b"cm", 0)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("XML", "x" * (2 << 20), zip=True)
    for stored, options in ((STORED[6](upright), {"exif": exif}), (upright, {"exif": b"junk" * 4, "pnginfo": notes})):
        buffer = io.BytesIO()
        Image.fromarray(stored).save(buffer, "PNG", **options)
        np.testing.assert_array_equal(pixels(buffer.getvalue(), channels=1)[..., 0], upright)
