"""Cron lines in a time zone. Like Debian's cron, a clock change neither skips nor repeats a daily run."""

import re
from collections.abc import Iterator
from datetime import datetime, timezone
from zoneinfo import ZoneInfo, available_timezones

_NAMED = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_FIELD = re.compile(r"([\d*/,-]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)+", re.I)


def checked_line(text: str) -> str:
    """Returns the line as five fields, in a syntax that Vertex accepts too. Raises ValueError if it is wrong."""
    import cronsim

    fields = _NAMED.get(text.strip().lower(), text).split()
    form = 'write minute, hour, day, month and weekday in quotes, such as "0 3 * * 1"'
    if len(fields) != 5 or not text.isascii() or not all(map(_FIELD.fullmatch, fields)):
        raise ValueError(form)
    try:
        next(times_after(" ".join(fields), "UTC", datetime.now(timezone.utc)))
    except (cronsim.CronSimError, StopIteration) as error:
        raise ValueError(f"{str(error).lower() or 'it never comes'}; {form}") from error
    return " ".join(fields)


def checked_zone(text: str) -> str:
    """Returns the zone's name as IANA spells it. Raises ValueError if there is no such zone."""
    if text == "UTC":
        return text
    zones = {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
    if text.strip().lower() not in zones:
        raise ValueError("write an IANA time zone, such as Europe/Amsterdam or UTC")
    return zones[text.strip().lower()]


def times_after(line: str, zone: str, moment: datetime) -> Iterator[datetime]:
    import cronsim

    # When the clocks go back, an hour repeats, and cronsim's first time can lie before `moment`.
    times = cronsim.CronSim(line, moment.astimezone(ZoneInfo(zone)))
    return (time for time in times if time.timestamp() > moment.timestamp())
