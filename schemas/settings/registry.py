"""The losses, network families and feature networks that settings can name. docs/architecture.md shows how to add one.

Each entry names its code as text, so that settings can be checked without importing TensorFlow.
"""

from typing import Any, NamedTuple


class Loss(NamedTuple):
    code: str  # A subclass of wgan.trainer.losses.WassersteinLoss, as module:class.
    settings: tuple[str, ...]  # The `train` settings that have an effect only under this loss.
    search: dict[str, tuple[float, float]]  # The ranges that `wgan tune` searches.
    # The healthy range of the gradient norm, for a loss with a gradient penalty.
    gradient_norms: tuple[float, float] | None = None
    fast: dict[str, Any] | None = None  # What the recipe `fast` changes under this loss.


class Backbone(NamedTuple):
    code: str  # A module with `features(weights, pixels)` if it scores, and `for_critics` if critics can see it.
    distance: str  # What its Frechet distance is called. Empty if it does not score.
    url: str = ""  # The address of its weights, as safetensors or a PyTorch .pth file. Empty if it has none.
    sha256: str = ""
    megabytes: int = 0
    cpu_batch: int = 100  # Images per call on a CPU. Larger batches of a large network leave the processor's cache.
    recipe: dict[str, Any] | None = None  # If critics can see it, the `train` settings that suit it.


_PENALTY_SETTINGS = ("penalty_weight", "penalty_stride")
_PENALTY_SEARCH = {"penalty_weight": (0.1, 30), "generator_lr": (1e-4, 1e-2), "critic_lr": (1e-4, 1e-2)}

LOSSES = {
    "wgan-gp": Loss("wgan.trainer.losses:GradientPenalty", _PENALTY_SETTINGS, _PENALTY_SEARCH, (0.5, 2)),
    "wgan-lp": Loss("wgan.trainer.losses:LipschitzPenalty", _PENALTY_SETTINGS, _PENALTY_SEARCH, (0, 2)),
    # A clipped critic's weights are about 100 times smaller than a penalised critic's, so it needs more, smaller
    # updates.
    "wgan-clip": Loss(
        "wgan.trainer.losses:WeightClipping",
        settings=("clip",),
        search={"clip": (3e-3, 0.1), "generator_lr": (1e-4, 1e-2), "critic_lr": (1e-5, 1e-3)},
        fast={
            "optimizer": "rmsprop",
            "generator_lr": 1e-3,
            "critic_lr": 2e-4,
            "critic_steps": 3,
            "drift": 0.0,
            "beta2": 0.9,
            "warm_up": 0,
        },
    ),
}

# Each is a module with the functions `generator` and `critic`.
NETWORKS = {
    "conv": "wgan.trainer.networks.conv",
    "resnet": "wgan.trainer.networks.resnet",
    "photo": "wgan.trainer.networks.photo",
    "residual": "wgan.trainer.networks.residual",
}

BACKBONES = {
    # Only this network gives a number that may be called FID.
    "inception": Backbone(
        "wgan.trainer.backbones.inception",
        "FID",
        "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth",
        "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
        megabytes=96,
        cpu_batch=4,
    ),
    "resnet18": Backbone(
        "wgan.trainer.backbones.resnet18",
        "FD-ResNet18",
        "https://huggingface.co/timm/resnet18.a1_in1k/resolve/491b427b45c94c7fb0e78b5474cc919aff584bbf/model.safetensors",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        megabytes=47,
        recipe={"backbone_size": 64, "backbone_stages": 3},  # Using the fourth stage gives worse images.
    ),
    "vit-tiny": Backbone(
        "wgan.trainer.backbones.vit",
        "",
        "https://huggingface.co/timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k/resolve/"
        "7d3afdd0cf93ad84d986eb2d6bcc5812ebd0b106/model.safetensors",
        "fecf81b492bd13ee7a5297cb74d1d417aac8bf7e1b7d96aed89c4691984587ed",
        megabytes=23,
        # Eight blocks give better images than six, nine or twelve.
        recipe={"backbone_size": 128, "backbone_stages": 4},
    ),
    "dinov2": Backbone(
        "wgan.trainer.backbones.dinov2",
        "FD-DINOv2-S",
        "https://huggingface.co/facebook/dinov2-small/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        megabytes=88,
        cpu_batch=16,
    ),
    "random": Backbone("wgan.trainer.backbones.random_convolutions", "FD-random"),
}


def for_scores() -> tuple[str, ...]:
    return tuple(name for name, network in BACKBONES.items() if network.distance)


def for_critics() -> tuple[str, ...]:
    return tuple(name for name, network in BACKBONES.items() if network.recipe)
