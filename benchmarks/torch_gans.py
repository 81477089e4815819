"""WGAN-GP in PyTorch, from published settings. Runs in the environment that benchmarks/peers.sh makes.

torch_gans.py train paper|keras-io IMAGES.npy FOLDER MINUTES...   saves 10,000 images after each training time
torch_gans.py step RECIPE_JSON                                    prints seconds per step on our networks, by variant
"""

import copy
import itertools
import json
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

SAMPLES = 10_000
TIMED_SECONDS = 4
Variant = tuple[torch.memory_format, bool]  # The layout, and whether it is compiled.
StepMaker = Callable[[torch.memory_format, bool], Callable[[], None]]
VARIANTS = [(torch.contiguous_format, False), (torch.channels_last, False), (torch.channels_last, True)]


@dataclass(frozen=True)
class Gan:
    generator: nn.Module
    critic: nn.Module
    latent_size: int
    batch_size: int
    critic_steps: int
    rate: float
    betas: tuple[float, float]
    black: float = -1.0
    one_real_batch: bool = False  # For all of a step's critic updates.
    penalty_stride: int = 1
    reuse_fakes: bool = False


def paper() -> Gan:
    """The MNIST experiment that Gulrajani et al. published with their paper."""

    def up(inputs: int, outputs: int) -> nn.Module:
        return nn.ConvTranspose2d(inputs, outputs, 5, 2, 2, 1)

    generator = nn.Sequential(
        *(nn.Linear(128, 4096), nn.ReLU(), nn.Unflatten(1, (256, 4, 4))),
        *(nn.ConvTranspose2d(256, 128, 5, 2, 2), nn.ReLU(), up(128, 64), nn.ReLU(), up(64, 1), nn.Sigmoid()),
    )
    downs = [part for pair in itertools.pairwise((1, 64, 128, 256)) for part in (nn.Conv2d(*pair, 5, 2, 2), _leaky())]
    critic = nn.Sequential(*downs, nn.Flatten(), nn.Linear(4096, 1))
    return Gan(_initialised(generator, 2), _initialised(critic, 2), 128, 50, 5, 1e-4, (0.5, 0.9), black=0.0)


def keras_io() -> Gan:
    """The WGAN-GP example of keras.io, which is for Fashion-MNIST."""

    def up(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Upsample(scale_factor=2), nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)]

    def down(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 5, 2, 2), _leaky()]

    generator = nn.Sequential(
        *(nn.Linear(128, 4096, bias=False), nn.BatchNorm1d(4096), _leaky(), nn.Unflatten(1, (256, 4, 4))),
        *(*up(256, 128), _leaky(), *up(128, 64), _leaky(), *up(64, 1), nn.Tanh(), nn.ZeroPad2d(-2)),
    )
    critic = nn.Sequential(
        *(nn.ZeroPad2d(2), *down(1, 64), *down(64, 128), nn.Dropout(0.3), *down(128, 256), nn.Dropout(0.3)),
        *(*down(256, 512), nn.Flatten(), nn.Dropout(0.2), nn.Linear(2048, 1)),
    )
    return Gan(_initialised(generator, 1), _initialised(critic, 1), 128, 512, 3, 2e-4, (0.5, 0.9), one_real_batch=True)


