"""Eight Gaussians on a ring, on which an ordinary GAN is known to drop modes.

python examples/ring.py [OUT.png]
"""

import sys

import numpy as np
import toy

from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.state import State

# isort: split
import tf_keras
from matplotlib.figure import Figure

# The penalty is light, as in the toy experiments of Gulrajani et al. 2017.
RECIPE = Recipe(
    steps=2500, batch_size=128, latent_size=8, critic_steps=3, penalty_weight=0.1, momentum=0.5, lr_decay=0.8
)
ANGLES = np.arange(8) * np.pi / 4
CENTRES = 2 * np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)
DEVIATION = 0.05


def train() -> np.ndarray:
    """4,000 generated points."""
    tf_keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    real = CENTRES[random.integers(8, size=65_536)] + DEVIATION * random.standard_normal((65_536, 2))
    state = State.around(toy.dense_network(RECIPE.latent_size, 2), toy.dense_network(2, 1), RECIPE)
    toy.trainer(state, RECIPE, real)()
    state.generator.set_weights([average.numpy() for average in state.average])
    return state.generator([random.standard_normal((4000, RECIPE.latent_size)), np.ones((4000, 1))]).numpy()


def shares(points: np.ndarray) -> np.ndarray:
    """The share of points within three deviations of each centre; an eighth each is perfect."""
    return (np.linalg.norm(points[:, None] - CENTRES, axis=2) < 3 * DEVIATION).mean(axis=0)


if __name__ == "__main__":
    generated = train()
    print("Share of points on each mode:", shares(generated).round(3))
    figure = Figure(figsize=(4, 4), layout="constrained")
    axes = figure.subplots()
    axes.scatter(*generated.T, s=2, alpha=0.4)
    axes.scatter(*CENTRES.T, marker="+", color="black")
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "ring.png", dpi=100)
