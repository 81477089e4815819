"""A lease, by which a remote job learns that the step which started it is gone.

A pipeline that is cancelled may kill its step with no signal, and the step's jobs would go on being billed. So the step
keeps renewing a file, and each job ends itself once that has lapsed. A step that is retried in time renews it again.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from wgan.runtime import events
from wgan.runtime.errors import WganError, describe
from wgan.schemas.records.stored import Stored

LEASE_FILE = "lease.json"
LEASE_SECONDS = 600.0  # Time for a retried step to get a machine and its image.
RENEW_SECONDS = 60.0
WATCH_SECONDS = 10.0


class Lease(Stored):
    until: float  # In seconds since 1970.


@contextlib.contextmanager
def held(path: str) -> Iterator[None]:
    """Keeps the lease from lapsing during the block."""
    done = threading.Event()

    def renew() -> None:
        Lease(until=time.time() + LEASE_SECONDS).write(path)

    def keep_renewing() -> None:
        while not done.wait(RENEW_SECONDS):
            try:
                renew()
            except OSError as error:
                events.warn(f"{path} was not renewed ({describe(error)}). If that goes on, this step's jobs stop.")

    renew()
    thread = threading.Thread(target=keep_renewing, name="wgan-lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()


def has_lapsed(path: str) -> bool:
    """False if there is no lease, as for a job that was started by hand, or if it cannot be read just now."""
    try:
        lease = Lease.read_if_valid(path)
    except (OSError, WganError) as error:
        events.warn(f"{path} cannot be read ({describe(error)}), so this job goes on for now.")
        return False
    return lease is not None and lease.until < time.time()


def watch(path: str, on_lapse: Callable[[], None]) -> None:
    """Calls `on_lapse` from a thread of its own, again and again while the lease has lapsed and the process lives."""

    def keep_watching() -> None:
        while True:
            if has_lapsed(path):
                on_lapse()
            time.sleep(WATCH_SECONDS)

    threading.Thread(target=keep_watching, name="wgan-lease", daemon=True).start()
