"""What follows every run, on any runner and however it ended."""

import contextlib
from collections.abc import Callable

from wgan.components.aftermath import webhook
from wgan.components.lineage import linking
from wgan.components.store import retention, upgrade
from wgan.schemas.records.runs import RunRecord
from wgan.schemas.settings.sections import Settings


def after_run(settings: Settings, record: RunRecord, unlock: Callable[[], None] = lambda: None) -> None:
    """Upgrades, applies retention, calls the webhook and updates the lineage. On Vertex, tidies jobs and the endpoint.

    The root is unlocked before the webhook is told, so that whoever hears of the run can start the next.
    """
    with contextlib.suppress(KeyboardInterrupt):  # The run has its outcome, and the next one cleans up.
        upgrade.apply(settings)
        retention.after_run(settings)
    unlock()
    webhook.send(settings, record)
    try:
        if settings.is_on_vertex:
            _on_vertex(settings, record)
    finally:
        if record.outcome != "unchanged":
            linking.update(settings)


def _on_vertex(settings: Settings, record: RunRecord) -> None:
    from wgan.components.cloud import dataflow_jobs, deployment, vertex_job

    if record.outcome == "failed":
        vertex_job.cancel(settings.vertex)
        if settings.vertex.dataflow:
            dataflow_jobs.cancel(settings.vertex, str(record.job))
    if settings.vertex.deploy is False:
        deployment.withdraw(settings)
    deployment.synchronise(settings)
