"""A local root's metadata.sqlite, through ML Metadata's own client."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any

from ml_metadata import errors
from ml_metadata.metadata_store import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from wgan.components.images.examples import TRAIN, split_folder
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.runtime.errors import WganError, describe
from wgan.schemas.records.lineage import Artifact, Execution
from wgan.schemas.records.runs import EMPTY


def require_sound(root: Root) -> None:
    """Raises if the store is damaged. ML Metadata's own errors for that name neither the file nor a remedy."""
    if not files.exists(root.metadata):
        return
    try:
        with contextlib.closing(sqlite3.connect(root.metadata)) as store:
            [finding] = store.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        finding = str(error)
    if finding != "ok":
        raise WganError(
            f"The metadata store {root.metadata} cannot be read ({finding.splitlines()[-1]}): restore it, or move it "
            "away, which loses only the lineage."
        )


@contextlib.contextmanager
def opened(root: Root) -> Iterator["LocalStore"]:
    require_sound(root)
    try:
        yield LocalStore(MetadataStore(mlmd.ConnectionConfig(sqlite={"filename_uri": root.plain().metadata})))
    except (errors.StatusError, RuntimeError) as error:
        raise WganError(f"Cannot write to {root.metadata} ({describe(error)}).") from error


class LocalStore:
    def __init__(self, client: MetadataStore) -> None:
        self._client = client
        self._kinds = {each.id: each.name for each in client.get_artifact_types()}

    def plan(self, run_id: str) -> Artifact | None:
        return self._newest("File", "run_id", run_id)

    def pushed_model(self, version: int) -> Artifact | None:
        return self._newest("PushedModel", "pushed_version", str(version))

    def model(self, uri: str) -> Artifact | None:
        return next(map(self._artifact, reversed(self._client.get_artifacts_by_uri(uri))), None)

    def maker(self, artifact: Artifact) -> Execution | None:
        for made in self._client.get_events_by_artifact_ids([artifact.id]):
            if made.type == made.OUTPUT:
                events = self._client.get_events_by_execution_ids([made.execution_id])
                inputs = self._client.get_artifacts_by_id(
                    [each.artifact_id for each in events if each.type == each.INPUT]
                )
                return Execution(made.execution_id, list(map(self._artifact, inputs)))
        return None

    def add_inputs(self, execution: Execution, inputs: Mapping[str, Artifact]) -> None:
        self._client.put_events(
            [_event(name, "INPUT", artifact_id=each.id, execution_id=execution.id) for name, each in inputs.items()]
        )

    def add_pushed_model(
        self, step: str, inputs: Mapping[str, Artifact], uri: str, properties: Mapping[str, Any]
    ) -> None:
        kind = self._client.put_execution_type(mlmd.ExecutionType(name=f"wgan.{step}"))
        values = {
            name: mlmd.Value(string_value=value) if isinstance(value, str) else mlmd.Value(int_value=value)
            for name, value in properties.items()
        }
        fields = {"type_id": self._client.get_artifact_type("PushedModel").id, "uri": uri, "state": "LIVE"}
        edges: list[tuple[Any, mlmd.Event]] = [
            (None, _event(name, "INPUT", artifact_id=each.id)) for name, each in inputs.items()
        ]
        edges += [(mlmd.Artifact(custom_properties=values, **fields), _event("pushed_model", "OUTPUT"))]
        self._client.put_execution(mlmd.Execution(type_id=kind, last_known_state="COMPLETE"), edges, [])

    def mark_deleted(self, folder: str) -> None:
        """Gives the state DELETED to the artifacts in `folder` whose files retention has removed. Their lineage stays.

        Artifacts outside `folder` are left alone: they date from before the root was moved, or from another mount.
        """
        live = [
            each
            for each in self._client.get_artifacts()
            if each.state == each.LIVE and each.uri.startswith(f"{folder}/")
        ]
        gone = [each for each in live if not self._has_files(each)]
        for artifact in gone:
            artifact.state = artifact.DELETED
        self._client.put_artifacts(gone)

    def _has_files(self, artifact: mlmd.Artifact) -> bool:
        """Examples and models are removed before the rest of their run."""
        kind = self._kinds[artifact.type_id]
        if kind == "Examples":
            return bool(files.names(split_folder(artifact.uri, TRAIN)))
        if kind == "Model" and EMPTY not in artifact.custom_properties:
            return files.is_folder(artifact.uri) and any(files.walk(artifact.uri))
        return files.exists(artifact.uri)

    def _newest(self, kind: str, name: str, value: str) -> Artifact | None:
        found = map(self._artifact, self._client.get_artifacts_by_type(kind))
        return max(
            (each for each in found if each.properties.get(name) == value), key=lambda each: each.id, default=None
        )

    def _artifact(self, message: mlmd.Artifact) -> Artifact:
        values = message.custom_properties.items()
        properties = {name: getattr(value, kind) for name, value in values if (kind := value.WhichOneof("value"))}
        return Artifact(message.id, self._kinds[message.type_id], message.uri, properties)


def _event(key: str, kind: str, **ids: int | str) -> mlmd.Event:
    """Returns an event with the path that TFX gives the first artifact of a channel."""
    return mlmd.Event(type=kind, path={"steps": [{"key": key}, {"index": 0}]}, **ids)
