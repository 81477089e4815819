"""Asks the training process's interpreter what it would train on. Importing this imports no TensorFlow."""

import ctypes
import os
import subprocess

from wgan.runtime import code, custom_code, processes
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import DataProfile, Weights
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.sections import StrategyName
from wgan.trainer import quiet

_PRINT_BUILD = "from wgan.runtime import code; print(code.build())"


def describe(train: CompleteTrain) -> str:
    """Looks for devices in a child process, because TensorFlow holds them until its process ends."""
    require_python(train.python)
    if train.strategy == "multi-worker" or (train.strategy == "auto" and "TF_CONFIG" in os.environ):
        return "Not checked: with TF_CONFIG, that would wait for every worker."
    arguments, advice = (
        (train.strategy, train.replicas, train.resolved.batch_size),
        "If not, check TensorFlow's install.",
    )
    return processes.call("look for devices", _describe_here, *arguments, advice=advice, python=train.python)


def require_python(python: str | None) -> None:
    """Raises unless train.python is unset, or has the same code installed as this interpreter."""
    if python is None:
        return
    try:
        done = subprocess.run([python, "-c", _PRINT_BUILD], cwd="/", capture_output=True, text=True, check=False)
    except OSError as error:
        advice = "give the path of an environment's bin/python"
        raise SettingsError(f"train.python {python} cannot be run ({error.strerror}): {advice}.") from error
    if done.stdout.strip() != code.build():
        cause = done.stdout.strip() or done.stderr.strip().rpartition("\n")[2]
        raise SettingsError(
            f"train.python {python} does not have wgan-pipeline {code.build()} ({cause}): install this checkout "
            "there, as docs/vertex.md shows for a TPU VM."
        )


def _describe_here(name: StrategyName, replicas: int | None, batch_size: int) -> str:
    with processes.large_imports():
        from wgan.trainer.devices import strategy as strategies

    strategy = strategies.create(name, replicas)
    strategies.require_even_batch(batch_size, strategy.num_replicas_in_sync)
    return f"Training would use {strategies.summary(strategy)}."


def seconds_per_step(train: CompleteTrain, profile: DataProfile, backbone: Weights | None) -> float:
    with processes.large_imports():
        from wgan.trainer import timing
        from wgan.trainer.devices import strategy as strategies

    custom_code.add_to_path(train.code_folder)
    return timing.seconds_per_step(train.resolved, profile, backbone, strategies.create(train.strategy, train.replicas))


def local_gpus() -> int:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:  # Without NVIDIA's driver there is no GPU, so there is no need to wait for TensorFlow.
        return 0
    quiet.import_tensorflow()
    import tensorflow as tf

    return len(tf.config.list_physical_devices("GPU"))
