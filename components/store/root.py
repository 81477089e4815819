"""The files and folders under a run root. docs/formats.md describes what each holds."""

from wgan.schemas.support.files import join


class Root:
    def __init__(self, path: str) -> None:
        self.path = path
        self.artifacts = join(path, "artifacts")
        self.metadata = join(path, "metadata.sqlite")
        self.earlier_metadata = join(path, "metadata.earlier.sqlite")
        self.history = join(path, "history")
        self.split_history = join(path, "splits.npz")
        self.cache = join(path, "cache")
        self.hashes = join(self.cache, "hashes.json.gz")
        self.features = join(self.cache, "features")
        self.training = join(path, "training")
        self.reports = join(path, "reports")
        self.experiments = join(path, "experiments")
        self.registry = join(path, "registry")
        self.lock = join(path, "lock")
        self.push_lock = join(path, "push.lock")
        self.hold = join(path, "hold.json")
        self.accepted = join(path, "accepted.json")
        self.schedule = join(path, "schedule.json")
        self.schedule_log = join(path, "schedule.log")

    def record(self, run_id: str) -> str:
        return join(self.history, f"{run_id}.json")

    def log(self, run_id: str) -> str:
        return join(self.path, "logs", f"{run_id}.log")

    def report(self, run_id: str) -> str:
        return join(self.reports, f"{run_id}.html")

    def samples(self, run_id: str) -> str:
        return join(self.reports, f"{run_id}.png")

    def own_folders(self, destination: str) -> list[str]:
        """Returns the folders that are never part of a source, though they may lie inside one."""
        return [self.path, destination]
