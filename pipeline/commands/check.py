"""Checks for problems that would otherwise stop a run late."""

import shutil
import tempfile
from collections.abc import Callable

from wgan.components.aftermath import webhook
from wgan.components.images import examining, listing
from wgan.components.store import choosing, collection, planning, starting, surveying
from wgan.components.store.root import Root
from wgan.components.store.starting import SavedModels
from wgan.components.store.state import RootState
from wgan.runtime import files
from wgan.runtime.errors import WganError, explain
from wgan.runtime.values import Frozen
from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings import machines
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.sections import SAMPLES, Settings
from wgan.trainer import probe, quiet

MIN_FREE_BYTES = 200 << 20
COMFORTABLE_BYTES = 2 << 30


class Finding(Frozen):
    name: str
    ok: bool
    text: str


class CheckResult(Frozen):
    ok: bool
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    checks: tuple[Finding, ...]


def check(settings: Settings, *, tpu: str | None = None, vertex: bool = False) -> CheckResult:
    """Checks for problems that would otherwise stop a run late, such as missing weights or a full disk.

    Args:
        settings: The settings, from `load_settings`.
        tpu: The name of a TPU, such as "v5e-8". The training step is then also compiled for it, which needs no TPU.
            This is experimental, and installs the compiler (about 1 GB) on first use.
        vertex: Check a run on Vertex, including its APIs and permissions, instead of a run on this machine.

    Returns:
        A result with `ok`, `problems`, `warnings`, and a finding for each check in `checks`. A failed check is reported
        there, and does not raise.

    Raises:
        SettingsError: `tpu` is not a known TPU, or `vertex` is true and vertex.root is not set.

    Example:
        result = pipeline.check(pipeline.load_settings())
        for problem in result.problems:
            print(problem)
    """
    written = settings.on_vertex() if vertex else settings
    if tpu is not None:
        machines.tpu(tpu)
    findings, warnings = [Finding(name="settings", ok=True, text="They are valid.")], list[str]()

    def find(name: str, function: Callable[..., str], *arguments: object) -> None:
        try:
            findings.append(Finding(name=name, ok=True, text=function(*arguments)))
        except (WganError, OSError) as error:
            findings.append(Finding(name=name, ok=False, text=explain(error)))

    if vertex:
        find("vertex", _vertex, written)
        if written.vertex.project:  # Otherwise the finding above says that it is missing.
            find("permissions", _permissions, written, warnings)
    try:
        state = RootState.read(written)
        complete = choosing.complete(written, state)
    except (WganError, OSError) as error:
        findings.append(Finding(name="data", ok=False, text=explain(error)))
        warnings.append("What depends on the images, such as the weights and the served model, was not checked.")
        find("destination", _writable, written)
        complete = None
    if complete:
        warnings += complete.warnings()
        find("data", _data, state, complete)
        find("weights", _weights, complete)
        if complete.train.own_networks:
            find("networks", _networks, complete, warnings, tpu is not None or complete.trains_on_tpu)
        if complete.train.start_from:
            find("start_from", _start_from, state, complete)
    if written.notify.secret_version:
        find("webhook", _webhook, written)
    if not vertex:
        find("disk", _disk, written, warnings)
    if complete:
        if not (vertex or tpu):
            find("devices", probe.describe, complete.train)
        find("destination", _destination, state, complete)
        if tpu is not None:
            find("tpu", _tpu, complete, tpu.lower())
    problems = tuple(finding.text for finding in findings if not finding.ok)
    return CheckResult(ok=not problems, problems=problems, warnings=tuple(warnings), checks=tuple(findings))


def preflight(settings: Settings) -> None:
    """The quick checks at the start of `wgan run`. Those that only a run that trains needs are left to Survey."""
    for source in settings.data.source + settings.data.holdout_sources:
        if source not in SAMPLES:
            listing.require_source(source)
    _disk(settings, [])
    if not files.is_remote(settings.destination):
        _writable(settings)


def _data(state: RootState, settings: CompleteSettings) -> str:
    _, classes = collection.foreseen(state, settings)
    return examining.try_some(settings.data, state.own_folders, classes)


