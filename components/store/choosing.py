"""Fills in missing settings as `wgan init` would choose them. Once a root has a model, it keeps those choices."""

from collections.abc import Mapping
from typing import Any

from wgan.components.images import examining
from wgan.components.images.choosing.deciding import Earlier
from wgan.components.images.reading import choices, labels
from wgan.components.images.reading.choices import Choices
from wgan.components.store import defaults, history, missing, versions
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.schemas.records.runs import Layout
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.sections import SAMPLES, S, Settings
from wgan.trainer.devices import probe

_SHAPE = ("data.size", "data.channels")
KEPT = (*_SHAPE, "data.holdout", "train.recipe")
SCORING = ("evaluate.features", "evaluate.samples")  # These follow the recipe, even if the recipe is set later.
_LABELS = ("labels", "label_level", "label_column", "rename_labels")
_PIXELS = ("range", "background", "pages")
READING = tuple(
    f"data.{name}"
    for name in ("include", "exclude", *_LABELS, "split_column", "test_split", "group", "group_column", *_PIXELS)
)


def filled(settings: Settings) -> CompleteSettings:
    """Returns the settings as the next run will have them. It writes nothing."""
    return apply(for_next_run(settings), settings)


def leaves_model_open(settings: Settings) -> bool:
    """Whether the networks depend on settings that are left out, and so on the images."""
    return any(_is_left_out(settings, name) for name in (*_SHAPE, "train.recipe"))


def for_next_run(settings: Settings) -> Layout:
    layout = kept(settings)
    return choose(settings) if layout is None else _completed(layout, settings)


def kept(settings: Settings) -> Layout | None:
    """Returns the layout that the root must keep, or None if it has no model yet and may still choose one."""
    root = Root(settings.root)
    missing.require_choices_and_split(root, settings.destination)
    if any(record.has_model for record in history.newest_first(root)):
        # A root from release 0.1.0 has no layout file, and used fixed defaults.
        return Layout.read(root.layout) if files.exists(root.layout) else Layout()
    cards = versions.cards(settings.destination)
    # Only the records of runs that failed can show that a root with a layout is still without a model.
    if files.exists(root.layout) and (cards or not any(record.finished for record in history.newest_first(root))):
        return Layout.read(root.layout)
    for card in cards.values():  # Another root pushed it.
        stored = {f"{section}.{key}": value for section, part in card.settings.items() for key, value in part.items()}
        names = (*KEPT, *SCORING, "data.group", *(f"data.{name}" for name in _PIXELS))
        values = {name: stored[name] for name in names if stored.get(name) not in (None, "a source")}
        return Layout(values=values | ({"data.fit": "pixels"} if stored.get("data.fit") == "pixels" else {}))
    return None


def choose(settings: Settings) -> Layout:
    accelerated = _is_accelerated(settings)
    examined = examining.examine(settings.data, Root(settings.root).own_folders(settings.destination))
    # The root keeps the shape that is set now, even if the setting is removed later.
    values = {name: _value(settings, name) for name in _SHAPE if not _is_left_out(settings, name)}
    if any(_is_left_out(settings, name) for name in KEPT):
        found = examined.probe  # The run reads every image, and says what is wrong with them.
        recipe = defaults.recipe(found).value if _is_left_out(settings, "train.recipe") else settings.train.recipe
        suited = defaults.for_data(found, accelerated, recipe == "photo")
        values = choices.values_of(suited) | {"train.recipe": recipe} | values
    return _with_reading(Layout(values=values, accelerated=accelerated), examined.choices)


def _completed(layout: Layout, settings: Settings) -> Layout:
    """Fills the gaps in a root's layout: how the images are read after an upgrade, or the labels once they are needed.

    The images keep their sides, so a test split that has been trained on is not held out now.
    """
    data = apply(layout, settings).data
    needs_labels = data.conditional and not labels.are_decided(data)
    if layout.has_reading and not needs_labels:
        return layout
    own = Root(settings.root).own_folders(settings.destination)
    if not layout.has_reading:
        layout = _with_reading(layout, examining.choose_for_upgrade(data, own))
    if needs_labels:
        layout = _with_reading(layout, examining.choose_labels(apply(layout, settings).data, own, _earlier(settings)))
    return layout


