"""Starts a run if one is due. Cron calls `python -m wgan.pipeline.schedule.tick ROOT/schedule.json` every minute."""

import contextlib
import os
import sys
import time
from datetime import datetime, timezone

import filelock

from wgan.components.store.root import Root
from wgan.runtime import files, processes
from wgan.runtime.access import NOBODY
from wgan.runtime.errors import LockedError, SettingsError, WganError
from wgan.schemas.records.runs import new_run_id
from wgan.schemas.records.schedule import LocalSchedule

LOG_BYTES = 1 << 20


def update(path: str, **changes: object) -> None:
    with filelock.FileLock(f"{path}.lock"):
        if files.exists(path):
            LocalSchedule.read(path).model_copy(update=changes).write(path)


def tick(path: str, now: datetime) -> bool:
    """Starts a run if one is due, and returns whether it did.

    Several missed times lead to a single run. A run that a reboot cut short is still due.
    """
    with contextlib.suppress(filelock.Timeout), filelock.FileLock(f"{path}.running", timeout=0):
        schedule = LocalSchedule.read(path)
        if schedule.paused or next(schedule.times()) > now:
            return False
        _log(f"--- {now:%Y-%m-%d %H:%M} UTC")
        began = new_run_id()
        status = processes.run("wgan.pipeline.cli.scheduled_run", path, env=os.environ | schedule.environment)
        if status < 0:
            _log(str(processes.crash_error("run the pipeline", status)))
        if status == SettingsError.exit_status:
            _report_wrong_settings(Root(os.path.dirname(path)), schedule, began)
        if status != LockedError.exit_status:
            _note_done(path, schedule.model_copy(update={"since": now.timestamp()}))
        return True
    return False


def _log(line: str) -> None:
    with contextlib.suppress(OSError):  # On a full disk the run must still start, and tell its webhook.
        os.write(sys.stdout.fileno(), f"{line}\n".encode())


def _report_wrong_settings(root: Root, schedule: LocalSchedule, began: str) -> None:
    """Writes the record and tells the webhook, which a run with unreadable settings cannot do itself."""
    from wgan.components.aftermath import webhook
    from wgan.components.store import history, lock, run

    with contextlib.suppress(OSError, WganError):
        last = next(history.newest_first(root), None)
        if last is None or last.run_id < began:
            reason = f"The settings cannot be used: `wgan check` and {root.schedule_log} say why."
            record = run.failure(reason, SettingsError.exit_status)
            webhook.tell(schedule.notify, schedule.name, record)
            if not lock.is_held(root):  # The newest record must stay that of the run in progress.
                run.Run(root, None, record).finish(record)


def _note_done(path: str, schedule: LocalSchedule) -> None:
    """Saves `since`. On a full disk it retries until the next run is due, or the run would repeat every minute."""
    while True:
        with contextlib.suppress(OSError):
            return update(path, since=schedule.since)
        if time.time() >= next(schedule.times()).timestamp():
            return None
        time.sleep(60)


def _shorten(log: str) -> None:
    """Cuts a long log down to its end. It does so in place, because cron's shell holds the file open."""
    if files.exists(log) and files.size(log) > LOG_BYTES:
        with open(log, "r+b") as stream:
            tail = stream.read()[-LOG_BYTES // 2 :]
            stream.seek(0)
            stream.write(tail)
            stream.truncate()


if __name__ == "__main__":
    _shorten(log := sys.argv[1].removesuffix(".json") + ".log")
    try:
        NOBODY.restrict(log)  # A run may name source files in it before it knows who can read them.
        tick(sys.argv[1], datetime.now(timezone.utc))
    except WganError as error:
        sys.exit(str(error))
