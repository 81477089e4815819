import csv
import io

import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import Taken, expected

from wgan.components.images.formats import tables
from wgan.runtime.errors import SettingsError

IMAGES = made.pictures(12)
PIXELS = IMAGES.reshape(12, 64).tolist()
NAMES = [f"pixel{number}" for number in range(64)]
LABELS = [number % 3 for number in range(12)]

STYLES = st.fixed_dictionaries(
    {
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "title": st.booleans(),
        "blanks": st.booleans(),
    }
)


def table(path, rows, encoding="utf-8", title=False, blanks=False, **dialect):
    rows = [["Exported images"], ["May, 2026"], [], *rows] if title else rows
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([*rows[:5], [""] * 3, *rows[5:], []] if blanks else rows)
    return made.write(path, text.getvalue().encode(encoding))


def labelled(labels=LABELS):
    return [[label, *row] for label, row in zip(labels, PIXELS, strict=True)]


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (PIXELS, [""]),
        ([NAMES, *PIXELS], [""]),
        ([list(range(1, 65)), *PIXELS], [""]),
        (labelled(), "012"),
        ([[*row[1:], row[0]] for row in labelled()], "012"),
        (labelled(["cat", "dog"] * 6), ["cat", "dog"]),
        ([["Label", *NAMES], *labelled([float(label) for label in LABELS])], "012"),
        ([["", *range(64), "target"], *([number, *row[1:], row[0]] for number, row in enumerate(labelled()))], "012"),
        ((np.array(PIXELS) / 255).tolist(), [""]),
        ([["label", *NAMES], ["text", *["level"] * 64], *labelled()], "012"),
        ([[*row[::-1], "note"] for row in [["label", *NAMES], *labelled()]], "012"),
    ],
    ids=[
        "bare",
        "header",
        "numbered",
        "label-first",
        "label-last",
        "names",
        "float-labels",
        "pandas",
        "floats",
        "units",
        "reordered",
    ],
)
def test_pixel_tables_with_and_without_header_and_labels(tmp_path, rows, labels):
    taken = Taken(table(tmp_path / "a.csv", rows))
    assert (taken.found, taken.ingest_report.found) == (expected(IMAGES, labels), 12)
    assert Taken(tmp_path / "a.csv", size=20).ingest_report.used == 12


def test_bad_rows_are_reported_by_line(tmp_path):
    rows = [["label", *NAMES], *labelled()]
    rows[1], rows[6][9] = rows[1][:-3], "n/a"
    taken = Taken(table(tmp_path / "a.csv", rows))
    assert taken.ingest_report.used == 10
    assert [(item.path.rpartition("/")[2], item.bad) for item in taken.ingest_report.skipped] == [
        ("a.csv line 2", True),
        ("a.csv line 7", True),
    ]
    assert "62 values, not 65" in taken.ingest_report.skipped[0].reason


def test_a_label_that_could_be_at_either_end_is_refused(tmp_path):
    path = table(tmp_path / "a.csv", labelled([200, 100] * 6))
    with pytest.raises(SettingsError, match=r"data\.label_column"):
        Taken(path)
    assert Taken(path, label_column="first").found == expected(IMAGES, [200, 100])


def test_decimal_commas(tmp_path):
    rows = [[f"{value / 255:.5f}".replace(".", ",") for value in row] for row in PIXELS]
    assert Taken(table(tmp_path / "a.csv", rows, delimiter=";")).found == expected(IMAGES)


@given(STYLES, st.booleans())
def test_a_pixel_table_reads_the_same_however_it_is_saved(tmp_path_factory, style, header):
    rows = [["label", *NAMES]] * header + labelled(["caf\u00e9", "no", "a, b"] * 4)
    taken = Taken(table(tmp_path_factory.mktemp("table") / "a.csv", rows, **style))
    assert (taken.found, taken.ingest_report.found) == (expected(IMAGES, ["caf\u00e9", "no", "a, b"]), 12)


@given(STYLES, st.sampled_from([None, ["path", "label"], ["Photo", "Class"]]), st.booleans(), st.sampled_from("/\\"))
def test_a_list_reads_the_same_however_it_is_saved(tmp_path_factory, style, header, label_first, slash):
    folder, labels = tmp_path_factory.mktemp("list"), ["caf\u00e9", "007", "a; b"]
    made.folder(folder, IMAGES, ["all"])
    rows = [header] * bool(header) + [[f"all{slash}{number:04d}.png", labels[number % 3]] for number in range(12)]
    taken = Taken(table(folder / "list.csv", [row[::-1] if label_first else row for row in rows], **style))
    assert (taken.found, taken.ingest_report.found) == (expected(IMAGES, labels), 12)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("label", ["\u732b", "\u043a\u043e\u0448\u043a\u0430", "\U0001f431"])
def test_labels_in_other_scripts_survive_wherever_the_probe_ends(monkeypatch, encoding, label):
    content = "".join(f'"all/{number:04d}.png";"{label}"\r\n' for number in range(12)).encode(encoding)
    for limit in (*range(100, 200, 4), 1000):
        monkeypatch.setattr(tables, "BYTES_TO_PROBE", limit)
        assert {row.cells[1] for row in tables.Table.open(io.BytesIO(content)).rows()} == {label}


def test_a_listed_file_that_is_missing_is_reported(tmp_path):
    made.folder(tmp_path, IMAGES[:1], ["all"])
    rows = [["id", "file", "price", "class"], [1, "all/0000.png", 3, "cat"], [2, "gone.png", 4, "dog"]]
    taken = Taken(table(tmp_path / "list.csv", rows))
    assert taken.found == expected(IMAGES[:1], ["cat"])
    assert [(item.reason, item.bad) for item in taken.ingest_report.skipped] == [
        ("listed on line 3, but missing", True)
    ]


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["café", "Größe", "niño", "œuf", "ä", "l’été", "5 €"]),  # noqa: RUF001
    st.sampled_from([0, 3, tables.BYTES_TO_PROBE // 900]),
)
def test_an_accent_is_read_wherever_it_first_comes(encoding, label, plain_rows):
    text = f"{'a' * 1000}.png,plain\r\n" * plain_rows + f"last.png,{label}\r\n"
    *_, last = tables.Table.open(io.BytesIO(text.encode(encoding))).rows()
    assert last.cells == ["last.png", label]
