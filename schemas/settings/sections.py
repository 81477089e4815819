"""The settings as they are written in pipeline.yaml. The descriptions here become the JSON Schema that editors show."""

import contextlib
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, create_model, field_validator, model_validator
from pydantic.fields import FieldInfo

from wgan.runtime import custom_code
from wgan.runtime.errors import SettingsError
from wgan.schemas.settings import recipes, registry
from wgan.schemas.settings.base import Positive, Section, Share, Text, as_list, as_share
from wgan.schemas.settings.operation import GuardSettings, KeepSettings, NotifySettings, ScheduleSettings
from wgan.schemas.settings.vertex import VertexSettings

Features: TypeAlias = Literal[registry.for_scores()]  # type: ignore[valid-type]
S = TypeVar("S", bound="Settings")
StrategyName = Literal["auto", "single", "mirrored", "multi-worker", "tpu"]
Fit = Literal["crop", "pad", "stretch", "pixels"]
ImageSide = Annotated[int, Field(ge=8, le=256)]

# The side of each built-in data set's images, which are all square and grey.
SAMPLES = {"sample:fashion-mnist": 28, "sample:fashion-mnist-test": 28, "sample:digits": 8}


def _pair(value: Any) -> Any:
    if isinstance(value, str):
        sides = re.split(r"\s*[xX\u00d7,]\s*", value.strip())
        return sides * 2 if len(sides) == 1 else sides
    return [value, value] if isinstance(value, int | float) else value


def _colour(value: Any) -> str:
    """Takes a name, #rrggbb, a grey level or [red, green, blue], and returns it as Pillow spells it."""
    from PIL import ImageColor

    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).replace(" ", "").lower()
    if re.fullmatch(r"\d{1,3}((,\d{1,3}){2})?", text):
        text = f"rgb({text})" if "," in text else f"rgb({text},{text},{text})"
    text = f"#{text}" if re.fullmatch("[0-9a-f]{6}", text) else text
    with contextlib.suppress(ValueError):
        if len(levels := ImageColor.getrgb(text)) == 3 and max(levels) <= 255:
            return text
    raise ValueError(
        'write a name such as black, "#rrggbb" in quotes, a grey level from 0 to 255, or [red, green, blue]'
    )


def _pattern(text: str) -> str:
    """Takes a pattern as people write it in .gitignore, or on Windows."""
    text = re.sub(r"^\./", "/", text.strip().replace("\\", "/"))
    if not (text := re.sub(r"^(\*\*/)+|(/\*\*)*/?$", "", text)).strip("./"):
        raise ValueError('a pattern must name some files, as "*_mask.png" or "depth" does')
    if "**" in text:
        raise ValueError("** is not needed, as a pattern matches at any depth. Write * for one name")
    return unicodedata.normalize("NFC", text)


def _rename(text: str) -> str:
    if "=" not in text:
        raise ValueError("write each as OLD=NEW, such as Cat=cat")
    return text


Colour = Annotated[str, BeforeValidator(_colour, json_schema_input_type=str | int | tuple[int, int, int])]
Sources = Annotated[
    tuple[Text, ...], Field(min_length=1), BeforeValidator(as_list, json_schema_input_type=str | list[str])
]
Patterns = Annotated[
    tuple[Annotated[str, AfterValidator(_pattern)], ...],
    BeforeValidator(as_list, json_schema_input_type=str | list[str]),
]
Renames = Annotated[
    tuple[Annotated[str, AfterValidator(_rename)], ...],
    BeforeValidator(as_list, json_schema_input_type=str | list[str]),
]
Levels = Annotated[
    tuple[int, ...],
    Field(min_length=1),
    BeforeValidator(
        lambda value: value if isinstance(value, list | tuple) else [value], json_schema_input_type=int | list[int]
    ),
]
Size = Annotated[
    tuple[ImageSide, ImageSide],
    BeforeValidator(_pair, json_schema_input_type=ImageSide | tuple[ImageSide, ImageSide] | str),
]
TileSide = Annotated[int, Field(ge=8)]
Tile = Annotated[
    tuple[TileSide, TileSide],
    BeforeValidator(_pair, json_schema_input_type=TileSide | tuple[TileSide, TileSide] | str),
]
Regions = Literal["whole", "objects"] | Tile


