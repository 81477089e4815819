"""`generate` and `usefulness` in a root, whose training images the tests choose."""

import json

import generators
import made
import numpy as np
import pytest
import stored
from commands import wgan
from generators import levels_apart

from wgan import pipeline
from wgan.components.store.root import Root

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("generators")]
CLASSES = ("cat", "dog")


def drawn(seeds, label):
    return generators.images(generators.shared(classes=CLASSES), seeds, [label] * len(seeds))


def root_with(folder, cats, dogs):
    """A root that serves the shared model. Its held-out images are other images of that model."""
    for label, images, first in (("cat", cats, 7000), ("dog", dogs, 8000)):
        made.folder(folder / "photos", images, [label])
        made.folder(folder / "test", drawn(range(first, first + 60), label), [label])
    data = {"source": "photos", "holdout": "test", "size": [10, 12], "channels": 3, "conditional": True}
    values = {"data": data, "train": {"recipe": "fast"}, "evaluate": {"features": "random"}}
    (folder / "pipeline.yaml").write_text(json.dumps(values))
    settings = pipeline.load_settings(folder / "pipeline.yaml")
    record = stored.finished(Root(settings.root), "20260101-000000-000000", "pushed", "")
    stored.push(generators.shared(classes=CLASSES), settings.destination, record.run_id)
    return settings


@pytest.fixture
def copying_root(tmp_path):
    """Seed 2 of cat is a training image, seed 4 one mirrored, and seed 3 of dog one but for a little noise."""
    noisy = np.clip(drawn([3], "dog") + np.random.default_rng(0).integers(-1, 2, (1, 10, 12, 3)), 0, 255)
    cats = [*drawn([2, *range(1000, 1150)], "cat"), *drawn([4], "cat")[:, :, ::-1]]
    return root_with(tmp_path, cats, [*noisy.astype(np.uint8), *drawn(range(2000, 2150), "dog")])


def test_copies_are_left_out_and_later_seeds_make_up_the_count(copying_root, tmp_path):
    result = wgan(tmp_path, "generate", "--per-class", 4, "--out", "made")
    rows = [json.loads(line) for line in (tmp_path / "made/metadata.jsonl").read_text().splitlines()]
    assert [row["seed"] for row in rows] == [0, 6, 8, 10, 1, 5, 7, 9]
    assert (result["count"], result["left_out"]) == (8, {"copies": 3})
    assert "3 too like a training image" in result["messages"]
    assert "3 too like a training image" in (tmp_path / "made/README.md").read_text()


def test_a_likeness_of_a_scene_that_was_shot_many_times_is_left_out(tmp_path):
    shots = np.clip(drawn([2], "cat") + np.random.default_rng(0).normal(0, 2, (60, 10, 12, 3)), 0, 255)
    cats = [*shots.astype(np.uint8), *drawn(range(1000, 1150), "cat")]
    root_with(tmp_path, cats, drawn(range(2000, 2150), "dog"))
    wgan(tmp_path, "generate", "--per-class", 4, "--out", "made")
    seeds = [json.loads(line)["seed"] for line in (tmp_path / "made/metadata.jsonl").read_text().splitlines()]
    assert 0 in seeds and 2 not in seeds


@pytest.mark.parametrize("choice", [{"seeds": [2]}, {"seed": 2, "count": 1}])
def test_a_named_seed_is_written_with_a_warning(copying_root, tmp_path, heard, choice):
    pipeline.generate(copying_root, tmp_path / "a.npy", label="cat", **choice)
    assert levels_apart(np.load(tmp_path / "a.npy"), drawn([2], "cat")) <= 1
    assert any("you named them: 2." in event.text for event in heard)


