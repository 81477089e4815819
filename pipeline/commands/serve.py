"""A model over HTTP."""

import os
from collections.abc import Iterable

from wgan.components.store import versions
from wgan.pipeline.commands import models
from wgan.pipeline.serving.server import Endpoint, Server
from wgan.pipeline.serving.watcher import Watcher
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files


def serve(
    settings: Settings | None,
    *,
    host: str | None = None,
    port: int | None = None,
    model: str | os.PathLike[str] | int | None = None,
    allowed_hosts: Iterable[str] = (),
) -> Server:
    """Start a server in the background, and return it once it answers. Close it, or use it in a `with` block.

    It follows pushes and rollbacks, unless `model` is a version's number or a model's folder. A folder needs no
    settings. Vertex's AIP_* variables stand in for the arguments that are not given. On loopback it answers only to
    localhost, to IP addresses, and to the names in `allowed_hosts`, such as a proxy's.
    """
    endpoint = Endpoint.chosen(host, port, os.environ)
    model = (os.environ.get("AIP_STORAGE_URI") or None) if model is None else model
    if model is None and settings and versions.complete_numbers(settings.destination):
        folder = settings.destination  # Not its champion: an earlier version can stand in for a damaged one.
    else:
        folder = models.find(settings, model)
    is_destination = files.is_folder(folder) and bool(versions.complete_numbers(folder))
    return Server(Watcher(folder, follows=is_destination), endpoint, allowed_hosts)
