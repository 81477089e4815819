"""Parquet in Hugging Face's form for images: a column of {bytes, path}, and class names in the metadata."""

import functools
import json
from collections.abc import Iterator
from typing import Any

from wgan.components.images import names
from wgan.components.images.formats.base import LABEL_COLUMNS, Record, Source, from_column
from wgan.components.images.formats.content import UnreadableError


def read(source: Source) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet

    def holds_bytes(kind: Any) -> bool:
        if pa.types.is_struct(kind):
            return kind.get_field_index("bytes") >= 0
        return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))

    table = pyarrow.parquet.ParquetFile(source.stream)
    schema = table.schema_arrow
    encoded = [field.name for field in schema if holds_bytes(field.type)]
    column = source.image_column(encoded)
    label = source.label_column([name for name in schema.names if name != column], (*LABEL_COLUMNS, "fine_label"))
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    feature = described.get("info", {}).get("features", {}).get(label)
    class_names = feature.get("names", []) if isinstance(feature, dict) else []
    others = [name for name in schema.names if name not in encoded]

    def values(name: str) -> list[str]:
        is_text = pa.types.is_string(kind := schema.field(name).type) or pa.types.is_dictionary(kind)
        return list(map(names.one_label, table.read([name])[name].unique().to_pylist())) if is_text else []

    split, group = source.split_column([name for name in others if name != label], values), source.group_column(others)
    wanted = [name for name in dict.fromkeys((column, label, split, group)) if name]
    for index, row in enumerate(row for batch in table.iter_batches(64, columns=wanted) for row in batch.to_pylist()):
        value = row.get(label)
        if class_names and isinstance(value, int):
            value = class_names[value] if 0 <= value < len(class_names) else None  # Test sets use -1 for none.
        load = functools.partial(_image, row[column])
        sides = (names.one_label(row.get(name)) for name in (split, group))
        yield Record(f"[{index}]", names.one_label(value) or None, load, from_column(label), *sides)


def _image(cell: Any) -> bytes:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    if content is None:
        raise UnreadableError("the row holds no image bytes")
    return bytes(content)
