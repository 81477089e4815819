import csv
import json
import os
import shutil
import subprocess
import sys

import made
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made import Taken, expected
from PIL import Image, PngImagePlugin

from wgan.components.images import gathering, listing, split
from wgan.components.images.decode import packs, pixel_cache, tasks
from wgan.components.images.split_history import SplitHistory
from wgan.runtime.errors import SettingsError, WganError

IMAGES = made.pictures(300)


def fingerprint(source, **changes):
    chosen = made.settings(source, **changes)
    return listing.fingerprint(listing.list_collection(chosen, f"{source}.hashes"), chosen)


def test_bad_files_are_listed_and_too_many_fail_the_run(tmp_path):
    made.folder(tmp_path, IMAGES[:200])
    made.write(tmp_path / "cat/half.png", made.encoded(IMAGES[200])[:70])
    made.write(tmp_path / "cat/empty.jpg", b"")
    for number in range(50):
        made.write(tmp_path / f"cat/{number}.txt", b"a caption")
    taken = Taken(tmp_path)
    assert (taken.ingest_report.found, taken.ingest_report.used) == (252, 200)
    bad = {os.path.basename(item.path): item.reason for item in taken.ingest_report.skipped if item.bad}
    assert bad.keys() == {"half.png", "empty.jpg"}
    assert "cut short" in bad["half.png"]
    assert "empty" in bad["empty.jpg"]
    gathering.require_trainable(taken.collection, taken.settings)
    with pytest.raises(WganError, match=r"2 of 202 images are unreadable or do not fit, over data.max_bad_share"):
        gathering.require_trainable(taken.collection, made.settings(tmp_path, max_bad_share=0.005))


def test_clutter_is_not_found_not_a_class_and_no_change(tmp_path):
    source = made.folder(tmp_path / "photos", IMAGES[:4])
    before = fingerprint(source)
    for name in (
        ".DS_Store",
        "cat/._a.png",
        "cat/Thumbs.db",
        "__MACOSX/a.png",
        ".ipynb_checkpoints/a.png",
        "cat/@eaDir/a.png",
    ):
        made.write(source / name, made.encoded(IMAGES[9]))
    ingest_report = Taken(source).ingest_report
    assert (ingest_report.found, ingest_report.labels) == (4, {"cat": 2, "dog": 2})
    assert fingerprint(source) == before


def test_copies_count_once_and_no_old_image_changes_split(tmp_path):
    source = made.folder(tmp_path / "photos", IMAGES[:200])
    made.write(source / "cat/copy.bmp", made.encoded(IMAGES[0], "BMP"))
    made.write(source / "cat/wrong.bmp", made.encoded(IMAGES[1], "BMP"))
    first = Taken(source, holdout=0.2)
    assert (first.ingest_report.used, first.ingest_report.duplicates) == (200, 2)
    assert [
        (os.path.basename(item.path), os.path.basename(item.twin)) for item in first.ingest_report.label_conflicts
    ] == [("0001.png", "wrong.bmp")]
    assert 25 <= len(first.held_out) <= 55

    made.folder(source, IMAGES[200:], first=200)
    (source / "cat").rename(source / "feline")
    first.split_history.write(f"{tmp_path}/splits.npz")
    for split_history, share in (
        (None, 0.2),
        (SplitHistory.read(f"{tmp_path}/splits.npz"), 0.9),
        (first.split_history, 0.0),
    ):
        later = Taken(source, split_history, holdout=share)
        assert later.ingest_report.used == 300
        assert first.train <= later.train
        assert first.held_out <= later.held_out


def test_images_that_are_saved_again_keep_their_side(tmp_path):
    photos, options = made.smooth_pictures(150), {"size": 24, "channels": 3, "holdout": 0.3}

    def names(side):
        return {os.path.basename(row.path) for row in side}

    first = Taken(made.folder(tmp_path, photos, kind="JPEG", quality=95), **options)
    again = Taken(made.folder(tmp_path, photos, kind="JPEG", quality=60), first.split_history, **options)
    assert not first.found.keys() & again.found.keys()
    assert names(again.collection.held_out) == names(first.collection.held_out)
    assert names(Taken(tmp_path, **options).collection.held_out) != names(first.collection.held_out)


