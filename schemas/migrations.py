"""Converts stored files from earlier formats to the current one. No other module knows an earlier format.

Each function takes a file's content in one format, and returns it in the next. Its tables describe the files as they
were, so they do not follow later changes to the settings or the records.
"""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]
# Settings that a stored pipeline.yaml or schedule may still have, each with the reason why it is ignored.
RETIRED_SETTINGS = {
    "train.lr_floor": "the rates stay constant between runs",
    "train.full_rate_steps": "the rates stay constant between runs",
    "train.lr_width": "the rates are lowered for any network that is too large for them",
}


def upgraded(kind: str, fields: Fields, current_format: int) -> Fields:
    """Returns the fields of a stored file in the current format. `kind` is the name of its class."""
    while (found := fields["format_version"]) < current_format:
        fields = _STEPS[kind, found](fields) | {"format_version": found + 1}
    return fields


def _data_stats_1(fields: Fields) -> Fields:
    return _without(fields, "relabelled")


def _plan_1(fields: Fields) -> Fields:
    return _without(fields, "request") | {"flags": fields.get("request", {})}


def _plan_3(fields: Fields) -> Fields:
    """Format 3 had the settings in a file beside it."""
    continues = fields["start"] and not fields["start"].get("transfer")
    keeps_split = bool(fields["champion"] or fields.get("highest_version") or continues)
    return _without(fields, "highest_version") | {"keeps_split": keeps_split}


def _layout_1(fields: Fields) -> Fields:
    return fields | {"scores_on_gpu": bool(fields.get("accelerated"))}


def _without_class_weights(fields: Fields) -> Fields:
    """In format 1, every image was drawn once per epoch."""
    return fields | {"profile": fields["profile"] | {"class_weights": []}}


def _without_retired_settings(fields: Fields) -> Fields:
    return fields | {"recipe": _without(fields["recipe"], "lr_floor", "full_rate_steps")}


def _without_lr_width(fields: Fields) -> Fields:
    """Up to format 3, both rates were multiplied by sqrt(lr_width / width). The recipe now has the products."""
    recipe = fields["recipe"]
    factor = (recipe["lr_width"] / recipe["width"]) ** 0.5 if recipe.get("lr_width") else 1
    rates = {name: factor * recipe[name] for name in ("generator_lr", "critic_lr")}
    return fields | {"recipe": _without(recipe, "lr_width") | rates}


def _run_record_1(fields: Fields) -> Fields:
    """Format 1 kept no training state, and a refused candidate was continued only after certain kinds of refusal."""
    failed = set(fields.get("failed_checks", ()))
    continued = fields.get("small_gain_only") or fields.get("held") or (failed and failed <= {"classes", "sharpness"})
    on_line = fields["outcome"] == "pushed" or (fields["outcome"] == "kept" and continued)
    line = {"condition": "sound", "parent_version": fields.get("version")} if on_line else None
    return _without(fields, "small_gain_only") | {"line": line}


def _verdict_2(fields: Fields) -> Fields:
    return _without(fields, "small_gain_only")


def _card_1(fields: Fields) -> Fields:
    """Format 1 held all the settings, including paths and accounts. The root's metadata store still has those."""
    settings = fields["settings"]
    data, train, evaluate = (settings[section] for section in ("data", "train", "evaluate"))
    places = ("code_folder", "backbone_weights", "checkpoint_minutes", "python", "strategy", "replicas", "start_from")
    holdout = data["holdout"] if isinstance(data["holdout"], int | float) else "a source"
    return _without(fields, "outline") | {
        "root_id": hashlib.sha256(json.dumps([settings["root"]]).encode()).hexdigest()[:16],
        "settings": {
            "data": _without(data, "source", "column", "label_column") | {"holdout": holdout},
            "train": _without(train, *places),
            "evaluate": _without(evaluate, "weights"),
        },
        "data_stats": upgraded("DataStats", fields["outline"], 2),
    }


def _with_earlier_scores(fields: Fields) -> Fields:
    """In these formats, copying had no standard error, agreement had no `noise`, and labels had two other scores."""
    scores, unknown = _without(fields["scores"], "labels", "pooled_labels"), {"copying_error": None}
    scores = scores | {"candidate": scores["candidate"] | unknown}
    if comparison := scores.get("comparison"):
        scores["comparison"] = comparison | {"champion": comparison["champion"] | unknown}
    if found := scores.get("classifiers"):
        by_class = {label: shares | {"noise": None} for label, shares in found["by_class"].items()}
        scores["classifiers"] = found | {"overall": found["overall"] | {"noise": None}, "by_class": by_class}
    return fields | {"scores": scores}


def _with_earlier_critic(fields: Fields) -> Fields:
    """Up to format 3, the gap had no standard error. `raw_estimate` was the estimate times the gradient norm."""
    if not (critic := fields["scores"].get("critic")):
        return fields
    critic = _without(critic, "raw_estimate") | {"gap": {"value": critic["gap"], "error": None}}
    return fields | {"scores": fields["scores"] | {"critic": critic}}


def _split_history_1(arrays: Fields) -> Fields:
    """Format 1 had a thumbnail of every image ever read. The next run replaces those of deleted images with hashes."""
    return arrays | {f"{side}_{part}": [] for side in ("train", "held_out") for part in ("near_hashes", "scales")}


def keeps_choices(code_version: str | None) -> bool:
    """Whether the release that made a model kept a layout.json for it."""
    return bool(code_version) and code_version != "0.1.0"


def marked_report(page: str) -> str:
    """Returns a report in which the real images and the files' names are marked, as they are in a new one."""
    if "<!-- real images -->" in page or "<!-- file names -->" in page:
        return page
    parts = {
        r"<figure><figcaption>Real</figcaption>.*?</figure>": "real images",
        r"<h2>Nearest training images</h2>.*?</figure>": "real images",
        r"<h2>Input files</h2>.*?</p>(\s*<details>.*?</details>)*": "file names",
    }
    for pattern, name in parts.items():
        page = re.sub(pattern, rf"<!-- {name} -->\g<0><!-- /{name} -->", page, flags=re.DOTALL)
    return page


def is_unsigned_description(fields: Fields) -> bool:
    """Whether these fields are a description from `wgan export` in its first format, which had no checksum."""
    return list(fields) == ["labels", "class_shares", "latent_size", "shape", "version"]


def _without(fields: Fields, *names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}


_STEPS: dict[tuple[str, int], Callable[[Fields], Fields]] = {
    ("Card", 1): _card_1,
    ("Card", 2): _with_earlier_scores,
    ("Card", 3): _with_earlier_critic,
    ("DataStats", 1): _data_stats_1,
    ("Job", 1): _without_class_weights,
    ("Job", 2): _without_retired_settings,
    ("Job", 3): _without_lr_width,
    ("Layout", 1): _layout_1,
    ("Plan", 1): _plan_1,
    ("Plan", 2): dict,  # Keys were only added.
    ("Plan", 3): _plan_3,
    ("Position", 1): dict,  # A key was only added.
    ("RunRecord", 1): _run_record_1,
    ("RunRecord", 2): dict,  # A key was only added.
    ("SplitHistory", 1): _split_history_1,
    ("TrainingSummary", 1): _without_class_weights,
    ("TrainingSummary", 2): _without_retired_settings,
    ("TrainingSummary", 3): _without_lr_width,
    ("Verdict", 1): _with_earlier_scores,
    ("Verdict", 2): _verdict_2,
    ("Verdict", 3): _with_earlier_critic,
}
