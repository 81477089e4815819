# lazy-loader reads these imports, and accepts only relative ones.
# ruff: noqa: TID251, TID252
from .evaluator import Evaluator as Evaluator
from .options import Images as Images
from .trainer import Trainer as Trainer
