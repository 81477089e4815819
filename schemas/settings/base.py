"""The base of every section of pipeline.yaml, which takes values as people write them."""

import re
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from wgan.runtime.text import has_address
from wgan.runtime.values import Frozen

Text = Annotated[str, Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def as_share(value: Any) -> Any:
    """Turns text such as 0.1 or 10% into a float, and returns anything else unchanged."""
    number = re.fullmatch(r"\s*([-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)\s*", str(value))
    return float(number[1].replace(",", ".")) / (100 if number[2] else 1) if number else value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(as_share)]


def _choices(annotation: Any) -> tuple[Any, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for inner in get_args(annotation) for choice in _choices(inner))


def _is_count(annotation: Any) -> bool:
    return annotation is int or any(map(_is_count, get_args(annotation)))


def _texts(value: Any) -> list[str]:
    parts = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return [value] if isinstance(value, str) else [text for part in parts for text in _texts(part)]


class Section(Frozen):
    SECRETS: ClassVar[tuple[str, ...]] = ()  # The settings that may hold an address, and are kept from every output.

    @field_validator("*")
    @classmethod
    def _holds_no_address(cls, value: Any, info: ValidationInfo) -> Any:
        """Settings are stored and sent in many places, so an address is refused before its secrets get there."""
        if info.field_name not in cls.SECRETS and any(map(has_address, _texts(value))):
            raise ValueError(
                "only notify.webhook takes a web address or a password. Download the files and give their path, or "
                "give a plain gs://BUCKET/PATH"
            )
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _normalise_spelling(cls, value: Any, info: ValidationInfo) -> Any:
        """A choice matches in any case, and with _ for -. A count may be written as 1e4."""
        if value is None:  # None means unset, which differs from the choice "none".
            return None
        annotation = cls.model_fields[info.field_name or ""].annotation
        if _is_count(annotation) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d\d?", str(value)):
            return float(value)
        for choice in _choices(annotation):
            if str(value).strip().lower().replace("_", "-") == str(choice):
                return choice
        return value