def _weights(settings: CompleteSettings) -> str:
    from wgan.trainer.backbones import weights

    def is_in_image(path: str | None) -> bool:
        if not (settings.is_on_vertex and path):
            return False
        from wgan.pipeline.vertex.validation import BAKED_WEIGHTS

        return path.startswith(BAKED_WEIGHTS)

    backbone = None if is_in_image(settings.train.backbone_weights) else weights.fetch_backbone(settings.train)
    for_critic = f" The critic's {backbone.name} is available." if backbone else ""
    if is_in_image(settings.evaluate.weights):
        return "They are in the image, which is not checked."
    found = weights.fetch(settings.evaluate)
    weights.fetch_for_true_fid(settings.evaluate, is_affordable=False)
    return (f"{found.name} is available." if found.path else f"{found.name} features need no weights.") + for_critic


def _networks(settings: CompleteSettings, warnings: list[str], on_tpu: bool) -> str:
    quiet.import_tensorflow()
    from wgan.trainer import network_checks

    sources = settings.train.own_sources()
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    warnings += network_checks.check_networks(settings.train.resolved, profile, on_tpu)
    return f"Their shapes, ranges and derivatives are right. A run retrains after changes to {', '.join(sources)}."


def _start_from(state: RootState, settings: CompleteSettings) -> str:
    train = settings.train
    models = SavedModels.read(state, train.start_from, collection.list_files(settings, read_only=True))
    if own := planning.take_up_line(state, settings, models).model:
        return f"It is not used, because a run continues from {own.name}."
    other = starting.other_model(models.other, train, settings.data.shape)
    return f"The weights of {other and other.folder} fit."


def _disk(settings: Settings, warnings: list[str]) -> str:
    root = Root(settings.root)
    for folder in (root.path, root.artifacts, root.cache, root.training, root.reports):
        files.require_writable(folder, "root")
    used = (settings.root, settings.destination, tempfile.gettempdir())
    places = [place for place in used if not files.is_remote(place)]
    free, place = min((shutil.disk_usage(files.nearest_folder(place)).free, place) for place in places)
    sentence = f"{free / 1e9:.1f} GB is free for {place}."
    if free < MIN_FREE_BYTES:
        raise WganError(f"Only {free >> 20} MB is free for {place}: make room, such as with `wgan clean --cache`.")
    if free < COMFORTABLE_BYTES:
        warnings.append(
            f"Only {sentence} The root needs room for about three copies of the resized images, and twenty models."
        )
    return sentence


def _writable(settings: Settings) -> str:
    files.require_writable(settings.destination, "push.destination")
    return f"You can write to {settings.destination}."


def _destination(state: RootState, settings: CompleteSettings) -> str:
    _writable(settings)
    champion = state.served()
    planning.require_model_to_continue(state, settings.train.warm_start)
    planning.require_same_signature(state, settings.data)
    if state.head and state.head[1].condition == "unsound":  # Only then do the files' hashes matter.
        data = listing.fingerprint(collection.list_files(settings, read_only=True), settings.data)
        planning.require_sound_line(state, surveying.fingerprints(settings, data))
    return f"{settings.destination} serves {f'version {champion.version.number}' if champion else 'nothing yet'}."


def _webhook(settings: Settings) -> str:
    webhook.address(settings.notify, settings.vertex.endpoint)
    return (
        f"You can read its address from {settings.notify.secret_version}. The pipeline's account needs that access too."
    )


def _tpu(settings: CompleteSettings, name: str) -> str:
    from wgan.pipeline import tpu_check

    return tpu_check.for_settings(settings, name)


def _permissions(settings: Settings, warnings: list[str]) -> str:
    from wgan.components.cloud import permissions

    return permissions.check(settings, warnings)


def _vertex(settings: Settings) -> str:
    from wgan.components.cloud import pipeline_jobs
    from wgan.pipeline.vertex import validation

    validation.require(settings)
    files.require_writable(settings.root, "vertex.root")
    pipeline_jobs.recent(settings.vertex)
    return "The settings suit Vertex, its API answers, and you can write to vertex.root."
