"""Removes files and counts the bytes freed. Links are never followed."""

import os
import re
from dataclasses import dataclass, field

from wgan.runtime import files
from wgan.schemas.records.job import CRITIC_FOLDER, PRIVATE_LIST_FILE, QUICK_FILE, TRAINING_FILE, WEIGHTS_FILE
from wgan.schemas.records.runs import CARD_FILE, READABLE_CARD_FILE

PARTIAL = r"(.*/)?\.[^/]+\.[0-9a-f]{8}\.partial"
_SAVED_MODEL = r"(saved_model\.pb|fingerprint\.pb|variables/variables\.(index|data-\d+-of-\d+)|assets/labels\.\S+)"
_EXTRAS = (CARD_FILE, READABLE_CARD_FILE, TRAINING_FILE, QUICK_FILE, PRIVATE_LIST_FILE, WEIGHTS_FILE)
_VERSION = "|".join([f"({re.escape(CRITIC_FOLDER)}/)?{_SAVED_MODEL}", *map(re.escape, _EXTRAS), PARTIAL])


@dataclass
class Sweeper:
    dry_run: bool = False
    freed: dict[str, int] = field(default_factory=dict)  # Bytes, by the path that was swept.

    def remove(self, path: str) -> None:
        """Removes a file, or a folder of our own with all that it holds."""
        if os.path.islink(path) or not files.exists(path):
            return
        paths = [files.join(path, name) for name in files.walk(path)] if files.is_folder(path) else [path]
        self.freed[path] = sum(map(files.size, paths))
        if not self.dry_run:
            files.remove(path)

    def remove_matching(self, folder: str, pattern: str) -> None:
        """Removes the files below a folder whose relative path matches a regular expression."""
        if os.path.islink(folder) or not files.is_folder(folder):
            return
        names = [name for name in files.walk(folder) if re.fullmatch(pattern, name)]
        # Remove the graph first, which stops the version from being served. Remove the card last: it marks the folder
        # as ours, so an interrupted sweep can resume.
        for name in sorted(names, key=lambda name: (name != "saved_model.pb", name == CARD_FILE)):
            if not os.path.islink(path := files.join(folder, name)):
                self.freed[folder] = self.freed.get(folder, 0) + files.size(path)
                if not self.dry_run:
                    files.remove(path)

    def remove_version(self, folder: str) -> None:
        """Removes only the files that a push writes, because the destination is the user's folder."""
        self.remove_matching(folder, _VERSION)
        if not self.dry_run and not os.path.islink(folder):
            _remove_empty_folders(folder)


def pixel_folders(parent: str) -> list[str]:
    """Returns the folders of decoded pixels, one for each way of decoding."""
    return [files.join(parent, name) for name in files.names(parent) if re.fullmatch(r"[0-9a-f]{16}", name)]


def _remove_empty_folders(folder: str) -> None:
    if next(files.walk(folder), None) is None:
        files.remove(folder)
    for path, _, _ in os.walk(folder, topdown=False):
        if not os.listdir(path):
            os.rmdir(path)
