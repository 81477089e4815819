"""Recipes: complete sets of training choices, which the `train` settings override one by one."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, Field

from wgan.runtime.values import Frozen
from wgan.schemas.settings import registry
from wgan.schemas.settings.base import Positive, Share

Precision = Literal["float32", "bfloat16"]
NonNegative = Annotated[float, Field(ge=0)]
Decay = Annotated[float, Field(ge=0, lt=1)]


def _network(name: str) -> str:
    if name.strip().lower() in registry.NETWORKS:
        return name.strip().lower()
    module, _, function = name.partition(":")
    if module.endswith(".py") or not all(part.isidentifier() for part in (*module.split("."), function)):
        built_in = " or ".join(registry.NETWORKS)
        raise ValueError(f"use {built_in}, or module:function, such as my_networks:build, with no .py")
    return name


NetworkName = Annotated[str, AfterValidator(_network)]
LossName: TypeAlias = Literal[tuple(registry.LOSSES)]  # type: ignore[valid-type]
_BACKBONES = ("none", *registry.for_critics())
BackboneName: TypeAlias = Literal[_BACKBONES]  # type: ignore[valid-type]


class Recipe(Frozen):
    """Everything that decides the trained weights, apart from data and seed. Each field is also a `train` setting."""

    loss: LossName = Field("wgan-gp", description="Gradient penalty, one-sided penalty, or weight clipping.")
    steps: int = Field(3000, ge=1, le=10**8, description="Generator updates in a run.")
    batch_size: int = Field(64, ge=1, le=65_536, description="Images per update, over all replicas together.")
    critic_steps: int = Field(1, ge=1, le=1000, description="Critic updates per generator update.")
    critic_boost: int = Field(0, ge=0, le=1000, description="Critic updates in the first 25 steps and every 500th.")
    reuse_fakes: bool = Field(False, description="Update the generator on the images that the critic just saw.")
    penalty_weight: NonNegative = Field(10.0, description="The weight of the gradient penalty.")
    penalty_stride: int = Field(1, ge=1, le=10**8, description="The penalty is taken on every Nth image of a batch.")
    clip: Positive = Field(0.01, description="The bound on the critic's weights under wgan-clip.")
    drift: NonNegative = Field(0.0, description="The weight of the term that keeps scores near 0.")
    optimizer: Literal["adam", "rmsprop"] = Field("adam", description="For both networks.")
    momentum: Decay = Field(0.0, description="Adam's beta 1, or RMSProp's momentum.")
    beta2: Decay = Field(0.9, description="The decay of the optimizer's squared gradients.")
    generator_lr: Positive = Field(1e-3, description="The generator's learning rate.")
    critic_lr: Positive = Field(1e-3, description="The critic's learning rate.")
    warm_up: int = Field(0, ge=0, description="The generator's learning rate rises over this many first steps.")
    lr_decay: Share = Field(
        0.0,
        description="The last share of a run, in which the learning rates fall to 0. Later runs resume from before it.",
    )
    generator: NetworkName = Field("conv", description="A built-in family, or your own module:function.")
    critic: NetworkName = Field("conv", description="A built-in family, or your own module:function.")
    backbone: BackboneName = Field("none", description="A frozen network whose features get critics too.")
    backbone_size: int = Field(64, ge=16, le=256, description="Smaller images are enlarged to this for the backbone.")
    backbone_stages: int = Field(3, ge=1, le=4, description="How many of the backbone's first stages get a critic.")
    sharpening: NonNegative = Field(4.0, description="With a backbone, how much the pixel critic's input is sharpened.")
    pixel_weight: Positive = Field(
        1.0, description="The weight of the pixel critic. Each backbone stage's critic has a weight of 1."
    )
    reconstruction: NonNegative = Field(
        0.0, description="The weight of the distance from a real image to the one generated from its code."
    )
    latent_size: int = Field(64, ge=1, le=4096, description="The length of the generator's input.")
    width: int = Field(32, ge=1, le=1024, description="Channels in the outermost hidden layer of both networks.")
    precision: Precision = Field("float32", description="Of the layers; weights and losses stay float32.")
    augment: bool = Field(False, description="Random shifts, for small collections.")
    mirror: bool = Field(False, description="Also train on mirror images.")

    @property
    def own_networks(self) -> list[str]:
        return [name for name in (self.generator, self.critic) if name not in registry.NETWORKS]

    @property
    def has_penalty(self) -> bool:
        return registry.LOSSES[self.loss].gradient_norms is not None

    def warnings(self) -> list[str]:
        """Combinations of settings that are allowed, but known to train badly."""
        clipped = "clip" in registry.LOSSES[self.loss].settings
        mixes = [
            (
                clipped and self.momentum > 0,
                "Weight clipping with momentum often diverges: set train.momentum to 0.",
            ),
            (
                clipped and self.critic_lr > self.clip / 10,
                f"With train.critic_lr {self.critic_lr:g}, a few updates throw a weight from one bound of train.clip "
                f"to the other: keep it below {self.clip / 10:g}.",
            ),
            (
                clipped and self.critic_steps == 1,
                "A clipped critic falls behind with one update per step: set train.critic_steps to 3 or more.",
            ),
            (
                self.has_penalty and self.penalty_weight == 0,
                "With train.penalty_weight 0 nothing bounds the critic, and its estimate means nothing: use 10.",
            ),
            (
                self.has_penalty and self.momentum > 0.5,
                "Momentum above 0.5 makes the two networks chase each other: set train.momentum to 0.",
            ),
            (
                self.batch_size < 8,
                "Batch norm is noisy on fewer than 8 images: raise train.batch_size.",
            ),
        ]
        return [sentence for applies, sentence in mixes if applies]


RECIPES: dict[str, dict[str, Any]] = {
    # Tuned on Fashion-MNIST, colour photos and 8x8 digits. It has one critic update a step, at 30 times the paper's
    # rate. A momentum of 0.5 ruins training at these rates.
    "fast": {
        "batch_size": 32,  # With narrow networks: in the first minutes, more steps beat larger ones.
        # This saves a generator pass. The updated critic scores the images again, because updating both networks at
        # once trains far worse.
        "reuse_fakes": True,
        "penalty_weight": 3.0,
        "penalty_stride": 4,  # The penalty is the most expensive term, and this keeps the gradient norm just as near 1.
        "drift": 0.03,  # This damps the swings between the networks. At 0.2 it makes the images worse.
        "beta2": 0.99,
        "generator_lr": 2.5e-3,  # A generator that outruns its critic collapses, first in colour and with classes.
        "warm_up": 500,
        "critic_lr": 3e-3,
        "width": 24,
        "steps": 6000,
    },
    "photo": {
        "generator": "photo",
        "critic": "photo",
        "backbone": "vit-tiny",
        "loss": "wgan-lp",
        "pixel_weight": 1.5,
        "reconstruction": 0.6,
        "augment": True,
        "batch_size": 8,
        "reuse_fakes": True,
        "penalty_weight": 3.0,
        "penalty_stride": 4,
        "drift": 0.03,
        "beta2": 0.99,
        "generator_lr": 1e-3,
        "critic_lr": 2e-3,
        "warm_up": 100,
        "steps": 10_000,
    },
    # Arjovsky et al. 2017, algorithm 1; the boost is from the authors' code.
    "paper-wgan": {
        "loss": "wgan-clip",
        "optimizer": "rmsprop",
        "beta2": 0.99,
        "generator_lr": 5e-5,
        "critic_lr": 5e-5,
        "critic_steps": 5,
        "critic_boost": 100,
        "latent_size": 100,
    },
    # Gulrajani et al. 2017, algorithm 1.
    "paper-wgan-gp": {"generator_lr": 1e-4, "critic_lr": 1e-4, "critic_steps": 5, "latent_size": 128},
}
RecipeName: TypeAlias = Literal[tuple(RECIPES)]  # type: ignore[valid-type]


def uneven_batch(batch_size: int, replicas: int) -> str:
    """The message for a batch that cannot be shared equally."""
    better = batch_size + -batch_size % replicas
    return f"train.batch_size {batch_size} does not divide among {replicas} replicas: use {better}"


def resolve(name: str, overrides: dict[str, Any]) -> Recipe:
    """The named recipe, with these of its fields changed."""
    for_loss = registry.LOSSES[overrides["loss"]].fast if name == "fast" and "loss" in overrides else None
    backbone = registry.BACKBONES.get((RECIPES[name] | overrides).get("backbone", "none"))
    for_backbone = backbone.recipe if backbone else None
    return Recipe(**{**RECIPES[name], **(for_loss or {}), **(for_backbone or {}), **overrides})