def test_training_images_in_the_holdout_source_are_never_scored(tmp_path):
    photos = made.smooth_pictures(30)
    train, test = made.folder(tmp_path / "train", photos[:20]), made.folder(tmp_path / "test", photos[20:])
    options = {"size": 24, "channels": 3, "holdout": [str(test)]}
    first = Taken(train, **options)
    shutil.copy(train / "cat/0000.png", test / "cat/copied.png")
    made.write(test / "cat/resaved.jpg", made.encoded(photos[2], "JPEG"))
    (train / "cat/0004.png").rename(test / "cat/moved.png")
    later = Taken(train, first.split_history, **options)
    assert later.held_out == first.held_out
    assert len(later.held_out) == 10
    twins = {os.path.basename(item.path): os.path.basename(item.twin) for item in later.ingest_report.near_duplicates}
    assert twins == {"resaved.jpg": "0002.png", "moved.png": "its group, or an earlier run"}


def test_a_group_stays_on_one_side(tmp_path):
    for number, image in enumerate(IMAGES[:200]):
        made.write(tmp_path / f"product{number // 5}_{number % 5}.png", made.encoded(image))
    taken = Taken(tmp_path, holdout=0.3, group=r"(.*)_\d")
    held = [
        np.mean([image.tobytes() in taken.held_out for image in shots]) for shots in IMAGES[:200].reshape(40, 5, -1)
    ]
    assert set(held) == {0, 1}
    with pytest.raises(SettingsError, match="matches no image"):
        Taken(tmp_path, group="nothing")


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sets(st.integers(0, 39), min_size=2), st.floats(0, 0.9), st.booleans()), min_size=2, max_size=4
    )
)
def test_whatever_changes_no_image_is_held_out_after_being_trained_on(tmp_path_factory, runs):
    folder, split_history, trained = tmp_path_factory.mktemp("runs"), None, set()
    for present, share, grouped in runs:
        np.save(folder / "a.npy", IMAGES[sorted(present)])
        taken = Taken(folder / "a.npy", split_history, holdout=share, group=r"(\d)\]" if grouped else None)
        split_history, trained = taken.split_history, trained | taken.train
        assert not trained & taken.held_out
        assert taken.ingest_report.found == taken.ingest_report.train + taken.ingest_report.held_out == len(present)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sets(st.integers(0, 39), min_size=4), st.sampled_from([0.2, 0.6]), st.booleans()),
        min_size=1,
        max_size=3,
    )
)
def test_kept_sides_are_those_that_a_new_search_would_give(tmp_path_factory, runs):
    originals = made.smooth_pictures(20)
    twins = np.concatenate([originals, np.roll(originals, 1, axis=2)])
    folder, before = tmp_path_factory.mktemp("runs"), SplitHistory()
    for present, share, grouped in runs:
        np.save(folder / "a.npy", twins[sorted(present)])
        options = {"size": 24, "channels": 3, "holdout": share, "group": r"(\d)\]" if grouped else None}
        run = Taken(folder / "a.npy", before, folder / "cache", **options)
        assert run.ingest_report == Taken(folder / "a.npy", before, **options).ingest_report
        split.keep_sides(run.collection, run.settings, before)
        before = run.split_history
        kept, searched = (Taken(folder / "a.npy", before, cache, **options) for cache in (folder / "cache", None))
        assert (kept.held_out, kept.ingest_report) == (searched.held_out, searched.ingest_report)
        assert kept.split_history.digest() == searched.split_history.digest()


