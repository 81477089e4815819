"""Recipes: complete sets of training choices, which the `train` settings override one by one."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from wgan.schemas.base import Frozen

RecipeName = Literal["fast", "paper-wgan", "paper-wgan-gp"]
Loss = Literal["wgan-gp", "wgan-lp", "wgan-clip"]
Optimizer = Literal["adam", "rmsprop"]
Precision = Literal["float32", "bfloat16"]
Count = Annotated[int, Field(ge=1, le=10**8)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Decay = Annotated[float, Field(ge=0, lt=1)]
BUILT_IN = ("conv", "resnet")


def _network(name: str) -> str:
    if name.strip().lower() in BUILT_IN:
        return name.strip().lower()
    module, _, function = name.partition(":")
    if module.endswith(".py") or not all(part.isidentifier() for part in (*module.split("."), function)):
        raise ValueError(f"use {' or '.join(BUILT_IN)}, or module:function, such as my_networks:build, with no .py")
    return name


NetworkName = Annotated[str, AfterValidator(_network)]


class Recipe(Frozen):
    """Everything that decides the trained weights, apart from data and seed. docs/settings.md explains each."""

    loss: Loss = "wgan-gp"
    steps: Count = 3000
    batch_size: Count = 64
    critic_steps: Count = 1
    critic_boost: int = Field(0, ge=0)
    reuse_fakes: bool = False
    penalty_weight: NonNegative = 10.0
    penalty_stride: Count = 1
    clip: Positive = 0.01
    drift: NonNegative = 0.0
    optimizer: Optimizer = "adam"
    momentum: Decay = 0.0
    beta2: Decay = 0.9
    generator_lr: Positive = 1e-3
    critic_lr: Positive = 1e-3
    warm_up: int = Field(0, ge=0)
    lr_decay: float = Field(0.0, ge=0, le=1)
    lr_floor: float = Field(1.0, ge=0, le=1)
    generator: NetworkName = "conv"
    critic: NetworkName = "conv"
    latent_size: Count = 64
    width: Count = 32
    precision: Precision = "float32"
    augment: bool = False
    mirror: bool = False

    @property
    def own_networks(self) -> list[str]:
        return [name for name in (self.generator, self.critic) if name not in BUILT_IN]

    def warnings(self) -> list[str]:
        """Mixes that are allowed but known to train badly."""
        clipped = self.loss == "wgan-clip"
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
                not clipped and self.penalty_weight == 0,
                "With train.penalty_weight 0 nothing bounds the critic, and its estimate means nothing: use 10.",
            ),
            (
                not clipped and self.momentum > 0.5,
                "Momentum above 0.5 makes the two networks chase each other: set train.momentum to 0.",
            ),
            (
                self.batch_size < 8,
                "Batch norm is noisy on fewer than 8 images: raise train.batch_size.",
            ),
        ]
        return [sentence for applies, sentence in mixes if applies]


_RECIPES: dict[RecipeName, dict[str, Any]] = {
    "fast": {
        "batch_size": 32,
        "reuse_fakes": True,
        "penalty_weight": 3.0,
        "penalty_stride": 4,
        "drift": 0.03,
        "beta2": 0.99,
        "generator_lr": 2.5e-3,
        "warm_up": 500,
        "critic_lr": 3e-3,
        "lr_decay": 0.5,
        "lr_floor": 0.3,
        "width": 24,
        "steps": 6000,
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
# A clipped critic's weights are a hundredth of a penalised one's, so `fast` gives it steps to match.
_FAST_CLIPPED = {
    "optimizer": "rmsprop",
    "generator_lr": 1e-3,
    "critic_lr": 2e-4,
    "critic_steps": 3,
    "drift": 0.0,
    "beta2": 0.9,
    "warm_up": 0,
}


def uneven_batch(batch_size: int, replicas: int) -> str:
    better = batch_size + -batch_size % replicas
    return f"train.batch_size {batch_size} does not divide among {replicas} replicas: use {better}"


def resolve(name: RecipeName, overrides: dict[str, Any]) -> Recipe:
    for_loss = _FAST_CLIPPED if name == "fast" and overrides.get("loss") == "wgan-clip" else {}
    return Recipe(**{**_RECIPES[name], **for_loss, **overrides})
