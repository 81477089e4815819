"""The base of every section of pipeline.yaml, which takes values as people write them."""

import re
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from wgan.schemas.base import Frozen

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


class Section(Frozen):
    @field_validator("*", mode="before")
    @classmethod
    def _normalise_spelling(cls, value: Any, info: ValidationInfo) -> Any:
        """A choice matches in any case, and with _ for -. A count may be written as 1e4."""
        if value is None:  # It is not set, which is not the choice "none".
            return None
        annotation = cls.model_fields[info.field_name or ""].annotation
        if _is_count(annotation) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d\d?", str(value)):
            return float(value)
        for choice in _choices(annotation):
            if str(value).strip().lower().replace("_", "-") == str(choice):
                return choice
        return value
