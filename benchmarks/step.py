"""Our step against the same networks and loss in PyTorch at its best, and against the machine's matrix product.

python benchmarks/step.py [fast|photo] [train.KEY=VALUE ...]

`fast` is timed on 28x28 grey images, and `photo` on 64x64 in colour. Operations are counted on PyTorch's step.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from wgan.pipeline import load_settings
from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings.complete import CompleteSettings
from wgan.trainer import timing
from wgan.trainer.backbones import weights
from wgan.trainer.state import State

# isort: split
import numpy as np
import photo_set

SIDE = 2048
FASHION = ["data.source=sample:fashion-mnist", "data.size=28", "data.channels=1"]


def matrix_rate() -> float:
    """NumPy's, which has every core whatever TensorFlow's threads are set to."""
    matrix, took = np.ones((SIDE, SIDE), np.float32), []
    for _ in range(15):
        began = time.perf_counter()
        matrix @ matrix
        took.append(time.perf_counter() - began)
    return 2 * SIDE**3 / float(np.median(took))


def main(name: str = "fast", *overrides: str) -> None:
    if name == "photo":
        settings, peer = photo_set.settings(*overrides), ["torch_photo.py"]
    else:
        chosen = [*FASHION, f"train.recipe={name}", *overrides]
        settings, peer = CompleteSettings.of(load_settings(None, chosen, default_file=False)), ["torch_gans.py", "step"]
    recipe, profile = settings.train.resolved, DataProfile.assumed(settings.data.shape, conditional=False)
    backbone, folder = weights.fetch_backbone(settings.train), Path(__file__).resolve().parent
    command = [folder / "peers.sh", *peer, recipe.model_dump_json()]
    theirs = json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)
    ours, rate = timing.seconds_per_step(recipe, profile, backbone), matrix_rate()
    state = State.fresh(recipe, profile, 0, backbone)
    count = sum(
        each.shape.num_elements() for each in state.generator.trainable_weights + state.critics.trainable_weights
    )
    if count != theirs["weights"]:
        sys.exit(f"Our networks have {count:,} weights and PyTorch's {theirs['weights']:,}: update {peer[0]}.")
    for variant, pace in {"ours": ours, **theirs["seconds"]}.items():
        print(f"{variant:<40} {1000 * pace:6.1f} ms")
    print(f"{min(theirs['seconds'].values()) / ours:.2f} times as fast as PyTorch's best")
    needed = theirs["operations"]
    print(f"{needed / 1e9:.1f} GFLOP a step: {needed / ours / rate:.0%} of a matrix product's {rate / 1e9:.0f} GFLOPS")


if __name__ == "__main__":
    main(*sys.argv[1:])
