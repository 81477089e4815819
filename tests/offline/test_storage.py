"""Sources and stores under gs://."""

import json
import runpy
import shutil
from pathlib import Path

import made
import numpy as np
import pytest
import stored

from wgan import pipeline
from wgan.components.images import listing
from wgan.components.store import versions
from wgan.pipeline.generation import image_folder
from wgan.pipeline.generation.image_folder import Row
from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError, explain

IMAGES = made.pictures(20)

# What holds on a disk must hold in a bucket, so these files' tests run again here, with the two fixtures below.
for shared in ("runtime/test_files.py", "components/store/test_versions.py"):
    defined = runpy.run_path(str(Path(__file__).parents[1] / shared))
    globals().update({name: test for name, test in defined.items() if name.startswith("test_")})


@pytest.fixture
def folder(bucket):
    return "gs://bucket/a [b]*"


@pytest.fixture
def destination(bucket):
    return "gs://bucket/serving"


def test_a_read_a_range_and_a_write_take_one_request_each(bucket, monkeypatch):
    requests, answer = [], bucket.answer
    monkeypatch.setattr(bucket, "answer", lambda *request: requests.append(request[1]) or answer(*request))
    files.write("gs://bucket/a", b"content")
    assert (files.read("gs://bucket/a"), files.read("gs://bucket/a", 1, 2)) == (b"content", b"on")
    assert len([target for target in requests if "/bucket/o" in target]) == 3


def test_a_file_too_large_for_one_request_is_copied_whole(bucket, tmp_path):
    content = made.pictures(1, 3000).tobytes()
    files.copy(str(made.write(tmp_path / "a", content)), "gs://bucket/a")
    files.copy("gs://bucket/a", "gs://bucket/b")
    assert bucket.objects["b"] == content


def test_tensorflows_folder_objects_are_no_files_and_go_with_their_folder(bucket):
    bucket.objects.update({"a/": b"", "a/b/": b"", "a/c": b""})
    assert (files.names("gs://bucket/a"), list(files.walk("gs://bucket/a"))) == (["b", "c"], ["c"])
    files.remove("gs://bucket/a")
    assert bucket.objects == {}


def test_a_refusal_is_an_os_error_with_a_remedy_and_no_missing_file(bucket, monkeypatch):
    monkeypatch.setattr(bucket, "answer", lambda *_: (403, {"error": {"code": 403, "message": "Denied"}}))
    for function in (files.exists, files.names, files.read, files.remove, lambda path: files.write(path, b"")):
        with pytest.raises(OSError) as caught:
            function("gs://bucket/a")
        assert all(part in explain(caught.value) for part in ("403", "gs://bucket/a", "credentials"))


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
        assert made.Taken(f"gs://bucket/top/{name}", beam=True).found == made.expected(IMAGES, ("cat", "dog"))
    with pytest.raises(WganError, match="gs://bucket/missing holds no files"):
        made.Taken("gs://bucket/missing")


def test_a_picture_is_fetched_once_a_large_file_in_parts_and_a_removed_one_is_known(bucket, monkeypatch):
    bucket.objects["a"] = content = bytes(range(250))

    def look_and_read():
        with files.reading("gs://bucket/a") as stream:
            stream.read(10)
            stream.seek(0)
            return stream.read()

    assert (look_and_read(), bucket.downloads) == (content, ["a"])
    monkeypatch.setattr("wgan.runtime.bucket.CHUNK_BYTES", 100)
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
    assert "wgan vertex setup" in problem


def test_a_labelled_folder_in_a_bucket_is_added_to_and_never_replaced(bucket):
    def write(seeds, level):
        rows = [Row(f"cat/{seed}.png", "cat", seed, 1) for seed in seeds]
        image_folder.write("gs://bucket/out", rows, lambda rows: np.full((len(rows), 8, 8, 1), level, np.uint8), "")

    write([1, 2], 0)
    write([2, 3], 0)
    with pytest.raises(SettingsError, match=r"cat/3\.png exists"):
        write([3, 4], 99)
    assert bucket.names("out/") == ["out/cat/1.png", "out/cat/2.png", "out/cat/3.png", "out/metadata.jsonl"]
    assert [json.loads(line)["seed"] for line in bucket.objects["out/metadata.jsonl"].splitlines()] == [1, 2, 3]
