"""All that we need of TFX beyond its public API, `tfx.v1`. On an upgrade, check this module and tfx_patches.py."""

# ruff: noqa: F401 - Most names are imported only for other modules to use.
from collections.abc import Callable
from typing import Any

from ml_metadata.proto import metadata_store_pb2
from tfx.components.evaluator import constants as blessing_constants
from tfx.components.evaluator.executor import Executor as StockEvaluatorExecutor
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME as ANOMALIES_FILE
from tfx.components.statistics_gen.executor import DEFAULT_FILE_NAME as STATISTICS_FILE
from tfx.components.util.examples_utils import get_payload_format, set_payload_format
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec, ExecutorClassSpec
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner, PipelineNodeAsDoFn
from tfx.orchestration.metadata import Metadata
from tfx.types.artifact_utils import decode_split_names, encode_split_names, get_split_uri, get_split_uris
from tfx.types.component_spec import ChannelParameter, ComponentSpec, ExecutionParameter
from tfx.types.experimental.simple_artifacts import Dataset, File
from tfx.utils.path_utils import serving_model_dir

HYPERPARAMETERS_FILE = "best_hyperparameters.txt"  # As the stock Tuner names it.


class BeamExecutor(BaseBeamExecutor):
    @property
    def make_pipeline(self) -> Callable[[], Any] | None:
        """Makes a Beam pipeline with the step's arguments, such as Dataflow's. None if it was given no arguments."""
        return self._make_beam_pipeline if self._beam_pipeline_args else None


class ObservedNode(PipelineNodeAsDoFn):
    """One step on BeamDagRunner, which has no public way to say when a step starts or ends. Override `observe`."""

    def observe(self, step: str, run_step: Callable[[], None]) -> None:
        raise NotImplementedError

    def outputs_of(self, step: str) -> list[metadata_store_pb2.Artifact]:
        """Returns a step's output artifacts in this run, which are none unless it has completed."""
        run = self._pipeline_runtime_spec.pipeline_run_id.field_value.string_value
        names = {"pipeline_run": run, "node": f"{self._pipeline_info.id}.{step}"}
        with Metadata(self._mlmd_connection_config) as handle:
            store = handle.store
            contexts = [store.get_context_by_type_and_name(*name) for name in names.items()]
            in_run, of_step = (store.get_executions_by_context(each.id) if each else () for each in contexts)
            complete = {each.id for each in in_run if each.last_known_state == each.COMPLETE}
            events = store.get_events_by_execution_ids([each.id for each in of_step if each.id in complete])
            return list(store.get_artifacts_by_id([each.artifact_id for each in events if each.type == each.OUTPUT]))

    def _run_node(self) -> None:
        self.observe(self._node_id, super()._run_node)


def run_on_beam(pipeline: Any, node_class: type[ObservedNode]) -> None:
    runner = BeamDagRunner()
    runner._PIPELINE_NODE_DO_FN_CLS = node_class
    runner.run(pipeline)
