# lazy-loader reads these imports, and accepts only relative ones.
# ruff: noqa: TID251, TID252
from .evaluator.public_component import Evaluator
from .public.options import Images
from .trainer.public_component import Trainer

__all__ = ["Evaluator", "Images", "Trainer"]
