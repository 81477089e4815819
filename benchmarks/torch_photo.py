"""The `photo` recipe's step in PyTorch, at 64x64 in colour, for timing. Runs in the environment of benchmarks/peers.sh.

torch_photo.py RECIPE_JSON   prints its seconds per step by variant, its trainable weights and its operations

It has the same savings as ours. The backbone and the encoder have random weights, which take as long as the real ones.
"""

import itertools
import json
import sys
from collections.abc import Callable
from typing import Any

import torch
import torch_gans
from torch import nn
from torch.nn import functional

SIDE, REACH, LAYERS, CODE = 64, 4, 4, 24
GRID, CHANNELS, HEADS, STAGES = 8, 192, 3, 4


def leaky(x: torch.Tensor) -> torch.Tensor:
    return functional.leaky_relu(x, 0.2)


def enlarged(x: torch.Tensor, side: int) -> torch.Tensor:
    return functional.interpolate(x, size=(side, side), mode="bilinear")


class Level(nn.Module):
    """Doubles the size and convolves, as one transposed convolution. With a latent size, the latent modulates it."""

    def __init__(self, inputs: int, outputs: int, latent_size: int) -> None:
        super().__init__()
        self.kernel, self.norm = nn.Parameter(0.02 * torch.randn(inputs, outputs, 9)), nn.BatchNorm2d(outputs)
        self.style = nn.Linear(latent_size, 2 * outputs, bias=False) if latent_size else None
        shifts = torch.eye(4, 3) + torch.eye(4, 3).roll(1, 0)
        self.register_buffer("spread", torch.kron(shifts, shifts))

    def forward(self, x: torch.Tensor, latent: torch.Tensor) -> torch.Tensor:
        kernel = (self.kernel @ self.spread.T).unflatten(2, (4, 4))
        x = self.norm(functional.conv_transpose2d(x, kernel, stride=2, padding=1))
        if self.style:
            scale, shift = self.style(latent)[:, :, None, None].chunk(2, dim=1)
            x = torch.addcmul(shift, x, 1 + scale)
        return leaky(x)


class Generator(nn.Module):
    def __init__(self, latent_size: int, width: int) -> None:
        super().__init__()
        channels = [8 * width >> depth for depth in range(5)]
        dense = [
            (nn.Linear(*pair, bias=False), nn.BatchNorm1d(pair[1]), nn.LeakyReLU(0.2))
            for pair in itertools.pairwise((latent_size, channels[0], 16 * channels[0]))
        ]
        self.start = nn.Sequential(*itertools.chain(*dense), nn.Unflatten(1, (-1, 4, 4)))
        pairs = itertools.pairwise(channels)
        self.levels = nn.ModuleList(Level(a, b, 0 if b == channels[-1] else latent_size) for a, b in pairs)
        self.colours, self.masks = (
            nn.ModuleList(nn.Conv2d(each, outputs, 1, bias=each == channels[1]) for each in inputs)
            for inputs, outputs in ((channels[1:3], 3 * LAYERS), (channels[1:], LAYERS))
        )

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        x, levels = self.start(latent), []
        for level in self.levels:
            levels.append(x := level(x, latent))

        def summed(outputs: nn.ModuleList) -> torch.Tensor:
            total = outputs[0](levels[0])
            for number in range(1, len(outputs)):
                total = outputs[number](levels[number]) + enlarged(total, levels[number].shape[2])
            return total

        colours = enlarged(summed(self.colours).tanh(), SIDE).unflatten(1, (3, LAYERS))
        return (colours * summed(self.masks).softmax(1)[:, None]).sum(2)


