"""Picks from a recording what the release's user docs show. A recording holds more, and that is free to change."""

_SCHEDULE = ["state", "action", "next_times", "last"]
_VERTEX_JOB = ["job", "state", "url", "steps", "run"]
# From the table of commands in docs/settings.md, and the text below it. The API's functions return the same fields.
KEYS = {
    "init": ["settings", "reasons", "minutes"],
    "inspect": ["found", "used", "duplicates", "skipped", "labels", "reading"],
    "check": ["ok", "problems"],
    "run": ["outcome", "reason", "version", "model", "report", "metrics", "seconds", "log"],
    "generate": ["out", "count", "model", "left_out"],
    "project": ["model", "projections"],
    "usefulness": ["real", "repeated", "generated", "conclusion"],
    "export": ["out", "description", "labels", "difference"],
    "score": ["fid", "fid_infinity", "kid", "features"],
    "evaluate": ["blessed", "checks", "scores", "not_checked"],
    "tune": ["best", "trials", "confirmation"],
    "compare": ["contenders", "conclusion", "page", "csv"],
    "report": ["report"],
    "status": ["training", "ok", "problems", "version", "runs_without_push", "last"],
    "history": ["runs", "versions"],
    "rollback": ["version", "restores", "released"],
    "clean": ["freed_bytes", "removed"],
    **{f"schedule_{verb}": _SCHEDULE for verb in ("apply", "show", "pause", "resume", "delete")},
    "vertex_setup": ["commands", "settings", "by_hand"],
    "vertex_images": ["commands"],
    "vertex_compile": ["out"],
    **{f"vertex_{verb}": _VERTEX_JOB for verb in ("submit", "status", "cancel")},
}
_OF_A_FAILURE = ["outcome", "reason"]


def answer(line, recorded):
    """A command's exit status, and the documented keys of what it printed."""
    words = line.split()
    keys = KEYS.get(words[0]) or KEYS["_".join(words[:2])]
    keys = keys + _OF_A_FAILURE if recorded["status"] else keys
    return recorded | {"json": {key: value for key, value in recorded["json"].items() if key in keys}}


def results(recorded):
    """The type of each function's result, and of its documented fields."""
    paths = {name: {"result", *(f"result.{key}" for key in KEYS.get(name, ()))} for name in recorded}
    # The docs name neither the server's class nor the fields of an event.
    named = recorded.keys() - {"serve", "on_event"}
    return {name: {path: kind for path, kind in recorded[name].items() if path in paths[name]} for name in named}


def exceptions(recorded):
    return {name: {"caught_by": described["caught_by"]} for name, described in recorded.items()}


def components(recorded):
    return {name: {key: value for key, value in each.items() if key != "id"} for name, each in recorded.items()}


def defaults(recorded):
    """Every setting's default, and the two names that docs/api.md shows: `destination` and `on_vertex()`."""
    return {
        "model_dump": recorded["model_dump"],
        "attributes": {"destination": recorded["attributes"]["destination"]},
        "on_vertex": {name: recorded["on_vertex"][name] for name in ("root", "destination")},
        "own_destination": recorded["own_destination"],
    }


def recipes(recorded, settings):
    """Each recipe's values of the `train` settings."""
    return {
        name: {key: values[key] for key in values.keys() & settings["train"].keys()}
        for name, values in recorded.items()
    }
