"""The accelerators that Vertex offers and TensorFlow can use, as of August 2026, and this machine's cores."""

import os
from typing import Literal, NamedTuple

from wgan.runtime.errors import SettingsError

TpuName = Literal["v2-8", "v3-8", "v5e-1", "v5e-4", "v5e-8"]
GpuName = Literal["t4", "v100", "l4", "a100"]
CPU_MACHINE = "n1-standard-16"


class Tpu(NamedTuple):
    replicas: int
    gibibytes: int  # The memory of one replica.
    machine: dict[str, str | int]  # A MachineSpec.
    regions: tuple[str, ...]
    compiler_topology: str


class Gpu(NamedTuple):
    accelerator: str
    machines: dict[int, str]  # By the number of GPUs.
    supported_until: str | None = None  # The last day of support, if Google has announced one.


def _cloud_tpu(accelerator: str) -> dict[str, str | int]:
    return {"machine_type": "cloud-tpu", "accelerator_type": accelerator, "accelerator_count": 8}


def _v5e(chips: int, topology: str) -> Tpu:
    machine: dict[str, str | int] = {"machine_type": f"ct5lp-hightpu-{chips}t", "tpu_topology": topology}
    regions = ("us-central1", "us-east1", "us-west1", "us-west4")
    return Tpu(chips, 16, machine, regions, "v5e:2x4" if chips == 8 else "v5e:2x2")


TPUS = {
    "v2-8": Tpu(8, 8, _cloud_tpu("TPU_V2"), ("us-central1", "europe-west4", "asia-east1"), "v2:2x2"),
    "v3-8": Tpu(8, 16, _cloud_tpu("TPU_V3"), ("us-central1", "europe-west4"), "v3:2x2"),
    "v5e-1": _v5e(1, "1x1"),
    "v5e-4": _v5e(4, "2x2"),
    "v5e-8": _v5e(8, "2x4"),
}
_V100_MACHINES = {1: "n1-standard-8", 2: "n1-standard-16", 4: "n1-standard-32", 8: "n1-standard-64"}
GPUS = {
    "t4": Gpu("NVIDIA_TESLA_T4", {1: "n1-standard-8", 2: "n1-standard-16", 4: "n1-standard-32"}, "2027-08-01"),
    "v100": Gpu("NVIDIA_TESLA_V100", _V100_MACHINES),
    "l4": Gpu("NVIDIA_L4", {1: "g2-standard-8", 2: "g2-standard-24", 4: "g2-standard-48", 8: "g2-standard-96"}),
    "a100": Gpu("NVIDIA_TESLA_A100", {count: f"a2-highgpu-{count}g" for count in (1, 2, 4, 8)}),
}
TPU_CHOICES = f"choose one of {', '.join(TPUS)} (Vertex offers no v4 or v5p, and TensorFlow cannot use v6e or later)"


def tpu(name: str) -> Tpu:
    if name.lower() not in TPUS:
        raise SettingsError(f"--tpu is {name}: {TPU_CHOICES}.")
    return TPUS[name.lower()]


def cores() -> int:
    """Returns the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
