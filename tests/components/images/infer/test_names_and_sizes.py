"""Collections whose names mislead: subjects, numbered masks, copies in other sizes, and classes in the files' names."""

import subprocess
from collections import defaultdict

import layouts
import made
import numpy as np
import pytest
from commands import WGAN
from layouts import KINDS, each_photo
from PIL import Image, ImageDraw

from wgan import pipeline


def patient(number):
    return f"SITE_{('AB', 'CD', 'EF')[number % 3]}_{4100 + 37 * number}_{1990 + number}0{1 + number % 9}15"


def slice_name(number):
    return f"{patient(number // 30)}/{patient(number // 30)}_{number % 30 + 1}"


def resized(image, side):
    return np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.LANCZOS))


def test_masks_of_numbered_slices_get_one_pattern_though_many_are_blank(tmp_path):
    files = each_photo(
        360,
        lambda n, photo: (f"{slice_name(n)}.png", photo),
        lambda n, photo: (f"{slice_name(n)}_mask.png", layouts.mask(photo) * np.uint8(8 < n % 30 < 22)),
    )
    chosen, report = layouts.init(layouts.write(tmp_path / "set", files), "data.conditional=false")
    assert (chosen["data.exclude"], report.used, report.left_out) == (["*_mask.png"], 360, 360)


@pytest.mark.parametrize("folder", [patient, "video{}".format, "s{}".format])
def test_folders_that_may_be_subjects_are_asked_about_and_can_each_stay_on_one_side(tmp_path, folder):
    source = layouts.write(tmp_path / "set", each_photo(360, lambda n, photo: (f"{folder(n // 30)}/{n}.png", photo)))
    _, (classes, subjects, without) = layouts.readings(lambda: layouts.init(source))
    assert len(layouts.init(source, *classes)[1].labels) == 12
    assert layouts.init(source, *without)[1].unused_indexes == ()
    assert layouts.init(source, *subjects)[0]["data.conditional"] == "false"
    with made.without_beam():
        pipeline.inspect(pipeline.load_settings(f"{source}.yaml"), tmp_path / "all.npz")
    sides, found = defaultdict(set), np.load(tmp_path / "all.npz")
    for path, side in zip(found["paths"], found["splits"], strict=True):
        sides[path.split("/")[-2]].add(side == "train")
    assert (set(map(len, sides.values())), set.union(*sides.values())) == ({1}, {True, False})


def test_subjects_inside_classes_are_offered_with_those_classes(tmp_path):
    files = each_photo(240, lambda n, photo: (f"{KINDS[n % 3]}/patient_{n % 12}/{n}.png", photo))
    source = layouts.write(tmp_path / "set", files)
    [subjects] = [each for each in layouts.readings(lambda: layouts.init(source))[1] if "data.group" in each[-1]]
    assert layouts.init(source, *subjects)[1].labels == layouts.evenly(KINDS, 80)


@pytest.mark.parametrize("folder", ["class_{}".format, str, lambda n: f"00{n}.{KINDS[n]}"])
def test_numbered_classes_are_not_asked_about(tmp_path, folder):
    source = layouts.write(tmp_path / "set", each_photo(90, lambda n, photo: (f"{folder(n % 3)}/{n}.png", photo)))
    assert layouts.init(source)[0]["data.conditional"]


def test_a_photo_in_high_and_low_resolution_is_one_image_and_the_scales_are_no_classes(tmp_path):
    files = {}
    for number, photo in enumerate(layouts.photos(60, 96)):
        for scale in (2, 3, 4):
            files[f"scale_x{scale}/{number:03}_x{scale}_HR.png"] = photo
            files[f"scale_x{scale}/{number:03}_x{scale}_LR.png"] = resized(photo, 96 // scale)
    chosen, report = layouts.init(layouts.write(tmp_path / "set", files))
    assert (report.found, report.used, report.labels, chosen["data.size"]) == (60, 60, {}, 64)
    assert "*_LR.png" in chosen["data.exclude"]


def icons(sides):
    random, files = np.random.default_rng(0), {}
    for number in range(100):
        icon = Image.new("RGBA", (256, 256))
        for _ in range(5):
            (x, y), colour = random.integers(0, 170, 2).tolist(), tuple(random.integers(256, size=3).tolist())
            ImageDraw.Draw(icon).ellipse((x, y, x + 85, y + 85), colour, "black", 4)
        files |= {f"png/{side}/icon_{number}.png": resized(np.asarray(icon), side) for side in sides}
    return files


def test_icons_in_several_sizes_are_taken_once_from_their_largest_files(tmp_path):
    chosen, report = layouts.init(layouts.write(tmp_path / "set", icons((32, 72, 128))))
    assert (sorted(chosen["data.exclude"]), report.used, report.labels) == (["32", "72"], 100, {})


def test_an_icon_that_has_only_a_small_size_is_not_dropped_unasked(tmp_path):
    files = icons((32, 128))
    del files["png/128/icon_77.png"]
    source = layouts.write(tmp_path / "set", files)
    _, (without, with_them) = layouts.readings(lambda: layouts.init(source))
    assert [layouts.inspect(source, *each).found for each in (without, with_them)] == [99, 199]


def test_different_photos_of_one_name_and_other_sizes_are_all_taken(tmp_path):
    files = each_photo(90, lambda n, photo: (f"{KINDS[n % 3]}/{n // 3}.png", resized(photo, 24 + 20 * (n % 3))))
    assert layouts.init(layouts.write(tmp_path / "set", files))[1].labels == layouts.evenly(KINDS, 30)


@pytest.mark.parametrize("name", ["train/{kind}.{n}.jpg", "{kind}_{n}.png", "{kind} ({n}).jpg", "a/{n}-{kind}.png"])
def test_classes_in_the_files_names_are_offered_and_never_taken_unasked(tmp_path, name):
    files = each_photo(90, lambda n, photo: (name.format(kind=KINDS[n % 3], n=n // 3), photo))
    source = layouts.write(tmp_path / "set", files)
    assert layouts.init(source)[1].labels == {}
    [offer] = layouts.offers(source)
    assert layouts.init(source, *layouts.options(offer))[1].labels == layouts.evenly(KINDS, 30)


def test_inspect_gives_the_reasons_that_init_wrote_and_a_row_for_each_class(tmp_path):
    shades = each_photo(60, lambda n, photo: (f"{KINDS[n % 3]}/{n}.png", photo // 4 + np.uint8(80 * (n % 3))))
    layouts.init(source := layouts.write(tmp_path / "set", shades))
    said = subprocess.check_output(
        [WGAN, "inspect", "-c", f"{source}.yaml", "--out", "sheet.png"], cwd=tmp_path, text=True
    )
    assert "data.label_level is -1, because only this level of folders can tell the images apart." in said
    rows = np.stack(np.split(np.asarray(Image.open(tmp_path / "sheet.png")), 3))
    assert [int(row[:, -16 * 32 :].mean()) // 80 for row in rows] == [0, 1, 2]
    assert all(row[:, : -16 * 32].min() < 100 for row in rows)  # The caption's ink.


def test_a_namesake_in_another_class_does_not_stand_for_a_missing_size(tmp_path):
    files = each_photo(
        80,
        lambda n, photo: (f"small/{KINDS[n % 2]}/{n // 2}.png", resized(photo, 32)),
        lambda n, photo: n != 33 and (f"large/{KINDS[n % 2]}/{n // 2}.png", photo),
        side=64,
    )
    message, _ = layouts.readings(lambda: layouts.init(layouts.write(tmp_path / "set", files)))
    assert "copies in other sizes" in message
