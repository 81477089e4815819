"""What lineage needs of a metadata store, and of the properties that the steps put there."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol


def pushed_properties(folder: str, version: int, model_digest: str) -> dict[str, str | int]:
    """Returns the properties of a served version's PushedModel. The first three are the stock Pusher's."""
    return {"pushed": 1, "pushed_destination": folder, "pushed_version": str(version), "model_digest": model_digest}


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
