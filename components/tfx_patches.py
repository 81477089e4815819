"""Our patches of TFX and Beam. Some must come before TFX is imported, so this module does not import it.

What we take from TFX's private modules is in tfx_internals.py. tests/components/test_tfx_patches.py has a test for each
patch in either module, which fails when an upgrade has made the patch wrong or needless.
"""

import os
import runpy
import sys
import types
from typing import Any

ENTRY_POINT = "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"
INVOCATION = "--json_serialized_invocation_args"  # The entry point's option for the step's ExecutorInput.


def prepare_process() -> None:
    """Prepares a process of our own that will run the graph's steps, on any runner. Call it before importing TFX."""
    use_tensorflow_in_keras()
    use_plain_local_runner()
    # `tfx.v1` imports its extensions, which import all of Google's Vertex SDK. That takes 7 s, and no step uses them.
    sys.modules.setdefault("tfx.v1.extensions", types.ModuleType("tfx.v1.extensions"))


def use_tensorflow_in_keras() -> None:
    """TFX imports Keras 3, which another project may have set to a backend that is not installed here."""
    os.environ["KERAS_BACKEND"] = "tensorflow"


def use_plain_local_runner() -> None:
    """Sets Beam's default runner, since TFX lets us choose none and newer Beam would try to download Prism."""
    from apache_beam.options.pipeline_options import StandardOptions

    from wgan.components.images.beam_workers import FN_API_RUNNER

    StandardOptions.DEFAULT_RUNNER = FN_API_RUNNER


def repair_task(task: dict[str, Any]) -> None:
    """Corrects a task in a spec that TFX compiled for Vertex."""
    # TFX leaves this field out when the cache is off. Vertex's cache never expires, and does not look into buckets.
    task["cachingOptions"] = {"enableCache": False}
    if "plan" in task["inputs"].get("artifacts", {}):
        # In the first step under a Cond, TFX calls this input by a name that the step does not have.
        task["triggerPolicy"]["condition"] = task["triggerPolicy"]["condition"].replace("_Survey.plan", "plan")


def run_entry_point(arguments: list[str]) -> None:
    """Runs the program that TFX would start in a step's container, but in this process, and returns if it succeeds."""
    sys.argv = [ENTRY_POINT, *arguments]
    try:
        runpy.run_module(ENTRY_POINT, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