def _earlier(settings: Settings) -> Earlier | None:
    if (served := versions.champion(settings.destination)) is None:
        return None
    card = served.card
    # A card without data.labels is from before that setting.
    return Earlier(card.data.labels if card.data_stats.classes else {}, "labels" in card.settings.get("data", {}))


def _with_reading(layout: Layout, chosen: Choices) -> Layout:
    reasons = {name: choice.explained for name, choice in chosen.items()}
    changes = {"values": layout.values | choices.values_of(chosen), "reasons": layout.reasons | reasons}
    return layout.model_copy(update=changes | {"has_reading": True})


def apply(layout: Layout, settings: Settings) -> CompleteSettings:
    # Labels that are named in the settings take the place of all that was chosen for them.
    replaced = ("data.labels", "data.label_level") if labels.are_decided(settings.data) else ()
    if lists := choices.added_to(settings.data, layout.values):
        settings = settings.model_copy(update={"data": choices.applied(settings.data, lists)})
    settings = _with(settings, {name: value for name, value in layout.values.items() if name not in replaced})
    sides = [SAMPLES.get(source) for source in settings.data.source]
    own = max(filter(None, sides)) if all(sides) else None
    settings = CompleteSettings.of(_with(settings, {"data.size": own or 32, "data.channels": 1 if own else 3}))
    if layout.accelerated is None or settings.evaluate.weights:  # A file of weights is for the default network.
        return settings
    chips, has_backbone = int(layout.accelerated), settings.train.resolved.backbone != "none"
    suited = defaults.for_photos(chips, bool(chips)) if has_backbone else defaults.for_machine(bool(chips), chips)
    scoring = {name: choice.value for name, choice in suited.items() if name in SCORING}
    return _with(settings, scoring) if _is_left_out(settings, "evaluate.features") else settings


def sentence(given: Settings, settings: Settings) -> str | None:
    """Says what was filled in, if anything was."""
    names = [
        name for name in (*KEPT, "data.fit", *SCORING) if _is_left_out(given, name) and not _is_left_out(settings, name)
    ]
    shown = {name: _value(settings, name) for name in names}
    if "data.size" in shown:
        shown["data.size"] = "x".join(map(str, shown["data.size"]))
    listed = ", ".join(f"{name} {value}" for name, value in shown.items())
    return f"For the settings that are left out, this root uses {listed}." if shown else None


def reading_lines(layout: Layout, given: Settings) -> list[str]:
    """Says how the collection is read, and why: a line for each setting that is chosen or set."""
    settings, lines = apply(layout, given), []
    for name in (name for name in READING if not _is_left_out(settings, name)):
        value = _value(settings, name)
        shown = ", ".join(map(str, value)) or "nothing" if isinstance(value, tuple) else value
        reason = layout.reasons.get(name, "the served model uses it")
        if not _is_left_out(given, name):
            reason = "you set it" if value == _value(given, name) else f"you set a part of it, and {reason}"
        lines.append(f"{name} is {shown}, because {reason}.")
    return lines


def _with(settings: S, values: Mapping[str, Any]) -> S:
    sections: dict[str, dict[str, Any]] = {}
    for name in (name for name in values if _is_left_out(settings, name)):
        section, _, key = name.partition(".")
        sections.setdefault(section, getattr(settings, section).model_dump(exclude_unset=True))[key] = values[name]
    return settings.model_copy(
        update={name: getattr(settings, name).model_validate(fields) for name, fields in sections.items()}
    )


def _value(settings: Settings, name: str) -> Any:
    section, _, key = name.partition(".")
    return getattr(getattr(settings, section), key)


def _is_left_out(settings: Settings, name: str) -> bool:
    section, _, key = name.partition(".")
    return key not in getattr(settings, section).model_fields_set or _value(settings, name) in (None, "auto")


def _is_accelerated(settings: Settings) -> bool:
    if settings.is_on_vertex:
        return bool(settings.vertex.tpu or settings.vertex.gpu)
    return settings.train.strategy == "tpu" or probe.local_gpus() > 0
