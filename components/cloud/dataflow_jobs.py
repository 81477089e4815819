"""The Dataflow jobs of a pipeline job. They outlive the steps that start them, so cancelling finds them by name."""

from google.api_core import exceptions

from wgan.components.cloud import api
from wgan.runtime.values import digest
from wgan.schemas.settings.vertex import VertexSettings

STEPS = ("ExampleGen", "StatisticsGen", "Transform")
RETRY_SECONDS = 20


def name(pipeline_job: str, step: str = "") -> str:
    return f"wgan-{digest(pipeline_job)[:16]}-{step.lower()}"


def beam_arguments(vertex: VertexSettings) -> list[str]:
    """Returns the arguments that make Beam run a step on Dataflow."""
    options = {
        "runner": "DataflowRunner",
        "project": vertex.project,
        "region": vertex.region,
        "temp_location": f"{vertex.root}/dataflow",
        "sdk_container_image": vertex.image,
        "sdk_location": "container",
        "machine_type": vertex.dataflow_machine,
        "max_num_workers": vertex.dataflow_workers,
        "disk_size_gb": 100,  # The image does not fit the default.
        "service_account_email": vertex.service_account,
        "subnetwork": vertex.dataflow_subnetwork,
        "dataflow_kms_key": vertex.encryption_key,
    }
    labels = [f"--labels={label}={value}" for label, value in sorted(vertex.labels.items())]
    return [*(f"--{option}={value}" for option, value in options.items() if value is not None), *labels]


def cancel(vertex: VertexSettings, pipeline_job: str) -> list[str]:
    """Cancels a pipeline job's unfinished Dataflow jobs, and returns their names."""
    from google.cloud.dataflow_v1beta3 import JobState, JobsV1Beta3Client

    client = JobsV1Beta3Client(credentials=api.credentials(), transport="rest")
    place, options = {"project_id": vertex.project, "location": vertex.region}, api.retry_options(RETRY_SECONDS)
    cancelled = []
    with client, api.explaining_errors("cancel the Dataflow jobs, which go on and are billed"):
        for job in list(client.list_jobs({**place, "filter": "ACTIVE"}, **options)):
            if not job.name.startswith(name(pipeline_job)) or job.current_state == JobState.JOB_STATE_CANCELLING:
                continue
            request = {**place, "job_id": job.id, "job": {"requested_state": JobState.JOB_STATE_CANCELLED}}
            try:
                client.update_job(request, **options)
            except exceptions.BadRequest:  # It has just ended.
                continue
            cancelled.append(job.name)
    return cancelled
