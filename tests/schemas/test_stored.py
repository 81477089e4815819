"""Only a stored file's `format_version` says that it is newer. Any other misfit is damage."""

import importlib
import json
import types
from typing import Annotated, Literal, Union, get_args, get_origin

import jobs
import pytest
from pydantic import BaseModel

from wgan.runtime import code
from wgan.runtime.errors import DamagedError, NewerError
from wgan.schemas.records.runs import Hold
from wgan.schemas.records.stored import Stored
from wgan.schemas.settings.recipes import Recipe

for name, path in code.sources().items():
    if path.suffix == ".py" and "Stored)" in path.read_text("utf-8"):
        importlib.import_module(f"wgan.{name.removesuffix('.py').replace('/', '.')}")


def subclasses(cls):
    return [each for direct in cls.__subclasses__() for each in (direct, *subclasses(direct))]


def example(kind):
    """Returns a JSON value of a type, in which every optional record and every list is filled."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Recipe:
        return jobs.recipe().model_dump(mode="json")
    if origin is Literal:
        return parts[0]
    if origin in (Annotated, Union, types.UnionType):
        return example(parts[0])
    if origin is tuple:
        return [example(part) for part in parts if part is not ...]
    if origin is dict:
        return {"key": example(parts[1])}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        is_settings = kind.__module__.startswith("wgan.schemas.settings")
        fields = {name: field for name, field in kind.model_fields.items() if field.is_required() or not is_settings}
        return {name: example(field.annotation) for name, field in fields.items()}
    return {int: 1, float: 1.0, bool: True}.get(kind, "text")


def records(model, fields):
    """Yields every record in a stored file, at any depth, with the JSON object that it was read from."""
    if isinstance(model, BaseModel):
        yield model, fields
        model = dict(model)
    if isinstance(model, dict | tuple):
        for key, value in model.items() if isinstance(model, dict) else enumerate(model):
            yield from records(value, fields[key])


@pytest.mark.parametrize("cls", subclasses(Stored), ids=lambda cls: cls.__name__)
def test_a_higher_format_is_newer_and_an_unknown_key_or_choice_at_any_depth_is_damage(cls, tmp_path):
    stored, path = cls.model_validate(example(cls) | {"format_version": cls.current_format()}), tmp_path / "a.json"
    whole = json.loads(stored.encoded())
    assert cls.parse(stored.encoded(), "a.json") == stored
    path.write_text(json.dumps(whole | {"format_version": cls.current_format() + 1, "added": 1}))
    with pytest.raises(NewerError, match=r"a\.json was written by a newer"):
        cls.read_if_valid(str(path))
    changes = [(whole, "format_version", 0)]
    for record, fields in records(stored, whole):
        choices = [name for name, field in type(record).model_fields.items() if get_origin(field.annotation) is Literal]
        choices += ["loss", "generator", "critic"] if isinstance(record, Recipe) else []
        changes += [(fields, key, "later") for key in ("added", *choices)]
    for fields, key, value in changes:
        before = dict(fields)
        fields[key] = value
        path.write_text(json.dumps(whole))
        with pytest.raises(DamagedError, match=r"a\.json is damaged"):
            cls.read(str(path))
        fields.clear()
        fields.update(before)


@pytest.mark.parametrize("content", ["", "{", "[]", "{}", '{"format_version": null}', '{"format_version": 1}'])
def test_a_file_that_is_cut_short_or_lacks_a_key_is_damaged(content):
    with pytest.raises(DamagedError):
        Hold.parse(content, "hold.json")
