"""data.range, data.background, data.pages and data.fourth_band, and the guard that names them."""

import struct
import zlib

import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import Taken, expected
from PIL import Image

from wgan.components.images.decode import decoding
from wgan.runtime.errors import SettingsError, WganError

GREY, COLOUR = made.pictures(12), made.pictures(12, channels=3)


def write_all(folder, contents, suffix="png"):
    return made.packed(folder, {f"{number}.{suffix}": content for number, content in enumerate(contents)})


def icons(level, seed=0):
    shapes = (made.pictures(12, seed=seed) > 128).astype(np.uint8) * 255
    return shapes, [made.encoded(np.dstack([np.full((8, 8, 3), level, np.uint8), shape])) for shape in shapes]


def deep_png(values):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    header = struct.pack(">IIBBBBB", 8, 8, 16, {2: 4, 3: 2, 4: 6}[values.shape[2]], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("kind", "black", "step"),
    [(np.uint16, 4, 1), (np.uint16, 0, 16), (np.int16, -1000, 10), (np.float32, -1000, 10), (np.uint32, 0, 2**24)],
    ids=["dim", "twelve bits", "signed", "floats", "32 bits"],
)
def test_deep_pictures_are_refused_naming_the_range_and_read_with_it(tmp_path, kind, black, step):
    write_all(tmp_path, map(made.tiff, (GREY.astype(float) * step + black).astype(kind)), "tif")
    with pytest.raises(WganError, match=r"data\.range"):
        Taken(tmp_path)
    assert Taken(tmp_path, range=[black, black + 255 * step]).found == expected(GREY)


@pytest.mark.parametrize(
    "encode", [made.tiff, deep_png, lambda image: deep_png(np.dstack([image, image[..., 0] | 65535]))]
)
def test_sixteen_bit_colour_keeps_its_low_bits(tmp_path, encode):
    write_all(tmp_path, map(encode, COLOUR.astype(np.uint16) * 3))
    with pytest.raises(SettingsError, match=r"12 of 12 distinct images come out blank.*data\.range"):
        Taken(tmp_path, channels=3)
    assert Taken(tmp_path, channels=3, range=[0, 765]).found == expected(COLOUR)


def test_sixteen_bit_grey_with_alpha_keeps_its_low_bits(tmp_path):
    write_all(tmp_path, [deep_png(np.dstack([image, image | 65535])) for image in GREY.astype(np.uint16) * 3])
    assert Taken(tmp_path, range=[0, 765]).found == expected(GREY)


def test_dark_deep_pictures_that_still_show_are_warned_of(tmp_path):
    [warning] = Taken(write_all(tmp_path, map(made.encoded, GREY.astype(np.uint16) * 64))).ingest_report.warnings()
    assert "data.range" in warning


