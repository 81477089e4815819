"""A root's schedule: as it is installed, and as a local root stores it."""

from collections.abc import Iterator
from datetime import datetime, timezone

from wgan.runtime import files
from wgan.runtime.values import Frozen
from wgan.schemas.records.stored import Stored
from wgan.schemas.settings import cron
from wgan.schemas.settings.operation import NotifySettings


class AppliedSchedule(Frozen):
    """A schedule as it is installed, which may differ from what the settings say."""

    cron: str
    timezone: str
    paused: bool
    since: float  # Scheduled times up to this one, in seconds since 1970, are not due.
    entry: str  # The crontab's line, or the schedule's name on Vertex.


class LocalSchedule(Stored):
    """A root's schedule.json."""

    cron: str
    timezone: str
    arguments: tuple[str, ...]  # The arguments for `wgan run`.
    environment: dict[str, str]
    since: float  # Scheduled times up to this one, in seconds since 1970, are not due.
    paused: bool = False
    # Copied from the settings, so that the webhook can be told even if the settings become unreadable.
    name: str = ""
    notify: NotifySettings = NotifySettings()

    def write(self, path: str) -> None:
        # A webhook's address is a secret, so only the owner may read it.
        with files.writing(path, 0o600 if self.notify.webhook else 0o666) as stream:
            stream.write(self.encoded())

    def times(self) -> Iterator[datetime]:
        return cron.times_after(self.cron, self.timezone, datetime.fromtimestamp(self.since, timezone.utc))