def test_without_the_source_generate_refuses_unless_copies_are_allowed(copying_root, tmp_path, heard):
    (tmp_path / "photos").rename(tmp_path / "gone")
    with pytest.raises(pipeline.WganError, match=r"cannot be tested for copies.*photos.*--allow-copies"):
        pipeline.generate(copying_root, tmp_path / "a.npy", count=3)
    with pytest.raises(pipeline.WganError, match="cannot be read"):
        pipeline.generate(copying_root, tmp_path / "a.npy", filter=True, allow_copies=True)
    assert not (tmp_path / "a.npy").exists()
    pipeline.generate(copying_root, tmp_path / "a.npy", count=3, allow_copies=True)
    assert any("not tested for copies" in event.text and "photos" in event.text for event in heard)


def test_settings_that_cannot_be_read_are_not_taken_for_none(copying_root, tmp_path):
    (tmp_path / "pipeline.yaml").write_text("data: [")
    assert (
        "pipeline.yaml" in wgan(tmp_path, "generate", "--model", "runs/serving/1", "--out", "a.npy", status=2)["reason"]
    )


@pytest.mark.parametrize("seed", [0, 7])
def test_one_named_seed_is_one_image_although_it_is_a_copy(tmp_path, seed):
    [image] = generators.images(generators.shared(classes=CLASSES), [seed], [""])
    root_with(tmp_path, [image, *drawn(range(1000, 1150), "cat")], drawn(range(2000, 2150), "dog"))
    result = wgan(tmp_path, "generate", "--seed", seed, "--count", 1, "--out", "one.png")
    assert levels_apart(generators.decoded((tmp_path / "one.png").read_bytes()), image) <= 1
    assert (result["count"], f"you named them: {seed}." in result["messages"]) == (1, True)
    unnamed = wgan(tmp_path, "generate", "--count", 1, "--out", "other.png")
    assert unnamed["count"] == 1 and (seed or unnamed["left_out"]["copies"])  # Unnamed, seed 0 is left out.


def test_another_roots_model_is_not_said_to_be_tested(copying_root, tmp_path, heard):
    pipeline.generate(copying_root, tmp_path / "a.npy", count=3, model=generators.shared(classes=CLASSES))
    assert any("not tested for copies" in event.text for event in heard)
    assert not any("No near copy" in event.text for event in heard)


def test_the_filter_passes_no_image_of_a_model_that_is_unlike_the_real_ones(tmp_path):
    flat = np.arange(60, dtype=np.uint8)[:, None, None, None] + np.zeros((10, 12, 3), np.uint8)
    settings = root_with(tmp_path, flat, 255 - flat)
    with pytest.raises(pipeline.WganError, match=r"Only 0 of .*far from all real images"):
        pipeline.generate(settings, tmp_path / "made", per_class=2, filter=True)
    assert not (tmp_path / "made").exists()


def test_the_filter_drops_more_images_as_mislabelled_when_the_real_labels_are_swapped(tmp_path):
    cats, dogs, dropped = drawn(range(1000, 1200), "cat"), drawn(range(2000, 2200), "dog"), []
    for name, classes in (("right", (cats, dogs)), ("swapped", (dogs, cats))):
        root_with(tmp_path / name, *classes)
        result = wgan(tmp_path / name, "generate", "--per-class", 30, "--filter", "--out", "a.npz")
        dropped.append(result["left_out"]["mislabelled"])
    assert 2 * dropped[0] < dropped[1]


def test_usefulness_fills_the_small_class_and_tests_on_the_held_out_images(tmp_path):
    root_with(tmp_path, drawn(range(1000, 1005), "cat"), drawn(range(2000, 2100), "dog"))
    result = wgan(tmp_path, "usefulness")
    assert [result[f"{name}_count"] for name in ("real", "generated", "tested")] == [105, 105, 120]
    # The generated images come from the very distribution of the real ones.
    assert result["generated"]["value"] > result["real"]["value"]
    cat, dog = (result["by_class"][label] for label in CLASSES)
    assert (cat["generated"] + dog["generated"]) / 2 == pytest.approx(result["generated"]["value"])
    assert cat["generated"] > cat["real"] and cat["tested_count"] == 60
    assert result["conclusion"].startswith("Generated images")
