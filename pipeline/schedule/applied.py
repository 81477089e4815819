"""A schedule as it is installed, in cron or on Vertex, which may differ from what the settings now say."""

from wgan.schemas.base import Frozen


class AppliedSchedule(Frozen):
    cron: str
    timezone: str
    paused: bool
    since: float  # Scheduled times up to this one, in seconds since 1970, are no longer due.
    entry: str  # The crontab's line, or the schedule's name on Vertex.
