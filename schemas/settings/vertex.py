"""The `vertex` section of pipeline.yaml."""

import re
from typing import Any

from pydantic import Field, field_validator, model_validator

from wgan.schemas.settings import machines
from wgan.schemas.settings.base import Section, Text

REPLY_LIMIT_VARIABLE = "WGAN_MAX_REPLY_BYTES"  # Tells `wgan serve` the largest reply that its endpoint accepts.
MAX_TRAINING_HOURS = 167  # Vertex cancels a pipeline's step after 7 days. The Trainer needs time to finish.

_FORMS = {
    "project": (r"[a-z0-9][a-z0-9.:-]*", "write the project's id, such as my-project"),
    "region": (r"[a-z]+-[a-z]+\d+", "write a region, such as us-central1, and not a zone"),
    "root": (r"gs://[a-z0-9][a-z0-9._-]+(/[\w./-]*)?", "write gs://BUCKET/FOLDER, in letters, digits and . _ - /"),
    "image": (r"[a-z0-9][\w.:/@-]*", "write an image's address, such as REGION-docker.pkg.dev/PROJECT/wgan/pipeline:1"),
    "endpoint": (r"[\w.-]+(:\d+)?", "write a host's name, with a port if need be"),
    "service_account": (r"[\w.-]+@[\w.-]+", "write the account's e-mail address"),
    "network": (r"projects/\d+/global/networks/[a-z0-9-]+", "write projects/PROJECT_NUMBER/global/networks/NAME"),
    "tensorboard": (
        r"(projects/[^/]+/locations/[^/]+/tensorboards/)?\d+",
        "write the instance's number, or projects/PROJECT/locations/REGION/tensorboards/NUMBER",
    ),
    "encryption_key": (
        r"projects/[^/]+/locations/[^/]+/keyRings/[^/]+/cryptoKeys/[^/]+",
        "write projects/PROJECT/locations/REGION/keyRings/RING/cryptoKeys/KEY",
    ),
}
_FORMS |= {"trainer_image": _FORMS["image"], "serving_image": _FORMS["image"]}


class VertexSettings(Section):
    project: Text | None = Field(None, description="The Google Cloud project.")
    region: Text | None = Field(None, description="Such as us-central1.")
    root: Text | None = Field(None, description="The gs:// folder that takes the place of root.")
    image: Text | None = Field(None, description="The container image of the pipeline's steps.")
    trainer_image: Text | None = Field(None, description="The training job's image. Default, without a TPU: image.")
    tpu: machines.TpuName | None = Field(None, description="The TPU to train on.")
    gpu: machines.GpuName | None = Field(None, description="The kind of GPU to train on, in place of a TPU.")
    gpu_count: int = Field(1, ge=1, le=8, description="How many GPUs to train on.")
    machine: Text | None = Field(None, description="The training job's machine type, with GPUs or on CPUs.")
    spot: bool = Field(False, description="Train on a Spot machine, which is cheaper and may be preempted.")
    hours: float = Field(24, gt=0, le=168, description="The time limit of a run's training jobs together.")
    step_cpus: int = Field(4, ge=1, le=96, description="Processors for each step.")
    step_memory_gb: int = Field(16, ge=4, le=624, description="Memory for each step.")
    evaluator_gpu: machines.GpuName | None = Field(None, description="A GPU for scoring.")
    dataflow: bool = Field(False, description="Run the Beam steps on Dataflow.")
    dataflow_machine: Text = Field("e2-standard-4", description="The machine type of Dataflow's workers.")
    dataflow_workers: int = Field(16, ge=1, le=1000, description="The most workers that Dataflow may start.")
    dataflow_subnetwork: Text | None = Field(None, description="regions/REGION/subnetworks/NAME, for the workers.")
    registry: bool = Field(False, description="Add each served version to Vertex's Model Registry.")
    serving_image: Text | None = Field(None, description="A TensorFlow Serving image, in place of `wgan serve`.")
    deploy: bool | None = Field(
        None, description="Also deploy each served version to an endpoint, which is billed. False undeploys it."
    )
    deploy_machine: Text = Field("n1-standard-4", description="The machine type behind the endpoint.")
    deploy_replicas: int = Field(1, ge=1, le=1000, description="The most machines that the endpoint may scale to.")
    tensorboard: Text | None = Field(None, description="A Vertex TensorBoard instance for the training curves.")
    service_account: Text | None = Field(None, description="The account that runs everything.")
    network: Text | None = Field(None, description="A peered network: projects/NUMBER/global/networks/NAME.")
    labels: dict[str, str] = Field(default_factory=dict, description="Labels for every job, as `name: value` lines.")
    encryption_key: Text | None = Field(None, description="A Cloud KMS key for every job and model.")
    endpoint: Text | None = Field(None, description="The API's address, where it is not the region's usual one.")

    @field_validator(*_FORMS)
    @classmethod
    def _well_formed(cls, value: str | None, info: Any) -> str | None:
        pattern, advice = _FORMS[info.field_name]
        if value is not None and not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(advice)
        return value and value.rstrip("/")

    @field_validator("tpu", mode="before")
    @classmethod
    def _usable(cls, value: Any) -> Any:
        if value is not None and str(value).strip().lower().replace("_", "-") not in machines.TPUS:
            raise ValueError(machines.TPU_CHOICES)
        return value

    @field_validator("labels", mode="before")
    @classmethod
    def _labels(cls, value: Any) -> Any:
        if isinstance(value, str):  # From --set.
            value = dict(pair.strip().partition("=")[::2] for pair in value.split(","))
        for name, text in value.items() if isinstance(value, dict) else ():
            if not re.fullmatch(r"[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}", f"{name}={text}"):
                raise ValueError("labels take up to 63 lower-case letters, digits, _ and -, and start with a letter")
            if name.startswith("wgan-"):
                raise ValueError("labels that start with wgan- are the pipeline's own")
        return value

    @model_validator(mode="after")
    def _consistent(self) -> "VertexSettings":
        if self.tpu and (self.gpu or self.machine):
            raise ValueError("vertex.tpu decides the machine: remove it, or vertex.gpu and vertex.machine")
        counts = machines.GPUS[self.gpu].machines if self.gpu else [1]
        if self.gpu_count not in counts:
            raise ValueError(f"vertex.gpu_count must be {' or '.join(map(str, counts))} with vertex.gpu {self.gpu}")
        if (self.registry or self.deploy) and not (self.serving_image or self.image):
            raise ValueError("vertex.registry and vertex.deploy need vertex.image, or vertex.serving_image")
        if self.tensorboard and not self.service_account:
            raise ValueError("Vertex streams to vertex.tensorboard only as a named account: set vertex.service_account")
        return self

    @property
    def replicas(self) -> int:
        return machines.TPUS[self.tpu].replicas if self.tpu else self.gpu_count

    @property
    def job_image(self) -> str | None:
        return self.trainer_image if self.tpu else self.trainer_image or self.image

    @property
    def light_image(self) -> str | None:
        """The small image of `wgan serve`: vertex.image, with -serving added to its tag. A digest has no such twin."""
        if self.image is None or "@" in self.image:
            return None
        return f"{self.image}-serving" if ":" in self.image.rpartition("/")[2] else f"{self.image}:latest-serving"

    @property
    def parent(self) -> str:
        return f"projects/{self.project}/locations/{self.region}"
