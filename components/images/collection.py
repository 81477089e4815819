"""From a listing to distinct, split images, with every file accounted for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from wgan.components.images import collapse, ingest, packs, split
from wgan.components.images.beam_workers import MakePipeline
from wgan.components.images.catalogue import Catalogue, path_of
from wgan.components.images.packs import PackedImage
from wgan.components.images.readers.base import Row
from wgan.components.images.reading import companions, fitting, splits
from wgan.components.images.reading.items import Item
from wgan.components.images.sources.listing import Entry, list_collection
from wgan.components.images.split_history import SplitHistory, SplitImages
from wgan.components.store import privacy, versions
from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.access import Readers
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.events import printable
from wgan.runtime.values import digest
from wgan.schemas.records.ingest import DataStats, DuplicatePair, IngestReport, Skipped
from wgan.schemas.records.runs import Plan
from wgan.schemas.records.verdict import MIN_HELD_OUT
from wgan.schemas.settings.complete import CompleteData, CompleteSettings
from wgan.schemas.settings.sections import Settings

NO_LABEL = (
    "it has no label, and data.conditional is on. Put it in its class's folder or give it a label, or name the "
    "labels with data.label_level or data.label_column"
)


class Collection(NamedTuple):
    """The lists are in hash order. The pixels are in the packs in `folder`."""

    folder: str
    used: list[PackedImage]
    train: list[PackedImage]
    held_out: list[PackedImage]
    ingest_report: IngestReport
    split_history: SplitHistory
    missed: tuple[str, ...] = ()  # The keys of listed files that were changed or removed before they were read.
    items: Sequence[Item] = ()  # Where each image was found, duplicates too.

    def fingerprint(self, listed: str) -> str:
        """Returns `listed` if every listed file was read. Otherwise returns another hash, so the next run trains."""
        return digest(listed, self.missed) if self.missed else listed


def gather(
    entries: Sequence[Entry],
    settings: CompleteData,
    cache: str,
    split_history: SplitHistory | None = None,
    make_pipeline: MakePipeline | None = None,
    keep_pixels: bool = True,
) -> Collection:
    """Decodes the listed files, drops duplicates, and splits the rest into training and held-out images."""
    folder = ingest.cache_folder(cache, settings)
    results = ingest.ingest(entries, settings, folder, make_pipeline, keep_pixels)
    split_history, catalogue = split_history or SplitHistory(), _catalogue(entries, results)
    contents = catalogue.contents(settings)
    labelled = contents.labelling(settings)
    pictures = [
        replace(
            catalogue.images[place],
            path=path_of(item),
            label=label,
            from_holdout=splits.is_test(item, settings),
            group=item.group,
        )
        for item, place, label in zip(contents.items, contents.places, labelled.labels, strict=True)
    ]
    misfits = _misfits(pictures, contents.items, settings, split_history)
    skipped = list(contents.skipped)
    for place, reason in misfits.items():
        # Test images often have no labels, as in a competition, so that does not count as a bad image.
        is_expected = reason == NO_LABEL and pictures[place].from_holdout and not contents.items[place].entry.held_out
        skipped.append(Skipped(path=pictures[place].path, reason=reason, bad=not is_expected))
    if not (pictures := [picture for place, picture in enumerate(pictures) if place not in misfits]):
        raise SettingsError(
            " ".join([f"No image can be used, such as {skipped[-1].path}: {skipped[-1].reason}.", *labelled.unused[:1]])
        )
    remarks = collapse.check(((picture.path, picture.key, picture.trace) for picture in pictures), settings)
    skipped.sort(key=lambda item: (not item.bad, item.path))
    found = assemble(pictures, skipped, folder, settings, split_history)
    notes = {
        "labels_from": labelled.origins,
        "unused_indexes": labelled.unused,
        "remarks": tuple(remarks),
        "left_out": contents.left_out,
    }
    missed = tuple(sorted(key for key, parts in results.items() if any(part.problem for part in parts)))
    ingest_report = found.ingest_report.model_copy(update=notes)
    return found._replace(ingest_report=ingest_report, missed=missed, items=contents.items)


def assemble(
    pictures: list[PackedImage], skipped: list[Skipped], folder: str, settings: CompleteData, history: SplitHistory
) -> Collection:
    """Drops the duplicates among decoded images, splits the rest, and reports what became of each."""
    used, copies = _distinct(pictures)
    share = None if isinstance(settings.holdout, tuple) else settings.holdout
    sides = split.assign(used, packs.read_thumbnails(folder, used), groups(used, settings), share, history)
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
        pages_left_out={each.path: each.trace.pages_left_out for each in pictures if each.trace.pages_left_out},
    )
    return Collection(folder, used, train, held_out, ingest_report, sides.split_history)


def list_files(settings: CompleteSettings) -> list[Entry]:
    """Lists the source, and makes the root as private as the source before any image is read into it."""
    root = Root(settings.root)
    entries = list_collection(settings.data, root.hashes, root.own_folders(settings.destination))
    privacy.protect(root, Readers.of(entry.path for entry in entries))
    return entries


def binding_splits(settings: Settings, has_model: bool) -> SplitHistory:
    """Returns the split that a run must keep. It is empty until the root has a model, so data.holdout can change."""
    return SplitHistory.read(Root(settings.root).split_history) if has_model else SplitHistory()


def of_root(settings: CompleteSettings, trained: Sequence[SplitImages] = ()) -> Collection:
    """Returns the current images on their recorded sides, with none of `trained` held out. It records nothing."""
    root, data = Root(settings.root), settings.data
    found = gather(list_files(settings), data, root.cache, SplitHistory.read(root.split_history).trained_on(trained))
    require_trainable(found, data)
    return found


def of_run(
    entries: Sequence[Entry],
    settings: CompleteSettings,
    plan: Plan,
    make_pipeline: MakePipeline | None,
    trained: Sequence[SplitImages] = (),
) -> Collection:
    """Gathers the files that Survey listed, with none of `trained` held out. Raises if they cannot be trained on."""
    root = Root(settings.root)
    if plan.champion and not files.exists(root.split_history):
        events.warn(f"{root.split_history} is missing, so the split is made by hash alone.")
    split_history = binding_splits(settings, plan.root_has_model).trained_on(trained)
    found = gather(entries, settings.data, root.cache, split_history, make_pipeline)
    require_fit(found.items, settings, plan.root_has_model and not plan.flags.reset, plan.flags.accept_data)
    report_and_check(found, settings.data)
    if (held_out := found.ingest_report.held_out) < MIN_HELD_OUT:
        advice = "Add images, or raise data.holdout"
        if settings.data.holdout_sources:
            advice = "Add images to the source in data.holdout"
        elif plan.root_has_model:  # The images so far keep their sides.
            advice = f"Add images, of which a share of {settings.data.holdout} is held out (data.holdout)"
        raise WganError(
            f"Only {held_out} images are held out, and judging a model needs {MIN_HELD_OUT}, so none is trained. "
            f"{advice}. Or name other images to hold out, with data.holdout: PATH."
        )
    return found


def require_fit(
    items: Sequence[Item], settings: CompleteSettings, keeps_classes: bool, accept_data: bool = False
) -> None:
    """Raises if the images have moved in a way that would change their sides or, with `keeps_classes`, their labels."""
    fitting.require_test_split(items, settings.data)
    if keeps_classes and settings.data.conditional:
        served = (card.data_stats for card in versions.cards(settings.destination).values())
        if accepted := DataStats.read_if_valid(Root(settings.root).passed) or next(served, None):
            fitting.require_labels(items, settings.data, set(accepted.classes), accept_data)


def report_and_check(found: Collection, data: CompleteData) -> None:
    """Tells the user what was read, and raises if it cannot be trained on."""
    events.note(found.ingest_report.sentence())
    if labels_from := found.ingest_report.labels_from:
        events.note(f"Labels come from {', '.join(labels_from)}.")
    require_trainable(found, data)
    for warning in found.ingest_report.warnings():
        events.warn(warning)


def require_trainable(collection: Collection, settings: CompleteData) -> None:
    ingest_report = collection.ingest_report
    bad = [item for item in ingest_report.skipped if item.bad]
    images = ingest_report.used + ingest_report.duplicates + len(bad)
    if len(bad) > settings.max_bad_share * images:
        raise WganError(
            f"{len(bad):,} of {images:,} images are unreadable or do not fit, over data.max_bad_share "
            f"({settings.max_bad_share:g}), such as {bad[0].path}: {bad[0].reason}. "
            "`wgan inspect` lists them: fix them, or raise the setting."
        )
    if ingest_report.train < 2:
        raise WganError(f"Too few images to train on ({ingest_report.sentence()}) Add images, or lower data.holdout.")
    unlabelled = [picture.path for picture in collection.used if not picture.label]
    if settings.conditional and unlabelled:  # This happens only with examples from another pipeline.
        raise SettingsError(f"{len(unlabelled):,} images have no label, such as {unlabelled[0]}: give each one.")


def _catalogue(entries: Sequence[Entry], results: ingest.Results) -> Catalogue[PackedImage]:
    """Matches the decoded results, which are cached by content, to the files that have that content now."""
    found = Catalogue[PackedImage](entries)
    for entry in entries:
        for part in () if entry.problem else results[entry.key]:
            for name, reason, bad in [("", part.problem, True)] if part.problem else part.skipped:
                found.add_problem(entry, name, reason, bad)
            for index in part.indexes:
                found.add_index(entry, index)
            for picture in part.pictures:
                row = Row(picture.label or "", picture.split, picture.group)
                found.add_image(Item.of(entry, picture.path, row, part.labels_from), picture)
    return found


def _misfits(
    pictures: Sequence[PackedImage], items: Sequence[Item], settings: CompleteData, history: SplitHistory
) -> dict[int, str]:
    """Returns the places of the images that do not fit the reading, each with the reason."""
    found = {place: NO_LABEL for place, picture in enumerate(pictures) if settings.conditional and not picture.label}
    singles = [place for place, item in enumerate(items) if item.parts and not item.is_row]

    def look_at(wanted: set[int]) -> dict[int, companions.Look]:
        chosen = {index: pictures[singles[index]] for index in wanted}
        return {
            index: companions.Look(each.trace, each.source_height / each.source_width) for index, each in chosen.items()
        }

    for family in companions.find([items[place].parts for place in singles], look_at, settings):
        looks = look_at(set(family.members))
        places = np.array([singles[index] for index in family.members if companions.is_plain(looks[index])])
        hashes = np.array([(pictures[place].key, pictures[place].origin) for place in places], np.uint64)
        # The images of earlier runs are read as they were.
        is_new = ~(history.train.knows(hashes) | history.held_out.knows(hashes))
        reason = (
            f"it and the other files that match {family.pattern} look like {family.kind} of other images. Add that "
            'pattern to data.exclude, or to train on them, add it and "*" to data.include'
        )
        found |= dict.fromkeys(places[is_new].tolist(), printable(reason))
    return found


def _distinct(pictures: list[PackedImage]) -> tuple[list[PackedImage], list[tuple[PackedImage, PackedImage]]]:
    """Returns one image per hash, in hash order, and (copy, kept) pairs. A training copy is preferred."""
    used: list[PackedImage] = []
    copies = []
    for picture in sorted(pictures, key=lambda p: (p.key, p.from_holdout, not p.label, p.label or "", p.path)):
        if used and used[-1].key == picture.key:
            copies.append((picture, used[-1]))
        else:
            used.append(picture)
    return used, copies


def groups(pictures: Sequence[PackedImage], settings: CompleteData) -> list[str | None]:
    if settings.group is None:
        return [picture.group or None for picture in pictures]
    pattern = re.compile(settings.group)
    sources = sorted(map(printable, settings.source + settings.holdout_sources), key=len, reverse=True)

    def group(path: str) -> str | None:
        # Without the source's own path, so that moving the collection changes no group.
        below = next((path[len(source) :].lstrip("/") for source in sources if path.startswith(source)), path)
        match = pattern.search(below)
        return "/".join(match.groups("") or [match[0]]) if match else None

    found = [picture.group or group(picture.path) for picture in pictures]
    if all(each is None for each in found):
        raise SettingsError(f"data.group {settings.group} matches no image's path, such as {pictures[0].path}.")
    return found
