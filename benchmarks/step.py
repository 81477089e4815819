"""Our step against the same networks and loss in PyTorch at its best, and against the machine's matrix product.

python benchmarks/step.py [train.KEY=VALUE ...]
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
from wgan.trainer.networks import build as networks

# isort: split
import numpy as np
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


def main(overrides: list[str]) -> None:
    settings = load_settings(None, ["data.source=sample:fashion-mnist", *overrides], default_file=False)
    recipe, profile = settings.train.resolved, DataProfile.assumed(settings.data.shape, conditional=False)
    ours, rate, folder = timing.seconds_per_step(recipe, profile), matrix_rate(), Path(__file__).parent
    command = [folder / "peers.sh", folder / "torch_gans.py", "step", recipe.model_dump_json()]
    theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    for name, pace in {"ours": ours, **theirs}.items():
        print(f"{name:<40} {1000 * pace:6.1f} ms")
    print(f"{min(theirs.values()) / ours:.2f} times as fast as PyTorch's best")
    print(f"{operations(recipe, profile) / ours / rate:.0%} of a matrix product's {rate / 1e9:.0f} GFLOPS")


if __name__ == "__main__":
    main(sys.argv[1:])
