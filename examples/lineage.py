"""Walks from a served version back through every model that it was trained on from, with the stock clients alone.

python examples/lineage.py ROOT VERSION                       in a local root's ML Metadata
python examples/lineage.py PROJECT REGION gs://.../VERSION    in Vertex ML Metadata
"""

import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

# Both stores answer one question: which artifact of this type did the step that made that one read?
InputOf = Callable[[Any, str], Any]


def ancestry(pushed_model: Any, input_of: InputOf) -> Iterator[tuple[Any, Any, Any]]:
    """Yields a version's Model, Examples and source, then those of its parent, and so on."""
    model = input_of(pushed_model, "Model")  # The Pusher read it, or a rollback did.
    while model:
        examples = input_of(model, "Examples")
        yield model, examples, input_of(examples, "Dataset")
        base_model = input_of(model, "Model")  # Survey's copy of the parent.
        model = input_of(base_model, "Model")


def in_ml_metadata(root: str, version: int) -> Iterator[tuple[str, str, list[str]]]:
    """Yields the URIs of each Model and its Examples, and the paths of their source."""
    from ml_metadata.metadata_store import MetadataStore
    from ml_metadata.proto import ConnectionConfig

    store = MetadataStore(ConnectionConfig(sqlite={"filename_uri": f"{root}/metadata.sqlite"}))
    types = {each.id: each.name for each in store.get_artifact_types()}

    def input_of(artifact: Any, type_name: str) -> Any:
        [step] = [
            each.execution_id for each in store.get_events_by_artifact_ids([artifact.id]) if each.type == each.OUTPUT
        ]
        read = [each.artifact_id for each in store.get_events_by_execution_ids([step]) if each.type == each.INPUT]
        return next((each for each in store.get_artifacts_by_id(read) if types[each.type_id] == type_name), None)

    pushed = {
        each.custom_properties["pushed_version"].string_value: each
        for each in store.get_artifacts_by_type("PushedModel")
    }
    for model, examples, source in ancestry(pushed[str(version)], input_of):
        yield model.uri, examples.uri, json.loads(source.custom_properties["paths"].string_value) if source else []


def in_vertex(client: Any, project: str, region: str, served_folder: str) -> Iterator[tuple[str, str, list[str]]]:
    """The same, for a MetadataServiceClient."""

    def input_of(artifact: Any, type_name: str) -> Any:
        near = client.query_artifact_lineage_subgraph({"artifact": artifact.name, "max_hops": 1})
        [step] = [
            each.execution for each in near.events if each.type_.name == "OUTPUT" and each.artifact == artifact.name
        ]
        around = client.query_execution_inputs_and_outputs(execution=step)
        read = [each.artifact for each in around.events if each.type_.name == "INPUT"]
        return next(
            (each for each in around.artifacts if each.name in read and each.schema_title == f"tfx.{type_name}"), None
        )

    store = f"projects/{project}/locations/{region}/metadataStores/default"
    [pushed] = client.list_artifacts(
        {"parent": store, "filter": f'metadata.pushed_destination.string_value = "{served_folder}"'}
    )
    for model, examples, source in ancestry(pushed, input_of):
        yield model.uri, examples.uri, json.loads(source.metadata["paths"]) if source else []


if __name__ == "__main__":
    if len(sys.argv) == 3:
        found = in_ml_metadata(sys.argv[1], int(sys.argv[2]))
    else:
        from google.cloud.aiplatform_v1 import MetadataServiceClient

        endpoint = {"api_endpoint": f"{sys.argv[2]}-aiplatform.googleapis.com"}
        found = in_vertex(MetadataServiceClient(client_options=endpoint), *sys.argv[1:])
    for model_uri, examples_uri, paths in found:
        print(f"Model     {model_uri}\nExamples  {examples_uri}\nSource    {', '.join(paths)}\n")
