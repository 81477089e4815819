"""Our step against the same networks and loss in PyTorch at its best, and against the machine's matrix product.

python benchmarks/step.py [fast|photo] [train.KEY=VALUE ...]

`fast` is timed on 28x28 grey images, and `photo` on 64x64 in colour.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from wgan.pipeline import load_settings
from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import timing
from wgan.trainer.backbones import weights
from wgan.trainer.networks import build as networks
from wgan.trainer.state import State

# isort: split
import numpy as np
import photo_set
from tf_keras import layers

SIDE = 2048


def products(model: object) -> list[int]:
    """Multiplications and additions for one image, by layer."""
    found = []
    for layer in model.layers:
        if isinstance(layer, layers.Dense | layers.Conv2D):
            shape = layer.input_shape if isinstance(layer, layers.Conv2DTranspose) else layer.output_shape
            found.append(2 * int(np.prod(layer.kernel.shape) * np.prod(shape[1:-1])))
    return found


def operations(recipe: Recipe, profile: DataProfile) -> int:
    """Only those that the step needs: no derivative by the latent, or by an image in the critic's own update."""
    generator, critic = (products(networks.build(role, recipe, profile)) for role in ("generator", "critic"))
    made, judged = sum(generator), sum(critic)
    critic_update = made + 2 * (3 * judged - critic[0]) + 4 * judged / recipe.penalty_stride
    generator_update = (2 if recipe.reuse_fakes else 3) * made - generator[0] + 2 * judged
    return round(recipe.batch_size * (recipe.critic_steps * critic_update + generator_update))


def matrix_rate() -> float:
    """NumPy's, which has every core whatever TensorFlow's threads are set to."""
    matrix, took = np.ones((SIDE, SIDE), np.float32), []
    for _ in range(15):
        began = time.perf_counter()
        matrix @ matrix
        took.append(time.perf_counter() - began)
    return 2 * SIDE**3 / float(np.median(took))


def main(name: str = "fast", *overrides: str) -> None:
    source, peer = {
        "fast": (["data.source=sample:fashion-mnist"], ["torch_gans.py", "step"]),
        "photo": (["data.source=unused", *photo_set.CHOICES], ["torch_photo.py"]),
    }[name]
    settings = load_settings(None, [*source, *overrides], default_file=False)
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
    needed = theirs["operations"] if backbone else operations(recipe, profile)
    print(f"{needed / 1e9:.1f} GFLOP a step: {needed / ours / rate:.0%} of a matrix product's {rate / 1e9:.0f} GFLOPS")


if __name__ == "__main__":
    main(*sys.argv[1:])
