"""What the trainer is asked to do, and what it reports back."""

import contextlib
import json
import operator

from wgan.runtime import files
from wgan.runtime.values import Frozen
from wgan.schemas.records.stored import Stored
from wgan.schemas.records.verdict import CriticScores
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.settings.registry import BACKBONES
from wgan.schemas.settings.sections import StrategyName
from wgan.schemas.shape import Shape

# Inside a job's work folder.
JOB_FILE = "job.json"
FAILURE_FILE = "failure.json"
LOG_FILE = "log.jsonl"
BACKBONE_FILE = "backbone.safetensors"
CHECKPOINTS_FOLDER = "checkpoints"
SAMPLES_FOLDER = "samples"
START_FOLDER = "start"
STATE_FILE = "state.safetensors"  # The training state that the next run continues. A Model artifact has a copy.
SEEN_IMAGES_FILE = "splits.npz"  # In a Model artifact: hashes of the images that it or an ancestor was trained on.
# Inside an exported model.
TRAINING_FILE = "assets.extra/training.json"
QUICK_FILE = "assets.extra/generator.onnx"  # The generator again, in a form that needs no TensorFlow.
PRIVATE_LIST_FILE = "assets.extra/private.json"
# A model's private files. A critic can tell which images it was trained on, so they stay with the training state.
WEIGHTS_FILE = "assets.extra/weights.safetensors"
CRITIC_FOLDER = "assets.extra/critic"
# The recipe's fields that must be the same for one model's weights to serve another.
STRUCTURE = ("loss", "generator", "critic", "latent_size", "width")


class Split(Frozen):
    """Gzipped TFRecord files of examples, as schemas/examples.pbtxt describes them."""

    files: tuple[str, ...]
    count: int


class DataProfile(Frozen):
    """What the networks are built for. `mean` and `deviation` are per channel, for pixels in [-1, 1]."""

    shape: Shape
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    classes: tuple[str, ...] = ()
    # Each class's share of the real images. A seed without a label draws its class by these.
    class_shares: tuple[float, ...] = ()
    class_weights: tuple[int, ...] = ()  # How many times each image of a class is drawn in an epoch. Empty: once.
    hard_edges: bool = False  # With 4 channels, whether each pixel is either clear or opaque, as in sprites.

    @classmethod
    def assumed(cls, shape: Shape, conditional: bool, classes: int = 10) -> "DataProfile":
        """A made-up profile, for trying networks without reading the collection."""
        names = tuple(sorted(map(str, range(classes)))) if conditional else ()
        moments = {"mean": (0.0,) * shape.channels, "deviation": (0.5,) * shape.channels}
        return cls(shape=shape, classes=names, class_shares=tuple(1 / classes for _ in names), **moments)

    @property
    def is_weighted(self) -> bool:
        return any(weight != 1 for weight in self.class_weights)

    @property
    def mean_weight(self) -> float:
        """How many times an image is drawn in an epoch, on average."""
        return sum(map(operator.mul, self.class_shares, self.class_weights)) if self.is_weighted else 1.0

    @property
    def training_shares(self) -> tuple[float, ...]:
        """Each class's share of the batches."""
        if not self.is_weighted:
            return self.class_shares
        mean_weight = self.mean_weight
        return tuple(each / mean_weight for each in map(operator.mul, self.class_shares, self.class_weights))


class Weights(Frozen):
    """A checked file of a feature network's weights."""

    network: str
    path: str = ""
    sha256: str = ""

    @property
    def name(self) -> str:
        """The name that scores give as their `features`. Unpublished weights get a different name."""
        return self.network if self.sha256 == BACKBONES[self.network].sha256 else f"{self.network}-{self.sha256[:8]}"


class TrainingTask(Frozen):
    """What decides the weights after each step of training from scratch."""

    recipe: Recipe
    profile: DataProfile
    train: Split
    seed: int = 0
    backbone: Weights | None = None  # If the recipe has one.


class Job(TrainingTask, Stored):
    """The file that `python -m wgan.trainer` is given: a task, with where and for how long to run it."""

    format_version: int = 4
    held_out: Split
    work_folder: str
    model_folder: str
    start_from: str | None = None  # An exported model to continue, with its STATE_FILE if it has one.
    transfer: bool = False  # Only the weights of `start_from` are taken, and its steps do not count.
    images: str = ""  # A hash of the training images and their labels.
    branch: str = ""  # Combined with train.seed to give `seed`. It changes whenever the training line goes back.
    alarms: tuple[str, ...] = ()  # Alarms known before training. They are reported with those that arise during it.
    minutes: float | None = None
    checkpoint_minutes: float = 2.0
    strategy: StrategyName = "auto"
    replicas: int | None = None
    code_folder: str | None = None
    build: str | None = None  # The build that wrote a remote job. The trainer must have the same one.
    machine: str | None = None  # What a remote job runs on. A lasting failure there is not tried again.


class TrainingSummary(Stored):
    """How an exported model was trained. `total_steps` includes those of the models that it continues."""

    format_version: int = 4
    recipe: Recipe
    profile: DataProfile
    steps: int
    total_steps: int
    seconds: float
    devices: str
    alarms: tuple[str, ...] = ()
    critic: CriticScores | None = None  # None if no image was held out.
    images: str = ""  # `images` and `branch` are copied from the Job.
    branch: str = ""
    state_digest: str = ""  # The SHA-256 of its STATE_FILE. Empty if it never had one.


class PrivateFiles(Stored):
    """The SHA-256 of each private file of a model, by name. They identify the model although it lacks those files."""

    hashes: dict[str, str]

    @classmethod
    def found_in(cls, folder: str) -> "PrivateFiles":
        names = [files.join(CRITIC_FOLDER, name) for name in files.walk(files.join(folder, CRITIC_FOLDER))]
        present = (name for name in (WEIGHTS_FILE, *names) if files.exists(files.join(folder, name)))
        return cls(hashes={name: files.sha256(files.join(folder, name)) for name in present if "/." not in name})

    @classmethod
    def of_model(cls, model_folder: str) -> "PrivateFiles":
        """Returns the model's list, and the private files that an earlier release left in the model itself."""
        listed = cls.read_if_valid(files.join(model_folder, PRIVATE_LIST_FILE))
        return cls(hashes=(listed.hashes if listed else {}) | cls.found_in(model_folder).hashes)

    def copy_to(self, target: str, source: str) -> None:
        for name in self.hashes:
            files.copy(files.join(source, name), files.join(target, name))


class Failure(Stored):
    """Why a job stopped early. A `lasting` failure would repeat on the same machine."""

    reason: str
    lasting: bool = False
    wrong_build: bool = False  # It lasts only until the image is built again.
    diverged: bool = False  # Training diverged or collapsed. With this seed, it would do so on any machine.

    @classmethod
    def of(cls, work_folder: str) -> "Failure | None":
        return cls.read_if_valid(files.join(work_folder, FAILURE_FILE))


def log_rows(folder: str) -> list[dict[str, float]]:
    """Returns the rows of the training log in a folder, skipping damaged lines."""
    path, rows = files.join(folder, LOG_FILE), []
    for line in files.read(path).splitlines() if files.exists(path) else ():
        with contextlib.suppress(ValueError):
            rows.append(json.loads(line))
    return [row for row in rows if isinstance(row, dict) and "step" in row]
