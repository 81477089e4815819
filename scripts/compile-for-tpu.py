"""Compiles every loss and network for v5e and v3 with the TPU compiler, and a step that is too large.

.venv/bin/python scripts/compile-for-tpu.py [TPU...]
"""

import itertools
import sys

from wgan.pipeline import WganError, load_settings, tpu_check
from wgan.schemas.settings.complete import CompleteSettings


def compiled(tpu: str, **chosen: object) -> str:
    overrides = ["data.source=unused", "data.channels=3"]
    overrides += [f"{name.replace('_', '.', 1)}={value}" for name, value in chosen.items()]
    written = load_settings(None, overrides, default_file=False).model_dump(exclude_unset=True)
    try:
        found = tpu_check.for_settings(CompleteSettings.model_validate(written), tpu)
    except WganError as error:
        found = str(error)
    print(*chosen.values(), "-", found, flush=True)
    return found


def main(tpus: list[str]) -> bool:
    results = []
    for tpu, loss, network in itertools.product(tpus, ["wgan-gp", "wgan-lp", "wgan-clip"], ["conv", "resnet"]):
        extras = loss == "wgan-gp"  # Augmentation, classes and bfloat16 go with the loss that most people use.
        found = compiled(
            tpu,
            train_loss=loss,
            train_generator=network,
            train_critic=network,
            train_precision="bfloat16" if extras else "float32",
            train_augment=extras,
            train_mirror=extras,
            data_conditional=extras,
            data_size=16,
        )
        results.append(found.startswith("The step compiles") and ("with 0 reductions" not in found or tpu == "v5e-1"))
    for tpu, generator in itertools.product(tpus, ["photo", "residual"]):
        accelerated = {"data_size": 128, "train_width": 64, "train_batch_size": 64, "train_precision": "bfloat16"}
        found = compiled(tpu, train_recipe="photo", train_generator=generator, **accelerated)
        results.append(found.startswith("The step compiles"))
    results.append("does not fit" in compiled("v5e-1", data_size=256, train_batch_size=2048, train_width=64))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:] or ["v5e-4", "v3-8"]))
