"""The base classes of settings and of stored files."""

import hashlib
import json
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from wgan.schemas.support import files
from wgan.schemas.support.errors import DamagedError, WganError, describe

S = TypeVar("S", bound="Stored")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())


class Stored(Frozen):
    """A JSON file of our own. Raise FORMAT when a change would make an older release misread it."""

    FORMAT: ClassVar[int] = 1
    format_version: int = FORMAT

    def encoded(self) -> bytes:
        # The json module, unlike pydantic's, can escape file names that are not valid Unicode.
        return json.dumps(self.model_dump(), indent=2).encode() + b"\n"

    def write(self, path: str) -> None:
        files.write(path, self.encoded())

    @classmethod
    def read(cls: type[S], path: str) -> S:
        try:
            content = files.read(path)
        except OSError as error:
            raise WganError(f"Cannot read {path} ({error.strerror or error}): restore it, or its access.") from error
        return cls.parse(content, path)

    @classmethod
    def read_if_valid(cls: type[S], path: str) -> S | None:
        """For files that can be done without."""
        try:
            return cls.read(path) if files.exists(path) else None
        except DamagedError:
            return None

    @classmethod
    def parse(cls: type[S], content: bytes | str, origin: str) -> S:
        try:
            fields = json.loads(content)
            if fields["format_version"] > cls.FORMAT:
                raise WganError(f"{origin} was written by a newer wgan-pipeline: upgrade to read it.")
            return cls.model_validate(fields)
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise DamagedError(f"{origin} is damaged ({describe(error)}): restore it or move it away.") from error


def digest(*parts: Any) -> str:
    """A short hash of JSON-like values and models, the same in every process."""
    text = json.dumps(parts, sort_keys=True, default=lambda model: model.model_dump())
    return hashlib.sha256(text.encode()).hexdigest()[:32]
