"""Masks and depth maps, as data sets lay them out."""

import layouts
import made
import numpy as np
import pytest
from layouts import KINDS, each_photo, evenly, mask, write
from sklearn.datasets import load_digits


def depth(photo):
    return 5000 + photo[..., 0].astype(np.uint16) * 100


LAYOUTS = {
    "suffix": (lambda n, p: (f"{n}.jpg", p), lambda n, p: (f"{n}_mask.png", mask(p, 8))),
    "prefix": (lambda n, p: (f"img_{n}.png", p), lambda n, p: (f"gt_{n}.png", mask(p))),
    "same-stem": (lambda n, p: (f"Imgs/{n}.jpg", p), lambda n, p: (f"Imgs/{n}.png", mask(p))),
    "voc": (
        lambda n, p: (f"JPEGImages/{n}.jpg", p),
        lambda n, p: (f"SegmentationClass/{n}.png", mask(p)) if n % 3 else None,
        lambda n, p: (f"SegmentationObject/{n}.png", 255 - mask(p)) if n % 3 else None,
    ),
    "cityscapes": (
        lambda n, p: (f"left/ulm/ulm_{n:06}_leftImg8bit.png", p),
        lambda n, p: (f"fine/ulm/ulm_{n:06}_gtFine_labelIds.png", mask(p, 8)),
    ),
    "folder-for-each": (lambda n, p: (f"{n}/photo.png", p), lambda n, p: (f"{n}/outline.png", mask(p))),
    "folders-for-each": (lambda n, p: (f"s{n}/a/x{n}.png", p), lambda n, p: (f"s{n}/b/y{n * 7 + 99}.png", mask(p))),
    "many-classes": (lambda n, p: (f"{n % 6}/Imgs/a_{n}.jpg", p), lambda n, p: (f"{n % 6}/Imgs/a_{n}.png", mask(p))),
    "depth": (lambda n, p: (f"rgb/{n}.png", p), lambda n, p: (f"depth/{n}.png", depth(p))),
}


@pytest.mark.parametrize("name", ["set", "set.zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_companions_are_left_out_with_or_without_init_and_are_no_classes(tmp_path, layout, name):
    files = each_photo(60, *LAYOUTS[layout])
    source = write(tmp_path / name, files)
    chosen, after_init = layouts.init(source)
    for report in (layouts.inspect(source), after_init):
        assert (report.used, report.left_out, report.skipped) == (60, len(files) - 60, ())
    assert (chosen["data.conditional"], chosen["data.channels"]) == (False, 3)
    assert "pairs with" in layouts.inspect(source).reading[0]


def test_masks_in_each_class_leave_the_classes_as_they_are(tmp_path):
    files = each_photo(
        60, lambda n, p: (f"{KINDS[n % 3]}/Imgs/{n}.jpg", p), lambda n, p: (f"{KINDS[n % 3]}/Imgs/{n}.png", mask(p))
    )
    assert layouts.init(write(tmp_path / "set", files))[1].labels == evenly(KINDS, 20)


@pytest.mark.parametrize(
    "names",
    [
        (
            lambda n, p: (f"{'train' if n < 60 else 'test'}/{n}.png", p),
            lambda n, p: (f"{'train' if n < 60 else 'test'}annot/{n}.png", mask(p, 8)),
        ),
        (
            lambda n, p: (f"train/good/{n}.png" if n < 60 else f"test/{KINDS[n % 2]}/{n - 60}.png", p),
            lambda n, p: (f"ground_truth/{KINDS[n % 2]}/{n - 60}_mask.png", mask(p)) if n >= 60 else None,
        ),
    ],
    ids=["beside-each-split", "of-the-test-photos"],
)
def test_masks_are_neither_trained_on_nor_held_out(tmp_path, names):
    source = write(tmp_path / "set", each_photo(90, *names))
    for report in (layouts.inspect(source), layouts.init(source)[1]):
        assert (report.used, report.train, report.held_out) == (90, 60, 30)


@pytest.mark.parametrize(
    "names",
    [
        (lambda n, p: (f"a/{n}.png", p), lambda n, p: (f"b/{n}.png", 255 - p[..., 1])),
        (lambda n, p: (f"a/{n}.png", p), lambda n, p: (f"c/{n}.png", 255 - p), lambda n, p: (f"b/{n}.png", mask(p))),
    ],
    ids=["grey", "numbered-like-two-classes"],
)
def test_images_that_may_as_well_be_a_class_stop_the_reading_until_the_user_says(tmp_path, names):
    source = write(tmp_path / "set", files := each_photo(20, *names))
    message, (without, with_them) = layouts.readings(lambda: layouts.inspect(source))
    assert "b/0.png pairs with a/0.png" in message
    assert layouts.inspect(source, *without).used == len(files) - 20
    assert layouts.inspect(source, *with_them).used == len(files)


def test_a_pattern_that_would_also_leave_out_photos_is_asked_about(tmp_path):
    files = each_photo(60, *LAYOUTS["same-stem"]) | {"Imgs/last.png": layouts.photos(1, seed=1)[0]}
    layouts.readings(lambda: layouts.inspect(write(tmp_path / "set", files)))


def test_patterns_of_the_users_own_do_not_let_masks_in(tmp_path):
    source = write(tmp_path / "set", each_photo(20, *LAYOUTS["suffix"]))
    assert layouts.inspect(source, "data.include=*").used == 20
    assert layouts.inspect(source, "data.exclude=7.jpg").used == 19
    written, report = layouts.init(source, "data.exclude=7.jpg")
    assert (written["data.exclude"], report.used) == (["7.jpg", "*_mask.png"], 19)
    assert layouts.inspect(source, "data.include=*_mask.png", "data.range=[0, 7]").used == 20


def test_classes_that_are_numbered_alike_are_not_each_others_masks(tmp_path):
    digits = load_digits()
    files = {
        f"{digit}/{n}.png": np.kron(image * 15, np.ones((4, 4))).astype(np.uint8)
        for digit in range(10)
        for n, image in enumerate(digits.images[digits.target == digit][:10])
    }
    assert layouts.inspect(write(tmp_path / "digits", files)).labels == evenly("0123456789", 10)
    files = each_photo(60, lambda n, p: (f"{KINDS[n % 3]}/{n // 3}.jpg", p))
    assert layouts.inspect(write(tmp_path / "photos", files)).labels == evenly(KINDS, 20)


def test_masks_that_arrive_later_are_skipped_as_bad_files(tmp_path):
    source = write(tmp_path / "set", each_photo(20, LAYOUTS["suffix"][0]))
    before = made.Taken(source)
    write(source, each_photo(6, LAYOUTS["suffix"][1]))
    after = made.Taken(source, before.split_history)
    assert after.found == before.found
    assert [(item.bad, "*_mask.png" in item.reason) for item in after.ingest_report.skipped] == [(True, True)] * 6
