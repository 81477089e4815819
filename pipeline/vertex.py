"""Compiles the graph for Vertex Pipelines, offline."""

from pathlib import Path

from wgan.components.store.root import Root
from wgan.pipeline import graph
from wgan.schemas.errors import SettingsError
from wgan.schemas.settings import Settings


def compile_spec(settings: Settings, out: Path) -> None:
    """Write the pipeline job as JSON."""
    from tfx.orchestration.kubeflow.v2.kubeflow_v2_dag_runner import KubeflowV2DagRunner, KubeflowV2DagRunnerConfig

    vertex = settings.vertex
    if vertex.root is None or vertex.image is None:
        raise SettingsError("Compiling for Vertex needs vertex.root and vertex.image: set both.")
    # Under the default spec version, the values that a driver writes never reach the executor.
    config = KubeflowV2DagRunnerConfig(
        display_name=settings.name, default_image=vertex.image, use_pipeline_spec_2_1=True
    )
    remote = settings.model_copy(update={"root": vertex.root})
    runner = KubeflowV2DagRunner(config, output_dir=str(out.parent), output_filename=out.name)
    runner.run(graph.build(remote, Root(vertex.root).artifacts))
