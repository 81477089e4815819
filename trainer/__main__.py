"""`python -m wgan.trainer JOB`: the same entry point in a child process and on a remote machine."""

import argparse
import os
import signal
import sys
import threading
import time
import traceback

from wgan.runtime import code, events, files, processes
from wgan.runtime.errors import WganError, explain
from wgan.schemas.records import lease
from wgan.schemas.records.job import FAILURE_FILE, Failure, Job

CHECKPOINT_SECONDS = 300.0  # How long an abandoned job gets to write its last checkpoint.
ABANDONED = "The step that started this job is gone, so the job ends. The next run continues from its checkpoint."


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m wgan.trainer", description="Train a WGAN from a job file.")
    parser.add_argument("job", nargs="?", help="the job.json that the pipeline's Trainer step wrote")
    parser.add_argument("--self-test", action="store_true", help="check that all replicas give the gradients of one")
    options = parser.parse_args(arguments)
    if not (options.job or options.self_test):
        parser.error("give a job file, or --self-test")
    stop = threading.Event()
    endings = (signal.SIGINT, signal.SIGTERM) if options.job else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in endings}
    try:
        if options.job:
            job = Job.read(options.job)
            if job.machine:
                _run_while_wanted(job, stop, options.self_test)
            else:
                _run(job, stop, options.self_test)
        else:
            from wgan.trainer import self_test

            print(self_test.run(self_test.all_devices()))
    except WganError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return 0


def _run_while_wanted(job: Job, stop: threading.Event, test_first: bool) -> None:
    """Runs a remote job until its step's lease lapses. It then ends with status 0, or Vertex would restart it."""
    path, abandoned = files.join(job.work_folder, lease.LEASE_FILE), threading.Event()
    if lease.has_lapsed(path):  # While the job was queued.
        events.note(ABANDONED)
        return

    def give_up() -> None:
        events.note(ABANDONED)
        abandoned.set()
        stop.set()
        time.sleep(CHECKPOINT_SECONDS)
        os._exit(0)  # Training is stuck, and has not seen `stop`.

    lease.watch(path, give_up)
    try:
        _run(job, stop, test_first)
    except WganError:
        if not abandoned.is_set():
            raise


def _run(job: Job, stop: threading.Event, test_first: bool) -> None:
    """Train, and leave the reason for any failure in a file, since only files come back from a remote job."""
    if job.machine and (earlier := Failure.of(job.work_folder)) and earlier.lasting:
        raise WganError(earlier.reason)  # Vertex restarts a failed worker, and bills each try.
    with processes.large_imports():
        import tensorflow as tf

        from wgan.trainer import loop, self_test, stability
        from wgan.trainer.devices import strategy

    failure = files.join(job.work_folder, FAILURE_FILE)
    try:
        if job.build:
            code.require(job.build, job.recipe.own_networks)
        devices = strategy.create(job.strategy, job.replicas)
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))  # A multi-worker strategy takes it over.
        if strategy.is_chief(devices):
            files.remove(failure)
        if test_first:
            events.note(self_test.run(devices))
        loop.Loop(job, devices, stop).run()
    except Exception as error:
        outages = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.DeadlineExceededError, OSError)
        lasting = not any(isinstance(each, (loop.StoppedError, *outages)) for each in (error, error.__cause__))
        diverged = isinstance(error, stability.DivergedError | loop.CollapsedError)
        wrong_build = isinstance(error, code.WrongBuildError)
        Failure(reason=explain(error), lasting=lasting, diverged=diverged, wrong_build=wrong_build).write(failure)
        if isinstance(error, WganError):
            raise
        traceback.print_exc()
        raise WganError(explain(error)) from error


if __name__ == "__main__":
    sys.exit(main())
