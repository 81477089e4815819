import functools
import json

import generators
import made
import numpy as np
import pytest
import stored
from commands import wgan
from generators import LABELS, levels_apart
from PIL import Image, ImageSequence

from wgan import pipeline

pytestmark = pytest.mark.xdist_group("generators")
generate = functools.partial(pipeline.generate, allow_copies=True)  # The model was trained on nothing.


@pytest.fixture
def settings(tmp_path):
    settings = stored.settings(tmp_path / "runs")
    stored.push(generators.shared(), settings.destination)
    return settings


@pytest.mark.slow
def test_per_class_writes_a_labelled_folder_that_we_read_back(settings, tmp_path):
    options = ["--set", "data.source=sample:digits", "--per-class", 3, "--seed", 10, "--allow-copies"]
    assert wgan(tmp_path, "generate", *options, "--out", "made")["count"] == 12
    rows = [json.loads(line) for line in (tmp_path / "made/metadata.jsonl").read_text().splitlines()]
    labels, seeds = [row["label"] for row in rows], [row["seed"] for row in rows]
    assert (labels, seeds) == (np.repeat(LABELS, 3).tolist(), [10, 14, 18, 11, 15, 19, 12, 16, 20, 13, 17, 21])
    assert {row["version"] for row in rows} == {1}
    images = np.array([Image.open(tmp_path / "made" / row["file_name"]) for row in rows])
    assert levels_apart(images, generators.images(generators.shared(), seeds, labels)) <= 1
    taken = made.Taken(tmp_path / "made", size=[10, 12], channels=3)
    assert taken.found == made.expected(images, labels)
    assert taken.ingest_report.warnings() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "seeds"),
    [
        ({"count": 1100, "seed": 4}, range(4, 1104)),
        ({"seeds": [42, 3]}, [42, 3]),
        ({"per_class": 2}, [0, 4, 1, 5, 2, 6, 3, 7]),
    ],
)
def test_an_npz_names_the_label_and_seed_of_each_image(settings, tmp_path, options, seeds):
    generate(settings, tmp_path / "a.npz", **options)
    with np.load(tmp_path / "a.npz") as arrays:
        images, labels = arrays["images"], arrays["labels"]
        assert (list(arrays), arrays["seeds"].tolist()) == (["images", "labels", "seeds"], list(seeds))
    assert set(labels) <= set(LABELS)
    assert levels_apart(images, generators.images(generators.shared(), seeds, labels)) <= 1
    if "per_class" in options:
        assert made.Taken(tmp_path / "a.npz", size=[10, 12], channels=3).found == made.expected(images, labels)


@pytest.mark.slow
def test_a_conditional_sheet_has_a_captioned_row_for_each_class(settings, tmp_path, heard):
    generate(settings, tmp_path / "a.png", count=7)
    assert any("holds 8 images, not 7" in event.text for event in heard)
    rows = np.split(np.asarray(Image.open(tmp_path / "a.png")), 4)
    for row, label in zip(rows, LABELS, strict=True):
        assert (
            levels_apart(row[3:13, -24:], np.hstack(generators.images(generators.shared(), [0, 1], [label] * 2))) <= 1
        )
    caption_ends = [np.flatnonzero((row[:, :-24] < 128).any(axis=(0, 2))).max() for row in rows]
    assert np.argsort(caption_ends).tolist() == [1, 0, 3, 2]  # By the labels' lengths on the page.


@pytest.mark.slow
def test_between_goes_from_one_seeds_image_to_the_others(tmp_path):
    model = generators.shared(classes=())
    for name in ("a.png", "a.gif", "a.npy"):
        pipeline.generate(None, tmp_path / name, between=(3, 17), count=9, model=model)
    images = np.load(tmp_path / "a.npy").astype(int)
    assert levels_apart(images[[0, -1]], generators.images(model, [3, 17])) <= 1
    assert np.abs(np.diff(images, axis=0)).mean() < np.abs(images[0] - images[-1]).mean() / 2
    np.testing.assert_array_equal(Image.open(tmp_path / "a.png"), np.hstack(images))
    frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(tmp_path / "a.gif"))]
    assert levels_apart(frames, images) <= 8  # A GIF has 256 colours.
    with pytest.raises(pipeline.SettingsError, match=r"trained with data\.conditional"):
        pipeline.generate(None, tmp_path / "out", per_class=1, model=model)


@pytest.mark.slow
def test_truncation_scales_the_latents(settings, tmp_path):
    generate(settings, tmp_path / "a.npy", count=3, label="shoes", truncation=0.4)
    expected = generators.truncated_images(generators.shared(), range(3), ["shoes"] * 3, 0.4)
    assert levels_apart(np.load(tmp_path / "a.npy"), expected) <= 1


@pytest.mark.slow
def test_the_data_card_describes_each_call_and_keeps_what_the_user_wrote(settings, tmp_path, heard):
    card = tmp_path / "made/README.md"
    generate(settings, card.parent, per_class=1)
    card.write_text(card.read_text() + "\nAsk Sam.\n")
    for _ in range(2):
        generate(settings, card.parent, per_class=2, seed=100, truncation=0.5)
    _, _, first, second = card.read_text().split("\n## ")
    assert first.startswith("4 images from version 1")
    assert all(each in first for each in ("Ask Sam.", "not tested for copies", "`<b>T-shirt/top</b>`"))
    assert "between 100 and 107, and their truncation is 0.5" in second
    assert str(tmp_path) not in card.read_text()

    card.write_text("Mine")
    generate(settings, card.parent, per_class=1)
    assert card.read_text() == "Mine"
    assert any("No data card" in event.text for event in heard)


@pytest.mark.parametrize(
    ("out", "options", "cause"),
    [
        ("a", {"per_class": 0}, "--per-class is 0"),
        ("a", {"per_class": 2, "count": 5}, "--per-class and --count"),
        ("a", {"seeds": [1], "seed": 5}, "--seeds and --seed"),
        ("a", {"seeds": []}, "at least one"),
        ("a", {"seeds": [1, 2.5]}, "has 2.5"),
        ("a", {"seeds": [2**63]}, "a seed is"),
        ("a.png", {"between": (1, 2), "seeds": [1]}, "--seeds and --between"),
        ("a.png", {"between": (1, 2), "count": 1}, "at least 2"),
        ("a", {"between": (1, 2)}, "strip"),
        ("a.gif", {}, "add --between"),
        ("a", {"truncation": 1.2}, "from 0 to 1"),
        ("a", {"truncation": float("nan")}, "from 0 to 1"),
        ("a", {"seeds": [1], "filter": True}, "no image that you name"),
    ],
)
def test_a_wrong_choice_of_images_is_refused_before_anything_is_written(tmp_path, out, options, cause):
    with pytest.raises(pipeline.SettingsError, match=cause):
        pipeline.generate(None, tmp_path / out, model=tmp_path, **options)
    assert not list(tmp_path.iterdir())
