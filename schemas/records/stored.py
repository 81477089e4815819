"""The base class of our own JSON files."""

import json
from typing import TypeVar

from wgan.runtime import files
from wgan.runtime.errors import DamagedError, NewerError, WganError, describe
from wgan.runtime.values import Frozen
from wgan.schemas import migrations

S = TypeVar("S", bound="Stored")


class Stored(Frozen):
    """A JSON file of our own. It is refused as newer if its `format_version` is higher, or as damaged if invalid.

    So a release that adds a key or a choice to a file, or changes one, must raise that file's `format_version`.
    `migrations` says how the earlier formats are read.
    """

    format_version: int = 1

    @classmethod
    def current_format(cls) -> int:
        return int(cls.model_fields["format_version"].default)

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
            if fields["format_version"] > cls.current_format():
                raise NewerError.of(origin)
            return cls.model_validate(migrations.upgraded(cls.__name__, fields, cls.current_format()))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DamagedError(f"{origin} is damaged ({describe(error)}): restore it or move it away.") from error
