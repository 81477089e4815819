"""Mirrors the served version in Vertex's Model Registry."""

from typing import Any

from wgan.components.cloud import api
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.runtime import events, files
from wgan.schemas.records.job import QUICK_FILE
from wgan.schemas.records.runs import Metrics
from wgan.schemas.settings.sections import Settings
from wgan.schemas.settings.vertex import REPLY_LIMIT_VARIABLE

PORT = 8080
ALIAS_PATTERN = r"version-\d+"
MAX_REPLY_BYTES = 1_500_000  # The limit of a shared endpoint, which is the kind that vertex.deploy makes.
# Google's prebuilt images take a SavedModel's own folder, and Vertex knows their arguments and routes.
_PREBUILT = ("-docker.pkg.dev/vertex-ai/prediction/", "-docker.pkg.dev/vertex-ai-restricted/prediction/")


def resource_id(settings: Settings) -> str:
    """The id of the root's model, and of its endpoint."""
    return f"wgan-{settings.name[:40]}-{api.root_label(settings.vertex)}"


def alias(number: int) -> str:
    return f"version-{number}"


def is_prebuilt(image: str) -> bool:
    return any(part in image for part in _PREBUILT)


def takes(image: str, region: str | None) -> bool:
    """Whether the registry accepts this image. A custom one must be in the model's own region, not in `us` or such."""
    return is_prebuilt(image) or image.startswith(f"{region}-docker.pkg.dev/")


def register(settings: Settings, served: ServedVersion) -> str:
    """Adds a version as the default, unless it is there already. Returns its name in the registry."""
    from google.cloud.aiplatform_v1 import Model

    vertex, number = settings.vertex, served.version.number
    name = f"{vertex.parent}/models/{resource_id(settings)}"
    version = f"{name}@{alias(number)}"
    with api.explaining_errors(f"add version {number} to the Model Registry"):
        client = api.client(vertex, "Model")
        if api.find(client.get_model, version) is not None:
            return version
        model = Model(
            display_name=settings.name,
            version_aliases=[alias(number), "default"],
            version_description=Metrics.of(served.card.scores).model_dump_json(exclude_none=True),
            **_serving_fields(settings, served),
            **api.common_fields(vertex, run=served.card.run_id),
        )
        is_first = api.find(client.get_model, name) is None
        place = {"model_id": resource_id(settings)} if is_first else {"parent_model": name}
        # With no service account, Vertex's own agent reads the image and the files, and needs no further role.
        api.complete(client.upload_model, {"parent": vertex.parent, "model": model, **place})
    events.note(f"Registered {version}.")
    return version


def _serving_fields(settings: Settings, served: ServedVersion) -> dict[str, Any]:
    """Returns the model's files and its container. Vertex copies the files, and names the copy in AIP_STORAGE_URI."""
    image, folder = settings.vertex.serving_image, served.folder
    routes = {"ports": [{"container_port": PORT}], "predict_route": "/v1/models/wgan:predict"}
    container: dict[str, Any]
    if image is None:
        light = settings.vertex.light_image if files.exists(files.join(folder, QUICK_FILE)) else None
        container = {
            "image_uri": light or settings.vertex.image,
            "command": ["wgan", "serve"],
            "health_route": "/health",
        }
        limit = [{"name": REPLY_LIMIT_VARIABLE, "value": str(MAX_REPLY_BYTES)}] if settings.vertex.deploy else []
        container |= {"env": limit, **routes}
    elif is_prebuilt(image):
        container = {"image_uri": image}
    else:
        folder = Root(settings.root).registry  # TensorFlow Serving looks for numbered folders.
        files.remove(folder)
        files.copy_folder(served.folder, files.join(folder, str(served.version.number)))
        arguments = [f"--rest_api_port={PORT}", "--model_name=wgan", "--model_base_path=$(AIP_STORAGE_URI)"]
        container = {"image_uri": image, "command": ["tensorflow_model_server"], "args": arguments}
        container |= {"health_route": "/v1/models/wgan", **routes}
    return {"artifact_uri": folder, "container_spec": container}
