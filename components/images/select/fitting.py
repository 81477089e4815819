"""Notices when folders have moved, so that the settings which say how a collection is read now mean something else."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from wgan.components.images import choices, names
from wgan.components.images.choices import DoubtError
from wgan.components.images.manifest import Row
from wgan.components.images.names import Parts
from wgan.components.images.select import labels, own_split
from wgan.runtime.text import excerpt
from wgan.schemas.settings.sections import DataSettings


def require(
    images: Sequence[Row], data: DataSettings, known_classes: Collection[str] | None, may_lose_all: bool = False
) -> None:
    """Raises if the images have moved in a way that would change their sides, or the labels of `known_classes`."""
    _require_test_split(images, data)
    if known_classes is not None:
        _require_labels(images, data, set(known_classes), may_lose_all)


def _require_test_split(images: Sequence[Row], data: DataSettings) -> None:
    """Raises if data.test_split has lost sight of the test images, which would then be trained on."""
    if not (wanted := list(data.test_split or ())):
        return
    own = [row for row in images if not row.entry.held_out]
    found = sorted(own_split.by_names([row for row in own if not row.split]))
    if moved := [pattern for pattern in found if f"/{pattern}" in wanted and pattern not in wanted]:
        at_the_top = [f"{each}/*" if each.removeprefix("/") in moved else each for each in wanted]
        raise DoubtError.of(
            f"data.test_split has /{moved[0]}, but there is now a {moved[0]} further down, which it does not match.",
            [
                ("Hold that out too.", {"data.test_split": wanted + moved}),
                ("Train on it.", {"data.test_split": at_the_top}),
            ],
        )
    if not set(wanted) <= set(data.exclude or ()) and not any(own_split.is_test(row, data) for row in own):
        readings = [(f"Hold out {', '.join(found)}.", {"data.test_split": found})] if found else []
        raise DoubtError.of(
            f"data.test_split is {', '.join(wanted)}, which matches no image: check that every disk is mounted.",
            [*readings, ("There is no test split any more.", {"data.test_split": []})],
        )


def _require_labels(images: Sequence[Row], data: DataSettings, classes: Collection[str], may_lose_all: bool) -> None:
    """Raises if the folders give a new class, in a place that belongs to one of the known `classes`.

    A class that data.rename_labels names is meant. So is a whole new set of classes, with `may_lose_all`.
    """
    if not (data.conditional and choices.labels_are_decided(data)):
        return
    by_folder = {row.folders: row for row in images if labels.label_of(row, data).origin == labels.FOLDERS}
    now = {folders: labels.label_of(row, data).text for folders, row in by_folder.items()}
    known = {folders: label for folders, label in now.items() if label in classes}
    meant = {rename.rpartition("=")[2].strip() for rename in data.rename_labels or ()}
    new = [folders for folders, label in now.items() if label and label not in classes and label not in meant]
    if not new or (may_lose_all and not known):
        return
    levels = data.label_level or (labels.OWN_FOLDER,)
    renames = list(data.rename_labels or ())
    for other in _runs_of_levels(len(levels), max(map(len, by_folder))):
        as_before: dict[str, object] = {"data.label_level": other[0] if len(other) == 1 else other}
        reading = choices.applied(data, as_before)
        then = {folders: labels.label_of(row, reading).text for folders, row in by_folder.items()}
        moved = {folders: then[folders] for folders in new if then[folders] in classes}
        if moved and known.items() <= then.items():
            break
    else:  # The classes lie at several depths, so no one level gives them all.
        moved = {folders: label for folders in new if (label := _class_around(folders[: min(levels)], known, classes))}
        as_before = {"data.rename_labels": renames + sorted({f"{now[each]}={moved[each]}" for each in moved})}
    if moved:
        first = next(iter(moved))
        as_new = {"data.rename_labels": renames + sorted({f"{now[each]}={now[each]}" for each in moved})}
        raise DoubtError.of(
            f"With data.label_level {', '.join(map(str, levels))}, the images in {'/'.join(first)} would be a new "
            f"class, {excerpt(now[first])}, and not {excerpt(moved[first])}.",
            [("The classes stay as they were.", as_before), ("They are a new class.", as_new)],
        )


def _class_around(folders: Parts, known: Mapping[Parts, str], classes: Collection[str]) -> str | None:
    """Returns the known class that one of these folders is named after, unless it holds other known classes too."""
    for depth in range(len(folders), 0, -1):
        label = names.tidy_label(folders[depth - 1])
        if label in classes and all(label == known[each] for each in known if each[:depth] == folders[:depth]):
            return label
    return None


def _runs_of_levels(count: int, depth: int) -> Iterator[list[int]]:
    """Yields every `count` neighbouring levels of folders, counted from the top and then from the bottom."""
    for first in (*range(1, depth - count + 2), *range(-count, -depth - 1, -1)):
        yield list(range(first, first + count))