class DataSettings(Section):
    source: Sources = Field(description="A folder, archive, array, table, gs:// prefix or sample:NAME, or a list.")
    size: Size | None = Field(None, description="A side, or [height, width]. Default: chosen for the images.")
    channels: Literal[1, 3, 4] | None = Field(
        None, description="1 for grey, 3 for colour, 4 for colour with transparency. Default: chosen for the images."
    )
    fit: Fit = Field("crop", description="How images of another size are resized. `pixels` keeps pixel art sharp.")
    holdout: Annotated[Annotated[float, Field(ge=0, lt=1)] | Sources, BeforeValidator(as_share)] = Field(
        0.1, description="The share of images that is scored and never trained on, or a source of its own."
    )
    conditional: bool = Field(False, description="Train a generator that takes a class label.")
    group: Text | None = Field(
        None, description="A regular expression. Files whose paths give the same match stay on one side of the split."
    )
    max_bad_share: Share = Field(0.05, description="The run fails if a larger share of the images is unreadable.")
    column: Text | None = Field(None, description="The array, column or feature with the images, if several could.")
    label_column: Text | None = Field(
        None, description="The array, column or feature with the labels. In a CSV with no header: first or last."
    )
    range: tuple[float, float] | None = Field(None, description="The values of black and white.")
    layout: Literal["channels-last", "channels-first"] | None = Field(None, description="The axis order of arrays.")
    labels: Literal["auto", "folders", "indexes", "boxes"] = Field("auto", description="Where the labels come from.")
    label_level: Levels | None = Field(
        None,
        description="Which name gives the class: -1 is the image's folder, 1 the top folder, 0 the file. Or a list.",
    )
    label_pattern: Text | None = Field(
        None, description="A regular expression. What it matches in an image's path, or its group, is the label."
    )
    rename_labels: Renames | None = Field(None, description="Labels to rename or to merge, each as OLD=NEW.")
    include: Patterns | None = Field(None, description="Patterns. If any are given, only files that match are read.")
    exclude: Patterns | None = Field(None, description="Patterns of files and folders that are not read.")
    test_split: Patterns | None = Field(
        None, description="Patterns of the files, or of the split column's values, that are always held out."
    )
    split_column: Text | None = Field(None, description="The column of a list or an index that holds the split.")
    group_column: Text | None = Field(
        None, description="Rows with the same value in this column stay on one side of the split."
    )
    background: Colour = Field("white", description="The colour under transparency and padding, with 1 or 3 channels.")
    pages: Literal["first", "all"] = Field("first", description="Which pages of a stack or an animation are images.")
    fourth_band: Literal["alpha", "ignore"] | None = Field(None, description="What an array's fourth band is.")
    max_collapsed_share: Share = Field(
        0.05, description="The run fails if decoding makes a larger share of the images blank or identical."
    )
    regions: Regions = Field(
        "whole", description="What becomes an image: each `whole` picture, its `objects`, or its tiles of this size."
    )
    masks: Patterns | None = Field(None, description="Patterns of the masks that mark the objects.")
    empty_label: Text | None = Field(None, description="The class for a crop of each picture that has no object.")

    @field_validator("regions", mode="wrap")
    @classmethod
    def _is_a_word_or_a_size(cls, value: Any, validate: Callable[[Any], Regions]) -> Regions:
        try:
            return validate(value)
        except ValueError:
            raise ValueError("write whole, objects, or a tile's size of at least 8, such as 64 or 64x48") from None

    @model_validator(mode="after")
    def _regions_suit_the_rest(self) -> "DataSettings":
        if self.regions == "objects" and self.pages == "all":
            raise ValueError("objects are marked on a file's first page, so data.pages cannot be all")
        if self.empty_label and self.regions != "objects":
            raise ValueError("data.empty_label needs data.regions: objects")
        return self

    @field_validator("group", "label_pattern")
    @classmethod
    def _compiles(cls, value: str | None) -> str | None:
        try:
            re.compile(value or "")
        except re.error as error:
            raise ValueError(f"it is not a regular expression ({error})") from error
        return value

    @field_validator("range")
    @classmethod
    def _rises(cls, value: tuple[float, float] | None) -> tuple[float, float] | None:
        if value is not None and value[0] >= value[1]:
            raise ValueError("write [black, white], the lower value first")
        return value

    @property
    def needs_boxes(self) -> bool:
        return self.regions == "objects" or self.labels == "boxes"

    @property
    def holdout_sources(self) -> tuple[str, ...]:
        return self.holdout if isinstance(self.holdout, tuple) else ()


def _optional(field: FieldInfo) -> tuple[Any, Any]:
    """Turns a recipe's field into a setting with the same type and bounds. None means the recipe's value."""
    kind: Any = field.rebuild_annotation()
    return kind | None, Field(None, description=field.description)


if TYPE_CHECKING:  # Code reads these fields through `CompleteTrain.resolved`.
    _RecipeOverrides = Section
else:
    _fields = {name: _optional(field) for name, field in recipes.Recipe.model_fields.items()}
    _RecipeOverrides = create_model("RecipeOverrides", __base__=Section, **_fields)


