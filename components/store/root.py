"""The folders under a run root. docs/formats.md describes what each holds."""

from dataclasses import dataclass

from wgan.schemas.support.files import join


@dataclass(frozen=True)
class Root:
    path: str

    @property
    def artifacts(self) -> str:
        return join(self.path, "artifacts")

    @property
    def metadata(self) -> str:
        return join(self.path, "metadata.sqlite")

    @property
    def earlier_metadata(self) -> str:
        return join(self.path, "metadata.earlier.sqlite")

    @property
    def lock(self) -> str:
        return join(self.path, "lock")

    @property
    def history(self) -> str:
        return join(self.path, "history")

    @property
    def split_history(self) -> str:
        return join(self.path, "splits.npz")

    @property
    def cache(self) -> str:
        return join(self.path, "cache")

    @property
    def hashes(self) -> str:
        return join(self.cache, "hashes.json.gz")

    @property
    def features(self) -> str:
        return join(self.cache, "features")

    @property
    def training(self) -> str:
        return join(self.path, "training")

    @property
    def reports(self) -> str:
        return join(self.path, "reports")

    @property
    def experiments(self) -> str:
        return join(self.path, "experiments")

    @property
    def push_lock(self) -> str:
        return join(self.path, "push.lock")

    @property
    def hold(self) -> str:
        return join(self.path, "hold.json")

    @property
    def accepted(self) -> str:
        return join(self.path, "accepted.json")

    @property
    def schedule(self) -> str:
        return join(self.path, "schedule.json")

    @property
    def schedule_log(self) -> str:
        return join(self.path, "schedule.log")

    def log(self, run_id: str) -> str:
        return join(self.path, "logs", f"{run_id}.log")

    def report(self, run_id: str) -> str:
        return join(self.reports, f"{run_id}.html")

    def samples(self, run_id: str) -> str:
        return join(self.reports, f"{run_id}.png")

    def own_folders(self, destination: str) -> list[str]:
        """What is never part of a source, though it may lie inside one."""
        return [self.path, destination]
