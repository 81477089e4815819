"""Mirrors the served version in Vertex's Model Registry."""

from typing import Any

from google.api_core import exceptions

from wgan.components.store import versions
from wgan.components.vertex_api import api
from wgan.schemas.records.runs import Metrics
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events


def synchronise(settings: Settings) -> None:
    """Registers the served version as the default, if it is missing. A later run thus makes up for a failure."""
    from google.cloud.aiplatform_v1 import Model

    vertex = settings.vertex
    if not (settings.is_on_vertex and vertex.registry) or (served := versions.champion(settings.destination)) is None:
        return
    model_id = f"wgan-{settings.name[:40]}-{api.root_label(vertex)}"
    name, alias = f"{vertex.parent}/models/{model_id}", f"version-{served.version.number}"
    with api.explaining_errors(f"add version {served.version.number} to the Model Registry"):
        client = api.client(vertex, "Model")
        if _exists(client, f"{name}@{alias}"):
            return
        model = Model(
            display_name=settings.name,
            artifact_uri=served.folder,
            container_spec={"image_uri": vertex.serving_image},
            version_aliases=[alias, "default"],
            version_description=Metrics.of(served.card.scores).model_dump_json(exclude_none=True),
            **api.common_fields(vertex, run=served.card.run_id),
        )
        place = {"parent_model": name} if _exists(client, name) else {"model_id": model_id}
        request = {"parent": vertex.parent, "model": model, "service_account": vertex.service_account, **place}
        client.upload_model(request, timeout=api.CALL_SECONDS).result(timeout=1800)
    events.note(f"Registered {name}@{alias}.")


def _exists(client: Any, name: str) -> bool:
    try:
        client.get_model(name=name, **api.retry_options())
    except exceptions.NotFound:
        return False
    return True