def ours(recipe: dict[str, Any]) -> Gan:
    """This project's `conv` pair at 28x28, with the same savings in its step."""
    width, latent_size = recipe["width"], recipe["latent_size"]
    hidden, flat = 8 * width, 49 * 2 * width

    def dense(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]

    generator = nn.Sequential(
        *(*dense(latent_size, hidden), *dense(hidden, flat), nn.Unflatten(1, (2 * width, 7, 7))),
        *(nn.ConvTranspose2d(2 * width, width, 4, 2, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()),
        *(nn.ConvTranspose2d(width, 1, 4, 2, 1), nn.Tanh()),
    )
    critic = nn.Sequential(
        *(nn.Conv2d(1, width, 4, 2, 1), _leaky(), nn.Conv2d(width, 2 * width, 4, 2, 1), _leaky()),
        *(nn.Flatten(), nn.Linear(flat, hidden), _leaky(), nn.Linear(hidden, 1)),
    )
    savings = {key: recipe[key] for key in ("penalty_stride", "reuse_fakes")}
    return Gan(
        generator, critic, latent_size, recipe["batch_size"], recipe["critic_steps"], 1e-3, (0.0, 0.9), **savings
    )


def _leaky() -> nn.Module:
    return nn.LeakyReLU(0.2)


def _initialised(network: nn.Module, variance: float) -> nn.Module:
    """Glorot's uniform weights, as Keras has them; the paper's convolutions have twice the variance."""
    for part in network.modules():
        if isinstance(part, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            nn.init.xavier_uniform_(part.weight, 1 if isinstance(part, nn.Linear) else variance**0.5)
            if part.bias is not None:
                nn.init.zeros_(part.bias)
    return network


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


def stepper(gan: Gan, images: torch.Tensor, layout: torch.memory_format, compiled: bool) -> Callable[[], None]:
    """Compiled code has no second derivative, so the penalty always runs eagerly."""
    generator, critic = (network.to(memory_format=layout) for network in (gan.generator, gan.critic))
    make, judge = (torch.compile(network, dynamic=False) if compiled else network for network in (generator, critic))
    of_generator, of_critic = (
        torch.optim.Adam(network.parameters(), gan.rate, gan.betas, fused=True) for network in (generator, critic)
    )

    def real_batch() -> torch.Tensor:
        return gan.black + (1 - gan.black) / 255 * images[torch.randint(len(images), (gan.batch_size,))]

    def fake_batch() -> torch.Tensor:
        return make(torch.randn(gan.batch_size, gan.latent_size))

    def step() -> None:
        real = real_batch()
        for update in range(gan.critic_steps):
            real = real if gan.one_real_batch or update == 0 else real_batch()
            with torch.set_grad_enabled(gan.reuse_fakes and update == gan.critic_steps - 1):
                made = fake_batch()
            fake, rows = made.detach(), gan.batch_size // gan.penalty_stride
            between = torch.lerp(fake[:rows], real[:rows], torch.rand(rows, 1, 1, 1)).requires_grad_()
            between = between.view_as(between)  # The counter of operations cannot follow a derivative by a leaf.
            [slope] = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
            penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
            on_real, on_fake = judge(torch.cat([real, fake])).chunk(2)
            descend(of_critic, on_fake.mean() - on_real.mean() + 10 * penalty)
        critic.requires_grad_(False)
        descend(of_generator, -judge(made if gan.reuse_fakes else fake_batch()).mean())
        critic.requires_grad_(True)

    return step


def on_copies(gan: Gan, images: torch.Tensor) -> StepMaker:
    """For timing, which must leave `gan` untrained."""
    return lambda *variant: stepper(copy.deepcopy(gan), images, *variant)


def paces(make_step: StepMaker) -> dict[Variant, float]:
    """Seconds per step, for each variant."""
    found = {}
    for variant in VARIANTS:
        step = make_step(*variant)
        step()
        began, steps = time.perf_counter(), 0
        while time.perf_counter() - began < TIMED_SECONDS:
            step()
            steps += 1
        found[variant] = (time.perf_counter() - began) / steps
    return found


def step_report(make_step: StepMaker, networks: Iterable[nn.Module]) -> dict[str, Any]:
    """What benchmarks/step.py reads."""
    step = make_step(torch.contiguous_format, False)
    with FlopCounterMode(display=False) as counter:
        step()
    return {
        "seconds": {
            f"{layout}{', compiled' * compiled}": pace for (layout, compiled), pace in paces(make_step).items()
        },
        "weights": sum(weight.numel() for each in networks for weight in each.parameters()),
        "operations": counter.get_total_flops(),
    }


def sample(gan: Gan) -> np.ndarray:
    """With batch norm on each batch's own statistics, which after so few steps are better than the stored ones."""
    generator = copy.deepcopy(gan.generator)
    with torch.no_grad():
        made = torch.cat([generator(torch.randn(500, gan.latent_size)) for _ in range(SAMPLES // 500)])
    return ((made - gan.black) / (1 - gan.black) * 255).round().byte().permute(0, 2, 3, 1).numpy()


def train(name: str, source: str, folder: str, *minutes: str) -> None:
    torch.manual_seed(0)
    gan, images = {"paper": paper, "keras-io": keras_io}[name](), torch.tensor(np.load(source)).permute(0, 3, 1, 2)
    timed = paces(on_copies(gan, images))
    variant = min(timed, key=timed.__getitem__)
    step, seconds, steps, points = stepper(gan, images, *variant), 0.0, 0, []
    step()  # Compiling is not counted.
    for goal in minutes:
        while seconds < 60 * float(goal):
            began = time.perf_counter()
            step()
            seconds, steps = seconds + time.perf_counter() - began, steps + 1
        points.append({"seconds": seconds, "steps": steps, "images": str(Path(folder, f"{name}-{goal}.npy"))})
        np.save(points[-1]["images"], sample(gan))
    print(json.dumps(points))


def time_step(recipe: str) -> None:
    gan, images = ours(json.loads(recipe)), torch.randint(256, (1000, 1, 28, 28), dtype=torch.uint8)
    print(json.dumps(step_report(on_copies(gan, images), (gan.generator, gan.critic))))


if __name__ == "__main__":
    {"train": train, "step": time_step}[sys.argv[1]](*sys.argv[2:])
