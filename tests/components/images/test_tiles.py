"""Pictures that are cut into a grid."""

import layouts
import made
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wgan import pipeline
from wgan.components.images import gathering, listing
from wgan.components.images.decode import decoding
from wgan.schemas.shape import Shape


@settings(max_examples=30)
@given(st.integers(8, 20), st.integers(8, 20), st.integers(20, 50), st.integers(20, 50), st.booleans())
def test_tiles_are_the_pictures_own_pixels_row_by_row(rows, columns, height, width, as_file):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    content, shape = made.encoded(pixels) if as_file else pixels, Shape(height=rows, width=columns, channels=3)
    found = [each.pixels for _, _, each in decoding.decode_all(content, shape, decoding.Options(), (rows, columns))]
    grid = pixels[: height // rows * rows, : width // columns * columns].reshape(-1, rows, width // columns, columns, 3)
    assert np.array_equal(found, grid.swapaxes(1, 2).reshape(-1, rows, columns, 3))


@pytest.mark.parametrize("seed", range(4))
def test_of_a_few_scans_one_is_held_out_whole_and_blank_tiles_are_left_out(tmp_path, seed):
    scans = made.pictures(3, 64, 3, seed)
    scans[:, :16] = 250
    source = layouts.write(tmp_path / "set", {f"{number}.png": scan for number, scan in enumerate(scans)})
    chosen, report = layouts.init(source, "data.regions=16", "data.holdout=0.01")
    assert (chosen["data.size"], report.train, report.held_out) == (16, 24, 12)
    assert [each.reason for each in report.skipped] == ["a blank tile"] * 12
    assert report.warnings() == []


def test_pairs_side_by_side_are_asked_about_and_one_half_can_be_taken(tmp_path):
    photos = layouts.photos(40, 64)
    files = {f"{n}.png": np.hstack([each, np.dstack([layouts.mask(each)] * 3)]) for n, each in enumerate(photos)}
    source = layouts.write(tmp_path / "set", files)
    message, (left, right, both, whole) = layouts.readings(lambda: layouts.init(source))
    assert "side by side" in message
    assert [layouts.init(source, *each)[1].found for each in (left, both, whole)] == [40, 80, 40]
    assert layouts.init(source, *right)[0]["data.channels"] == 1
    with made.without_beam():
        pipeline.inspect(layouts.settings(source, *left), tmp_path / "left.npz")
    assert np.array_equal(
        np.load(tmp_path / "left.npz")["images"], [photos[int(n)] for n in sorted(map(str, range(40)))]
    )


def test_wide_photos_are_not_taken_for_pairs(tmp_path):
    source = layouts.write(tmp_path / "set", {f"{n}.png": each[:32] for n, each in enumerate(layouts.photos(40, 64))})
    assert layouts.init(source)[1].used == 40


def test_one_tile_like_a_training_tile_does_not_take_its_new_picture_out_of_the_test_split(tmp_path):
    first, new = made.pictures(2, 64, 3)
    new[:16, :16] = first[:16, :16] ^ 1
    data = made.settings(layouts.write(tmp_path / "set", {"train/0.png": first}), size=16, channels=3, regions=16)
    data = data.model_copy(update={"holdout": 0, "test_split": ("test",)})
    with made.without_beam():
        before = gathering.gather(listing.list_collection(data), data, f"{tmp_path}/cache").split_history
        layouts.write(tmp_path / "set", {"test/1.png": new})
        report = gathering.gather(listing.list_collection(data), data, f"{tmp_path}/cache", before).ingest_report
    assert (report.train, report.held_out, len(report.near_duplicates)) == (16, 15, 1)


def test_a_broken_picture_weighs_as_much_as_a_whole_one(tmp_path):
    files = {f"{number}.png": made.encoded(scan) for number, scan in enumerate(made.pictures(4, 64, 3))}
    data = made.settings(layouts.write(tmp_path / "set", files | {"3.png": files["3.png"][:99]}), regions=8)
    with made.without_beam(), pytest.raises(pipeline.WganError, match="1 of 4 pictures are unreadable"):
        gathering.require_trainable(gathering.gather(listing.list_collection(data), data, f"{tmp_path}/cache"), data)
