"""Whether a run has anything to do, and where its training starts."""

import importlib.metadata
from pathlib import Path

import wgan.components
import wgan.schemas
import wgan.trainer
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import Served
from wgan.schemas import events, files
from wgan.schemas.base import digest
from wgan.schemas.errors import SettingsError
from wgan.schemas.job import TRAINING_FILE, WEIGHTS_FILE, Training, why_not_continue
from wgan.schemas.runs import Fingerprints, RunRecord, Start
from wgan.schemas.settings import Settings


def code_version() -> str:
    return importlib.metadata.version("wgan-pipeline")


def fingerprints(settings: Settings, data: str) -> Fingerprints:
    """Where things are kept is left out: the data's fingerprint is of content, and the champion is compared apart."""
    places = {"root": True, "push": True, "schedule": True, "data": {"source"}}
    chosen = settings.model_dump(exclude=places, exclude_defaults=True)  # type: ignore[arg-type]
    if settings.data.holdout_sources:
        chosen["data"]["holdout"] = "a source"
    folders = [Path(package.__path__[0]) for package in (wgan.components, wgan.schemas, wgan.trainer)]
    code = [
        path.read_text("utf-8")
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if path.suffix in (".py", ".pbtxt")
    ]
    return Fingerprints(data=data, settings=digest(chosen, settings.data.shape), code=digest(code, code_version()))


def last_attempt(root: Root) -> RunRecord | None:
    """The last run that had something to do."""
    return next((record for record in history.newest_first(root) if record.outcome != "unchanged"), None)


def why_run(last: RunRecord | None, now: Fingerprints, champion: Served | None) -> str | None:
    """None if nothing has changed since the last run."""
    if last is None:
        return "this is the first run"
    if last.outcome == "failed" or last.fingerprints is None:
        return "the last run did not finish"
    if last.served_digest != (champion.version.digest if champion else None):
        return "the served model is not the one that the last run left"
    changed = [name for name, value in now if value != getattr(last.fingerprints, name)]
    return f"the {' and the '.join(changed)} changed" if changed else None


def champion_competes(champion: Served | None, settings: Settings, reset: bool) -> bool:
    if champion is None:
        return False
    card, data = champion.card, settings.data
    if not reset and (card.shape, card.fit) != (data.shape, data.fit):
        raise SettingsError(
            f"The served model makes {card.shape} images ({card.fit}), but the settings ask for {data.shape} "
            f"({data.fit}). Change them back, or pass --reset to start afresh; the old versions are kept."
        )
    return card.shape == data.shape


def start(root: Root, settings: Settings, champion: Served | None, champion_copy: str) -> Start | None:
    """The latest candidate that only gained too little on this champion, so that gains add up; else the champion."""
    if champion is None or not settings.train.warm_start:
        return None
    options = []
    for record in history.newest_first(root):
        if record.outcome == "pushed":
            break
        if record.small_gain_only and record.model and record.served_digest == champion.version.digest:
            options.append((record.model, f"the candidate of run {record.run_id}, whose gain was too small to push"))
    options.append((champion_copy, f"version {champion.version.number}"))
    for folder, name in options:
        obstacle = _obstacle(folder, settings)
        if obstacle is None:
            events.note(f"Continuing from {name}.")
            return Start(folder=folder, digest=versions.model_digest(folder))
    events.note(f"Training from scratch: {obstacle}.")
    return None


def _obstacle(folder: str, settings: Settings) -> str | None:
    if not all(files.exists(files.join(folder, name)) for name in (TRAINING_FILE, WEIGHTS_FILE)):
        return "the training state is gone"
    earlier = Training.read(files.join(folder, TRAINING_FILE))
    return why_not_continue(earlier, settings.train.resolved, settings.data.shape, settings.data.conditional)
