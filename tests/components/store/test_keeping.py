"""A root keeps its reading, and one of an earlier release gets the reading that its model had."""

import shutil
import tempfile
from pathlib import Path
from unittest import mock

import layouts
import made
import pytest
import steps
import stored
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import KINDS, each_photo, evenly, mask, photos, write

from wgan import pipeline
from wgan.components import survey
from wgan.components.images import gathering, listing
from wgan.components.images.split_history import SplitHistory
from wgan.components.store import choosing
from wgan.components.store.root import Root
from wgan.runtime.errors import WganError
from wgan.schemas.records.runs import CARD_FILE, Layout, Plan, RunFlags, new_run_id
from wgan.schemas.settings.complete import CompleteSettings

CLASSES = "data.conditional=true"
SIZE = ("data.size=8", "data.channels=1")
PHOTOS = photos(40)


def play(written):
    """Takes the real steps of a run as far as the split, and returns its plan and its collection."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(survey, "_check_before_reading"):
        artifacts, root = steps.Artifacts(Path(folder)), Root(written.root)
        train = written.train.model_copy(update={"steps": 1})
        artifacts.run(survey.Survey(written.model_copy(update={"train": train}), flags=RunFlags(), run_id=new_run_id()))
        plan = Plan.read(f"{folder}/plan/plan.json")
        shutil.copy(f"{folder}/plan/layout.json", root.layout)
    data = plan.complete_settings().data
    with made.without_beam():
        found = gathering.gather(listing.list_collection(data), data, root.cache, SplitHistory.read(root.split_history))
    found.split_history.write(root.split_history)
    stored.finished(root, plan.run_id, "kept", "")
    return plan, found


def as_read(found):
    trained = {picture.key for picture in found.train}
    return {picture.path: (picture.label, picture.key in trained) for picture in found.used}


FIRST = st.sampled_from(["{kind}/{n}.png", "{side}/{kind}/{n}.png", "{kind}/images/{n}.png", "{kind}/{side}/{n}.png"])
FOLDERS = st.lists(
    st.sampled_from(["cat", "Cat", "yak", "train", "test", "val", "images", "2024", "00001"]), max_size=3
)


@settings(max_examples=25)
@given(FIRST, st.lists(st.tuples(FOLDERS, st.booleans()), min_size=1, max_size=3), st.booleans())
def test_adding_files_never_changes_how_earlier_ones_are_read(tmp_path_factory, pattern, batches, with_index):
    names = [pattern.format(kind=KINDS[n % 2], side=("train", "test")[n >= 8], n=n) for n in range(12)]
    source = write(tmp_path_factory.mktemp("growing") / "set", dict(zip(names, PHOTOS, strict=False)))
    chosen = layouts.settings(source, CLASSES, "data.size=16", "data.max_collapsed_share=1")
    before = as_read(play(chosen)[1])
    assert [before[f"{source}/{name}"][0] for name in names] == [KINDS[n % 2] for n in range(12)]
    for batch, (folders, are_masks) in enumerate(batches):
        numbers = range(12 + 6 * batch, 18 + 6 * batch)
        new = (
            {f"{n}_m.png": mask(PHOTOS[n]) for n in range(6)} if are_masks else {f"{n}.png": PHOTOS[n] for n in numbers}
        )
        write(source.joinpath(*folders), new)
    if with_index:
        write(source, {"metadata.csv": "file_name,label\n" + "".join(f"{name},other\n" for name in names)})
    assert before.items() <= as_read(play(chosen)[1]).items()


def test_later_files_without_a_label_are_skipped_and_fail_a_run_only_past_the_share_of_bad_files(tmp_path):
    source = write(tmp_path / "set", each_photo(30, lambda n, p: (f"{KINDS[n % 3]}/{n}.png", p)))
    play(chosen := layouts.settings(source, CLASSES))
    write(source, {"stray.png": PHOTOS[30]})
    found = play(chosen)[1]
    gathering.require_trainable(found, chosen.data)
    assert [(item.path, item.bad) for item in found.ingest_report.skipped] == [(f"{source}/stray.png", True)]
    write(source, {"another.png": PHOTOS[31]})
    with pytest.raises(WganError, match=r"2 of 32 images .* do not fit.*no label"):
        gathering.require_trainable(play(chosen)[1], chosen.data)


def test_a_level_that_is_set_later_replaces_the_one_that_was_chosen(tmp_path):
    files = each_photo(12, lambda n, p: (f"{KINDS[n % 3]}/{n}.png", p))
    index = "file_name,label\n" + "".join(f"{name},{n % 2}\n" for n, name in enumerate(files))
    source = write(tmp_path / "set", files | {"metadata.csv": index})
    assert play(layouts.settings(source, CLASSES))[1].ingest_report.labels == evenly("01", 6)
    assert play(layouts.settings(source, CLASSES, "data.label_level=-1"))[1].ingest_report.labels == evenly(KINDS, 4)


def test_a_new_root_for_a_served_model_finds_the_test_split_again(tmp_path):
    source = write(tmp_path / "set", each_photo(40, lambda n, p: (f"{('train', 'test')[n >= 25]}/{n}.png", p)))
    first = choosing.complete(chosen := layouts.settings(source))
    served = stored.push(stored.model(tmp_path / "model"), chosen.destination)
    served.card.model_copy(update={"settings": first.describing_model()}).write(f"{served.folder}/{CARD_FILE}")
    assert choosing.complete(chosen).data.test_split == first.data.test_split == ("/test",)


def test_another_source_is_inspected_as_in_a_new_root(tmp_path):
    source = write(tmp_path / "set", each_photo(12, lambda n, p: (f"{KINDS[n % 3]}/{n}.png", p)))
    play(layouts.settings(source, CLASSES))
    other = write(tmp_path / "other", each_photo(12, lambda n, p: (f"{KINDS[n % 3]}/images/{n}.png", p)))
    with made.without_beam():
        report = pipeline.inspect(layouts.settings(source, CLASSES, f"data.source={other}"), as_new=True)
    assert report.labels == evenly(KINDS, 4)


def released(source, labels, reads_indexes=True, count=24):
    """Returns the settings of a root in which an earlier release pushed a model with these classes."""
    chosen = layouts.settings(source, *SIZE, *([CLASSES] if labels else []))
    served, described = (
        stored.push(stored.model(source.parent / "model"), chosen.destination),
        CompleteSettings.of(chosen, {}).describing_model(),
    )
    if not reads_indexes:
        del described["data"]["labels"]
    card = served.card
    data, stats = (
        card.data.model_copy(update={"labels": labels}),
        card.data_stats.model_copy(
            update={"classes": tuple(labels), "count": count, "sampled": count, "blank_share": 0.5}
        ),
    )
    card.model_copy(update={"settings": described, "data": data, "data_stats": stats}).write(
        f"{served.folder}/{CARD_FILE}"
    )
    stored.finished(Root(chosen.root), new_run_id(), "pushed", "")
    return chosen


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        (lambda n: f"{('Greek', 'Latin')[n % 2]}/c{n % 3}/{n}.png", evenly(["c0", "c1", "c2"], 4)),
        (lambda n: f"cat/images/{n}.png" if n % 2 else f"dog/{n}.png", evenly(["cat", "dog"], 6)),
        (lambda n: f"{KINDS[n % 2]}/{n % 3:03}/{n}.png", evenly(["cat", "dog"], 6)),
        (lambda n: f"{('cat', 'Cat')[n % 2]}/{n}.png", evenly(["Cat", "cat"], 6)),
        (lambda n: f"{('red' + chr(160) + 'cat', 'dog')[n % 2]}/{n}.png", evenly(["dog", "red\xa0cat"], 6)),
        (lambda n: f"{('train', 'test')[n > 7]}{'AB'[n % 2]}/{n}.png", evenly("AB", 6)),
    ],
)
def test_a_root_of_an_earlier_release_keeps_its_classes_where_a_new_one_would_ask(tmp_path, name, labels):
    chosen = released(write(tmp_path / "set", each_photo(12, lambda n, p: (name(n), p))), labels)
    assert play(chosen)[1].ingest_report.labels == labels
    assert Layout.read(Root(chosen.root).layout).has_reading and choosing.complete(chosen).data.test_split is None


@pytest.mark.parametrize("reads_indexes", [True, False])
def test_it_keeps_to_the_index_or_to_the_folders_as_its_release_did(tmp_path, reads_indexes):
    files = each_photo(12, lambda n, p: (f"{n % 2}/{n}.png", p))
    index = "file_name,label\n" + "".join(f"{name},{n // 6}\n" for n, name in enumerate(files))
    source = write(tmp_path / "set", files | {"metadata.csv": index})
    found = as_read(play(released(source, evenly("01", 6), reads_indexes))[1])
    assert [found[f"{source}/{name}"][0] for name in files] == [
        str(n // 6 if reads_indexes else n % 2) for n in range(12)
    ]


def test_it_keeps_labels_that_came_partly_from_an_index_and_partly_from_folders(tmp_path):
    files = each_photo(12, lambda n, p: (f"{('all', 'owl')[n >= 8]}/{n}.png", p))
    index = "file_name,label\n" + "".join(f"{n}.png,{KINDS[n % 2]}\n" for n in range(8))
    source = write(tmp_path / "set", files | {"all/metadata.csv": index})
    assert play(released(source, evenly(KINDS, 4)))[1].ingest_report.labels == evenly(KINDS, 4)


def test_it_keeps_a_lists_only_other_column(tmp_path):
    rows = "id,diagnosis\n" + "".join(f"{n}.png,{KINDS[n % 3]}\n" for n in range(12))
    source = write(tmp_path / "set", each_photo(12, lambda n, p: (f"{n}.png", p)) | {"a.csv": rows})
    assert play(released(source / "a.csv", evenly(KINDS, 4)))[1].ingest_report.labels == evenly(KINDS, 4)


def test_it_drops_the_masks_that_it_was_trained_on_once_and_says_so(tmp_path, heard):
    files = each_photo(12, lambda n, p: (f"{n}.jpg", p), lambda n, p: (f"{n}_mask.png", mask(p)))
    chosen = released(write(tmp_path / "set", files), {})
    plan, found = play(chosen)
    assert (len(found.used), plan.flags.accept_data, play(chosen)[0].flags.accept_data) == (12, True, False)
    assert any("data.exclude is *_mask.png, because 12 files that match" in event.text for event in heard)


def test_dropping_its_masks_does_not_hide_that_most_files_are_missing(tmp_path):
    files = each_photo(12, lambda n, p: (f"{n}.jpg", p), lambda n, p: (f"{n}_mask.png", mask(p)))
    assert not play(released(write(tmp_path / "set", files), {}, count=200))[0].flags.accept_data


def test_it_drops_its_masks_also_if_it_has_patterns_of_its_own(tmp_path):
    files = each_photo(12, lambda n, p: (f"{n}.jpg", p), lambda n, p: (f"{n}_mask.png", mask(p)))
    released(source := write(tmp_path / "set", files), {})
    assert len(play(layouts.settings(source, *SIZE, "data.exclude=7.jpg"))[1].used) == 11
    assert len(play(layouts.settings(source, *SIZE))[1].used) == 12
    assert len(play(layouts.settings(source, *SIZE, 'data.include=["*", "*_mask.png"]'))[1].used) == 24


def test_a_rename_that_is_set_later_is_added_to_those_that_were_chosen(tmp_path):
    files = each_photo(24, lambda n, p: (f"{('train', 'test')[n > 15]}{'AB'[n % 2]}/{n}.png", p))
    play(layouts.settings(source := write(tmp_path / "set", files), CLASSES))
    write(source, {"zebras/0.png": PHOTOS[30]})
    found = play(layouts.settings(source, CLASSES, "data.rename_labels=zebras=B"))[1]
    assert found.ingest_report.labels == {"A": 12, "B": 13}
