"""The child process of a local run. It reads its arguments from standard input, as JSON, and runs the graph."""

import json
import os
import signal
import sys
import threading
import traceback

from wgan.components import tfx_patches
from wgan.runtime import events, processes
from wgan.runtime.errors import exit_status
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings


def main() -> int:
    arguments = json.loads(sys.stdin.readline())
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        with processes.large_imports():
            tfx_patches.prepare_process()
            from wgan.pipeline.local import beam_runner

        beam_runner.run(Settings(**arguments["settings"]), arguments["run_id"], RunFlags(**arguments["flags"]))
    except Exception as error:
        traceback.print_exc()
        events.fail(error)
        return exit_status(error)
    return 0


def _die_with_parent() -> None:
    """Kills this process group when standard input closes: the parent has died, so the root is no longer locked."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main())
