"""Runs the graph on BeamDagRunner in this process, and reports each step as an event."""

import contextlib
import re
import sqlite3
import time

from wgan.pipeline import graph

# isort: split
from ml_metadata.proto import metadata_store_pb2
from tfx.orchestration import metadata
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner, PipelineNodeAsDoFn

from wgan.components.example_gen.beam_workers import use_plain_local_runner
from wgan.components.store.root import Root
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import WganError
from wgan.schemas.support.events import Event


def run(settings: Settings, run_id: str, flags: RunFlags) -> None:
    use_plain_local_runner()
    with contextlib.suppress(OSError):  # Only other roots need it, and they say so if they cannot find this one.
        Root(settings.root).link()
    root = Root(_plain_link(settings.root))
    _check_store(root.metadata, Root(settings.root).metadata)
    artifacts = files.join(root.artifacts, run_id)
    _Runner().run(graph.build(settings, artifacts, root.metadata, flags=flags, run_id=run_id))


def _check_store(path: str, shown_as: str) -> None:
    if not files.exists(path):
        return
    try:
        with contextlib.closing(sqlite3.connect(path)) as store:
            [finding] = store.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        finding = str(error)
    if finding != "ok":
        raise WganError(
            f"The metadata store {shown_as} cannot be read ({finding.splitlines()[-1]}): restore it, or move it away, "
            "which loses only the lineage."
        )


def _plain_link(root: str) -> str:
    """Returns the root, or a symlink to it if its path has characters that Beam and TensorFlow read as a pattern."""
    if re.fullmatch(r"[\w/. +@=,-]*", root, re.ASCII):
        return root
    return Root(root).link()


class _Step(PipelineNodeAsDoFn):
    """Runs one node of the graph, and emits its events."""

    def _run_node(self) -> None:
        step, began = self._node_id, time.monotonic()
        try:
            if self._is_unchanged():
                super()._run_node()  # The graph's condition skips it.
                return
            events.emit(Event(kind="started", step=step))
            super()._run_node()
            self._require_complete()
        except Exception as error:
            events.fail(error, step)
            raise
        events.emit(Event(kind="finished", step=step, seconds=time.monotonic() - began))

    def _is_unchanged(self) -> bool:
        """Whether this run's Survey found that nothing has changed."""
        with metadata.Metadata(self._mlmd_connection_config) as handle:
            context = handle.store.get_context_by_type_and_name("pipeline_run", self._run_name)
            artifacts = handle.store.get_artifacts_by_context(context.id) if context else []
        properties = (artifact.custom_properties for artifact in artifacts)
        return any("changed" in each and each["changed"].string_value == "no" for each in properties)

    def _require_complete(self) -> None:
        """Raises unless the step ran. TFX silently skips a step whose inputs or condition cannot be resolved."""
        names = {"pipeline_run": self._run_name, "node": f"{self._pipeline_info.id}.{self._node_id}"}
        with metadata.Metadata(self._mlmd_connection_config) as handle:
            contexts = [handle.store.get_context_by_type_and_name(*name) for name in names.items()]
            in_run, of_step = [handle.store.get_executions_by_context(each.id) if each else () for each in contexts]
        complete = {each.id for each in in_run if each.last_known_state == metadata_store_pb2.Execution.COMPLETE}
        if not any(each.id in complete for each in of_step):
            raise WganError("It did not run, because its inputs could not be found in the metadata store.")

    @property
    def _run_name(self) -> str:
        return str(self._pipeline_runtime_spec.pipeline_run_id.field_value.string_value)


class _Runner(BeamDagRunner):
    _PIPELINE_NODE_DO_FN_CLS = _Step
