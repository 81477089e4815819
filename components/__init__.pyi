# lazy-loader reads these imports, and accepts only relative ones.
# ruff: noqa: TID251, TID252
from .evaluator.public_component import Evaluator as Evaluator
from .public.options import Images as Images
from .trainer.public_component import Trainer as Trainer
