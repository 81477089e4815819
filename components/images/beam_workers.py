"""Work spread over Beam's workers, on this machine or on Dataflow."""

import contextlib
import pickle
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from wgan.runtime import files
from wgan.runtime.errors import WganError

MakePipeline = Callable[[], Any]
FN_API_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"


def local_pipeline(workers: int = 1) -> Any:
    """Returns a pipeline on the runner that needs no download: newer Beam's default would fetch Prism."""
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    options = {"direct_running_mode": "multi_threading", "direct_num_workers": workers} if workers > 1 else {}
    return beam.Pipeline(FN_API_RUNNER, PipelineOptions([], **options))


def run_each(pipeline: Any, label: str, function: Callable[..., None], items: Sequence[Any], *arguments: Any) -> None:
    """Calls `function(item, *arguments)` for each item, spread over the pipeline's workers."""
    import apache_beam as beam

    def run(call: Callable[[Any], None], elements: Sequence[bytes | str]) -> None:
        # In a lambda, since Beam would misread the annotations of `call`.
        _ = pipeline | beam.Create(elements).with_output_types(Any) | label >> beam.Map(lambda item: call(item))
        try:
            result = pipeline.run()
        except RuntimeError as error:  # Only the text of a local worker's error comes back.
            if said := re.findall(r"WganError: (.*?)(?: \[while running.*)?$", str(error), re.MULTILINE):
                raise WganError(said[0]) from error
            raise
        try:
            result.wait_until_finish()
        except KeyboardInterrupt:
            with contextlib.suppress(NotImplementedError):  # Only a remote job would go on, and be billed.
                result.cancel()
            raise

    # Create puts its elements in the job's graph, which Beam compresses again and again, and Dataflow limits to 10 MB.
    # So they travel as files where they can.
    pieces = (pickle.dumps((function, item, arguments)) for item in items)
    with _staging_folder(pipeline) as staging:
        if staging is None:
            run(_call, list(pieces))
            return
        paths = [files.join(staging, str(number)) for number in range(len(items))]
        for path, piece in zip(paths, pieces, strict=True):
            files.write(path, piece)
        run(lambda path: _call(files.read(path)), paths)


@contextlib.contextmanager
def _staging_folder(pipeline: Any) -> Iterator[str | None]:
    """Yields a temporary folder that the pipeline's workers can read, or None if none is known."""
    from apache_beam.options.pipeline_options import GoogleCloudOptions
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    if temp_location := pipeline.options.view_as(GoogleCloudOptions).temp_location:
        folder = files.join(temp_location, uuid.uuid4().hex)
        try:
            yield folder
        finally:
            files.remove(folder)
    elif isinstance(pipeline.runner, FnApiRunner):
        with tempfile.TemporaryDirectory() as folder:
            yield folder
    else:
        yield None


def _call(work: bytes) -> None:
    function, item, arguments = pickle.loads(work)
    function(item, *arguments)
