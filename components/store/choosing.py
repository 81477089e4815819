"""From the settings as written to complete settings.

`wgan init` and a first run choose what is left out with one function, `propose`. `init` writes the choices into
pipeline.yaml. A run writes them into the root, which keeps them once it has a model.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from wgan.components.images import examining
from wgan.components.images.choices import Choice, Choices, added_to, applied, labels_are_decided, values_of
from wgan.components.store import defaults, upgrade
from wgan.components.store.defaults import Machine
from wgan.components.store.state import RootState
from wgan.runtime import processes
from wgan.runtime.errors import LESS_MEMORY
from wgan.runtime.values import digest
from wgan.schemas.records.job import DataProfile
from wgan.schemas.records.runs import Card, Layout
from wgan.schemas.settings import machines, recipes
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.sections import Settings
from wgan.trainer import probe
from wgan.trainer.backbones import weights

_SHAPE = ("data.size", "data.channels")
KEPT = (*_SHAPE, "data.holdout", "train.recipe")
# These were chosen for one recipe, and do not hold for another.
TRAINING = ("train.generator", "train.width", "train.batch_size", "train.steps", "train.augment")
SCORING = ("evaluate.features", "evaluate.samples")  # These follow the recipe, even if the recipe is set later.
_LABELS = ("data.labels", "data.label_level", "data.label_pattern")
_PIXELS = ("data.range", "data.background", "data.pages")
READING = (
    *("data.regions", "data.masks", "data.empty_label"),
    *("data.include", "data.exclude", *_LABELS, "data.label_column", "data.rename_labels"),
    *("data.split_column", "data.test_split", "data.group", "data.group_column", *_PIXELS),
)
AS_WRITTEN = "the settings say so"
TPU_CHIPS = 8  # For a TPU that is not named. A batch for this many divides among those of any other.


class Proposal(NamedTuple):
    choices: Choices
    layout: Layout
    findings: examining.Findings
    seconds_per_step: float | None  # None if it was not measured.


def complete(written: Settings, state: RootState | None = None) -> CompleteSettings:
    """Returns the settings as the next run will have them. It writes nothing, and does not time a step."""
    return apply(for_next_run(state or RootState.read(written), written), written)


def for_next_run(state: RootState, written: Settings, *, afresh: bool = False, timed: bool = False) -> Layout:
    """Returns the choices that the root keeps, or new ones if it has no model yet."""
    if afresh or (layout := kept(state, written)) is None:
        known = state.layout.step_seconds if state.layout else {}
        return propose(written, state.own_folders, timed=timed, known_times=known).layout
    if not layout.has_reading:
        layout = _with_choices(layout, examining.choose_for_upgrade(apply(layout, written).data, state.own_folders))
    data = apply(layout, written).data
    if data.conditional and not labels_are_decided(data):
        classes = upgrade.earlier_classes(state.served(may_be_gone=True))
        layout = _with_choices(layout, examining.choose_labels(data, state.own_folders, classes))
    return layout


def kept(state: RootState, written: Settings) -> Layout | None:
    """Returns the choices that the root must keep, or None if it has no model yet. It reads no image."""
    state.require_choices_and_split()
    if not state.keeps_choices:
        return None
    if state.layout is None and not any(run.has_model for run in state.runs):  # Another root pushed what is served.
        return upgrade.layout(_from_card(next(iter(state.cards.values()))), written)
    return upgrade.layout(state.layout, written).model_copy(update={"offers": ()})


def _from_card(card: Card) -> Layout:
    stored = {f"{section}.{key}": value for section, part in card.settings.items() for key, value in part.items()}
    names = (*KEPT, *TRAINING, *SCORING, "train.backbone", "data.group", *_PIXELS)
    values = {name: stored[name] for name in names if stored.get(name) not in (None, "a source")}
    return Layout(values=values | ({"data.fit": "pixels"} if stored.get("data.fit") == "pixels" else {}))


def propose(
    written: Settings,
    leave_out: Sequence[str] = (),
    *,
    for_init: bool = False,
    timed: bool = True,
    known_times: Mapping[str, float] | None = None,
) -> Proposal:
    """Chooses the settings that suit the images and the machine.

    Only `init` chooses data.conditional and train.mirror, since a person should see those before they are used. A time
    among `known_times` is not measured again, so that an interrupted first run gets the same steps, and resumes.
    """
    findings, machine = examining.examine(written.data, leave_out, for_init=for_init), _machine(written)
    images = findings.probe
    recipe = defaults.recipe(images) if written.leaves_out("train.recipe") else Choice(written.train.recipe)
    photo = recipe.value == "photo"
    choices = findings.choices | {"train.recipe": recipe}
    for name, choice in defaults.for_data(images, machine.chips > 0, photo).items():
        choices.setdefault(name, choice)
    choices |= defaults.for_machine(machine.chips, photo)
    if for_init and photo:
        choices["train.mirror"] = images.mirror
    layout = _with_choices(Layout(accelerated=machine.chips > 0, scores_on_gpu=machine.scores_on_gpu), choices)

    settings = apply(layout, written)
    train = settings.train.resolved
    key = digest(train, settings.data.shape, machine, machines.cores())
    seconds = (known_times or {}).get(key)
    if seconds is None and timed and machine.is_here and (for_init or written.leaves_out("train.steps")):
        seconds = _seconds_per_step(settings, findings.classes)
    holdout = settings.data.holdout
    trained_on = images.images if isinstance(holdout, tuple) else max(1, round((1 - holdout) * images.images))
    if written.leaves_out("train.steps"):
        choices["train.steps"] = defaults.steps(trained_on, train.batch_size, seconds, machine.chips > 0, photo)
    if not train.augment:
        steps = choices["train.steps"].value if "train.steps" in choices else train.steps
        choices["train.augment"] = defaults.augment(trained_on, steps * train.critic_steps * train.batch_size)

    # The root keeps the shape and the backbone that are set now, even if those settings are removed later.
    fixed = {name: Choice(written.value(name)) for name in _SHAPE if not written.leaves_out(name)}
    fixed["train.backbone"] = Choice(train.backbone)
    layout = _with_choices(layout, choices | fixed)
    offers = (*defaults.what_a_crop_cuts(images.sizes, settings.data), *findings.offers)
    layout = layout.model_copy(update={"step_seconds": {} if seconds is None else {key: seconds}, "offers": offers})
    return Proposal(choices | _for_scoring(layout, written, train), layout, findings, seconds)


def _machine(written: Settings) -> Machine:
    vertex, train = written.vertex, written.train
    on_gpu = vertex.evaluator_gpu is not None
    if written.is_on_vertex:
        return Machine(vertex.replicas if vertex.tpu or vertex.gpu else 0, on_gpu, is_here=False)
    if train.strategy == "tpu":
        return Machine(vertex.replicas if vertex.tpu else TPU_CHIPS, on_gpu, is_here=False)
    gpus = probe.local_gpus()
    used = 1 if train.strategy == "single" else train.replicas or gpus
    is_elsewhere = train.python or train.strategy == "multi-worker" or "TF_CONFIG" in os.environ
    return Machine(min(gpus, used), on_gpu or gpus > 0, is_here=not is_elsewhere)


def _seconds_per_step(settings: CompleteSettings, classes: int) -> float:
    """Times a step in a process of its own, because TensorFlow holds a GPU's memory until its process ends."""
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional, classes)
    arguments = (settings.train, profile, weights.fetch_backbone(settings.train))
    return processes.call("time a training step", probe.seconds_per_step, *arguments, advice=LESS_MEMORY)


