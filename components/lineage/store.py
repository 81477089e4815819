"""What lineage needs of a metadata store."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol


class Artifact(NamedTuple):
    id: int | str
    kind: str  # TFX's name for its type, such as Model.
    uri: str
    properties: Mapping[str, Any]


class Execution(NamedTuple):
    id: int | str
    inputs: list[Artifact]


class Store(Protocol):
    """Each search returns the newest artifact that matches, or None."""

    def plan(self, run_id: str) -> Artifact | None: ...

    def pushed_model(self, version: int) -> Artifact | None: ...

    def model(self, uri: str) -> Artifact | None: ...

    def maker(self, artifact: Artifact) -> Execution | None:
        """Returns the execution that has this artifact as an output."""

    def add_inputs(self, execution: Execution, inputs: Mapping[str, Artifact]) -> None: ...

    def add_pushed_model(
        self, step: str, inputs: Mapping[str, Artifact], uri: str, properties: Mapping[str, Any]
    ) -> None:
        """Adds an execution of `step`, with a new PushedModel as its output."""
