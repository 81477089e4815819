"""The files in which data sets label their images: StyleGAN's, Hugging Face's, Roboflow's and WebDataset's."""

import csv
import functools
import io
import json
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from wgan.components.images import names
from wgan.components.images.formats import signatures, tables
from wgan.components.images.formats.base import Annotation, Index, NoImagesError, Source
from wgan.components.images.formats.tables import Table
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import decoded, excerpt

MAX_BYTES = 100_000_000  # Unpacked.
MAX_ROWS = 2_000_000


class _TooLargeError(Exception):
    """Its text says which limit the index is over."""


def read(source: Source) -> Iterator[Index]:
    if source.named:
        raise NoImagesError("an index of labels: name the folder that it lies in")
    yield parse(source, "", source.stream.read(MAX_BYTES + 1))


def parse(source: Source, member: str, content: bytes) -> Index:
    """Reads the source itself, or its `member`. Of a larger file, `content` needs only MAX_BYTES + 1 bytes.

    Only a passed limit is raised. Any other problem is reported, as a model without classes needs no index.
    """
    try:
        return _parse(source, member, content)
    except (_TooLargeError, RecursionError) as error:
        problem = str(error) if isinstance(error, _TooLargeError) else "it is nested deeper than JSON can be read"
        if source.settings.labels == "folders":
            return Index(member, {}, problem, broken=True)
        raise SettingsError(
            f"{source.path}{member} is refused, as {problem}. Give each folder a plain index of its own, or set "
            "data.labels to folders, which needs none."
        ) from None


def _parse(source: Source, member: str, content: bytes) -> Index:
    name = posixpath.basename(source.path + member).lower()
    try:
        _require_within_limits(len(content), 0)
        if kind := signatures.foreign_kind(content[: signatures.HEAD_BYTES], name, len(content)):
            raise ValueError(f"it is {kind}")
        if name.endswith(".cls"):
            return Index(member, {"": Annotation(_class(content))})
        source = source._replace(path="it")
        rows = _stylegan(source, content) if name == "dataset.json" else _metadata(source, name, content)
        return Index(member, rows.by_file, rows.remark)
    except NoImagesError as error:
        return Index(member, {}, str(error))
    except (ValueError, TypeError, OSError, csv.Error, SettingsError) as error:
        return Index(member, {}, excerpt(str(error).rstrip("."), 200), broken=True)


def _require_within_limits(size: int, rows: int) -> None:
    if size > MAX_BYTES:
        raise _TooLargeError(f"it is over the limit of {MAX_BYTES // 10**6} MB for an index")
    if rows > MAX_ROWS:
        raise _TooLargeError(f"it is over the limit of {MAX_ROWS:,} rows for an index")


def _line_count(content: bytes) -> int:
    return max(content.count(b"\n"), content.count(b"\r"))


@functools.lru_cache(maxsize=1 << 15)  # Each image has such a file, and those of a class are the same.
def _class(content: bytes) -> str:
    lines = decoded(content).strip().splitlines()
    if len(lines) != 1:
        raise NoImagesError("it does not hold one label")
    return names.tidy_label(lines[0])


def _stylegan(source: Source, content: bytes) -> tables.Annotations:
    _require_within_limits(len(content), content.count(b",") // 2)  # Each pair has a comma inside it and one after it.
    document = json.loads(decoded(content))
    pairs = document.get("labels") if isinstance(document, dict) else None
    pairs = list(map(list, pairs.items())) if isinstance(pairs, dict) else pairs
    if not pairs or not isinstance(pairs, list) or not isinstance(pairs[0], list):
        raise NoImagesError("it has no `labels` that pair each file with its class")
    unnamed = source.settings.model_copy(update=dict.fromkeys(("label_column", "split_column", "group_column")))
    return tables.annotations(
        source._replace(settings=unnamed), ["label"], [(str(name).strip(), {"label": label}) for name, label in pairs]
    )


def _metadata(source: Source, name: str, content: bytes) -> tables.Annotations:
    readers = {"csv": _csv_rows, "jsonl": _json_rows, "parquet": _parquet_rows}
    rows = [{key.strip(): cell for key, cell in row.items()} for row in readers[name.rpartition(".")[2]](content)]
    header = list(dict.fromkeys(key for row in rows for key in row))
    if (file := _file_column(header)) is None:
        raise NoImagesError("it has no column file_name" if rows else "it has no rows under a column file_name")
    others = [column for column in header if column != file]
    return tables.annotations(source, others, [(str(row[file]).strip(), row) for row in rows if row.get(file)])


def _file_column(header: Sequence[str]) -> str | None:
    wanted = ("filename", "imagefilename")
    return next((name for name in header if "".join(filter(str.isalpha, name.lower())) in wanted), None)


def _csv_rows(content: bytes) -> Iterator[dict[str, str]]:
    _require_within_limits(len(content), _line_count(content))
    header: list[str] = []
    for row in Table.open(io.BytesIO(content)).rows():
        if not header:
            header = row.cells if _file_column(row.cells) else []
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise ValueError(f"it has two columns {twice[0]}")
        elif len(row.cells) > len(header):
            raise ValueError(f"line {row.line} has more cells than the header, so a label there needs quotes")
        elif row.cells != header:
            yield dict(zip(header, row.cells, strict=False))


def _json_rows(content: bytes) -> Iterator[dict[str, Any]]:
    _require_within_limits(len(content), _line_count(content))
    for number, line in enumerate(io.StringIO(decoded(content), newline=None), 1):
        try:
            if line.strip():
                yield {**json.loads(line)}
        except (ValueError, TypeError) as error:
            raise ValueError(f"line {number} is not one JSON object") from error


def _parquet_rows(content: bytes) -> list[dict[str, Any]]:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    groups = map(table.metadata.row_group, range(table.num_row_groups))
    _require_within_limits(sum(group.total_byte_size for group in groups), table.metadata.num_rows)
    return list(table.read().to_pylist())
