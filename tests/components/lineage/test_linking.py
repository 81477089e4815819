"""A local store, as TFX leaves it when a step is stopped. tests/end_to_end has the lineage of whole runs."""

import shutil

import pytest
import stored
from ml_metadata.metadata_store import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from wgan import pipeline
from wgan.components.lineage import linking, local_store
from wgan.components.store.root import Root


def client(root):
    return MetadataStore(mlmd.ConnectionConfig(sqlite={"filename_uri": Root(str(root)).metadata}))


def push_without_a_pushed_model(root, name):
    """Returns the URI of the run's Model artifact."""
    uri = f"{root}/artifacts/{name}/Trainer/model/1"
    served = stored.push(model := stored.model(f"{uri}/Format-Serving", name.encode()), root / "serving")
    stored.finished(Root(str(root)), served.card.run_id, "pushed", "", model=model)
    store = client(root)
    kinds = [store.put_artifact_type(mlmd.ArtifactType(name=kind)) for kind in ("Model", "PushedModel")]
    store.put_artifacts([mlmd.Artifact(type_id=kinds[0], uri=uri, state="LIVE")])
    return uri


def models_of(root, version):
    with local_store.opened(Root(str(root))) as store:
        return [each.uri for each in store.maker(store.pushed_model(version)).inputs if each.kind == "Model"]


def test_versions_that_no_step_recorded_are_added_once(tmp_path):
    first, second = (push_without_a_pushed_model(tmp_path, name) for name in "ab")
    pipeline.rollback(stored.settings(tmp_path))
    linking.update(stored.settings(tmp_path))
    assert [models_of(tmp_path, version) for version in (1, 2, 3)] == [[first], [second], [first]]
    assert len(client(tmp_path).get_artifacts_by_type("PushedModel")) == 3


def test_another_model_under_an_old_number_is_not_taken_for_the_old_one(tmp_path):
    push_without_a_pushed_model(tmp_path, "a")
    linking.update(settings := stored.settings(tmp_path))
    shutil.rmtree(tmp_path / "serving")
    for name in (b"theirs", b"their next"):
        stored.push(stored.model(tmp_path / "other", name), settings.destination)
    pipeline.rollback(settings)
    assert len(client(tmp_path).get_artifacts_by_type("PushedModel")) == 1


@pytest.mark.parametrize(("moved", "state"), [(False, mlmd.Artifact.DELETED), (True, mlmd.Artifact.LIVE)])
def test_removed_artifacts_are_marked_but_not_those_of_a_root_that_moved(tmp_path, moved, state):
    uri = push_without_a_pushed_model(root := tmp_path / "root", "a")
    root = root.rename(tmp_path / "moved") if moved else root
    shutil.rmtree(uri, ignore_errors=True)
    linking.update(stored.settings(root))
    assert client(root).get_artifacts_by_uri(uri)[0].state == state


def test_a_damaged_store_does_not_stop_a_rollback(tmp_path, heard):
    for name in "ab":
        push_without_a_pushed_model(tmp_path, name)
    (tmp_path / "metadata.sqlite").write_bytes(b"\xff" * 5000)
    assert pipeline.rollback(stored.settings(tmp_path)).version == 3
    assert "metadata.sqlite cannot be read" in heard[-1].text
