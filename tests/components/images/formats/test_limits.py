"""An index that would take minutes or gigabytes is refused by name, before it is parsed."""

import gzip
import io
import zipfile

import made
import pyarrow as pa
import pyarrow.parquet
import pytest
from commands import wgan

from wgan.components.images.formats import indexes

pytestmark = pytest.mark.slow
PHOTOS = made.named(lambda number: f"{number % 2}/{number}.png", made.pictures(20))
NESTED = b"[" * 100_000 + b"]" * 100_000


def parquet(table):
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


CASES = {
    "large": ("metadata.csv", lambda: b"file_name,label\n" + (b"0/0.png," + b"a" * 991 + b"\n") * 200_000, "100 MB"),
    "compressed": ("metadata.csv", lambda: gzip.compress(b"file_name,label\n" + b" " * indexes.MAX_BYTES, 1), "100 MB"),
    "long": ("metadata.csv", lambda: b"file_name,label\n" + b"a,b\n" * 3_000_000, "2,000,000 rows"),
    "long lines": ("metadata.jsonl", lambda: b"{}\n" * 3_000_000, "2,000,000 rows"),
    "long parquet": ("metadata.parquet", lambda: parquet(pa.table({"file_name": pa.repeat("a", 3_000_000)})), "rows"),
    "nested": ("dataset.json", lambda: NESTED, "nested"),
    "nested line": ("metadata.jsonl", lambda: NESTED, "nested"),
}


@pytest.mark.parametrize(("case", "source"), [*((case, "set") for case in CASES), ("large", "set.zip")])
def test_an_index_past_a_limit_is_refused_unless_it_is_not_needed(tmp_path, case, source):
    name, content, limit = CASES[case]
    if source == "set":
        made.packed(tmp_path / source, PHOTOS | {name: content()})
    else:
        with zipfile.ZipFile(made.packed(tmp_path / source, PHOTOS), "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content())
    reason = wgan(tmp_path, "inspect", source, status=2)["reason"]
    assert f"{source}/{name} is refused" in reason and limit in reason
    assert wgan(tmp_path, "inspect", source, "--set", "data.labels=folders")["labels"] == {"0": 10, "1": 10}


def test_a_parquet_file_whose_description_is_nested_too_deeply_is_named(tmp_path):
    table = pa.table({"image": list(PHOTOS.values())}).replace_schema_metadata({"huggingface": NESTED})
    made.write(tmp_path / "set.parquet", parquet(table))
    assert "set.parquet is damaged" in wgan(tmp_path, "inspect", "set.parquet", status=1)["reason"]
