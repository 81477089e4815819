"""Keeps Vertex's Model Registry, and an endpoint, on the served version."""

import re
from typing import Any

from wgan.components.cloud import api, model_registry
from wgan.components.store import versions
from wgan.runtime import events
from wgan.runtime.errors import WganError
from wgan.schemas.settings.sections import Settings


def synchronise(settings: Settings) -> None:
    """Registers and deploys the served version if that is not done yet, so a later run makes up for a failure."""
    vertex, done = settings.vertex, None
    if not (settings.is_on_vertex and (vertex.registry or vertex.deploy)):
        return
    # Deploying takes many minutes, in which a rollback may change the served version.
    while (served := versions.champion(settings.destination)) and served.version != done:
        model = model_registry.register(settings, served)
        if vertex.deploy:
            _deploy(settings, model, served.version.number)
        done = served.version


def withdraw(settings: Settings) -> None:
    """Undeploys all that this root has deployed. The endpoint stays, with its address, and costs nothing when empty."""
    with api.explaining_errors("check for deployed models, which are billed even though vertex.deploy is off"):
        for endpoint in _endpoints_of_root(settings):
            # The one with the traffic goes last.
            for each in sorted(_own_models(endpoint), key=lambda each: endpoint.traffic_split.get(each.id, 0)):
                _undeploy(settings, endpoint.name, each.id)
                events.note(f"Undeployed {each.display_name} from {endpoint.name}, because vertex.deploy is off.")


def problem(settings: Settings, number: int) -> str | None:
    """Returns a sentence if the endpoint does not serve this version, or still serves any without vertex.deploy."""
    if not settings.vertex.deploy:
        with api.explaining_errors("read the endpoint"):
            billed = " and ".join(each.name for each in _endpoints_of_root(settings) if _own_models(each))
        if not billed:
            return None
        if settings.vertex.deploy is None:
            advice = "Set it to true to keep that model up to date, or to false to undeploy it."
            return f"vertex.deploy is not set, so the model on {billed} stays as it is, and is billed. {advice}"
        advice = "The next run undeploys it: `wgan vertex submit` starts one."
        return f"vertex.deploy is off, but the model on {billed} is still billed. {advice}"
    with api.explaining_errors("read the endpoint"):
        serving = _serving(_find(settings))
    if serving == model_registry.alias(number):
        return None
    return f"Version {number} is not deployed: the endpoint serves {serving}. The next run tries again."


def withdrawn_problem(settings: Settings) -> str | None:
    """Returns a sentence if an endpoint that no longer follows the served version has one that a rollback withdrew."""
    numbers = versions.withdrawn_numbers(settings.destination, versions.cards(settings.destination))
    aliases = {model_registry.alias(number): number for number in numbers}
    if not aliases:
        return None
    with api.explaining_errors("read the endpoint"):
        for endpoint in _endpoints_of_root(settings):
            for name in aliases.keys() & {each.display_name for each in _own_models(endpoint)}:
                return (
                    f"{endpoint.name} still serves version {aliases[name]}, which a rollback withdrew. Set "
                    "vertex.deploy to true to replace it, or to false to undeploy it, and run `wgan vertex submit`."
                )
    return None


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
        # "0" stands for the model being deployed.
        request = {"endpoint": endpoint.name, "deployed_model": deployed, "traffic_split": {"0": 100}}
        try:
            with api.explaining_errors(f"deploy version {number}"):
                api.complete(client.deploy_model, request)
        except WganError as error:
            raise WganError(f"{error} The endpoint still serves {before}, and the next run tries again.") from error
        events.note(f"Deployed version {number} to {endpoint.name}.")
    with api.explaining_errors("undeploy an earlier version, which is billed until the next run undeploys it"):
        endpoint = _find(settings)
        for each in _own_models(endpoint):
            if not endpoint.traffic_split.get(each.id):
                _undeploy(settings, endpoint.name, each.id)


def _undeploy(settings: Settings, endpoint_name: str, deployed_id: str) -> None:
    """Undeploys a model. Its traffic is shared, in proportion, among the other models that already have traffic."""
    client = api.client(settings.vertex, "Endpoint")
    endpoint = client.get_endpoint(name=endpoint_name, **api.retry_options())
    request: dict[str, Any] = {"endpoint": endpoint_name, "deployed_model_id": deployed_id}
    if endpoint.traffic_split.get(deployed_id) and len(endpoint.deployed_models) > 1:
        if others := {key: share for key, share in endpoint.traffic_split.items() if share and key != deployed_id}:
            split = {key: share * 100 // sum(others.values()) for key, share in others.items()}
            split[max(split, key=split.__getitem__)] += 100 - sum(split.values())
            request["traffic_split"] = split
        else:  # In that request, an empty split would mean no change.
            change = {"endpoint": {"name": endpoint_name}, "update_mask": {"paths": ["traffic_split"]}}
            client.update_endpoint(change, **api.retry_options())
    api.complete(client.undeploy_model, request)


def _own_models(endpoint: Any) -> list[Any]:
    """Returns the models that `_deploy` put on the endpoint. They have the endpoint's id and a version's alias."""
    return [
        each
        for each in endpoint.deployed_models
        if api.short_name(each.model).partition("@")[0] == api.short_name(endpoint.name)
        and re.fullmatch(model_registry.ALIAS_PATTERN, each.display_name)
    ]


def _endpoints_of_root(settings: Settings) -> list[Any]:
    """Returns the root's endpoints. There are several if the pipeline's name has changed."""
    client = api.client(settings.vertex, "Endpoint")
    return list(client.list_endpoints(api.of_root(settings.vertex), **api.retry_options()))


def _serving(endpoint: Any) -> str:
    """Names the deployed models that get traffic."""
    deployed = endpoint.deployed_models if endpoint else ()
    return " and ".join(each.display_name for each in deployed if endpoint.traffic_split.get(each.id)) or "nothing"


def _find(settings: Settings) -> Any:
    name = f"{settings.vertex.parent}/endpoints/{model_registry.resource_id(settings)}"
    return api.find(api.client(settings.vertex, "Endpoint").get_endpoint, name)


def _create(settings: Settings) -> Any:
    vertex = settings.vertex
    endpoint = {"display_name": settings.name, **api.common_fields(vertex)}
    request = {"parent": vertex.parent, "endpoint": endpoint, "endpoint_id": model_registry.resource_id(settings)}
    return api.complete(api.client(vertex, "Endpoint").create_endpoint, request)