def _with_choices(layout: Layout, chosen: Choices) -> Layout:
    reasons = {name: choice.explained for name, choice in chosen.items() if choice.reason}
    changes = {"values": layout.values | values_of(chosen), "reasons": layout.reasons | reasons}
    return layout.model_copy(update=changes | {"has_reading": True})


def apply(layout: Layout, written: Settings) -> CompleteSettings:
    """Returns the written settings, with the layout's choice for each one that is left out."""
    values = dict(layout.values)
    if labels_are_decided(written.data):  # They take the place of all that was chosen for the labels.
        values = {name: value for name, value in values.items() if name not in _LABELS}
    if not written.leaves_out("train.recipe") and written.train.recipe != values.get("train.recipe"):
        values = {name: value for name, value in values.items() if name not in (*TRAINING, "train.backbone")}
    settings = written.model_copy(update={"data": applied(written.data, added_to(written.data, values))})
    filled = CompleteSettings.of(settings, values)
    return CompleteSettings.of(filled, values_of(_for_scoring(layout, filled, filled.train.resolved)))


def _for_scoring(layout: Layout, written: Settings, recipe: recipes.Recipe) -> Choices:
    # A file of weights is for the default network.
    if layout.accelerated is None or written.evaluate.weights or not written.leaves_out("evaluate.features"):
        return {}
    return defaults.for_scoring(recipe.backbone != "none", layout.accelerated, layout.scores_on_gpu)


def explained(layout: Layout, written: Settings) -> list[str]:
    """Says what was filled in, and how the collection is read."""
    settings, names = apply(layout, written), (*KEPT, "data.fit", *TRAINING, *SCORING)
    shown = {name: settings.value(name) for name in names if written.leaves_out(name) and not settings.leaves_out(name)}
    if "data.size" in shown:
        shown["data.size"] = "x".join(map(str, shown["data.size"]))
    listed = ", ".join(f"{name} {str(value).lower()}" for name, value in shown.items())
    filled_in = [f"For the settings that are left out, this root uses {listed}."] if shown else []
    return filled_in + reading_lines(layout, written)


def reading_lines(layout: Layout, written: Settings) -> list[str]:
    """Says how the collection is read, and why: a line for each setting that is chosen or set, and any offers."""
    settings, lines = apply(layout, written), []
    for name in (name for name in READING if not settings.leaves_out(name)):
        value: Any = settings.value(name)
        shown = ", ".join(map(str, value)) or "nothing" if isinstance(value, tuple) else value
        reason = layout.reasons.get(name, "the served model uses it")
        if not written.leaves_out(name):
            reason = AS_WRITTEN if value == written.value(name) else f"you set a part of it, and {reason}"
        lines.append(f"{name} is {shown}, because {reason}.")
    return [*lines, *layout.offers]
