"""`python -m wgan.trainer.devices.probe STRATEGY REPLICAS BATCH`: says what a job would train on."""

import sys
from typing import cast

from wgan.schemas.records.job import StrategyName
from wgan.schemas.support.errors import WganError
from wgan.trainer.devices import strategy as strategies


def main(name: str, replicas: str, batch_size: str) -> int:
    try:
        strategy = strategies.create(cast(StrategyName, name), int(replicas) or None)
        strategies.require_even_batch(int(batch_size), strategy.num_replicas_in_sync)
    except WganError as error:
        print(error)
        return error.exit_status
    print(f"Training would use {strategies.summary(strategy)}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
