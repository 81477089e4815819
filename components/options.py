"""The Trainer's and the Evaluator's arguments, which reach their executors as one JSON parameter."""

import json
import os
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.runtime.values import Frozen
from wgan.schemas.records.runs import Plan, RunFlags, RunSummary, new_run_id
from wgan.schemas.settings.base import Section, Text
from wgan.schemas.settings.complete import CompleteData, CompleteTrain
from wgan.schemas.settings.sections import EvaluateSettings, Fit, Size
from wgan.schemas.settings.vertex import VertexSettings


class Images(Section):
    """Tells the Trainer and the Evaluator where the images are in an Examples artifact, and what shape to use.

    Args:
        key: The feature that holds an encoded image, or raw pixels as uint8 bytes, integers or floats.
        label_key: The feature that holds the class. Setting it makes the model conditional.
        size: The size to train at, as one side or as (height, width). Each side is from 8 to 256.
        channels: 1 for grey, 3 for colour, or 4 for colour with transparency.
        fit: How images of another size are resized: "crop", "pad", "stretch" or "pixels".
        raw_shape: The (height, width, channels) of raw pixels. By default, it follows from `size` and `channels`.
        range: The values of black and white in raw pixels. The default is (0, 255), and floats have no default.
        train_split: The name of the split to train on.
        eval_split: The name of the split to score on.

    Raises:
        pydantic.ValidationError: An argument is unknown, or has a wrong value.

    Example:
        encoded = Images(key="image/encoded", label_key="label", size=64)
        raw = Images(key="pixels", size=28, channels=1, range=(0, 1))
    """

    key: Text = "image"
    label_key: Text | None = None
    size: Size = (32, 32)
    channels: Literal[1, 3, 4] = 3
    fit: Fit = "crop"
    raw_shape: tuple[int, int, Literal[1, 2, 3, 4]] | None = None
    range: tuple[float, float] | None = None
    train_split: Text = "train"
    eval_split: Text = "eval"

    def data_settings(self) -> CompleteData:
        """Returns the equivalent `data` settings. Their sources are placeholders, which nothing reads."""
        shared = self.model_dump(include={"size", "channels", "fit", "range"})
        return CompleteData(source=("train",), holdout=("eval",), conditional=self.label_key is not None, **shared)


class RunContext(Frozen):
    """The run that a step is part of. The defaults are for a step in another pipeline than ours."""

    name: str = "wgan"
    run_id: str = Field(default_factory=new_run_id)
    flags: RunFlags = RunFlags(force=True)  # That pipeline decides whether a failed step is retried.
    is_ours: bool = False  # If so, the run records the outcome, and has the root to itself.
    abandoned: str | None = None
    earlier_runs: tuple[RunSummary, ...] = ()


class Options(Frozen):
    """All that the Trainer or the Evaluator is asked to do, apart from its input artifacts."""

    images: Images | None = None  # None for examples from our own ExampleGen, which describe themselves.
    transformed: bool = False  # Whether the examples have been through the transform graph already.
    train: CompleteTrain = CompleteTrain()
    evaluate: EvaluateSettings = EvaluateSettings()
    vertex: VertexSettings | None = None
    root: str | None = None
    build: str = ""  # The code that built the pipeline. It also makes TFX's cache miss after an edit.
    run: RunContext = Field(default_factory=RunContext)

    @field_validator("root", mode="before")
    @classmethod
    def _absolute(cls, root: str | None) -> str | None:
        """A step may run in another working folder than the script that built the pipeline."""
        return root if root is None or files.is_remote(root) else os.path.abspath(root)

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        try:
            options = cls(**{name: value for name, value in given.items() if value is not None})
            if options.images:
                options.images.data_settings()
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
            raise SettingsError(f"{' '.join(problems)} docs/settings.md lists the settings.") from error
        return options

    def text(self) -> str:
        # The json module, unlike pydantic's, can escape a path that is not valid Unicode.
        return json.dumps(self.model_dump(exclude_unset=True))

    @classmethod
    def parse(cls, text: str, plan: Plan | None) -> "Options":
        """In our own graph, the plan gives what was not known when the graph was built."""
        options = cls.model_validate(json.loads(text))
        if plan is None:
            return options
        settings = plan.complete_settings()
        shared = plan.model_dump(include={"run_id", "flags", "abandoned", "earlier_runs"})
        run = RunContext(name=settings.name, is_ours=True, **shared)
        return options.model_copy(update={"run": run, "train": settings.train, "evaluate": settings.evaluate})
