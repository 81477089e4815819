"""Chooses the devices. Call `create` before anything else uses TensorFlow's runtime."""

import contextlib
import functools
import importlib.metadata
import importlib.util
import json
import os
from collections.abc import Sequence
from glob import glob

import numpy as np
import tensorflow as tf

from wgan.runtime.errors import SettingsError, WganError, describe
from wgan.schemas.settings import machines
from wgan.schemas.settings.recipes import uneven_batch
from wgan.schemas.settings.sections import StrategyName

# How long a worker waits for the others before it gives up; it covers the chief's checkpoints and probes.
PEER_TIMEOUT_SECONDS = 600


def create(name: StrategyName, replicas: int | None) -> tf.distribute.Strategy:
    gpus = len(tf.config.list_physical_devices("GPU"))
    if name == "auto":
        name = automatic(replicas)
    if not gpus and name != "tpu":
        _one_thread_per_operation()
    if name == "tpu":
        return _tpu()
    if name == "multi-worker":
        return _multi_worker()
    if name == "mirrored":
        return _mirrored(gpus, replicas)
    return tf.distribute.OneDeviceStrategy("/GPU:0" if gpus else "/CPU:0")


def automatic(replicas: int | None) -> StrategyName:
    return choose(_tpu_attached(), _cluster_size(), len(tf.config.list_physical_devices("GPU")), replicas)


def choose(tpu: bool, workers: int, gpus: int, replicas: int | None) -> StrategyName:
    """The strategy that `auto` stands for on a machine with these devices."""
    if tpu:
        return "tpu"
    if workers > 1:
        return "multi-worker"
    return "mirrored" if (replicas or gpus) > 1 else "single"


def one_device_of(strategy: tf.distribute.Strategy) -> tf.distribute.Strategy:
    """A strategy on one device of the same kind, since another kind would round differently."""
    if not isinstance(strategy, tf.distribute.TPUStrategy):
        return create("single", None)
    resolver, topology = _tpu_system()
    return tf.distribute.TPUStrategy(resolver, tf.tpu.experimental.DeviceAssignment.build(topology, num_replicas=1))


def beside(strategy: tf.distribute.Strategy) -> contextlib.AbstractContextManager[object]:
    """Returns the device scope for probes and the export, which TensorFlow might otherwise place on a TPU chip."""
    return tf.device("/CPU:0") if isinstance(strategy, tf.distribute.TPUStrategy) else contextlib.nullcontext()


def device_type(strategy: tf.distribute.Strategy) -> str:
    return str(tf.DeviceSpec.from_string(strategy.extended.worker_devices[0]).device_type)


def require_even_batch(batch_size: int, replicas: int) -> None:
    if batch_size % replicas:
        raise SettingsError(uneven_batch(batch_size, replicas) + ".")


def summary(strategy: tf.distribute.Strategy) -> str:
    devices = f"{strategy.num_replicas_in_sync} x {device_type(strategy)}"
    cores = f" with {machines.cores()} cores" if devices == "1 x CPU" and machines.cores() > 1 else ""
    return f"{devices}{cores} ({type(strategy).__name__})"


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process is the one that writes files."""
    return not _has_peers(strategy) or bool(strategy.extended.should_checkpoint)


def highest_of_workers(strategy: tf.distribute.Strategy, numbers: Sequence[int]) -> list[int]:
    """For each number, the highest that any worker gave. All workers must call this at the same points."""
    if not _has_peers(strategy):
        return list(numbers)
    return list(map(int, np.max(_gather(strategy, tf.constant([numbers], tf.int64)), axis=0)))


@tf.function(autograph=False)
def _gather(strategy: tf.distribute.Strategy, row: tf.Tensor) -> tf.Tensor:
    return strategy.gather(strategy.run(lambda: tf.identity(row)), axis=0)


def _one_thread_per_operation() -> None:
    """On two cores, running the step's branches side by side is faster than sharing out each small operation."""
    if machines.cores() == 2 and "TF_NUM_INTRAOP_THREADS" not in os.environ:
        with contextlib.suppress(RuntimeError):  # The caller has used TensorFlow already.
            tf.config.threading.set_intra_op_parallelism_threads(1)


def _has_peers(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def _mirrored(gpus: int, replicas: int | None) -> tf.distribute.Strategy:
    if gpus:
        if (replicas or gpus) > gpus:
            raise SettingsError(f"train.replicas is {replicas}, but this machine has {gpus} GPUs: lower it.")
        return tf.distribute.MirroredStrategy([f"/GPU:{index}" for index in range(replicas or gpus)])
    if replicas is None:
        raise SettingsError(
            "train.strategy is mirrored, but TensorFlow finds no GPU: set train.replicas to mirror over that many "
            "logical CPUs, or use single."
        )
    cpu = tf.config.list_physical_devices("CPU")[0]
    if len(tf.config.get_logical_device_configuration(cpu) or []) < replicas:
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * replicas)
    # The default reduction fails for the second strategy in a process.
    return tf.distribute.MirroredStrategy(
        [f"/CPU:{index}" for index in range(replicas)], cross_device_ops=tf.distribute.ReductionToOneDevice()
    )


def _cluster_size() -> int:
    try:
        cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
        return len(cluster.get("chief", [])) + len(cluster.get("worker", []))
    except (ValueError, AttributeError, TypeError) as error:
        raise SettingsError(f"TF_CONFIG is not a JSON cluster description ({error}): correct or unset it.") from error


def _multi_worker() -> tf.distribute.Strategy:
    if _cluster_size() < 2:
        raise SettingsError(
            "train.strategy is multi-worker, but TF_CONFIG lists fewer than two workers: set it, or use auto."
        )
    options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=PEER_TIMEOUT_SECONDS)
    return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)


def _tpu_attached() -> bool:
    """Whether a TPU's device files are here. Asking TensorFlow could send it to a metadata server."""
    return bool(glob("/dev/accel[0-9]*") or (glob("/dev/vfio/[0-9]*") and importlib.util.find_spec("libtpu")))


def _tpu() -> tf.distribute.Strategy:
    return tf.distribute.TPUStrategy(_tpu_system()[0])


@functools.cache
def _tpu_system() -> tuple[tf.distribute.cluster_resolver.ClusterResolver, tf.tpu.experimental.Topology]:
    """Starts the TPU system, once: a second start would wipe the chips' memory."""
    if not _tpu_attached():
        raise SettingsError("train.strategy is tpu, but this machine has no TPU: run on a TPU VM, or use auto.")
    try:
        importlib.metadata.version("tensorflow-tpu")
    except importlib.metadata.PackageNotFoundError:
        raise WganError(
            "This machine has a TPU, which the tensorflow package cannot drive: set train.python to an environment "
            "with tensorflow-tpu, as docs/vertex.md shows, or set train.strategy to single."
        ) from None
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu="local")
        tf.config.experimental_connect_to_cluster(resolver)
        return resolver, tf.tpu.experimental.initialize_tpu_system(resolver)
    except (tf.errors.OpError, RuntimeError, ValueError) as error:
        raise WganError(f"The TPU did not start ({describe(error)}): see docs/vertex.md for what it needs.") from error
