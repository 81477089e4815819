"""Each test fails when TFX or Beam has changed so that one of our patches is wrong, or is not needed any more."""

import ast
import importlib.util
import inspect
import json
import logging
import os
import sys
from pathlib import Path

import absl.logging
import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from tfx import v1 as tfx

from wgan.components import tfx_internals, tfx_patches
from wgan.pipeline import graph
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings

EXECUTORS = """
from wgan.components.tfx_internals import BeamExecutor

class Succeeding(BeamExecutor):
    def Do(self, *_):
        pass

class Failing(BeamExecutor):
    def Do(self, *_):
        raise KeyError("Its own error.")
"""


@pytest.fixture
def executors(tmp_path, monkeypatch):
    """TFX imports an executor by its name."""
    (tmp_path / "plain_executors.py").write_text(EXECUTORS)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("plain_executors")


@pytest.fixture
def restored_process(monkeypatch):
    """TFX's entry point takes over the arguments and the logging of its process."""
    monkeypatch.setattr(sys, "argv", sys.argv)
    monkeypatch.setattr(logging.root, "handlers", list(logging.root.handlers))
    verbosity, level = absl.logging.get_verbosity(), logging.root.level
    yield
    absl.logging.set_verbosity(verbosity)
    logging.root.setLevel(level)


@tfx.dsl.components.component
def Writer(out: tfx.dsl.components.OutputArtifact[tfx_internals.File]):
    pass


def source_of(package, file):
    return (Path(importlib.util.find_spec(package).origin).parent / file).read_text()


def test_a_pipeline_that_names_no_runner_gets_the_one_that_needs_no_download(monkeypatch):
    monkeypatch.setattr(StandardOptions, "DEFAULT_RUNNER", StandardOptions.DEFAULT_RUNNER)
    tfx_patches.use_plain_local_runner()
    assert type(beam.Pipeline(options=PipelineOptions([])).runner) is FnApiRunner


def test_keras_takes_its_backend_from_the_variable_that_is_set(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    tfx_patches.use_tensorflow_in_keras()
    assert os.environ["KERAS_BACKEND"] == "tensorflow"
    assert 'os.environ["KERAS_BACKEND"]' in source_of("keras", "src/backend/config.py")


def test_tfx_imports_its_extensions_as_a_whole_so_an_empty_module_can_stand_in():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(tfx))) if isinstance(node, ast.ImportFrom)]
    assert ("tfx.v1", "extensions") in [(node.module, alias.name) for node in imports for alias in node.names]
    assert [node.module for node in imports if node.module.startswith("tfx.v1.extensions")] == []


@pytest.fixture(scope="module")
def tasks():
    """The steps under the condition, as TFX compiles them for Vertex."""
    runners = tfx.orchestration.experimental
    config = runners.KubeflowV2DagRunnerConfig(default_image="image", use_pipeline_spec_2_1=True)
    pipeline = graph.build(Settings(data={"source": "gs://bucket/images"}), "gs://bucket/root", flags=RunFlags())
    return runners.KubeflowV2DagRunner(config).run(pipeline, write_out=False)["pipelineSpec"]["root"]["dag"]["tasks"]


def repaired(task):
    task = json.loads(json.dumps(task))
    tfx_patches.repair_task(task)
    return task


def test_tfx_does_not_tell_vertex_that_the_cache_is_off(tasks):
    assert "enableCache" not in tasks["Trainer"].get("cachingOptions", {})
    assert repaired(tasks["Trainer"])["cachingOptions"] == {"enableCache": False}


def test_tfx_writes_a_condition_on_an_input_that_the_step_does_not_have(tasks):
    def has_the_input(task):
        return task["triggerPolicy"]["condition"].split("'")[1] in task["inputs"]["artifacts"]

    conditional = [task for task in tasks.values() if "triggerPolicy" in task]
    assert not all(map(has_the_input, conditional))
    assert all(has_the_input(repaired(task)) for task in conditional)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules:RuntimeWarning")
def test_the_entry_point_returns_after_a_step_and_passes_on_its_error(executors, restored_process, tmp_path):
    invocation = [tfx_patches.INVOCATION, json.dumps({"outputs": {"outputFile": str(tmp_path / "out")}})]
    with pytest.raises(KeyError, match="Its own error"):
        tfx_patches.run_entry_point(["--executor_class_path", "plain_executors.Failing", *invocation])
    assert not (tmp_path / "out").exists()
    tfx_patches.run_entry_point(["--executor_class_path", "plain_executors.Succeeding", *invocation])
    assert (tmp_path / "out").exists()


def test_an_executor_makes_a_beam_pipeline_only_if_it_was_given_arguments(executors):
    def executor(*arguments):
        return executors.Succeeding(executors.Succeeding.Context(beam_pipeline_args=list(arguments)))

    assert executor().make_pipeline is None
    assert executor("--job_name=ours").make_pipeline().options.get_all_options()["job_name"] == "ours"


def test_a_step_on_beam_is_observed_and_its_outputs_are_found_once_it_has_run(tmp_path, monkeypatch):
    monkeypatch.setattr(StandardOptions, "DEFAULT_RUNNER", StandardOptions.DEFAULT_RUNNER)
    tfx_patches.use_plain_local_runner()

    class Node(tfx_internals.ObservedNode):
        def observe(self, step, run_step):
            before = len(self.outputs_of(step))
            run_step()
            (tmp_path / "seen").write_text(f"{step} {before} {len(self.outputs_of(step))}")

    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(str(tmp_path / "metadata.sqlite"))
    pipeline = tfx.dsl.Pipeline("test", str(tmp_path), metadata_connection_config=store, components=[Writer()])
    tfx_internals.run_on_beam(pipeline, Node)
    assert (tmp_path / "seen").read_text() == "Writer 0 1"
