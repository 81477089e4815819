"""What stored data should read as today, where CHANGELOG.md says that it changes. It uses none of our code."""

NOT_SERVED = {
    "data": ["source", "column", "label_column"],
    "train": ["code_folder", "backbone_weights", "start_from", "python", "strategy", "replicas", "checkpoint_minutes"],
    "evaluate": ["weights"],
}
RETIRED = ("lr_floor", "full_rate_steps", "lr_width")


def card(recorded):
    if recorded["format_version"] > 1:
        return recorded | {"format_version": 4, "scores": scores(recorded["scores"])}
    settings = {
        section: {name: value for name, value in recorded["settings"][section].items() if name not in left_out}
        for section, left_out in NOT_SERVED.items()
    }
    kept = {name: value for name, value in recorded.items() if name != "outline"}
    changed = {
        "settings": settings,
        "data_stats": data_stats(recorded["outline"]),
        "scores": scores(recorded["scores"]),
    }
    return kept | changed | {"format_version": 4}


def verdict(recorded):
    kept = {name: value for name, value in recorded.items() if name != "small_gain_only"}
    return kept | {"format_version": 4, "scores": scores(recorded["scores"])}


def run_record(recorded):
    return {name: value for name, value in recorded.items() if name != "small_gain_only"} | {"format_version": 3}


def recipe(recorded):
    """It has the rates that were really used."""
    factor = (recorded["lr_width"] / recorded["width"]) ** 0.5 if recorded.get("lr_width") else 1
    rates = {name: factor * recorded[name] for name in ("generator_lr", "critic_lr")}
    return without_retired(recorded) | rates


def without_retired(values):
    return {name: value for name, value in values.items() if name not in RETIRED}


def scores(recorded):
    kept = {name: value for name, value in recorded.items() if name not in ("labels", "pooled_labels")}
    critic = {name: recorded["critic"][name] for name in ("wasserstein", "gradient_norm")}
    return kept | {"critic": critic | {"gap": {"value": recorded["critic"]["gap"], "error": None}}}


def data_stats(recorded):
    return {name: value for name, value in recorded.items() if name != "relabelled"} | {"format_version": 2}


def plan(recorded):
    """The highest version is in the runs' records."""
    kept = {name: value for name, value in recorded.items() if name != "highest_version"}
    return {"flags" if name == "request" else name: value for name, value in kept.items()} | {"format_version": 4}


def layout(recorded):
    return recorded | {"format_version": 2, "scores_on_gpu": bool(recorded["accelerated"])}


def training(recorded):
    """A job or a training summary. In format 1, each image was drawn once in an epoch."""
    profile = {"class_weights": []} | recorded["profile"]
    return recorded | {"format_version": 4, "profile": profile, "recipe": recipe(recorded["recipe"])}


def answer(recorded):
    """A command's answer, in which only the cards and the runs' records change."""
    found = dict(recorded["json"])
    for key, each in (("versions", card), ("runs", run_record)):
        if key in found:
            found[key] = list(map(each, found[key]))
    if found.get("last"):
        found["last"] = run_record(found["last"])
    return recorded | {"json": found}
