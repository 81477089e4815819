"""The files and folders under a run root. docs/formats.md describes what each holds."""

import contextlib
import os
import re

from wgan.runtime import files
from wgan.runtime.files import join
from wgan.runtime.values import digest


class Root:
    def __init__(self, path: str) -> None:
        self.path = path
        self.artifacts = join(path, "artifacts")
        self.metadata = join(path, "metadata.sqlite")
        self.history = join(path, "history")
        self.layout = join(path, "layout.json")
        self.split_history = join(path, "splits.npz")
        self.cache = join(path, "cache")
        self.hashes = join(self.cache, "hashes.json.gz")
        self.features = join(self.cache, "features")
        self.training = join(path, "training")
        self.reports = join(path, "reports")
        self.logs = join(path, "logs")
        self.experiments = join(path, "experiments")
        self.registry = join(path, "registry")
        self.lock = join(path, "lock")
        self.push_lock = join(path, "push.lock")
        self.hold = join(path, "hold.json")
        self.accepted = join(path, "accepted.json")
        self.passed = join(path, "passed.json")
        self.schedule = join(path, "schedule.json")
        self.schedule_log = join(path, "schedule.log")

    @property
    def id(self) -> str:
        """Identifies the root in a served card, which must not contain a path."""
        return digest(self.path)[:16]

    def link(self) -> str:
        """Returns a symbolic link to this local root in the user's cache, by which `with_id` finds it."""
        link = files.cache_path("roots", self.id)
        files.make_folder(os.path.dirname(link))
        with contextlib.suppress(FileExistsError):
            os.symlink(self.path, link)
        return link

    def plain(self) -> "Root":
        """Returns this root, through its link if its path has characters that Beam and TensorFlow read as a pattern."""
        return self if re.fullmatch(r"[\w/. +@=,-]*", self.path, re.ASCII) else Root(self.link())

    @classmethod
    def with_id(cls, root_id: str) -> "Root | None":
        """Returns the root, if this user has run in it on this machine."""
        link = files.cache_path("roots", root_id)
        return cls(os.readlink(link)) if os.path.islink(link) else None

    def record(self, run_id: str) -> str:
        return join(self.history, f"{run_id}.json")

    def log(self, run_id: str) -> str:
        return join(self.logs, f"{run_id}.log")

    def report(self, run_id: str) -> str:
        return join(self.reports, f"{run_id}.html")

    def samples(self, run_id: str) -> str:
        return join(self.reports, f"{run_id}.png")

    def own_folders(self, destination: str) -> list[str]:
        """Returns the folders that are never part of a source, though they may lie inside one."""
        return [self.path, destination]

    def own_paths(self) -> list[str]:
        """Returns every file and folder in the root that belongs to the product. The user may keep others there."""
        return [path for path in vars(self).values() if path != self.path]
