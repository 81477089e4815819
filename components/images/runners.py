"""Beam on this machine."""

import os
from collections.abc import Callable, Sequence
from typing import Any

MakePipeline = Callable[[], Any]
FN_API_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_pipeline(processes: int = 1) -> Any:
    """A pipeline on the runner that needs no download: newer Beam's default would fetch Prism."""
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    options = {"direct_running_mode": "multi_processing", "direct_num_workers": processes} if processes > 1 else {}
    return beam.Pipeline(FN_API_RUNNER, PipelineOptions([], **options))


def run_each(pipeline: Any, label: str, function: Callable[..., None], items: Sequence[Any], *arguments: Any) -> None:
    """Call `function(item, *arguments)` for each item, spread over the pipeline's workers."""
    import apache_beam as beam

    with pipeline:
        _ = pipeline | beam.Create(items).with_output_types(Any) | label >> beam.Map(function, *arguments)
