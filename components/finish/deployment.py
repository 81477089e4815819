"""Keeps Vertex's Model Registry, and an endpoint, on the served version."""

from typing import Any

from google.api_core import exceptions

from wgan.components.finish import model_registry
from wgan.components.store import versions
from wgan.components.vertex_api import api
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events
from wgan.schemas.support.errors import WganError


def synchronise(settings: Settings) -> None:
    """Does whatever is missing, so a later run makes up for a failure."""
    vertex, done = settings.vertex, None
    if not (settings.is_on_vertex and (vertex.registry or vertex.deploy)):
        return
    # Deploying takes many minutes, in which a rollback may change the served version.
    while (served := versions.champion(settings.destination)) and served.version != done:
        model = model_registry.register(settings, served)
        if vertex.deploy:
            _deploy(settings, model, served.version.number)
        done = served.version


def problem(settings: Settings, number: int) -> str | None:
    """Returns a sentence if the endpoint does not serve this version."""
    with api.explaining_errors("read the endpoint"):
        serving = _serving(_find(settings))
    if serving == model_registry.alias(number):
        return None
    return f"Version {number} is not deployed: the endpoint serves {serving}. The next run tries again."


def _deploy(settings: Settings, model: str, number: int) -> None:
    """Vertex moves the traffic only once the new version is healthy. Then the earlier ones are undeployed."""
    vertex, alias = settings.vertex, model_registry.alias(number)
    client = api.client(vertex, "Endpoint")
    with api.explaining_errors("create the endpoint"):
        endpoint = _find(settings) or _create(settings)
    if (before := _serving(endpoint)) != alias:
        machines = {"min_replica_count": 1, "max_replica_count": vertex.deploy_replicas}
        resources = {"machine_spec": {"machine_type": vertex.deploy_machine}, **machines}
        deployed = {"model": model, "display_name": alias, "dedicated_resources": resources}
        request = {"endpoint": endpoint.name, "deployed_model": deployed, "traffic_split": {"0": 100}}  # 0 is the new.
        try:
            with api.explaining_errors(f"deploy version {number}"):
                client.deploy_model(request, timeout=api.CALL_SECONDS).result(timeout=api.OPERATION_SECONDS)
        except WganError as error:
            raise WganError(f"{error} The endpoint still serves {before}, and the next run tries again.") from error
        events.note(f"Deployed version {number} to {endpoint.name}.")
    with api.explaining_errors("undeploy an earlier version, which is billed until the next run does"):
        endpoint = _find(settings)
        for each in endpoint.deployed_models:
            is_ours = api.short_name(each.model).partition("@")[0] == model_registry.resource_id(settings)
            if is_ours and not endpoint.traffic_split.get(each.id):
                request = {"endpoint": endpoint.name, "deployed_model_id": each.id}
                client.undeploy_model(request, timeout=api.CALL_SECONDS).result(timeout=api.OPERATION_SECONDS)


def _serving(endpoint: Any) -> str:
    """Names the deployed models that get traffic."""
    deployed = endpoint.deployed_models if endpoint else ()
    return " and ".join(each.display_name for each in deployed if endpoint.traffic_split.get(each.id)) or "nothing"


def _find(settings: Settings) -> Any:
    name = f"{settings.vertex.parent}/endpoints/{model_registry.resource_id(settings)}"
    try:
        return api.client(settings.vertex, "Endpoint").get_endpoint(name=name, **api.retry_options())
    except exceptions.NotFound:
        return None


def _create(settings: Settings) -> Any:
    vertex = settings.vertex
    endpoint = {"display_name": settings.name, **api.common_fields(vertex)}
    request = {"parent": vertex.parent, "endpoint": endpoint, "endpoint_id": model_registry.resource_id(settings)}
    operation = api.client(vertex, "Endpoint").create_endpoint(request, timeout=api.CALL_SECONDS)
    return operation.result(timeout=api.OPERATION_SECONDS)
