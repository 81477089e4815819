"""Lets an upgrade that leaves out masks past the guard, and no other change with it."""

from collections import Counter

import numpy as np

from wgan.components.images import choices, examples, gathering, guard, listing
from wgan.components.images.decode import packs
from wgan.components.store import choosing, collection
from wgan.components.store.state import RootState
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.runs import Layout
from wgan.schemas.settings.sections import Settings

MEASURED_IMAGES = 2000


def is_only_change(state: RootState, written: Settings, layout: Layout) -> bool:
    """Whether `layout` leaves out masks that the served model was trained on, and the guard would object to no more.

    The guard's reference has the masks in it, so it is compared here with the images as they were read then.
    """
    if state.champion is None:
        return False
    root, served, before = state.root, state.champion.card, choosing.kept(state, written)
    if before is None or before.has_reading or "data.exclude" not in layout.values:
        return False
    # Masks are often blank, which would stop the reading.
    with_them = {
        "data.include": [*(written.data.include or ["*"]), *layout.values["data.exclude"]],
        "data.max_collapsed_share": 1,
    }
    data = choosing.apply(layout, written.model_copy(update={"data": choices.applied(written.data, with_them)})).data
    entries = listing.list_collection(data, None, state.own_folders)
    found = gathering.gather(entries, data, root.cache, collection.recorded_splits(written))
    measured = examples.measure(packs.read_pixels(found.folder, found.used[:MEASURED_IMAGES], data.shape))
    blank = measured.pop("blank")
    # A class that has lost its photos still has their masks. One that only ever had masks is as large as it was.
    counts, least = Counter(image.label for image in found.used), 1 - written.guard.max_shrink
    reference = DataStats.read_if_valid(root.accepted) or served.data_stats
    whole = (label for label in reference.classes if counts[label] >= least * served.data.labels.get(label, 1))
    without_masks = collection.of_root(choosing.apply(layout, written))
    with_masks = DataStats(
        count=len(found.used),
        classes=tuple({*whole, *(image.label for image in without_masks.train)}) if data.conditional else (),
        sampled=len(blank),
        blank_share=float(blank.mean()),
        percentiles={name: tuple(np.percentile(values, range(101)).tolist()) for name, values in measured.items()},
    )
    return not guard.sentences(guard.compare(reference, with_masks, written.guard))
