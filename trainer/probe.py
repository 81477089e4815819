"""Asks the training process's interpreter what it would train on. Importing this imports no TensorFlow."""

import ctypes
import os
import subprocess

from wgan.runtime import code, custom_code, errors, processes
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.records.job import DataProfile, Weights
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.sections import StrategyName

_DRIVER = "libcuda.so.1"
_ON_THE_CPU = "To train on the CPU, set CUDA_VISIBLE_DEVICES=-1 in the environment."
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
    """Returns how many GPUs there are, and raises if TensorFlow cannot use them."""
    try:
        ctypes.CDLL(_DRIVER)
    except OSError:  # Without NVIDIA's driver there is no GPU, so there is no need to wait for TensorFlow.
        return 0
    return processes.call("try the GPU", _usable_gpus, advice=_ON_THE_CPU)


def _usable_gpus() -> int:
    driver, present = ctypes.CDLL(_DRIVER), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(present)) or not present.value:
        return 0
    import tensorflow as tf

    try:
        for gpu in (gpus := tf.config.list_logical_devices("GPU")):
            with tf.device(gpu.name):
                tf.nn.conv2d(tf.random.normal([1, 4, 4, 1]), tf.ones([3, 3, 1, 1]), 1, "SAME").numpy()
    except tf.errors.OpError as error:
        raise WganError(
            f"TensorFlow cannot run on this machine's GPU ({errors.describe(error):.300}). The driver may be too old, "
            f"or the card too new for TensorFlow's wheels, as the RTX 50 series is. {_ON_THE_CPU}"
        ) from error
    if not gpus:
        raise WganError(
            "This machine has an NVIDIA GPU, but TensorFlow cannot load CUDA's libraries. Run `make setup`, or install "
            "the package with its extra [gpu]. If they are installed, take any other CUDA off LD_LIBRARY_PATH. "
            + _ON_THE_CPU
        )
    return len(gpus)
