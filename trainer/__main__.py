"""`python -m wgan.trainer JOB`: the same entry point in a child process and on a remote machine."""

import argparse
import signal
import sys
import threading
import traceback

from wgan.schemas import files
from wgan.schemas.errors import WganError, describe
from wgan.schemas.job import FAILURE_FILE, Failure, Job


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m wgan.trainer", description="Train a WGAN from a job file.")
    parser.add_argument("job", help="the job.json that the pipeline's Trainer step wrote")
    path = parser.parse_args(arguments).job
    stop = threading.Event()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        _run(Job.read(path), stop)
    except WganError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return 0


def _run(job: Job, stop: threading.Event) -> None:
    """Train, and leave the reason for any failure in a file, since only files come back from a remote job."""
    from wgan.trainer import loop, strategy

    failure = files.join(job.work_folder, FAILURE_FILE)
    try:
        devices = strategy.create(job.strategy, job.replicas)
        if strategy.is_chief(devices):
            files.remove(failure)
        loop.Loop(job, devices, stop).run()
    except Exception as error:
        Failure(reason=describe(error), diverged=isinstance(error, loop.DivergedError)).write(failure)
        if isinstance(error, WganError):
            raise
        traceback.print_exc()
        raise WganError(describe(error)) from error


if __name__ == "__main__":
    sys.exit(main())