def test_a_range_applies_to_eight_bit_pictures_if_they_can_hold_it(tmp_path):
    with pytest.raises(SettingsError, match=r"data\.range"):
        Taken(write_all(tmp_path, map(made.encoded, GREY // 64)))
    assert Taken(tmp_path, range=[0, 3]).found == expected(GREY // 64 * 85)
    assert Taken(write_all(tmp_path, map(made.encoded, GREY)), range=[0, 4095]).found == expected(GREY)


@given(st.sampled_from([np.int8, np.int16, np.int32]), st.data())
def test_signed_values_keep_their_order(kind, data):
    limits = np.iinfo(kind)
    values = np.sort(data.draw(st.lists(st.integers(limits.min, limits.max), min_size=8, max_size=8))).astype(kind)
    options = decoding.Options(range=None if kind is np.int8 else (limits.min, limits.max))
    row = decoding.decode(made.tiff(values.reshape(1, 8, 1)), None, options).pixels[0, :, 0]
    np.testing.assert_allclose(row, (values.astype(float) - limits.min) * 255 / (limits.max - limits.min), atol=0.51)


@pytest.mark.parametrize("kind", [">i2", ">i4", ">f4"])
@pytest.mark.parametrize(("compression", "pack"), [(1, bytes), (8, zlib.compress)])
def test_a_big_endian_tiff_keeps_its_values(kind, compression, pack):
    values = (GREY[0].astype(int) - 100).astype(kind)
    body = pack(values.tobytes())
    tags = {256: 8, 257: 8, 258: 8 * values.itemsize, 259: compression, 262: 1, 273: 8, 278: 8, 279: len(body)}
    tags[339] = 3 if kind == ">f4" else 2
    directory = b"".join(struct.pack(">HHIH2x", tag, 3, 1, value) for tag, value in tags.items())
    content = b"MM\0*" + struct.pack(">I", 8 + len(body)) + body + struct.pack(">H", len(tags)) + directory + bytes(4)
    pixels = decoding.decode(content, None, decoding.Options(range=(-100, 155))).pixels
    np.testing.assert_array_equal(pixels[..., :1], GREY[0])


def test_white_icons_are_refused_on_white_and_seen_on_black_whatever_is_cached(tmp_path):
    shapes, files = icons(255)
    with pytest.raises(SettingsError, match=r"transparency.*data\.background"):
        Taken(write_all(tmp_path / "a", files), cache=tmp_path / "cache")
    assert Taken(tmp_path / "a", cache=tmp_path / "cache", background="black").found == expected(shapes)
    allowed = Taken(tmp_path / "a", cache=tmp_path / "cache", max_collapsed_share=1).ingest_report
    assert (allowed.used, "data.background" in allowed.warnings()[0]) == (1, True)


@pytest.mark.parametrize("spelling", ["Navy", "#000080", "000080", [0, 0, 128], "0, 0, 128"])
def test_the_background_lies_under_padding(spelling):
    settings = made.settings("a", background=spelling, fit="pad", channels=3)
    pixels = decoding.decode(GREY[0, :4], settings.shape, decoding.Options.of(settings)).pixels
    assert (pixels[[0, 7]] == [0, 0, 128]).all()
    np.testing.assert_array_equal(pixels[2:6, :, :1], GREY[0, :4])


@pytest.mark.parametrize("spelling", ["transparent", "300", "#00000080"])
def test_a_background_that_is_no_colour_is_refused(spelling):
    with pytest.raises(ValueError, match="a name such as black"):
        made.settings("a", background=spelling)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG"])
def test_pages_are_all_taken_or_accounted_for(tmp_path, kind):
    write_all(tmp_path, [made.stack(images, kind) for images in GREY.reshape(3, 4, 8, 8, 1)])
    first = Taken(tmp_path, holdout=0.5)
    assert (first.found, list(first.ingest_report.pages_left_out.values())) == (expected(GREY[::4]), [3, 3, 3])
    assert "9 further pages are left out" in first.ingest_report.sentence()
    every = Taken(tmp_path, first.split_history, holdout=0.5, pages="all")
    assert (every.found, every.ingest_report.pages_left_out) == (expected(GREY), {})
    assert Taken(tmp_path, every.split_history, holdout=0.5, pages="all").held_out == every.held_out >= first.held_out


def test_a_stack_that_is_cut_short_reports_the_loss(tmp_path):
    content = made.stack(GREY)
    taken = Taken(made.write(tmp_path / "a.tif", content[: len(content) // 2 + 40]), pages="all")
    assert taken.found.keys() <= expected(GREY).keys()
    assert (taken.ingest_report.used, [item.bad for item in taken.ingest_report.skipped]) == (6, [True])


def test_a_fourth_band_is_asked_about_unless_it_is_opaque(tmp_path):
    bands = np.concatenate([COLOUR, GREY], axis=3)
    np.save(tmp_path / "a.npy", bands)
    for source in (tmp_path / "a.npy", write_all(tmp_path / "tiffs", map(made.tiff, bands), "tif")):
        with pytest.raises(WganError, match=r"data\.fourth_band"):
            Taken(source, channels=3)
        assert Taken(source, channels=3, fourth_band="ignore").found == expected(COLOUR)
        as_alpha = Taken(source, channels=3, fourth_band="alpha").found
        assert as_alpha == Taken(write_all(tmp_path / "pngs", map(made.encoded, bands)), channels=3).found
    np.save(tmp_path / "a.npy", np.concatenate([COLOUR / 255, GREY * 9.0], axis=3))
    assert Taken(tmp_path / "a.npy", channels=3, fourth_band="ignore").found == expected(COLOUR)
    np.save(tmp_path / "a.npy", np.concatenate([COLOUR, GREY | 255], axis=3))
    assert Taken(tmp_path / "a.npy", channels=3).found == expected(COLOUR)


def test_other_settings_move_no_image_to_the_other_side(tmp_path):
    np.save(tmp_path / "a.npy", np.concatenate([COLOUR, GREY], axis=3))
    write_all(tmp_path, icons(128)[1])
    before = Taken(tmp_path, holdout=0.5, fourth_band="alpha")
    after = Taken(tmp_path, before.split_history, holdout=0.5, fourth_band="ignore", background="black")
    assert not before.found.keys() & after.found.keys()
    assert {each.path for each in before.collection.train} == {each.path for each in after.collection.train}


@pytest.mark.parametrize(
    ("files", "setting"),
    [
        ([made.encoded(np.hstack([image, *[GREY[0]] * 4])) for image in GREY], "fit"),
        ([made.stack([GREY[0], image]) for image in GREY], "pages"),
        ([made.encoded(image) for image in made.pictures(4, 256) // 2], "size"),
    ],
)
def test_the_guard_names_the_likely_setting(tmp_path, files, setting):
    with pytest.raises(SettingsError, match=rf"blank or identical.*data\.{setting}"):
        Taken(write_all(tmp_path, files))


def test_the_guard_sees_an_array_under_a_wrong_range(tmp_path):
    np.save(tmp_path / "a.npy", GREY / 255)
    with pytest.raises(SettingsError, match=r"blank or identical.*data\.range"):
        Taken(tmp_path / "a.npy", range=[0, 65535])


def test_the_guard_passes_copies_and_files_that_are_blank_in_themselves(tmp_path):
    copies = [made.encoded(GREY[0], kind) for kind in ("PNG", "BMP", "TIFF", "GIF")]
    plain = [made.encoded(Image.new("L", (30, 30), level)) for level in range(9)]
    report = Taken(write_all(tmp_path, [*copies, *plain, *map(made.encoded, GREY // 64)])).ingest_report
    assert (report.used, report.warnings()) == (22, [])
