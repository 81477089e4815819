"""From a listing to distinct, split images, with every file accounted for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from wgan.components.evaluator.gate import LEAST_HELD_OUT
from wgan.components.example_gen import ingest, packs, split
from wgan.components.example_gen.beam_workers import MakePipeline
from wgan.components.example_gen.packs import PackedImage
from wgan.components.example_gen.sources import names
from wgan.components.example_gen.sources.listing import Entry, list_collection
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.store.root import Root
from wgan.schemas.records.ingest import DuplicatePair, IngestReport, Skipped
from wgan.schemas.records.runs import Plan
from wgan.schemas.settings.sections import DataSettings, Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import SettingsError, WganError
from wgan.schemas.support.events import printable


class Collection(NamedTuple):
    """The lists are in hash order. The pixels are in the packs in `folder`."""

    folder: str
    used: list[PackedImage]
    train: list[PackedImage]
    held_out: list[PackedImage]
    ingest_report: IngestReport
    split_history: SplitHistory


def gather(
    entries: Sequence[Entry],
    settings: DataSettings,
    cache: str,
    split_history: SplitHistory | None = None,
    make_pipeline: MakePipeline | None = None,
) -> Collection:
    """Decodes the listed files, drops duplicates, and splits the rest into training and held-out images."""
    folder = ingest.cache_folder(cache, settings)
    pictures, skipped = _with_paths(entries, ingest.ingest(entries, settings, folder, make_pipeline))
    skipped.sort(key=lambda item: (not item.bad, item.path))
    return assemble(pictures, skipped, folder, settings, split_history or SplitHistory())


def assemble(
    pictures: list[PackedImage], skipped: list[Skipped], folder: str, settings: DataSettings, history: SplitHistory
) -> Collection:
    """Drops the duplicates among decoded pictures, splits the rest, and reports what became of each."""
    used, copies = _distinct(pictures)
    share = None if isinstance(settings.holdout, tuple) else settings.holdout
    sides = split.assign(used, packs.read_thumbnails(folder, used), _groups(used, settings), share, history)
    train = list(compress(used, ~sides.held_out))
    held_out = list(compress(used, sides.held_out & (sides.twin == -1)))
    duplicates = tuple(DuplicatePair(path=copy.path, twin=kept.path) for copy, kept in copies)
    twins = ("its group, or an earlier run" if twin == split.EARLIER else used[twin].path for twin in sides.twin)
    leaked = compress(zip(used, twins, strict=True), sides.twin != -1)
    ingest_report = IngestReport(
        found=len(pictures) + len(skipped),
        used=len(used),
        duplicates=len(copies),
        train=len(train),
        held_out=len(held_out),
        labels=dict(sorted(Counter(picture.label for picture in used if picture.label).items())),
        skipped=tuple(skipped),
        duplicate_files=duplicates,
        label_conflicts=tuple(compress(duplicates, (copy.label != kept.label for copy, kept in copies))),
        near_duplicates=tuple(DuplicatePair(path=picture.path, twin=twin) for picture, twin in leaked),
    )
    return Collection(folder, used, train, held_out, ingest_report, sides.split_history)


def of_root(settings: Settings) -> Collection:
    """Returns the current images, split as a run would split them, without updating the split history."""
    root, data = Root(settings.root), settings.data
    entries = list_collection(data, root.hashes, root.own_folders(settings.destination))
    found = gather(entries, data, root.cache, SplitHistory.read(root.split_history))
    require_trainable(found, data)
    return found


def of_run(entries: Sequence[Entry], settings: Settings, plan: Plan, make_pipeline: MakePipeline | None) -> Collection:
    """Gathers the files that Survey listed, and raises if they cannot be trained on."""
    root = Root(settings.root)
    if plan.champion and not files.exists(root.split_history):
        events.warn(f"{root.split_history} is missing, so the served model's training images are told by hash alone.")
    # Until the first push, earlier splits are ignored, so a new data.holdout takes full effect.
    split_history = SplitHistory.read(root.split_history) if plan.champion or plan.highest_version else None
    found = gather(entries, settings.data, root.cache, split_history, make_pipeline)
    report_and_check(found, settings.data)
    if (held_out := found.ingest_report.held_out) < LEAST_HELD_OUT:
        events.warn(
            f"Only {held_out} images are held out, and comparing two models needs {LEAST_HELD_OUT}: "
            "a first model can be pushed, but nothing can replace it. Add images, raise data.holdout before "
            "the first push, or give it a source of its own."
        )
    return found


def report_and_check(found: Collection, data: DataSettings) -> None:
    """Tells the user what was read, and raises if it cannot be trained on."""
    events.note(found.ingest_report.sentence())
    require_trainable(found, data)
    for warning in found.ingest_report.warnings():
        events.warn(warning)


def require_trainable(collection: Collection, settings: DataSettings) -> None:
    ingest_report = collection.ingest_report
    bad = [item for item in ingest_report.skipped if item.bad]
    images = ingest_report.used + ingest_report.duplicates + len(bad)
    if len(bad) > settings.max_bad_share * images:
        raise WganError(
            f"{len(bad):,} of {images:,} images are unreadable, over data.max_bad_share ({settings.max_bad_share:g}), "
            f"such as {bad[0].path}: {bad[0].reason}. `wgan inspect` lists them: mend them, or raise the setting."
        )
    if ingest_report.train < 2:
        raise WganError(f"Too few images to train on ({ingest_report.sentence()}) Add images, or lower data.holdout.")
    unlabelled = [picture.path for picture in collection.used if not picture.label]
    if settings.conditional and unlabelled:
        raise SettingsError(
            f"data.conditional is on, but {len(unlabelled):,} images have no label, such as {unlabelled[0]}: "
            "put each in its class's folder, give the labels, or turn the setting off."
        )


def _with_paths(entries: Sequence[Entry], results: ingest.Results) -> tuple[list[PackedImage], list[Skipped]]:
    """Gives the results, which are cached by content, the paths and labels that their files have now."""
    pictures: list[PackedImage] = []
    skipped: list[Skipped] = []
    sources_with_images: set[str] = set()
    first_problems: dict[str, str] = {}
    for entry in entries:
        path = printable(entry.source if entry.named else entry.path)
        parts = [] if entry.problem else results[entry.key]
        problems = [("", entry.problem, names.claims_picture(path))] if entry.problem else []
        problems += [("", part.problem, True) for part in parts if part.problem]
        for name, reason, bad in problems + [item for part in parts for item in part.skipped]:
            skipped.append(Skipped(path=path + printable(name), reason=printable(reason), bad=bad))
            first_problems.setdefault(entry.source, f" ({skipped[-1].path}: {skipped[-1].reason})")
        for picture in (picture for part in parts for picture in part.pictures):
            sources_with_images.add(entry.source)
            label = entry.label if picture.label is None else picture.label
            full_path = path + printable(picture.path)
            pictures.append(replace(picture, path=full_path, label=label, from_holdout=entry.held_out))
    for source in sorted({entry.source for entry in entries} - sources_with_images):
        raise WganError(f"{source} holds no image that can be read{first_problems.get(source, '')}.")
    return pictures, skipped


def _distinct(pictures: list[PackedImage]) -> tuple[list[PackedImage], list[tuple[PackedImage, PackedImage]]]:
    """Returns one picture per hash, in hash order, and (copy, kept) pairs. A training copy is preferred."""
    used: list[PackedImage] = []
    copies = []
    for picture in sorted(pictures, key=lambda p: (p.key, p.from_holdout, not p.label, p.label or "", p.path)):
        if used and used[-1].key == picture.key:
            copies.append((picture, used[-1]))
        else:
            used.append(picture)
    return used, copies


def _groups(pictures: Sequence[PackedImage], settings: DataSettings) -> list[str | None]:
    if settings.group is None:
        return [None] * len(pictures)
    pattern = re.compile(settings.group)
    sources = sorted(map(printable, settings.source + settings.holdout_sources), key=len, reverse=True)

    def group(path: str) -> str | None:
        # Without the source's own path, so that moving the collection changes no group.
        below = next((path[len(source) :].lstrip("/") for source in sources if path.startswith(source)), path)
        match = pattern.search(below)
        return "/".join(match.groups("") or [match[0]]) if match else None

    groups = [group(picture.path) for picture in pictures]
    if all(group is None for group in groups):
        raise SettingsError(f"data.group {settings.group} matches no image's path, such as {pictures[0].path}.")
    return groups
