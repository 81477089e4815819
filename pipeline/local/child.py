"""The process that `running.run` starts: it reads its order from standard input and runs the graph."""

import json
import os
import signal
import sys
import threading
import traceback

from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events
from wgan.schemas.support.errors import exit_status


def main() -> int:
    order = json.loads(sys.stdin.readline())
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        from wgan.pipeline.local import beam_runner

        beam_runner.run(Settings.model_validate(order["settings"]), order["run_id"], RunFlags(**order["request"]))
    except Exception as error:
        traceback.print_exc()
        events.fail(error)
        return exit_status(error)
    return 0


def _die_with_parent() -> None:
    """The parent holds the root's lock. Once it is gone, neither this process nor its children may go on writing."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main())
