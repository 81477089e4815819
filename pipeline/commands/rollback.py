"""Serves an earlier version again, and ends a hold on pushes."""

from wgan.components.lineage import linking
from wgan.components.store.rollback import restore
from wgan.components.store.root import Root
from wgan.schemas.records.runs import Card, Hold
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files


def rollback(settings: Settings, version: int | None = None, *, hold: bool = False, force: bool = False) -> Card:
    """Serve an earlier version again, by default the one before. Returns the card of the new version."""
    served = restore(Root(settings.root), settings.destination, version, hold=hold, force=force)
    if settings.is_on_vertex:
        from wgan.components.finish import deployment

        deployment.synchronise(settings)
    linking.update(settings)
    return served.card


def release(settings: Settings) -> bool:
    """Allow pushes again. Returns whether they were on hold."""
    path = Root(settings.root).hold
    was_held = files.exists(path)
    Hold.read_if_valid(path)  # Raises if a newer release wrote it. A damaged hold is simply removed.
    files.remove(path)
    return was_held
