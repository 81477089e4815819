"""What the local and the Vertex scheduler have in common."""

from typing import Protocol

from wgan.schemas.base import Frozen
from wgan.schemas.settings.sections import Settings


class AppliedSchedule(Frozen):
    cron: str
    timezone: str
    paused: bool
    since: float  # Scheduled times up to this one, in seconds since 1970, are no longer due.
    entry: str  # The crontab's line, or the schedule's name on Vertex.


class Scheduler(Protocol):
    settings: Settings

    def applied(self) -> AppliedSchedule | None: ...

    def problem(self) -> str | None: ...

    def set_paused(self, paused: bool) -> None: ...

    def delete(self) -> None: ...