class Block(nn.Module):
    """A block of ViT-Tiny, with its layer norms' weights folded in, and no gradient through the attention's weights."""

    def __init__(self) -> None:
        super().__init__()
        self.query_key, self.value = nn.Linear(CHANNELS, 2 * CHANNELS), nn.Linear(CHANNELS, CHANNELS)
        self.project = nn.Linear(CHANNELS, CHANNELS)
        self.perceptron = nn.Sequential(nn.Linear(CHANNELS, 4 * CHANNELS), nn.SiLU(), nn.Linear(4 * CHANNELS, CHANNELS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        normalised = functional.layer_norm(x, [CHANNELS])
        parts = *self.query_key(normalised.detach()).chunk(2, dim=2), self.value(normalised)
        query, key, value = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts)
        x = x + self.project(((query @ key.mT).softmax(3) @ value).transpose(1, 2).flatten(2))
        return x + self.perceptron(functional.layer_norm(x, [CHANNELS]))


class CriticsInputs(nn.Module):
    """The sharpened pixels, and the tokens of the backbone's stages."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, CHANNELS, SIDE // GRID, SIDE // GRID)
        self.positions = nn.Parameter(torch.randn(1 + GRID**2, CHANNELS))
        self.stages = nn.ModuleList(nn.Sequential(Block(), Block()) for _ in range(STAGES))
        self.requires_grad_(False)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        found = [5 * images - 4 * functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)]
        x = functional.pad(self.embed(images).flatten(2).mT, (0, 0, 1, 0)) + self.positions
        for stage in self.stages:
            x = stage(x)
            tokens = (functional.layer_norm(x, [CHANNELS])[:, 1:] - 0.1) * 0.5
            found.append(tokens.mT.unflatten(2, (GRID, GRID)))
        return found


def transport(real: torch.Tensor, fake: torch.Tensor) -> torch.Tensor:
    real, fake = real.flatten(2).mT, fake.flatten(2).mT
    with torch.no_grad():
        costs = torch.cdist(fake, real).square()
        plan = (-costs / (0.01 * costs.mean((1, 2), keepdim=True))).softmax(2) + 1e-20
        for _ in range(4):
            plan /= plan.sum(1, keepdim=True)
            plan /= plan.sum(2, keepdim=True)
    return (fake - plan @ real).square().sum((1, 2)).sqrt().mean()


def critics(width: int) -> nn.ModuleList:
    def critic(convolutions: list[nn.Conv2d], kernel: int, *first: nn.Module) -> nn.Module:
        hidden = itertools.chain.from_iterable((each, nn.LeakyReLU(0.2)) for each in convolutions)
        scores = nn.Conv2d(convolutions[-1].out_channels, 1, kernel, 1, kernel // 2)
        return nn.Sequential(*first, *hidden, scores, nn.Flatten())

    channels = [min(4 * width, 3 * width // 4 << depth) for depth in range(4)]
    downs = [nn.Conv2d(*pair, 4, 2, 1) for pair in itertools.pairwise(channels)]
    found = [critic([nn.Conv2d(12, channels[0], 2), *downs], 3, nn.PixelUnshuffle(2), nn.ZeroPad2d((0, 1, 0, 1)))]
    filters = min(4 * width, CHANNELS)
    found += [critic([nn.Conv2d(CHANNELS, filters, 1), nn.Conv2d(filters, filters, 1)], 1) for _ in range(STAGES)]
    return nn.ModuleList(found)


def shifted(images: torch.Tensor, offsets: list[list[int]], layout: torch.memory_format) -> torch.Tensor:
    padded = functional.pad(images, [REACH] * 4, "replicate")
    moved = [image[:, y : y + SIDE, x : x + SIDE] for image, (y, x) in zip(padded, offsets, strict=True)]
    return torch.stack(moved).contiguous(memory_format=layout)


def stepper(recipe: dict[str, Any], layout: torch.memory_format, compiled: bool) -> Callable[[], None]:
    """Compiled code has no second derivative, so the penalty always runs eagerly."""
    size, latent_size, rows = recipe["batch_size"], recipe["latent_size"], slice(None, None, recipe["penalty_stride"])
    networks = Generator(latent_size, recipe["width"]), CriticsInputs(), critics(recipe["width"])
    generator, inputs, heads = (network.to(memory_format=layout) for network in networks)
    of_generator, of_critics = (
        torch.optim.Adam(network.parameters(), 1e-4, (0.0, 0.99), fused=True) for network in (generator, heads)
    )
    weights, average = list(generator.parameters()), [weight.detach().clone() for weight in generator.parameters()]
    photos, components = torch.rand(64, 3, SIDE, SIDE) * 2 - 1, 0.02 * torch.randn(3 * 64 + CHANNELS * 4, CODE)

    def scores(views: list[torch.Tensor]) -> list[torch.Tensor]:
        return [head(view) for head, view in zip(heads, views, strict=True)]

    make, show, judge = (
        torch.compile(each, dynamic=False) if compiled else each for each in (generator, inputs, scores)
    )

    def penalty(head: nn.Module, real: torch.Tensor, fake: torch.Tensor) -> torch.Tensor:
        between = torch.lerp(fake[rows].detach(), real[rows], torch.rand(size, 1, 1, 1)[rows]).requires_grad_()
        between = between.view_as(between)  # The counter of operations cannot follow a derivative by a leaf.
        [slope] = torch.autograd.grad(head(between).mean(1).sum(), between, create_graph=True)
        return (slope.flatten(1).norm(dim=1) - 1).relu().square().mean()

    def step() -> None:
        images = photos[torch.randint(len(photos), (size,))]
        images = torch.where(torch.rand(size, 1, 1, 1) < 0.5, images.flip(3), images)
        offsets = torch.randint(2 * REACH + 1, (size, 2)).tolist()
        reals, latent = show(shifted(images, offsets, layout)), torch.randn(size, latent_size)
        cells = [functional.adaptive_avg_pool2d(*each).flatten(1) for each in ((images, 8), (reals[-1], 2))]
        latent[:, :CODE] = 0.9 * torch.cat(cells, 1) @ components + 0.44 * latent[:, :CODE]
        fakes = show(shifted(make(latent), offsets, layout))
        pairs = list(zip(reals, fakes, strict=True))

        loss = recipe["penalty_weight"] * sum(penalty(head, *pair) for head, pair in zip(heads, pairs, strict=True))
        for both in judge([torch.cat([real, fake.detach()]) for real, fake in pairs]):
            loss = loss + both[size:].mean() - both[:size].mean() + 2 * recipe["drift"] * both.square().mean()
        torch_gans.descend(of_critics, loss)

        heads.requires_grad_(False)
        distance = sum((fake - real).square().sum((1, 2, 3)).sqrt().mean() for real, fake in pairs)
        distance = 0.4 * distance + 0.9 * sum(transport(*pair) for pair in pairs[1:])
        torch_gans.descend(of_generator, recipe["reconstruction"] * distance - sum(map(torch.mean, judge(fakes))))
        heads.requires_grad_(True)
        with torch.no_grad():
            torch._foreach_lerp_(average, weights, 0.001)

    return step


def main(recipe: dict[str, Any]) -> None:
    trained = Generator(recipe["latent_size"], recipe["width"]), critics(recipe["width"])
    print(json.dumps(torch_gans.step_report(lambda *variant: stepper(recipe, *variant), trained)))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
