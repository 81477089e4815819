"""Vertex ML Metadata, in which Vertex Pipelines records every step and artifact of the project's region."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from google.api_core import exceptions

from wgan.components.cloud import api
from wgan.runtime import files
from wgan.runtime.values import digest
from wgan.schemas.records.lineage import Artifact, Execution
from wgan.schemas.settings.sections import Settings

RETRY_SECONDS = 20


@contextlib.contextmanager
def opened(settings: Settings) -> Iterator["VertexStore"]:
    with api.explaining_errors("update Vertex ML Metadata"):
        yield VertexStore(settings)


class VertexStore:
    def __init__(self, settings: Settings) -> None:
        self._client, self._destination = api.client(settings.vertex, "Metadata"), settings.destination
        self._parent = f"{settings.vertex.parent}/metadataStores/default"
        self._options = api.retry_options(RETRY_SECONDS)

    def plan(self, run_id: str) -> Artifact | None:
        return self._newest("metadata.run_id.string_value", run_id)

    def pushed_model(self, version: int) -> Artifact | None:
        """Searches by folder, since other roots share the store. Ignores a half-written artifact that has no maker."""
        found = self._newest("metadata.pushed_destination.string_value", files.join(self._destination, str(version)))
        return found if found and self.maker(found) else None

    def model(self, uri: str) -> Artifact | None:
        return self._newest("uri", uri)

    def maker(self, artifact: Artifact) -> Execution | None:
        near = self._client.query_artifact_lineage_subgraph({"artifact": artifact.id, "max_hops": 1}, **self._options)
        for made in near.events:
            if made.type_.name == "OUTPUT" and made.artifact == artifact.id:
                step = self._client.query_execution_inputs_and_outputs(execution=made.execution, **self._options)
                names = {event.artifact for event in step.events if event.type_.name == "INPUT"}
                return Execution(made.execution, [_artifact(each) for each in step.artifacts if each.name in names])
        return None

    def add_inputs(self, execution: Execution, inputs: Mapping[str, Artifact]) -> None:
        self._add_events(str(execution.id), inputs, {})

    def add_pushed_model(
        self, step: str, inputs: Mapping[str, Artifact], uri: str, properties: Mapping[str, Any]
    ) -> None:
        """Needs three API calls. The ids are fixed, so that a retry completes what a failed attempt began."""
        key = f"wgan-{step.lower()}-{digest(uri, properties)}"
        kind = {"display_name": "pushed_model", "schema_title": "tfx.PushedModel"}
        artifact = {"uri": uri, "state": "LIVE", "metadata": dict(properties), **kind}
        execution = {"display_name": step, "schema_title": "system.ContainerExecution", "state": "COMPLETE"}
        with contextlib.suppress(exceptions.AlreadyExists):
            request = {"parent": self._parent, "artifact": artifact, "artifact_id": key}
            self._client.create_artifact(request, **self._options)
        with contextlib.suppress(exceptions.AlreadyExists):
            request = {"parent": self._parent, "execution": execution, "execution_id": key}
            self._client.create_execution(request, **self._options)
        # As the service spells it, with the project's number.
        store = str(next(iter(inputs.values())).id).partition("/artifacts/")[0]
        pushed = Artifact(f"{store}/artifacts/{key}", "PushedModel", uri, properties)
        self._add_events(f"{store}/executions/{key}", inputs, {"pushed_model": pushed})

    def _add_events(self, execution: str, inputs: Mapping[str, Artifact], outputs: Mapping[str, Artifact]) -> None:
        edges = [
            {"artifact": artifact.id, "type_": kind, "labels": {"name": name}}
            for kind, artifacts in (("INPUT", inputs), ("OUTPUT", outputs))
            for name, artifact in artifacts.items()
        ]
        self._client.add_execution_events({"execution": execution, "events": edges}, **self._options)

    def _newest(self, field: str, value: str) -> Artifact | None:
        query = {"filter": f"{field} = {json.dumps(value, ensure_ascii=False)}", "order_by": "create_time desc"}
        found = self._client.list_artifacts({"parent": self._parent, "page_size": 1, **query}, **self._options)
        return next(map(_artifact, found), None)


def _artifact(message: Any) -> Artifact:
    return Artifact(message.name, message.schema_title.removeprefix("tfx."), message.uri, dict(message.metadata or {}))
