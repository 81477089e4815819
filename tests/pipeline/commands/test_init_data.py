"""What `wgan init` makes of data sets as they are distributed, judged by what a run would then read."""

import made
import numpy as np
import pytest
from made import expected

from wgan import pipeline
from wgan.components.images import examining
from wgan.components.store import choosing
from wgan.pipeline.commands import check

IMAGES = made.pictures(90)
KINDS = ("cat", "dog", "owl")


def started(source, tmp_path, *overrides):
    written = pipeline.init(source, tmp_path / "p.yaml", tpu="v5e-1", overrides=overrides, overwrite=True)
    settings = pipeline.load_settings(written.path)
    chosen = settings.data.model_dump(exclude={"source"})
    return written, settings, made.Taken(list(settings.data.source), **chosen)


@pytest.mark.parametrize("name", ["set", "set.zip", "set.tar"])
@pytest.mark.parametrize("layout", ["all/{split}/{kind}", "seg_{split}/seg_{split}/{kind}", "{kind}/{split}2017"])
def test_a_test_split_is_never_trained_on(tmp_path, name, layout):
    files = made.named(
        lambda n: layout.format(split=("train", "test")[n >= 60], kind=KINDS[n % 3]) + f"/{n}.png", IMAGES
    )
    written, settings, taken = started(made.packed(tmp_path / name, files), tmp_path)
    assert (written.images, written.labels_from, settings.data.conditional) == (60, ("the folders' names",), True)
    assert (taken.found, taken.train) == (expected(IMAGES, KINDS), set(expected(IMAGES[:60])))
    check.preflight(pipeline.load_settings(written.path, ["train.strategy=auto"]))
    assert "90 of its 90 images" in examining.try_some(choosing.complete(settings).data, [], None)


def test_a_stray_image_or_splits_in_files_do_not_put_the_test_images_in_training(tmp_path):
    files = made.named(lambda n: f"{'train' if n < 60 else 'val'}/{n}.png" if n else "cover.png", IMAGES)
    assert started(made.packed(tmp_path / "a.zip", files), tmp_path)[2].train == set(expected(IMAGES[:60]))
    (tmp_path / "b").mkdir()
    for name, images in {"train-0": IMAGES[:30], "train-1": IMAGES[30:60], "test-0": IMAGES[60:]}.items():
        np.save(tmp_path / f"b/{name}.npy", images)
    assert started(tmp_path / "b", tmp_path)[2].train == set(expected(IMAGES[:60]))


def test_only_the_test_splits_with_classes_are_held_out(tmp_path):
    files = made.named(
        lambda n: f"{('train', 'val')[n >= 60]}/{KINDS[n % 3]}/{n}.png" if n < 80 else f"test/{n}.png", IMAGES
    )
    written, _, taken = started(made.packed(tmp_path / "a.zip", files | {"train.csv": "a,b"}), tmp_path)
    assert "train.csv: a table is read only when" in written.unused_indexes[0]
    assert (taken.train, taken.held_out) == (set(expected(IMAGES[:60])), set(expected(IMAGES[60:80])))


@pytest.mark.parametrize(
    ("values", "span"),
    [
        (4 + IMAGES.astype(np.uint16) * 40 // 255, (0, 63)),
        (IMAGES.astype(np.uint16) * 16, (0, 4095)),
        (IMAGES.astype(np.uint16) + 30000, (30000, 30255)),
        (IMAGES.astype(np.float32) * 10 - 1000, (-1000, 1550)),
        (IMAGES.astype(np.float32), (0, 255)),
        (IMAGES.astype(np.float32) / 255, None),
        (IMAGES.astype(np.uint16) * 200, None),
        (IMAGES // 2, None),
    ],
    ids=range(8),
)
def test_the_range_is_set_for_deep_pictures_that_do_not_fill_theirs(tmp_path, values, span):
    source = made.packed(tmp_path / "a", {f"{n}.tif": made.tiff(each) for n, each in enumerate(values[:20])})
    _, settings, taken = started(source, tmp_path)
    assert (settings.data.range, taken.ingest_report.used, taken.ingest_report.warnings()) == (span, 20, [])


@pytest.mark.parametrize(("levels", "colour"), [([255], "black"), ([0], "white"), ([0, 255], "gray")])
def test_the_background_is_one_on_which_the_icons_show(tmp_path, levels, colour):
    icons = [np.dstack([np.full_like(shape, levels[n % len(levels)]), shape]) for n, shape in enumerate(IMAGES[:12])]
    source = made.packed(tmp_path / "a", made.named("{}.png".format, icons))
    _, settings, taken = started(source, tmp_path, "data.channels=1")
    assert (settings.data.background, taken.ingest_report.used) == (colour, 12)


@pytest.mark.parametrize(("kind", "count"), [("TIFF", 90), ("GIF", 3)])
def test_stacks_are_taken_whole_and_animations_are_warned_of(tmp_path, heard, kind, count):
    files = {f"{n}.{kind}": made.stack(images, kind) for n, images in enumerate(np.split(IMAGES, 3))}
    written, _, taken = started(made.packed(tmp_path / "a", files), tmp_path)
    assert written.images == taken.ingest_report.used == count
    assert any("data.pages" in event.text for event in heard) == (kind == "GIF")
