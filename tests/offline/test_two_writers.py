"""A push and a rollback on one bucket."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import serving
import stored

from wgan import pipeline
from wgan.components.store import lock, versions
from wgan.components.store.root import Root
from wgan.runtime import bucket as storage
from wgan.runtime import files
from wgan.runtime.errors import WganError

ROOT = Root("gs://bucket/root")


def test_the_push_lock_has_one_holder_at_a_time(bucket):
    files.write("gs://bucket/count", b"0")

    def add_one(_):
        with lock.for_push(ROOT):
            files.write("gs://bucket/count", b"%d" % (int(files.read("gs://bucket/count")) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(12)))
    assert bucket.objects == {"count": b"12"}


def test_a_rollback_waits_for_a_push_and_then_undoes_it(bucket, settings, heard, tmp_path):
    chosen = settings().on_vertex()
    for name in "ab":
        stored.push(stored.model(tmp_path / name, name.encode()), chosen.destination)
    with lock.for_push(ROOT):
        (rollback := threading.Thread(target=pipeline.rollback, args=[chosen])).start()
        serving.wait_for(lambda: any("Waiting for" in event.text for event in heard))
        stored.push(stored.model(tmp_path / "c", b"c"), chosen.destination)
    rollback.join()
    served = versions.champion(chosen.destination).card
    assert (served.version, served.restores) == (4, 2)


def test_a_killed_holders_lock_lapses_and_a_late_holder_leaves_its_successors_lock(bucket):
    bucket.objects["root/push.lock"] = b"from long ago"
    with lock.for_push(ROOT):
        bucket.objects["root/push.lock"] = b"a successor's"
    assert bucket.objects == {"root/push.lock": b"a successor's"}


def test_an_upload_whose_answer_was_lost_is_not_taken_for_another_writers(bucket):
    for _ in range(2):
        storage.create("gs://bucket/a", b"ours")
    with pytest.raises(FileExistsError):
        storage.create("gs://bucket/a", b"theirs")
    assert bucket.objects == {"a": b"ours"}


def test_two_writers_never_share_a_versions_folder(bucket, tmp_path):
    first = stored.push(stored.model(tmp_path / "a", b"a"), "gs://bucket/serving")
    before = dict(bucket.objects)
    with pytest.raises(WganError, match="has just written gs://bucket/serving/1"):
        card = first.card.model_copy(update={"digest": "other"})
        versions.publish(stored.model(tmp_path / "b", b"b"), card, "gs://bucket/serving")
    assert bucket.objects == before
