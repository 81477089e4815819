"""The checkout under its installed name. Editors and mypy follow the links here; Python takes the real folders."""

from pathlib import Path

__path__ = [str(Path(__file__).parents[2])]
