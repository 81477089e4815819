# lazy-loader reads these imports, and accepts only relative ones.
# ruff: noqa: TID251, TID252
from .evaluator.component import Evaluator as Evaluator
from .inputs.options import Images as Images
from .trainer.component import Trainer as Trainer
