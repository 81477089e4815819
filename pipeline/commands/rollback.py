"""Serves an earlier version again, and ends a hold on pushes."""

import contextlib

from wgan.components.lineage import linking
from wgan.components.store import upgrade
from wgan.components.store.rollback import restore
from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.errors import WganError
from wgan.schemas.records.runs import Card, Hold
from wgan.schemas.settings.sections import Settings


def rollback(settings: Settings, version: int | None = None, *, hold: bool = False, force: bool = False) -> Card:
    """Serves an earlier version again, under a new number, and withdraws the later versions.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.
        version: The version to serve. By default, the latest earlier one that has not been withdrawn.
        hold: Also block pushes, until `release` is called.
        force: Serve the version even if an earlier rollback withdrew it.

    Returns:
        The new version's card. Its `version` is the new number, and `restores` is the version that was copied.

    Raises:
        SettingsError: `version` does not exist, is already served, or was withdrawn and `force` is false.
        WganError: No earlier version is kept, or the chosen one is damaged.

    Example:
        card = pipeline.rollback(pipeline.load_settings(), hold=True)
        print(f"Version {card.version} is a copy of version {card.restores}.")
    """
    upgrade.apply(settings)  # Or a version of an earlier release would be published again as it is.
    served = restore(settings, version, hold=hold, force=force)
    if settings.is_on_vertex:
        from wgan.components.cloud import deployment

        deployment.synchronise(settings)
        with contextlib.suppress(WganError):  # The rollback stands, and `wgan status` asks again.
            if not settings.vertex.deploy and (problem := deployment.withdrawn_problem(settings)):
                events.warn(problem)
    linking.update(settings)
    return served.card


def release(settings: Settings) -> bool:
    """Ends the hold that `rollback(hold=True)` began, so that runs can push again.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.

    Returns:
        True if there was a hold.

    Raises:
        WganError: A newer wgan-pipeline wrote the hold.

    Example:
        was_held = pipeline.release(pipeline.load_settings())
    """
    path = Root(settings.root).hold
    was_held = files.exists(path)
    Hold.read_if_valid(path)  # Raises if a newer release wrote it. A damaged hold is simply removed.
    files.remove(path)
    return was_held
