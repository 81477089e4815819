"""A model over HTTP."""

import os
from collections.abc import Iterable

from wgan.components.store import versions
from wgan.pipeline.commands import models
from wgan.pipeline.generation.selection import checked_truncation
from wgan.pipeline.serving.endpoint import Endpoint
from wgan.pipeline.serving.server import Server
from wgan.pipeline.serving.watcher import Watcher
from wgan.runtime import files
from wgan.schemas.settings.sections import Settings


def serve(
    settings: Settings | None,
    *,
    host: str | None = None,
    port: int | None = None,
    model: models.ModelArgument = None,
    allowed_hosts: Iterable[str] = (),
    allowed_origins: Iterable[str] = (),
    truncation: float = 1,
) -> Server:
    """Starts an HTTP server in the background, and returns it once it answers.

    On Vertex, the AIP_* environment variables supply the arguments that are left out.

    Args:
        settings: The settings, from `load_settings`. May be None if `model` is a folder.
        host: The address to listen on. By default, only this machine can connect.
        port: The port to listen on. With 0, a free port is chosen.
        model: A version's number, or a model's folder. By default, the server uses the served version, and follows
            pushes and rollbacks.
        allowed_hosts: More host names to answer to, such as a proxy's. Without them, a server on a loopback address
            answers only to localhost and to IP addresses.
        allowed_origins: The other sites whose pages may call the server, such as http://localhost:3000.
        truncation: From 0 to 1, for requests that give none. Lower values give more typical images, with less variety.

    Returns:
        The server, with `url`, `version`, `wait()` and `close()`. Close it, or use it in a `with` block.

    Raises:
        SettingsError: There is no such model, or an argument is wrong.
        WganError: Nothing is served yet, the model cannot be loaded, or the port cannot be used.

    Example:
        with pipeline.serve(pipeline.load_settings(), port=0) as server:
            print(server.url)
            server.wait()
    """
    endpoint, truncation = Endpoint.chosen(host, port, os.environ), checked_truncation(truncation)
    model = (os.environ.get("AIP_STORAGE_URI") or None) if model is None else model
    if model is None and settings and versions.complete_numbers(settings.destination):
        # The whole destination, so that an earlier version can be served if the newest is damaged.
        folder = settings.destination
    else:
        folder = models.find(settings, model)
    is_destination = files.is_folder(folder) and bool(versions.complete_numbers(folder))
    return Server(Watcher(folder, follows=is_destination), endpoint, allowed_hosts, truncation, allowed_origins)
