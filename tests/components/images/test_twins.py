"""Copies of an image that were mirrored, shifted, cropped, exposed otherwise or saved again."""

import io

import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_digits

from wgan.components.images import gathering, listing, similarity
from wgan.components.images.decode import pixel_cache
from wgan.components.images.split_history import SplitHistory
from wgan.pipeline import load_settings
from wgan.schemas.settings.complete import CompleteSettings

PHOTOS = made.smooth_pictures(400)
OPTIONS = {"size": 48, "channels": 3}


def cropped(image, box):
    return np.asarray(Image.fromarray(image).resize((48, 48), Image.Resampling.BICUBIC, box))


def saved_again(image):
    return np.asarray(Image.open(io.BytesIO(made.encoded(np.ascontiguousarray(image), "JPEG", quality=50))))


def exposed(image, gain):
    return np.rint(image * gain).clip(0, 255).astype(np.uint8)


CHANGES = {
    "darker": lambda image: exposed(image, 0.45),
    "darker and cropped": lambda image: exposed(cropped(image, (2, 2, 46, 46)), 0.7),
    "mirrored": np.fliplr,
    "shifted": lambda image: ndimage.shift(image, (2, -3, 0), order=0, mode="nearest"),
    "cropped": lambda image: cropped(image, (2, 2, 46, 46)),
    "cropped at a corner": lambda image: cropped(image, (0, 0, 45, 45)),
    "all at once": lambda image: saved_again(np.fliplr(cropped(image, (1, 2, 45, 46)))),
}


def changed(images, change):
    return np.stack([CHANGES[change](image) for image in images])


def numbers(side):
    return {int(picture.path[-8:-4]) for picture in side}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_is_found_and_a_changed_other_image_is_not(change):
    queries = similarity.thumbnails(changed(PHOTOS[200:], change))
    found = similarity.twins(queries, similarity.thumbnails(PHOTOS[:300]), similarity.MAX_LEVELS)
    assert found.tolist() == [*range(200, 300), *[-1] * 100]


@given(st.integers(0, 100), st.integers(1, 50))
def test_twins_are_those_that_comparing_every_pair_finds(seed, count):
    random, known = np.random.default_rng(seed), made.pictures(count, 16, seed=seed)[..., 0]
    noise = random.normal(size=known.shape) * random.choice([0, 2, 3, 100], (count, 1, 1))
    queries = np.rint(random.permutation(known) + noise).clip(0, 255).astype(np.uint8)
    queries[::2] = queries[::2, :, ::-1]
    both = np.stack([known, known[:, :, ::-1]]).astype(float)
    distances = np.sqrt(np.square(queries[:, None, None] - both).mean(axis=(3, 4))).min(axis=1)
    found = similarity.twins(queries.reshape(-1, 256), known.reshape(-1, 256), 4.0)
    np.testing.assert_array_equal(found, np.where(distances.min(1) <= 4, distances.argmin(1), -1))


def test_distinct_digits_and_blank_images_are_not_aligned_into_twins():
    digits = similarity.thumbnails(15 * load_digits().images.astype(np.uint8)[..., None])
    found = similarity.twins(digits[::3], np.delete(digits, np.s_[::3], 0), similarity.tolerance(digits))
    assert (found >= 0).mean() < 0.01
    blank = np.repeat(np.uint8([[0], [100], [101]]), 256, axis=1)
    assert similarity.twins(blank[:2], blank[2:], 4.0).tolist() == [-1, 0]


def test_twins_fall_on_one_side_and_the_share_is_still_held_out(tmp_path):
    for first, images in enumerate([PHOTOS[:200], changed(PHOTOS[:200], "mirrored"), changed(PHOTOS[:200], "cropped")]):
        made.folder(tmp_path, images, first=200 * first)
    found = made.Taken(tmp_path, holdout=0.25, **OPTIONS).collection
    trained, held_out = ({number % 200 for number in numbers(side)} for side in (found.train, found.held_out))
    assert not trained & held_out
    assert (len(found.train), len(found.held_out)) == (3 * len(trained), 3 * len(held_out))
    assert len(trained | held_out) == 200
    assert 35 <= len(held_out) <= 65


def test_all_eight_exposures_of_a_scene_fall_on_one_side_and_are_scored(tmp_path):
    made.folder(tmp_path, [exposed(image, gain) for gain in np.linspace(0.4, 1, 8) for image in PHOTOS[:100]])
    found = made.Taken(tmp_path, holdout=0.25, **OPTIONS).collection
    trained, held_out = ({number % 100 for number in numbers(side)} for side in (found.train, found.held_out))
    assert not trained & held_out
    assert len(found.held_out) == 8 * len(held_out)
    assert 13 <= len(held_out) <= 37


def test_the_tiles_of_one_picture_at_two_exposures_fall_on_one_side(tmp_path):
    pictures = np.concatenate(np.split(PHOTOS[:180], 3), axis=2)
    made.folder(tmp_path, [*pictures, *exposed(pictures, 0.6)])
    found = made.Taken(tmp_path, holdout=0.3, regions=48, **OPTIONS).collection
    held_out = {int(row.path.removesuffix(row.region)[-8:-4]) % 60 for row in found.held_out}
    assert len(found.held_out) == 6 * len(held_out) > 50