class TrainSettings(_RecipeOverrides):
    recipe: recipes.RecipeName = Field("fast", description="Gives every training setting that is left out.")
    code_folder: Text | None = Field(None, description="Where your own modules are. Default: the settings' folder.")
    backbone_weights: Text | None = Field(
        None,
        description="A file of weights for train.backbone, in place of the download.",
    )
    minutes: Positive | None = Field(None, description="Stop after this much training time, even with steps left.")
    checkpoint_minutes: Positive = Field(2.0, description="The time between checkpoints.")
    python: Text | None = Field(None, description="The interpreter that trains, such as one with tensorflow-tpu.")
    strategy: StrategyName = Field("auto", description="The tf.distribute strategy.")
    replicas: int | None = Field(None, ge=1, le=256, description="GPUs to mirror over; with none, logical CPUs.")
    warm_start: bool = Field(True, description="Extend the training line. If false, every run starts a new one.")
    start_from: Text | None = Field(None, description="Another model's folder, whose weights a first run takes.")
    seed: int = Field(0, ge=0, lt=2**31, description="Decides starting weights, data order and noise.")

    @property
    def own_networks(self) -> list[str]:
        names = (self.written.get(role) for role in ("generator", "critic"))
        return [name for name in names if name and name not in registry.NETWORKS]

    @property
    def written(self) -> dict[str, Any]:
        """The values that take the place of the recipe's."""
        return self.model_dump(include=set(recipes.Recipe.model_fields), exclude_none=True)

    def own_sources(self) -> dict[str, Path]:
        """Returns the source files of the user's own networks, and makes them importable in this process."""
        custom_code.add_to_path(self.code_folder)
        return custom_code.sources(self.own_networks)

    @model_validator(mode="after")
    def _divides(self) -> "TrainSettings":
        replicas, batch = self.replicas or 1, self.written.get("batch_size")
        if replicas > 1 and self.strategy not in ("auto", "mirrored"):
            raise ValueError(f"train.replicas has no effect with train.strategy {self.strategy}: remove one of them")
        if batch and batch % replicas:
            raise ValueError(recipes.uneven_batch(batch, replicas))
        return self


class EvaluateSettings(Section):
    features: Features = Field("inception", description="The network whose features are compared.")
    weights: Text | None = Field(None, description="A file to use in place of the download.")
    weights_sha256: str | None = Field(
        None,
        pattern="^[0-9a-f]{64}$",
        description="The SHA-256 of evaluate.weights, if they are not the published ones.",
    )
    true_fid: bool | None = Field(
        None, description="Also score by Inception's FID. Default: on Vertex and with a GPU, where it is affordable."
    )
    samples: int = Field(5000, ge=100, le=50_000, description="Images generated from each model for scoring.")
    max_fid: Positive | None = Field(None, description="Never push a model with a higher Frechet distance.")
    max_wasserstein: Positive | None = Field(None, description="Never push a model with a higher Wasserstein estimate.")

    def adds_true_fid(self, is_affordable: bool) -> bool:
        """Left out, the setting also follows a choice of features that needs no download."""
        may_download = self.weights is None and self.features != "random"
        wanted = is_affordable and may_download if self.true_fid is None else self.true_fid
        return wanted and self.features != "inception"

    def warnings(self, recipe: recipes.Recipe) -> list[str]:
        """Warns if a model of this recipe would be scored by the network that it was trained to satisfy."""
        flattered = (
            f"The critic saw {self.features} features, so scores by them flatter the model, and the gate may push a "
            "worse one: set evaluate.features to dinov2."
        )
        return [flattered] if self.features == recipe.backbone else []

    @model_validator(mode="after")
    def _consistent(self) -> "EvaluateSettings":
        if self.max_fid is not None and "features" not in self.model_fields_set:
            raise ValueError("evaluate.max_fid depends on the feature network: set evaluate.features too")
        if self.weights is not None and not registry.BACKBONES[self.features].url:
            raise ValueError(f"{self.features} features have no weights: remove evaluate.weights, or choose others")
        if self.weights_sha256 is not None and self.weights is None:
            raise ValueError("evaluate.weights_sha256 describes a file of your own: set evaluate.weights too")
        return self


class PushSettings(Section):
    destination: Text | None = Field(None, description="The folder of served versions. Default: ROOT/serving.")


class Settings(Section):
    name: str = Field("wgan", pattern="^[a-z0-9][a-z0-9-]{0,62}$", description="Lower-case letters, digits and -.")
    root: Text = Field("runs", description="The folder for artifacts, metadata, checkpoints and reports.")
    data: DataSettings
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    push: PushSettings = PushSettings()
    vertex: VertexSettings = VertexSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    guard: GuardSettings = GuardSettings()
    keep: KeepSettings = KeepSettings()
    notify: NotifySettings = NotifySettings()

    @property
    def destination(self) -> str:
        return self.push.destination or f"{self.root}/serving"

    def value(self, name: str) -> Any:
        """Returns a setting by its name, such as "data.size"."""
        section, _, key = name.partition(".")
        return getattr(getattr(self, section), key)

    def leaves_out(self, name: str) -> bool:
        section, _, key = name.partition(".")
        return key not in getattr(self, section).model_fields_set or self.value(name) in (None, "auto")

    @property
    def is_on_vertex(self) -> bool:
        return self.root == self.vertex.root

    @property
    def trains_on_tpu(self) -> bool:
        return self.vertex.tpu is not None if self.is_on_vertex else self.train.strategy == "tpu"

    def on_vertex(self: S) -> S:
        """The settings of runs on Vertex, whose root is vertex.root."""
        if self.vertex.root is None:
            raise SettingsError("vertex.root is not set: set it to the gs:// folder for runs on Vertex.")
        return self.model_copy(update={"root": self.vertex.root})

    def without_secrets(self: S) -> S:
        """The settings without the webhook's address, which works as a password, for the steps and their metadata."""
        return self.model_copy(update={"notify": NotifySettings()})
