"""Reads a secret from Secret Manager."""

from google.api_core import exceptions

from wgan.components.cloud import api
from wgan.runtime.errors import WganError


def read(version: str, endpoint: str | None = None) -> str:
    """Returns a version's text. `endpoint` is vertex.endpoint, which counts only if it is an emulator."""
    from google.cloud.secretmanager_v1 import SecretManagerServiceClient

    host = endpoint if endpoint and api.is_emulator(endpoint) else SecretManagerServiceClient.DEFAULT_ENDPOINT
    try:
        answer = api.connect(SecretManagerServiceClient, host).access_secret_version(
            name=version, **api.retry_options()
        )
    except exceptions.GoogleAPIError as error:
        raise WganError(
            f"Could not read {version} ({type(error).__name__}). Check that secretmanager.googleapis.com is enabled, "
            "that the secret has that version, and that the account has roles/secretmanager.secretAccessor on it."
        ) from error
    return str(answer.payload.data.decode("utf-8-sig", errors="replace")).strip()  # `echo` adds a line break.
