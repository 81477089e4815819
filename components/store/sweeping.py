"""Removes the files that the product writes, known by their names, and leaves every other file where it is."""

import os
import re
from collections.abc import Collection

from wgan.schemas.support import files

_SAVED_MODEL = r"(saved_model\.pb|fingerprint\.pb|variables/variables\.(index|data-\d+-of-\d+)|assets/labels\.\S+)"
PARTIAL = r"(.*/)?\.[^/]+\.[0-9a-f]{8}\.partial"
MODEL = rf"(assets\.extra/critic/)?{_SAVED_MODEL}|assets\.extra/(card\.json|training\.json|weights\.safetensors)"
EXAMPLES = r".*/Split-(train|eval)/data_tfrecord-\d+-of-\d+\.gz"
ARTIFACTS = "|".join(
    [
        EXAMPLES,
        rf".*/Format-Serving/({MODEL})",
        rf".*/transform_fn/{_SAVED_MODEL}",
        r".*/((plan|account|outline|verdict|executor_output)\.json|listing\.jsonl\.gz|schema\.pbtxt|asset_map)",
        r".*/Split-(train|eval)/(FeatureStats|SchemaDiff)\.pb",
        r"(.*/)?(\.system|\.temp|\.temp_path|beam-temp-[^/]+)/.*",
    ]
)
WORK = "|".join(
    [
        r"job\.json|failure\.json|log\.jsonl|closed|run",
        r"checkpoints/step-\d+\.safetensors|samples/step-\d+\.png|tensorboard/events\.out\.tfevents\.[^/]+",
        rf"model/({MODEL})",
    ]
)
PIXELS = r"[0-9a-f]{16}\.(json|pixels|thumbnails)"
CACHE = rf"hashes\.json\.gz|pixels/[0-9a-f]{{16}}/{PIXELS}|features/.*/(held-out|train|champion|candidate)\.safetensors"
_LAST = ("card.json", "run")  # These say whose a folder is, so a sweep that is killed can be taken up again.


def sweep(folder: str, pattern: str, *, spare: Collection[str] = (), dry_run: bool = False) -> int:
    """Returns the bytes freed. `spare` holds names without their suffix."""
    if os.path.islink(folder) or not files.is_folder(folder):
        return 0
    ours, present = re.compile(f"{pattern}|{PARTIAL}"), list(files.walk(folder))
    names = [name for name in present if ours.fullmatch(name) and name.partition(".")[0] not in spare]
    # Without its graph, a version is no longer one.
    names.sort(key=lambda name: (name != "saved_model.pb", name.rpartition("/")[2] in _LAST))
    freed = sum(remove(files.join(folder, name), dry_run) for name in names)
    if dry_run or (pattern == PARTIAL):
        return freed
    if not files.is_remote(folder):
        for path, _, _ in os.walk(folder, topdown=False):
            if not os.listdir(path):
                os.rmdir(path)
    elif len(names) == len(present):
        files.remove(folder)  # The empty objects that stand for its folders.
    return freed


def remove(path: str, dry_run: bool = False) -> int:
    if os.path.islink(path) or not files.exists(path):
        return 0
    size = files.size(path)
    if not dry_run:
        files.remove(path)
    return size