def test_files_with_the_same_content_are_rows_of_their_own(tmp_path):
    made.folder(tmp_path, IMAGES[[0, 0, 1, 2]])
    rows = Taken(tmp_path, holdout=0.0).collection.rows
    assert [(os.path.basename(row.path), row.label, row.side) for row in rows if row.key == rows[0].key] == [
        ("0000.png", "cat", "train"),
        ("0001.png", "dog", "duplicate"),
    ]


def test_reading_leaves_the_limits_of_pillow_and_csv_as_they_were(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    made.folder(tmp_path, IMAGES[:4], kind="TIFF")
    made.write(tmp_path / "list.csv", f"path,label,notes\ncat/0000.tiff,a,{'x' * 200_000}\ndog/0001.tiff,b,\n".encode())
    before = PngImagePlugin.MAX_TEXT_CHUNK, csv.field_size_limit()
    assert Taken(tmp_path / "list.csv").found == expected(IMAGES[:2], "ab")
    assert (Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK, csv.field_size_limit()) == (10, *before)


def test_listing_imports_no_reader_and_no_decoder(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES[:4])
    program = (
        f"import sys, wgan.components.images.examining, {listing.__name__} as listing; "
        "listing.list_collection(listing.DataSettings(source=sys.argv[1:])); "
        "sys.exit(sorted({'numpy', 'PIL.Image', 'pyarrow', 'h5py'} & sys.modules.keys()) or None)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path, tmp_path / "a.npz"], check=True)


def test_empty_missing_and_looping_folders(tmp_path):
    with pytest.raises(SettingsError, match=f"{tmp_path} holds no files"):
        Taken(tmp_path)
    with pytest.raises(SettingsError, match=f"{tmp_path}/gone does not exist"):
        Taken(tmp_path / "gone")
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(WganError, match=r"holds no image .*loop: a link that loops"):
        Taken(tmp_path)
    made.folder(tmp_path, IMAGES[:4])
    (tmp_path / "cat/up").symlink_to("..")
    os.mkfifo(tmp_path / "pipe")
    ingest_report = Taken(tmp_path).ingest_report
    assert (ingest_report.used, ingest_report.duplicates, len(ingest_report.skipped)) == (4, 0, 3)


def test_an_image_without_a_label_does_not_fit_a_conditional_model(tmp_path):
    made.write(made.folder(tmp_path, IMAGES[:9]) / "stray.png", made.encoded(IMAGES[9]))
    taken = Taken(tmp_path, conditional=True)
    with pytest.raises(WganError, match=r"stray\.png: it has no label"):
        gathering.require_trainable(taken.collection, taken.settings)


def test_the_fingerprint_follows_content_at_any_depth(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "SETTLING_SECONDS", 0)
    source = made.folder(tmp_path / "photos", IMAGES[:4])
    seen = [fingerprint(source)]
    deep = made.write(source / "a/b/c/d.bmp", made.encoded(IMAGES[5], "BMP"))
    seen.append(fingerprint(source))
    status = deep.stat()
    while deep.stat().st_ctime_ns == status.st_ctime_ns:
        made.write(deep, made.encoded(IMAGES[6], "BMP"))
        os.utime(deep, ns=(status.st_atime_ns, status.st_mtime_ns))
    seen.append(fingerprint(source))
    assert len(set(seen)) == 3
    deep.unlink()
    conditional = fingerprint(source, conditional=True)
    (source / "cat").rename(source / "feline")
    assert fingerprint(source) == seen[0]
    assert fingerprint(source, conditional=True) != conditional
    monkeypatch.setattr(listing.files, "sha256", None)
    assert fingerprint(source) == seen[0]


def test_our_own_folders_inside_a_source_are_left_out(tmp_path):
    made.folder(tmp_path, IMAGES[:4], ["cat", "runs"])
    assert len(listing.list_collection(made.settings(tmp_path), None, [f"{tmp_path}/runs"])) == 2


def test_a_later_run_decodes_only_what_is_new(tmp_path):
    source = made.folder(tmp_path / "photos", IMAGES[:20])
    folder = Taken(source, cache=tmp_path / "cache").collection.folder
    before = set(os.listdir(folder))
    made.folder(source, IMAGES[20:22], first=20)
    assert Taken(source, cache=tmp_path / "cache").found == expected(IMAGES[:22], ["cat", "dog"])
    [index] = [name for name in set(os.listdir(folder)) - before if name.endswith(".json")]
    assert len(tasks.read_results(f"{folder}/{index}")) == 2
    for name in before:
        if name.endswith(".pixels"):
            os.remove(f"{folder}/{name}")
    assert Taken(source, cache=tmp_path / "cache").found == expected(IMAGES[:22], ["cat", "dog"])


def test_cached_results_keep_the_form_that_stored_roots_hold(tmp_path):
    cells = [
        "[0]",
        "cat",
        1,
        2,
        30,
        20,
        [3, "fit", False, 9, 200, 0, 40, True, False, False],
        "p",
        5,
        False,
        "test",
        "g",
    ]
    result = {"key": "k", "stripe": 0, "stripes": 1, "pictures": [cells], "skipped": [["[1]", "cut short", True]]}
    result |= {"indexes": [], "labels_from": "the column y", "problem": "", "error": "", "exit_status": 1}
    [read] = tasks.read_results(str(made.write(tmp_path / "a.json", json.dumps([result]).encode())))
    [row] = read.images
    assert (row.own, row.key, row.origin, row.source_height, row.slot) == (("cat", "test", "g"), 1, 2, 30, 5)
    tasks.write_results(f"{tmp_path}/b.json", [read])
    assert json.loads((tmp_path / "b.json").read_text()) == [result]


def test_a_file_that_changes_after_the_listing_is_not_taken_under_its_old_hash(tmp_path):
    chosen = made.settings(made.folder(tmp_path / "photos", IMAGES[:4]))
    entries = listing.list_collection(chosen)
    made.write(tmp_path / "photos/cat/0000.png", made.encoded(IMAGES[9], "BMP"))
    assert "during the run" in gathering.gather(entries, chosen, f"{tmp_path}/cache").ingest_report.skipped[0].reason
    made.folder(tmp_path / "photos", IMAGES[:4])
    assert Taken(tmp_path / "photos", cache=tmp_path / "cache").found == expected(IMAGES[:4], ["cat", "dog"])

    np.save(tmp_path / "photos/more.npy", IMAGES[10:20])
    entries = listing.list_collection(chosen)
    np.save(tmp_path / "photos/more.npy", IMAGES[20:40])
    with pytest.raises(WganError, match=r"more\.npy changed during the run"):
        gathering.gather(entries, chosen, f"{tmp_path}/cache")


def test_a_holdout_inside_the_source_is_held_out_and_respects_groups(tmp_path):
    made.folder(tmp_path, IMAGES[:10], ["all"])
    np.save(tmp_path / "test.npy", IMAGES[10:20])
    assert Taken(tmp_path, holdout=[f"{tmp_path}/test.npy"]).held_out == set(expected(IMAGES[10:20]))
    grouped = Taken(tmp_path, holdout=[f"{tmp_path}/test.npy"], group=r"([0-3])(?:\.png|\])")
    assert grouped.held_out == set(expected(IMAGES[14:20]))


def test_beams_multi_process_runner_shares_even_a_single_archive(tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "a", "gztar", made.folder(tmp_path / "photos", IMAGES))
    monkeypatch.setattr(pixel_cache, "STRIPE_BYTES", 1000)
    monkeypatch.setattr(pixel_cache, "PROCESS_START_SECONDS", 0)
    monkeypatch.setattr(pixel_cache.machines, "cores", lambda: 2)
    monkeypatch.setattr(packs.PackWriter, "flush", None)  # So that only another process can succeed.
    taken = Taken(archive, cache=tmp_path / "cache", beam=True)
    assert taken.found == expected(IMAGES, ["cat", "dog"])
    assert taken.ingest_report.duplicates == 0
    assert len({row.pack for row in taken.collection.used}) == 2
