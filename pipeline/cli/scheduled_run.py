"""One scheduled `wgan run`: `python -m wgan.pipeline.cli.scheduled_run ROOT/schedule.json`.

Its arguments come from that file, because they may hold a secret, and every user can read a command line.
"""

import sys

from wgan.pipeline import cli
from wgan.schemas.records.schedule import LocalSchedule

if __name__ == "__main__":
    cli.app(["run", *LocalSchedule.read(sys.argv[1]).arguments], prog_name="wgan")
