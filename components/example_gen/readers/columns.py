"""Picks the column, array or feature that holds the images, and the one that holds their labels."""

from collections.abc import Sequence

from wgan.components.example_gen.readers.base import LABEL_COLUMNS, NoImagesError, Source
from wgan.schemas.support.errors import SettingsError


def image_column(source: Source, candidates: Sequence[str]) -> str:
    if not candidates:
        raise NoImagesError("none of its columns or arrays holds images")
    if source.settings.column is not None:
        return _named(source, "data.column", source.settings.column, candidates)
    usual = [name for name in candidates if name.lower() in ("image", "images", "img", "image/encoded")]
    if len(usual or candidates) > 1:
        raise SettingsError(f"{source.path} has images in {', '.join(candidates)}: choose one with data.column.")
    return (usual or candidates)[0]


def label_column(source: Source, columns: Sequence[str], usual: Sequence[str] = LABEL_COLUMNS) -> str | None:
    if source.settings.label_column is not None:
        return _named(source, "data.label_column", source.settings.label_column, columns)
    return next((name for wanted in usual for name in columns if name.lower() == wanted.lower()), None)


def _named(source: Source, setting: str, name: str, columns: Sequence[str]) -> str:
    for column in sorted(columns, key=lambda column: column != name):
        if column.lower() == name.lower():
            return column
    raise SettingsError(f"{setting} is {name}, but {source.path} offers only: {', '.join(columns[:20])}.")
