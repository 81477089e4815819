"""A Beam plugin, which each Dataflow worker imports as it starts. It cancels the run's jobs once their step is gone."""

import logging

from apache_beam.options.pipeline_options import DebugOptions, GoogleCloudOptions, PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider

from wgan.components.cloud import dataflow_jobs
from wgan.runtime import events
from wgan.runtime.errors import WganError, explain
from wgan.schemas.records import lease
from wgan.schemas.settings.vertex import VertexSettings


def _watch(options: PipelineOptions) -> None:
    logging.getLogger("wgan").propagate = True  # Beam sends the root logger's warnings to the job's log.
    cloud, experiment = options.view_as(GoogleCloudOptions), options.view_as(DebugOptions).lookup_experiment
    vertex, job = VertexSettings(project=cloud.project, region=cloud.region), experiment("wgan_job")

    def cancel() -> None:
        try:
            dataflow_jobs.cancel(vertex, job)
        except (OSError, WganError) as error:  # The lease's watcher calls this again.
            events.warn(explain(error))

    lease.watch(experiment("wgan_lease"), cancel)


if RuntimeValueProvider.runtime_options:  # Only a worker has them.
    _watch(PipelineOptions.from_dictionary(RuntimeValueProvider.runtime_options))
