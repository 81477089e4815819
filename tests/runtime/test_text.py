import random

import pytest
from hypothesis import assume, example, given, seed, settings
from hypothesis import strategies as st

from wgan.runtime.text import decoded, encoding_of, figure

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
LABELS = st.sampled_from(["plain", "é", "€", "café", "Größe", "niño", "Ångström", "naïve €", "猫", "кошка"])
LINE_ENDS = st.sampled_from(["\n", "\r\n"])


@st.composite
def texts(draw):
    """A settings file, a list from --set, a manifest or a pixel table, with one label that may not be ASCII."""
    label = draw(LABELS) + draw(st.sampled_from(["", "x"]))  # Only an even number of bytes can pass for UTF-16.
    separator, count = draw(st.sampled_from(",;\t")), draw(st.sampled_from([1, 2, 5, 40]))
    pixels = random.Random(draw(st.integers(0, 100))).choices(range(256), k=draw(st.sampled_from([4, 64, 784])))
    manifest = [["path", "label"], *([f"img/{row}.png", "dog"] for row in range(count)), ["a.png", label]]
    table = [[name, *map(str, pixels)] for name in [label] + ["a"] * (count - 1)]
    rows = draw(st.sampled_from([[["data:"], [f"  source: {label}"]], [[f"[{label}, b]"]], manifest, table]))
    line_end = draw(LINE_ENDS)
    return "".join(separator.join(row) + line_end for row in rows)


@seed(0)
@settings(max_examples=500, deadline=None)
@given(texts(), st.sampled_from(ENCODINGS))
def test_text_is_read_as_it_was_written(text, encoding):
    content = text.encode(encoding, errors="replace")
    assume(content.decode(encoding) == text)
    assert decoded(content) == text


@pytest.mark.parametrize("content", [b"a\x81b", bytes(range(256))])
def test_bytes_that_fit_no_encoding_are_refused(content):
    with pytest.raises(UnicodeError):
        decoded(content)


def test_one_accent_at_the_end_of_a_long_file_decides():
    text = "a.png,dog\n" * 50_000 + "b.png,café\n"
    assert decoded(text.encode("cp1252")) == decoded(text.encode()) == text


def test_scores_in_the_thousands_are_written_out():
    assert [figure(value) for value in (0.01234, 16.44, 999.6, 1207.4)] == ["0.0123", "16.4", "1,000", "1,207"]


@seed(0)
@example("path,label\nimg/0.png,dog\na.png,plain\n", 1)  # By its language alone, this would be Windows-1252.
@given(texts().filter(str.isascii), st.integers(1, 300))
def test_a_file_that_begins_in_ascii_is_taken_for_utf_8(text, repeats):
    start = text.encode() * repeats
    assert encoding_of(start + "café".encode(), len(start)) == "utf-8"