def test_the_background_crops_of_one_scene_fall_on_one_side_also_after_the_cache_is_pruned(tmp_path):
    scenes = np.concatenate(np.split(PHOTOS[:180], 3), axis=2)
    source = made.folder(tmp_path / "set", [*scenes, *exposed(scenes, 0.6), PHOTOS[200], PHOTOS[201]])
    marked, deleted = (next(source.rglob(f"{number:04}.png")) for number in (120, 121))
    marked.with_suffix(".txt").write_text("0 0.5 0.5 0.2 0.2")
    options = ["data.regions=objects", "data.empty_label=good", "data.size=24", "data.channels=3", "data.holdout=0.3"]
    data = CompleteSettings.of(load_settings(None, [f"data.source={source}", *options], default_file=False)).data
    for _ in ("as decoded", "as repacked"):
        found = gathering.gather(listing.list_collection(data), data, str(tmp_path / "cache"))
        held_out = [number % 60 for row in found.held_out if (number := int(row.entry.path[-8:-4])) < 120]
        assert len(held_out) == 2 * len(set(held_out)) > 20
        deleted.unlink(missing_ok=True)
        pixel_cache.prune(found.folder, listing.list_collection(data), data.shape)


def test_pictures_that_share_one_tile_of_three_are_no_family(tmp_path):
    shared = (exposed(PHOTOS[-1], gain) for gain in np.linspace(0.6, 1, 60))
    made.folder(tmp_path, [np.hstack([PHOTOS[n], PHOTOS[n + 60], tile]) for n, tile in enumerate(shared)])
    found = made.Taken(tmp_path, holdout=0.3, regions=48, **OPTIONS).collection
    assert 20 <= len(found.held_out) <= 52


@pytest.mark.parametrize("scene", range(5))
def test_a_family_that_is_most_of_the_collection_is_trained_on(tmp_path, scene):
    made.folder(tmp_path, [*(exposed(PHOTOS[scene], gain) for gain in np.linspace(0.5, 1, 25)), *PHOTOS[10:30]])
    assert set(range(25)) <= numbers(made.Taken(tmp_path, holdout=0.5, **OPTIONS).collection.train)


@pytest.mark.parametrize("first", range(0, 20, 4))
def test_of_a_few_large_families_one_is_held_out_whole(tmp_path, first):
    made.folder(tmp_path, [exposed(image, gain) for image in PHOTOS[first:][:4] for gain in np.linspace(0.5, 1, 30)])
    found = made.Taken(tmp_path, holdout=0.1, **OPTIONS).collection
    assert len(found.held_out) == 30 * len({number // 30 for number in numbers(found.held_out)}) > 0


def test_a_twin_that_is_added_later_takes_the_side_of_its_original(tmp_path):
    first = made.Taken(made.folder(tmp_path, PHOTOS[:100]), holdout=0.3, **OPTIONS)
    made.folder(tmp_path, changed(PHOTOS[:100], "all at once"), first=100)
    later = made.Taken(tmp_path, first.split_history, holdout=0.3, **OPTIONS)
    held_out = numbers(first.collection.held_out)
    assert numbers(later.collection.held_out) == held_out | {number + 100 for number in held_out}


def test_a_twin_in_the_holdout_source_is_not_scored(tmp_path):
    test = made.folder(tmp_path / "test", [*changed(PHOTOS[:10], "all at once"), *PHOTOS[100:110]])
    taken = made.Taken(made.folder(tmp_path / "train", PHOTOS[:100]), holdout=[str(test)], **OPTIONS)
    assert numbers(taken.collection.held_out) == set(range(10, 20))
    assert [pair.path[-8:] == pair.twin[-8:] for pair in taken.ingest_report.near_duplicates] == [True] * 10


def test_the_mirror_image_of_a_deleted_training_image_is_not_held_out(tmp_path):
    history = made.Taken(made.folder(tmp_path / "a", PHOTOS[:50]), holdout=0.0, **OPTIONS).split_history.hashes_only()
    source = made.folder(tmp_path / "b", changed(PHOTOS[:100], "mirrored"))
    held_out = numbers(made.Taken(source, history, holdout=0.5, **OPTIONS).collection.held_out)
    assert min(held_out) >= 50 and len(held_out) > 15


@pytest.mark.parametrize("own_source", [False, True])
def test_twins_of_another_models_training_images_are_not_scored_and_leave_no_thumbnail(tmp_path, own_source):
    theirs = made.Taken(made.folder(tmp_path / "theirs", PHOTOS[:50]), holdout=0.0, **OPTIONS).split_history.train
    mixed = made.folder(tmp_path / "mixed", changed(PHOTOS[:100], "cropped"))
    source, holdout = (made.folder(tmp_path / "ours", PHOTOS[100:150]), [str(mixed)]) if own_source else (mixed, 0.5)
    taken = made.Taken(source, SplitHistory().trained_on([theirs]), holdout=holdout, **OPTIONS)
    held_out = numbers(taken.collection.held_out)
    assert min(held_out) >= 50 and len(held_out) > 15
    assert len(taken.split_history.train.thumbnails) == len(taken.train)
    assert set(theirs.hashes) < set(taken.split_history.train.hashes)


@pytest.mark.parametrize("first", [0, 100, 200])
def test_every_class_gets_held_out_images_with_their_twins_and_no_image_changes_sides(tmp_path, first):
    def add(images, label, number):
        made.folder(tmp_path, [*images, *changed(images, "darker")], [label], first=number)

    options, photos = {**OPTIONS, "holdout": 0.05, "conditional": True}, PHOTOS[first:]
    add(photos[:60], "large", 0)
    before = made.Taken(tmp_path, **options)
    for place in range(8):
        add(photos[60 + 4 * place :][:4], f"small{place}", 1000 + 8 * place)
    found = made.Taken(tmp_path, before.split_history, **options).collection
    assert {row.label for row in found.held_out} == {row.label for row in found.train} >= {"small0", "small7"}
    assert all(row.side != "near-duplicate" for row in found.used)
    assert {number for number in numbers(found.held_out) if number < 1000} == numbers(before.collection.held_out)
