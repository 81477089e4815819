"""The base classes of settings and of stored files."""

import hashlib
import json
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from wgan.schemas.support import files
from wgan.schemas.support.errors import DamagedError, NewerError, WganError, describe

S = TypeVar("S", bound="Stored")
# pydantic's errors for a key or a choice that it does not know, as opposed to one that is missing or of another type.
_UNKNOWN = ("extra_forbidden", "literal_error", "enum", "string_pattern_mismatch", "value_error")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())


class Stored(Frozen):
    """A JSON file of our own. One with a higher format, an unknown key or an unknown choice is refused as newer.

    Every field is written, even at its default, so adding a field makes earlier releases refuse every such file.
    Raise FORMAT when a field changes its meaning or its type, or is removed.
    """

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
        """Returns None if the file is missing or damaged. A newer one still raises."""
        try:
            return cls.read(path) if files.exists(path) else None
        except DamagedError:
            return None

    @classmethod
    def parse(cls: type[S], content: bytes | str, origin: str) -> S:
        try:
            fields = json.loads(content)
            if fields["format_version"] > cls.FORMAT:
                raise NewerError.of(origin)
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError) as error:
            for problem in error.errors() if isinstance(error, ValidationError) else ():
                if problem["type"] in _UNKNOWN:
                    key = ".".join(map(str, problem["loc"]))
                    raise NewerError.of(origin, f"unknown to this one: {key or 'a value'}") from error
            raise DamagedError(f"{origin} is damaged ({describe(error)}): restore it or move it away.") from error


def digest(*parts: Any) -> str:
    """Returns a short hash of JSON-like values and models, the same in every process."""
    text = json.dumps(parts, sort_keys=True, default=lambda model: model.model_dump())
    return hashlib.sha256(text.encode()).hexdigest()[:32]
