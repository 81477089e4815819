"""What cron starts every minute: `python -m wgan.pipeline.schedule.tick ROOT/schedule.json`. It runs what is due."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timezone

import filelock

from wgan.components.store.root import Root
from wgan.schemas.base import Stored
from wgan.schemas.records.runs import RunRecord, new_run_id
from wgan.schemas.settings import cron
from wgan.schemas.settings.operation import NotifySettings
from wgan.schemas.support import files
from wgan.schemas.support.errors import LockedError, SettingsError, WganError

LOG_BYTES = 1 << 20
RUN = [sys.executable, "-m", "wgan.pipeline.cli", "run"]


class LocalSchedule(Stored):
    cron: str
    timezone: str
    arguments: tuple[str, ...]  # Of `wgan run`.
    environment: dict[str, str]
    since: float  # Times up to this one, in seconds since 1970, have been dealt with.
    paused: bool = False
    # As they were when it was applied, for a run whose settings cannot be read.
    name: str = ""
    notify: NotifySettings = NotifySettings()

    def write(self, path: str) -> None:
        # A webhook's address is its password.
        with files.writing(path, 0o600 if self.notify.webhook else 0o666) as stream:
            stream.write(self.encoded())

    def times(self) -> Iterator[datetime]:
        return cron.times_after(self.cron, self.timezone, datetime.fromtimestamp(self.since, timezone.utc))


def update(path: str, **changes: object) -> None:
    with filelock.FileLock(f"{path}.lock"):
        if files.exists(path):
            LocalSchedule.read(path).model_copy(update=changes).write(path)


def tick(path: str, now: datetime) -> bool:
    """Whether it ran. Any number of missed times make one run, and a run that a reboot cut short is still due."""
    with contextlib.suppress(filelock.Timeout), filelock.FileLock(f"{path}.running", timeout=0):
        schedule = LocalSchedule.read(path)
        if schedule.paused or next(schedule.times()) > now:
            return False
        with contextlib.suppress(OSError):  # On a full disk the run must still start, and tell its webhook.
            os.write(sys.stdout.fileno(), f"--- {now:%Y-%m-%d %H:%M} UTC\n".encode())
        environment = os.environ | schedule.environment
        began = new_run_id()
        status = subprocess.run([*RUN, *schedule.arguments], env=environment, check=False).returncode
        if status == SettingsError.exit_status:
            _report_wrong_settings(Root(os.path.dirname(path)), schedule, began)
        if status != LockedError.exit_status:
            _note_done(path, schedule.model_copy(update={"since": now.timestamp()}))
        return True
    return False


def _report_wrong_settings(root: Root, schedule: LocalSchedule, began: str) -> None:
    """A run that cannot read its settings knows neither its root nor its webhook."""
    from wgan.components.finish import webhook
    from wgan.components.store import history, lock

    with contextlib.suppress(OSError, WganError):
        if not any(record.run_id >= began for record in history.newest_first(root)):
            reason = f"The settings cannot be used: `wgan check` and {root.schedule_log} say why."
            record = RunRecord(run_id=began, outcome="failed", reason=reason, exit_status=SettingsError.exit_status)
            webhook.tell(schedule.notify, schedule.name, record)
            if not lock.is_held(root):  # The newest record must stay that of the run in progress.
                history.write(root, record)


def _note_done(path: str, schedule: LocalSchedule) -> None:
    """While the disk is too full for it, this waits with the lock held, or the run would repeat every minute."""
    while True:
        with contextlib.suppress(OSError):
            return update(path, since=schedule.since)
        if time.time() >= next(schedule.times()).timestamp():
            return None
        time.sleep(60)


def _shorten(log: str) -> None:
    """In place, since cron's shell holds it open for appending."""
    if files.exists(log) and files.size(log) > LOG_BYTES:
        with open(log, "r+b") as stream:
            tail = stream.read()[-LOG_BYTES // 2 :]
            stream.seek(0)
            stream.write(tail)
            stream.truncate()


if __name__ == "__main__":
    _shorten(sys.argv[1].removesuffix(".json") + ".log")
    try:
        tick(sys.argv[1], datetime.now(timezone.utc))
    except WganError as error:
        sys.exit(str(error))
