"""Runs the graph on BeamDagRunner in this process, and reports each step as an event."""

import contextlib
import time
from collections.abc import Callable

from wgan.components import tfx_internals
from wgan.components.lineage import local_store
from wgan.components.store.root import Root
from wgan.components.store.run import raise_if_failed
from wgan.pipeline import graph
from wgan.runtime import events, files
from wgan.runtime.errors import WganError
from wgan.runtime.events import Event
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings


def run(settings: Settings, run_id: str, flags: RunFlags) -> None:
    root = Root(settings.root)
    with contextlib.suppress(OSError):  # Only other roots need the link, and they warn if they cannot find this root.
        root.link()
    local_store.require_sound(root)
    artifacts, metadata = files.join(root.plain().artifacts, run_id), root.plain().metadata
    tfx_internals.run_on_beam(graph.build(settings, artifacts, metadata, flags=flags, run_id=run_id), _Step)


class _Step(tfx_internals.ObservedNode):
    def observe(self, step: str, run_step: Callable[[], None]) -> None:
        began = time.monotonic()
        try:
            if self._is_unchanged():
                run_step()  # The graph's condition skips it.
                return
            events.emit(Event(kind="started", step=step))
            run_step()
            # TFX silently skips a step whose inputs or condition cannot be resolved.
            if not (outputs := tuple(artifact.uri for artifact in self.outputs_of(step))):
                raise WganError("It did not run, because its inputs could not be found in the metadata store.")
            raise_if_failed(outputs)
        except Exception as error:
            events.fail(error, step)
            raise
        events.emit(Event(kind="finished", step=step, seconds=time.monotonic() - began, outputs=outputs))

    def _is_unchanged(self) -> bool:
        """Whether this run's Survey found that nothing has changed."""
        properties = (artifact.custom_properties for artifact in self.outputs_of("Survey"))
        return any("changed" in each and each["changed"].string_value == "no" for each in properties)
