"""Complete settings: those that were written, with a choice for each one that was left out.

`wgan.components.store.choosing.complete` makes them. Only they can say what shape the images have, or how to train.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal

from pydantic import ValidationError, model_validator

from wgan.runtime.errors import SettingsError
from wgan.schemas.settings import recipes, registry
from wgan.schemas.settings.sections import DataSettings, Settings, Size, TrainSettings
from wgan.schemas.shape import Shape

# The train settings that say where and how training runs, and do not change its result.
OPERATIONAL = {"code_folder", "backbone_weights", "checkpoint_minutes", "python", "strategy", "replicas"}


class CompleteData(DataSettings):
    size: Size
    channels: Literal[1, 3, 4]

    @property
    def shape(self) -> Shape:
        return Shape(height=self.size[0], width=self.size[1], channels=self.channels)

    @property
    def signature(self) -> str:
        """What the callers of a served model depend on."""
        return f"{self.shape} {self.fit} {'with' if self.conditional else 'without'} labels"


class CompleteTrain(TrainSettings):
    @property
    def resolved(self) -> recipes.Recipe:
        """The recipe, with the settings that override it."""
        return recipes.resolve(self.recipe, self.written)

    @model_validator(mode="after")
    def _recipes_batch_divides(self) -> "CompleteTrain":
        if (batch := self.resolved.batch_size) % (replicas := self.replicas or 1):
            raise ValueError(recipes.uneven_batch(batch, replicas))
        return self

    def warnings(self) -> list[str]:
        loss = self.resolved.loss
        specific = {name for each in registry.LOSSES.values() for name in each.settings}
        idle = sorted(
            name for name in specific - set(registry.LOSSES[loss].settings) if getattr(self, name) is not None
        )
        return [*(f"train.{name} has no effect under train.loss {loss}." for name in idle), *self.resolved.warnings()]


class CompleteSettings(Settings):
    data: CompleteData
    train: CompleteTrain = CompleteTrain()

    @classmethod
    def of(cls, settings: Settings, choices: Mapping[str, Any] = MappingProxyType({})) -> "CompleteSettings":
        """Takes the choice for each setting that is left out. Between them, they must give the size and channels."""
        fields = settings.model_dump(exclude_unset=True)
        for name in filter(settings.leaves_out, choices):
            section, _, key = name.partition(".")
            fields.setdefault(section, {})[key] = choices[name]
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise SettingsError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None

    def warnings(self) -> list[str]:
        return self.train.warnings() + self.evaluate.warnings(self.train.resolved)

    def describing_model(self) -> dict[str, Any]:
        """The settings for a model's card. They are named one by one, so that no new setting is served by accident."""
        data = {"size", "channels", "fit", "holdout", "conditional", "group", "labels", "max_bad_share"}
        data |= {"range", "layout", "background", "pages", "fourth_band", "max_collapsed_share"}
        train = {*recipes.Recipe.model_fields, "recipe", "minutes", "warm_start", "seed"}
        evaluate = {"features", "weights_sha256", "samples", "max_fid", "max_wasserstein"}
        chosen = self.model_dump(mode="json", include={"data": data, "train": train, "evaluate": evaluate})
        if self.data.holdout_sources:
            chosen["data"]["holdout"] = "a source"
        return chosen
