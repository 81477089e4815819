"""Describes the installed code's public interface as JSON. It leaves out the names of internal classes."""

import collections.abc
import functools
import importlib.metadata
import inspect
import json
import sys
import types
import typing
from unittest import mock

import typer.core
from pydantic import BaseModel

from wgan import components, pipeline


def functions():
    return {name: signature(value) for name, value in _exported().items() if not inspect.isclass(value)}


def exceptions():
    errors = {name: value for name, value in _exported().items() if inspect.isclass(value)}
    bases = {"Exception": Exception, **errors}
    return {
        name: {
            "exit_status": error.exit_status,
            "caught_by": {other: issubclass(error, base) for other, base in bases.items()},
        }
        for name, error in errors.items()
        if issubclass(error, Exception)
    }


def results():
    """The type of every field of each function's result, and of the events of `run`. Settings are apart."""
    hints = {name: typing.get_type_hints(getattr(pipeline, name)) for name in functions() if name != "load_settings"}
    listener = next(filter(typing.get_args, _alternatives(hints["run"]["on_event"])))
    [event], _ = typing.get_args(listener)
    return {name: _members(each["return"]) for name, each in hints.items()} | {"on_event": _members(event)}


def commands():
    """As the parser sees them, from the entry point of the `wgan` command."""
    [entry] = importlib.metadata.entry_points(group="console_scripts", name="wgan")
    with (
        mock.patch.object(typer.core.TyperGroup, "main", autospec=True) as main,
        mock.patch.object(sys, "excepthook"),
    ):
        entry.load()()
    top = main.call_args.args[0]
    return dict(_commands(top, "wgan")) | {"help": dict.fromkeys(top.context_settings["help_option_names"], "flag")}


def tfx_components():
    from tfx.v1.dsl import Channel
    from tfx.v1.types import standard_artifacts

    examples, model, graph = (
        Channel(type=kind)
        for kind in (standard_artifacts.Examples, standard_artifacts.Model, standard_artifacts.TransformGraph)
    )
    images = components.Images()
    shared = {"examples": examples, "images": images, "transform_graph": graph, "baseline_model": model}
    built = {"Trainer": components.Trainer(**shared), "Evaluator": components.Evaluator(model=model, **shared)}
    described = {
        name: signature(type(component).__init__)
        | {
            "id": component.id,
            "inputs": {key: channel.type_name for key, channel in component.inputs.items()},
            "outputs": {key: channel.type_name for key, channel in component.outputs.items()},
        }
        for name, component in built.items()
    }
    given = {"key": "png", "label_key": "kind", "size": 16, "channels": 1, "fit": "pad", "raw_shape": (8, 8, 4)}
    given |= {"range": (0, 16), "train_split": "a", "eval_split": "b"}
    return described | {"Images": {"defaults": attributes(images), "given": attributes(components.Images(**given))}}


def signature(function):
    described, required = {}, []
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        described[name] = {"kind": parameter.kind.name}
        if parameter.kind != parameter.KEYWORD_ONLY:
            described[name]["position"] = position
        if parameter.default is not parameter.empty:
            described[name]["default"] = attributes(parameter.default)
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            required.append(name)
    return {"parameters": described, "required": required}


def attributes(value):
    """A model as the values of its fields and properties, and anything else as JSON has it."""
    if isinstance(value, BaseModel):
        names = [*type(value).model_fields, *_properties(type(value))]
        return {name: attributes(getattr(value, name)) for name in names}
    return json.loads(json.dumps(value, default=str))


def _exported():
    return {name: getattr(pipeline, name) for name in pipeline.__all__}


def _properties(model):
    names = (name for name in dir(model) if not name.startswith("_") and name not in dir(BaseModel))
    return [name for name in names if isinstance(getattr(model, name, None), property | functools.cached_property)]


def _alternatives(annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _alternatives(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return [each for argument in arguments for each in _alternatives(argument)]
    return [type(choice) for choice in arguments] if origin is typing.Literal else [annotation]


def _members(annotation, path="result"):
    """Types by path, such as `result.runs[].metrics.fid`."""
    names, found = set(), {}
    for each in _alternatives(annotation):
        kind, arguments = typing.get_origin(each) or each, typing.get_args(each)
        if not inspect.isclass(kind) or kind in (object, typing.Any):
            names.add("any")
        elif issubclass(kind, BaseModel):
            names.add("model")
            for name, field in kind.model_fields.items():
                found |= _members(field.annotation, f"{path}.{name}")
            found |= {f"{path}.{name}": "property" for name in _properties(kind)}
        elif issubclass(kind, collections.abc.Collection) and arguments:
            names.add(kind.__name__)
            found |= _members(arguments[-1 if issubclass(kind, collections.abc.Mapping) else 0], f"{path}[]")
        elif issubclass(kind, str):
            names.add("str")
        else:
            names.add("None" if kind is types.NoneType else kind.__name__)
    return {path: " | ".join(sorted(names)), **found}


def _commands(command, name):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each.param_type_name == "option"]
    by_name = {f"argument {position}": each for position, each in enumerate(arguments, 1)}
    by_name |= {flag: each for each in options for flag in (*each.opts, *each.secondary_opts)}
    described = {flag: _parameter(each) for flag, each in by_name.items()}
    for each in options:
        for flag in each.opts:
            described[flag] += "" if flag.startswith("--") else f", short for {each.opts[0]}"
    yield name, {"parameters": described, "required": [flag for flag, each in by_name.items() if each.required]}
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _parameter(parameter):
    words = ["flag" if getattr(parameter, "is_flag", False) else _value_type(parameter)]
    words += [f"{end} {bound}" for end in ("min", "max") if (bound := getattr(parameter, end, None)) is not None]
    words += ["repeatable"] if parameter.multiple else []
    words += [] if parameter.required else [f"default {json.dumps(attributes(parameter.default))}"]
    return ", ".join(words)


def _value_type(parameter):
    """To a shell, a path and a string are the same."""
    return {int: "integer", float: "number"}.get(parameter.type_descriptor.annotation, "text")
