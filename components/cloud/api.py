"""Clients for Google's APIs, with credentials, retries, and advice for each kind of error.

Vertex is called through its generated clients. The higher-level SDK would also create buckets and change their access.
"""

import concurrent.futures
import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from google.api_core import exceptions, retry

from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import digest
from wgan.schemas.settings.vertex import VertexSettings

ROOT_LABEL = "wgan-root"
CALL_SECONDS = 60
OPERATION_SECONDS = 3600  # For an upload or a deployment.
TRANSIENT = (exceptions.ServerError, exceptions.Aborted)
# The console now lists the API under another product's name, but its id is the same.
MORE_QUOTA = (
    "Ask for more quota of aiplatform.googleapis.com under IAM & Admin > Quotas, or choose another machine or "
    "vertex.region."
)
_EMULATOR = re.compile(r"(127\.0\.0\.1|localhost):\d+")


def client(vertex: VertexSettings, service: str) -> Any:
    """Returns a client of Vertex. `service` is Endpoint, Job, Metadata, Model, Pipeline or Schedule."""
    if not (vertex.project and vertex.region):
        raise SettingsError("Vertex needs vertex.project and vertex.region: set both.")
    from google.cloud import aiplatform_v1

    kind = getattr(aiplatform_v1, f"{service}ServiceClient")
    return _connect(kind, vertex.endpoint or f"{vertex.region}-aiplatform.googleapis.com")


def read_secret(version: str, endpoint: str | None = None) -> str:
    """Returns a text from Secret Manager. `endpoint` is vertex.endpoint, which counts only if it is an emulator."""
    from google.cloud.secretmanager_v1 import SecretManagerServiceClient

    host = endpoint if endpoint and _EMULATOR.fullmatch(endpoint) else SecretManagerServiceClient.DEFAULT_ENDPOINT
    try:
        answer = _connect(SecretManagerServiceClient, host).access_secret_version(name=version, **retry_options())
    except exceptions.GoogleAPIError as error:
        raise WganError(
            f"Could not read {version} ({type(error).__name__}). Check that secretmanager.googleapis.com is enabled, "
            "that the secret has that version, and that the account has roles/secretmanager.secretAccessor on it."
        ) from error
    return str(answer.payload.data.decode("utf-8-sig", errors="replace")).strip()  # `echo` adds a line break.


@functools.cache
def _connect(kind: Any, endpoint: str) -> Any:
    import grpc

    if _EMULATOR.fullmatch(endpoint):  # It gets no credentials.
        return kind(transport=kind.get_transport_class("grpc")(channel=grpc.insecure_channel(endpoint)))
    return kind(credentials=credentials(), client_options={"api_endpoint": endpoint})


@functools.cache
def credentials() -> Any:
    import google.auth
    import google.auth.transport.requests

    try:
        found, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
        # Inside a call, gRPC would report stale credentials as a transient outage.
        found.refresh(google.auth.transport.requests.Request())
    except google.auth.exceptions.TransportError as error:
        raise WganError("Google's sign-in service cannot be reached: check the network.") from error
    except google.auth.exceptions.GoogleAuthError as error:
        raise WganError(
            "There are no working Google credentials: run `gcloud auth application-default login`, or point "
            "GOOGLE_APPLICATION_CREDENTIALS at a service account's key."
        ) from error
    return found


def retrying(seconds: float = 60) -> Any:
    """The retries of a call that is safe to repeat. Here a used-up quota is only a limit on requests per minute."""
    transient = retry.if_exception_type(*TRANSIENT, exceptions.TooManyRequests)
    return retry.Retry(transient, initial=0.5, maximum=60, timeout=seconds)


def retry_options(seconds: float = 60) -> dict[str, Any]:
    return {"retry": retrying(seconds), "timeout": CALL_SECONDS}


def find(get: Callable[..., Any], name: str) -> Any:
    """Calls a client's method such as `get_model`, and returns None if there is no such resource."""
    try:
        return get(name=name, **retry_options())
    except exceptions.NotFound:
        return None


def complete(start: Callable[..., Any], request: dict[str, Any]) -> Any:
    """Starts a long operation, which is not safe to repeat, and returns its result."""
    return start(request, timeout=CALL_SECONDS).result(timeout=OPERATION_SECONDS)


def root_label(vertex: VertexSettings) -> str:
    return digest(vertex.root)[:16]


def of_root(vertex: VertexSettings) -> dict[str, Any]:
    """Returns a request that lists the root's resources of any one kind."""
    return {"parent": vertex.parent, "filter": f'labels.{ROOT_LABEL}="{root_label(vertex)}"'}


def common_fields(vertex: VertexSettings, **labels: str) -> dict[str, Any]:
    """Returns the labels and the encryption key that every job and model is given."""
    own = {ROOT_LABEL: root_label(vertex), **{f"wgan-{name}": value for name, value in labels.items()}}
    key = {"encryption_spec": {"kms_key_name": vertex.encryption_key}} if vertex.encryption_key else {}
    return {"labels": vertex.labels | own, **key}


def short_name(resource: str) -> str:
    return resource.rpartition("/")[2]


@contextlib.contextmanager
def explaining_errors(doing: str) -> Iterator[None]:
    """Turns an API error into a WganError that begins "Could not {doing}"."""
    try:
        yield
    except concurrent.futures.TimeoutError as error:
        raise WganError(f"Could not {doing} in time. Vertex may still finish it: look before you try again.") from error
    except exceptions.GoogleAPIError as error:
        raise WganError(f"Could not {doing}: {said(error)}. {_advice(_cause(error))}") from error


def said(error: Exception) -> str:
    """Returns the service's own words, with no full stop."""
    cause = _cause(error)
    return str(getattr(cause, "message", cause)).strip().rstrip(".")


def _cause(error: Exception) -> Exception:
    return error.cause if isinstance(error, exceptions.RetryError) else error


def for_new_project(message: str) -> str:
    """Returns advice if a failure is that of a project's first job, which makes one of Vertex's own accounts."""
    if "gcp-sa-aiplatform-cc" not in message:
        return ""
    return (
        "A project's first job often fails like this, while Vertex sets up its service agent: submit again in five "
        "minutes. If it lasts, give that agent roles/artifactregistry.reader on the repository."
    )


def _advice(error: Exception) -> str:
    if advice := for_new_project(said(error)):
        return advice
    if isinstance(error, exceptions.Unauthorized):
        return "Sign in again with `gcloud auth application-default login`."
    if isinstance(error, exceptions.Forbidden):
        return "`wgan check --vertex` names each API and permission that is missing, and `wgan vertex setup` adds them."
    if isinstance(error, exceptions.TooManyRequests):
        return MORE_QUOTA
    if isinstance(error, exceptions.NotFound):
        return "Check the name, vertex.project and vertex.region."
    if isinstance(error, TRANSIENT):
        return "Check the network and vertex.region, and try again."
    return "Check the vertex settings."
