"""Applies the settings to all that a collection's files hold: which images are taken, and with what labels."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wgan.components.images import choices, names, objects
from wgan.components.images.choices import DoubtError
from wgan.components.images.formats import signatures
from wgan.components.images.listing import LEFT_OUT
from wgan.components.images.manifest import Manifest, Row
from wgan.components.images.select import indexed, labels, own_split
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.events import printable
from wgan.schemas.settings.sections import DataSettings

NO_LABEL = (
    "it has no label, and data.conditional is on. Put it in its class's folder or give it a label, or name the "
    "labels with data.label_level, data.label_pattern or data.label_column"
)
_INDEX = "an index of labels"
_BOXES = "searched for boxes"
_NO_IMAGE = (signatures.NOT_AN_IMAGE, signatures.NOT_AN_IMAGE_MEMBER)
_MAX_ORIGINS = 5


def selected(found: Manifest, data: DataSettings) -> Manifest:
    """Returns the rows that the settings take, joined with the indexes. Raises if a source gives no image."""
    own = [row for row in _with_unread_files(found) if not row.entry.outside and row.entry.takes(row.name, data)]
    rows = own
    if data.include or data.exclude or data.masks:
        rows = [row for row in own if row.skipped != LEFT_OUT and not is_left_out(row, data)]
    images, left_out = [row for row in rows if not row.skipped], len(own) - len(rows)
    for source in sorted({entry.source for entry in found.entries} - {row.entry.source for row in images}):
        cause = commonest_reason([row for row in rows if row.entry.source == source])
        if left_out:
            cause = f", outside the {left_out:,} files that data.include and data.exclude leave out"
        raise WganError(f"{source} holds no image that can be read{cause}.")
    if data.needs_boxes:
        rows = [
            replace(row, skipped=_BOXES) if row.skipped in _NO_IMAGE and names.could_hold_boxes(row.file) else row
            for row in rows
        ]
    others = [row.path for row in rows if row.skipped and not (data.needs_boxes and names.could_hold_boxes(row.file))]
    unused = indexed.join(images, found.indexes, others, data)
    for row in images if data.needs_boxes else ():
        row.category = _category(row, data)
    if data.group_column and not any(row.group for row in images):
        raise SettingsError(f"data.group_column is {data.group_column}, but no image has a value in such a column.")
    rows = _with_other_formats_as_bad(rows)
    return replace(found, rows=rows, left_out=left_out, unused_indexes=tuple(map(printable, unused)))


def is_left_out(row: Row, data: DataSettings) -> bool:
    """A pattern such as *#2 leaves out one region of each picture."""
    if row.region and names.matches((*row.parts[:-1], posixpath.basename(row.file) + row.region), data.exclude):
        return True
    return names.leaves_out(row.parts, data)


def _category(row: Row, data: DataSettings) -> str:
    """A whole picture has one if all its boxes agree."""
    if (found := objects.by_member(row.entry.objects).get(row.name)) is None:
        return ""
    if data.regions == "objects":
        return found.boxes[int(row.region[1:]) - 1].category
    categories = {box.category for box in found.boxes if not box.problem}
    return categories.pop() if len(categories) == 1 else ""


def labelled(found: Manifest, data: DataSettings) -> Manifest:
    """Marks the test images, and gives each image its label. If the settings do not say how, it chooses.

    Doubt about the labels stops only a conditional model.
    """
    images = found.images
    for row in images:
        row.label, row.is_test = "", own_split.is_test(row, data)
    try:
        if not choices.labels_are_decided(data):
            data = choices.applied(data, choices.values_of(labels.choose(images, data)))
    except DoubtError as doubt:
        if data.conditional:
            raise
        if "conditional" in data.model_fields_set:  # The question has been answered.
            return found
        return replace(found, unused_indexes=(*found.unused_indexes, str(doubt)))

    origins, empty = Counter[str](), Counter[str]()
    for row in images:
        row.label, origin = labels.label_of(row, data)
        if row.label:
            origins[origin] += 1
        elif listed_in := row.own_label_from or row.index_path:
            empty[listed_in] += 1
    unused = list(found.unused_indexes)
    unused += [f"{origin}: its label is empty for {count:,} of the images" for origin, count in empty.items()]
    if data.labels != "indexes" and (index := next((row.index_path for row in images if row.index_path), None)):
        unused.insert(0, f"{index}: the labels come from the folders")
    shown = [origin for origin, _ in origins.most_common(_MAX_ORIGINS)]
    if len(origins) > _MAX_ORIGINS:
        shown.append(f"{len(origins) - _MAX_ORIGINS:,} more")
    return replace(found, labels_from=tuple(map(printable, shown)), unused_indexes=tuple(map(printable, unused)))


def skip_unlabelled(images: Sequence[Row]) -> None:
    for row in images:
        if not row.label:
            # Test images often have no labels, as in a competition, so that does not count as a bad image.
            # A picture counts once, however many regions it has.
            row.skip(NO_LABEL, bad=(not row.is_test or row.entry.held_out) and row.region in ("", "#1"))


def commonest_reason(skipped: Sequence[Row]) -> str:
    """Returns the most informative (path: reason), in brackets, among rows that gave no image."""
    if not skipped:
        return ""
    counts = Counter(row.skipped for row in skipped)
    vague = (*_NO_IMAGE, _INDEX)
    row = max(skipped, key=lambda row: (row.skipped not in vague, counts[row.skipped]))
    return f" ({row.path}: {printable(row.skipped)})"


def _with_unread_files(found: Manifest) -> Iterator[Row]:
    """Yields the rows, and a skipped one for each index and each file that could not be listed."""
    for entry in found.entries:
        if entry.problem:
            yield Row(entry, skipped=entry.problem, bad=names.claims_image(entry.path) or entry.by_id)
    yield from found.rows
    for entry, index in found.indexes:
        if names.is_index(entry.path + index.name):
            yield Row(entry, index.name, skipped=_INDEX)


def _with_other_formats_as_bad(rows: list[Row]) -> list[Row]:
    """An image in a format that is not read counts as unreadable, unless it is there in another format too."""

    def stem(row: Row) -> str:
        return posixpath.splitext(posixpath.basename(row.file))[0].lower()

    if not (others := [row for row in rows if row.skipped in signatures.OTHER_IMAGE_FORMATS]):
        return rows
    readable = {stem(row) for row in rows if not row.skipped}
    lost = {row for row in others if stem(row) not in readable}
    return [replace(row, bad=True) if row in lost else row for row in rows]
