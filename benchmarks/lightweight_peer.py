"""Trains the lightweight-gan package, a FastGAN, on a CPU. Runs in the environment that benchmarks/peers.sh makes.

lightweight_peer.py TRAIN.npy MINUTES COUNT OUT.npy [ARGUMENT=VALUE ...]

It saves COUNT generated images, and prints its seconds and steps as JSON. The arguments go to the package's Trainer.
"""

import importlib
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import torch

# Its own defaults, but for a batch of 8 without accumulation, and networks narrow enough for a CPU.
ARGUMENTS = {"batch_size": 8, "aug_prob": 0.3, "disc_output_size": 1, "fmap_max": 16, "latent_dim": 64, "lr": 1e-3}


def package_for_cpu() -> ModuleType:
    """The package insists on CUDA, and imports three libraries that its training step does not use."""
    for unused in ("torchvision", "kornia", "kornia.filters", "adabelief_pytorch"):
        sys.modules[unused] = ModuleType(unused)
        vars(sys.modules[unused]).update(transforms=None, filter2d=None, AdaBelief=None)
    torch.Tensor.cuda = torch.nn.Module.cuda = lambda self, *_: self
    with mock.patch("torch.cuda.is_available", return_value=True):
        package = importlib.import_module("lightweight_gan.lightweight_gan")
    vars(package)["torch"] = SimpleNamespace(**vars(torch) | {"device": lambda _: "cpu"})
    return package


def mirrored_batches(images: np.ndarray, size: int) -> Iterator[torch.Tensor]:
    both = torch.tensor(np.concatenate([images, images[:, :, ::-1]])).permute(0, 3, 1, 2) / 255
    while True:
        yield both[torch.randint(len(both), (size,))]


def train(images: np.ndarray, seconds: float, shape_attention: bool = False, **arguments: Any) -> Any:
    """Its critic of shapes has two attention layers that no argument turns off. On a CPU they are most of a step."""
    with tempfile.TemporaryDirectory() as scratch:
        trainer = package_for_cpu().Trainer(base_dir=scratch, image_size=images.shape[1], use_aim=False, **arguments)
    trainer.loader = mirrored_batches(images, arguments["batch_size"])
    trainer.is_main = False  # So it spends no time on checkpoints and sample sheets.
    trainer.init_GAN()
    if not shape_attention:
        shape_critic = trainer.GAN.D.to_shape_disc_out
        shape_critic[1] = shape_critic[3] = torch.nn.Identity()
    trainer.GAN.to(memory_format=torch.channels_last)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        trainer.train()
    return trainer


def main(source: str, minutes: str, count: str, out: str, *changes: str) -> None:
    arguments = ARGUMENTS | {name: json.loads(value) for name, value in (change.split("=") for change in changes)}
    torch.manual_seed(0)
    trainer = train(np.load(source), 60 * float(minutes), **arguments)
    generator = trainer.GAN.G.eval()  # Its moving average only starts at step 20,000.
    with torch.no_grad():
        made = torch.cat([generator(latent) for latent in torch.randn(int(count), trainer.latent_dim).split(50)])
    np.save(out, (255 * made.clamp(0, 1)).round().byte().permute(0, 2, 3, 1).numpy())
    print(json.dumps({"seconds": 60 * float(minutes), "steps": trainer.steps}))


if __name__ == "__main__":
    main(*sys.argv[1:])
