"""Clients for Vertex's API, with retries, and advice for each kind of error."""

import concurrent.futures
import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any

from google.api_core import exceptions, retry

from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import digest
from wgan.schemas.settings.vertex import VertexSettings

ROOT_LABEL = "wgan-root"
CALL_SECONDS = 60
OPERATION_SECONDS = 3600  # For an upload or a deployment.
TRANSIENT = (exceptions.ServerError, exceptions.Aborted)
_EMULATOR = re.compile(r"(127\.0\.0\.1|localhost):\d+")


def client(vertex: VertexSettings, service: str) -> Any:
    """Returns a client. `service` is Endpoint, Job, Metadata, Model, Pipeline or Schedule."""
    if not (vertex.project and vertex.region):
        raise SettingsError("Vertex needs vertex.project and vertex.region: set both.")
    from google.cloud import aiplatform_v1

    kind = getattr(aiplatform_v1, f"{service}ServiceClient")
    return connect(kind, vertex.endpoint or f"{vertex.region}-aiplatform.googleapis.com")


def is_emulator(endpoint: str) -> bool:
    return _EMULATOR.fullmatch(endpoint) is not None


def retry_options(seconds: float = 60) -> dict[str, Any]:
    """Options for a call that is safe to repeat. Here a used-up quota is only a limit on requests per minute."""
    transient = retry.if_exception_type(*TRANSIENT, exceptions.TooManyRequests)
    return {"retry": retry.Retry(transient, initial=0.5, maximum=60, timeout=seconds), "timeout": CALL_SECONDS}


def rest(method: str, address: str, retry_seconds: float = 60, **options: Any) -> dict[str, Any]:
    """Calls an API for which no client is installed. `address` has no https://, and `options` are those of requests."""
    from google.auth.transport.requests import AuthorizedSession

    def once() -> dict[str, Any]:
        with AuthorizedSession(credentials()) as session:
            response = session.request(method, f"https://{address}", timeout=CALL_SECONDS, **options)
        if not response.ok:
            raise exceptions.from_http_response(response)
        return dict(response.json())

    return retry_options(retry_seconds)["retry"](once)()


def root_label(vertex: VertexSettings) -> str:
    return digest(vertex.root)[:16]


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
        cause = error.cause if isinstance(error, exceptions.RetryError) else error
        said = str(getattr(cause, "message", cause)).strip().rstrip(".")
        raise WganError(f"Could not {doing}: {said}. {_advice(cause)}") from error


def _advice(error: BaseException) -> str:
    if isinstance(error, exceptions.Unauthorized):
        return "Sign in again with `gcloud auth application-default login`."
    if isinstance(error, exceptions.Forbidden):
        return "`wgan check --vertex` names each API and permission that is missing, and `wgan vertex setup` adds them."
    if isinstance(error, exceptions.TooManyRequests):
        return "Ask for more of that quota under IAM & Admin > Quotas, or choose another machine or vertex.region."
    if isinstance(error, exceptions.NotFound):
        return "Check the name, vertex.project and vertex.region."
    if isinstance(error, TRANSIENT):
        return "Check the network and vertex.region, and try again."
    return "Check the vertex settings."


@functools.cache
def connect(kind: Any, endpoint: str) -> Any:
    """Returns a client of this class, of any Google Cloud API."""
    import grpc

    if is_emulator(endpoint):  # It gets no credentials.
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
