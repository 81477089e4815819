"""Sources and stores under gs://."""

import shutil

import made
import pytest
import stored

from wgan import pipeline
from wgan.components.example_gen.sources import listing, storage
from wgan.components.store import versions
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError

IMAGES = made.pictures(20)


def test_every_kind_of_source(bucket, tmp_path):
    folder = made.folder(tmp_path / "photos", IMAGES)
    made.write(folder / "cat/.DS_Store", b"x")
    made.folder(tmp_path / "photos-old", made.pictures(2, seed=1))
    rows = "".join(f"photos/{path.parent.name}/{path.name},{path.parent.name}\n" for path in folder.rglob("*.png"))
    made.write(tmp_path / "list.csv", rows.encode())
    for kind in ("zip", "gztar"):
        shutil.make_archive(tmp_path / "a", kind, folder)
    bucket.fill(tmp_path, "top")
    listing.list_collection(made.settings("gs://bucket/top/photos"))
    assert bucket.downloads == []
    for name in ["photos", "a.zip", "a.tar.gz", "list.csv"]:
        assert made.Taken(f"gs://bucket/top/{name}").found == made.expected(IMAGES, ("cat", "dog"))
    with pytest.raises(WganError, match="gs://bucket/missing holds no files"):
        made.Taken("gs://bucket/missing")


def test_a_picture_is_fetched_once_a_large_file_in_parts_and_a_removed_one_is_known(bucket, monkeypatch):
    bucket.objects["a"] = content = bytes(range(250))

    def look_and_read():
        with storage.opened("gs://bucket/a") as stream:
            stream.read(10)
            stream.seek(0)
            return stream.read()

    assert (look_and_read(), bucket.downloads) == (content, ["a"])
    monkeypatch.setattr(storage, "CHUNK_BYTES", 100)
    assert look_and_read() == content
    bucket.objects.clear()
    with pytest.raises(FileNotFoundError):
        look_and_read()


def test_a_push_that_is_cut_short_is_not_served_and_its_number_is_not_reused(bucket, tmp_path, monkeypatch):
    destination, copy = "gs://bucket/serving", files.copy
    stored.push(stored.model(tmp_path / "a", b"a"), destination)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(files, "copy", lambda source, target: 1 / 0 if "weights" in target else copy(source, target))
        stored.push(stored.model(tmp_path / "b", b"b"), destination)
    assert versions.champion(destination).version.number == 1
    assert stored.push(stored.model(tmp_path / "b", b"b"), destination).version.number == 3


def test_rollback_the_registry_and_cleaning(vertex, bucket, settings, tmp_path):
    chosen = settings("vertex.registry=yes", "vertex.serving_image=serving", "keep.versions=2").on_vertex()
    for name in "abcde":
        stored.push(stored.model(tmp_path / name, name.encode()), chosen.destination)
    bucket.objects["root/serving/1/notes.txt"] = b"mine"
    assert [pipeline.rollback(chosen).restores for _ in range(2)] == [4, 3]
    first, second = (request for method, request in vertex.calls if method == "UploadModel")
    assert second.parent_model == f"{first.parent}/models/{first.model_id}"
    assert list(second.model.version_aliases) == ["version-7", "default"]
    pipeline.clean(chosen)
    assert [card.version for card in pipeline.history(chosen).versions] == [7, 6, 5, 4, 3, 2]
    assert [name for name in bucket.names("root/serving/1") if not name.endswith("/")] == ["root/serving/1/notes.txt"]


def test_check_looks_at_the_bucket_and_the_api(vertex, bucket, settings, tmp_path):
    bucket.fill(made.folder(tmp_path / "photos", IMAGES), "images")
    before = dict(bucket.objects)
    assert pipeline.check(settings(), vertex=True).problems == ()
    assert bucket.objects == before
    vertex.fail("ListPipelineJobs", "PERMISSION_DENIED")
    [problem] = pipeline.check(settings(), vertex=True).problems
    assert "roles/aiplatform.user" in problem
