"""What makes a run retrain."""

import os
import shutil
import time

import made
import numpy as np
import pytest
import stored

from wgan.components.images import listing
from wgan.components.store import surveying
from wgan.components.store.root import Root
from wgan.components.store.starting import SavedModels
from wgan.components.store.state import RootState
from wgan.schemas.records.runs import LineEnd
from wgan.schemas.settings.complete import CompleteSettings


def test_a_deep_file_added_removed_or_overwritten_with_the_same_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "SETTLING_SECONDS", 0)
    settings, images = made.settings(tmp_path / "photos"), made.pictures(12)
    made.folder(tmp_path / "photos", images[:10])
    deep = tmp_path / "photos/a/b/c/deep.bmp"

    def fingerprint():
        time.sleep(0.02)  # The file system's clock must move on.
        return listing.fingerprint(listing.list_collection(settings, str(tmp_path / "hashes.json.gz")), settings)

    first = fingerprint()
    status = made.write(deep, made.encoded(images[10], "BMP")).stat()
    added = fingerprint()
    assert fingerprint() == added
    deep.write_bytes(made.encoded(images[11], "BMP"))
    os.utime(deep, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.equal([deep.stat().st_size, deep.stat().st_mtime_ns], [status.st_size, status.st_mtime_ns]).all()
    assert len({first, added, fingerprint()}) == 3
    deep.unlink()
    assert fingerprint() == first


def test_what_counts_as_a_change_of_settings():
    def of(data=None, **sections):
        data = {"source": "a", "size": 8, "channels": 1, **(data or {})}
        return surveying.fingerprints(CompleteSettings(data=data, **sections), "").settings

    assert of() == of(schedule={"cron": "* * * * *"}) == of({"source": "b"}, root="moved") == of(train={"seed": 0})
    assert len({of(), of(train={"seed": 1}), of(evaluate={"samples": 200}), of({"holdout": 0.2})}) == 4


def pack(photos, count):
    made.packed(photos / "more.zip", made.named(lambda n: f"{n}.png", made.pictures(count, seed=2)))


@pytest.mark.parametrize(
    ("change", "withdrawn"),
    [
        (lambda photos: shutil.rmtree(photos / "new"), True),
        (lambda photos: (photos / "new").rename(photos / "relabelled"), True),
        (lambda photos: pack(photos, 2), True),
        (lambda photos: pack(photos, 6), False),
        (lambda photos: shutil.rmtree(photos / "old"), False),
        (lambda photos: made.folder(photos / "more", made.pictures(2, seed=3)), False),
    ],
    ids=["new-removed", "new-relabelled", "archive-shrunk", "archive-grown", "old-removed", "more-added"],
)
def test_only_files_that_were_new_to_a_worse_candidate_count_as_withdrawn(tmp_path, change, withdrawn):
    photos = made.folder(tmp_path / "photos/old", made.pictures(5)).parent
    settings = stored.settings(tmp_path / "runs", {"source": str(photos)})

    def record_files(run_id, outcome, condition):
        listing.write(listing.list_collection(settings.data), path := f"{tmp_path}/listing-{run_id}")
        stored.finished(Root(settings.root), run_id, outcome, "", line=LineEnd(condition=condition, listing=path))

    stored.push(stored.model(tmp_path / "model"), settings.destination, "1")
    record_files("1", "pushed", "sound")
    made.folder(photos / "new", made.pictures(3, seed=1))
    pack(photos, 4)
    record_files("2", "kept", "worse")
    change(photos)
    found = SavedModels.read(RootState.read(settings), None, listing.list_collection(settings.data))
    assert found.heads_files_were_withdrawn == withdrawn
