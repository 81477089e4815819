"""Text: files as editors and spreadsheets save them, and excerpts and figures for messages."""

import codecs

# Given every encoding, the library would take Windows-1252, which Excel writes, for Windows-1250.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# The library's limit on "mess". Tables of digits exceed its default of 0.2. UTF-16 read as single bytes reaches 4.
_MOST_MESS = 2.5


def detect_encoding(content: bytes) -> str:
    """Raises UnicodeError if the bytes are not text in any of the usual encodings."""
    from charset_normalizer import from_bytes

    encodings = ["utf_8"] if content.startswith(codecs.BOM_UTF8) else _ENCODINGS
    matches = from_bytes(content, cp_isolation=encodings, threshold=_MOST_MESS, preemptive_behaviour=False)
    # Its own ranking goes by language, which a table has none of. Prefer a byte order mark, UTF-8, then Windows-1252.
    match = max(matches, key=lambda each: (each.bom, each.encoding == "utf_8", each.encoding == "cp1252"), default=None)
    if match is None:
        raise UnicodeError("it is not text in a usual encoding, such as UTF-8")
    return match.encoding.replace("utf_8", "utf_8_sig")  # Which drops a byte order mark, if there is one.


def whole_characters(head: bytes, limit: int) -> bytes:
    """Shortens the first `limit` bytes of a file so that they do not end inside a character, in any encoding."""
    if len(head) < limit:
        return head
    return next((head[:end] for end in range(limit, 0, -4) if head[end - 2 : end].isascii()), head)


def looks_like_text(content: bytes) -> bool:
    try:
        text = content.decode(detect_encoding(content))
    except UnicodeError:
        return False
    return bool(text) and all(character >= " " or character in "\t\r\n\f\x1a" for character in text)


def excerpt(text: str, most: int = 60) -> str:
    """Returns as much of the user's text as a message may quote: the start of one line."""
    line = next(iter(text.splitlines()), "")[:most]
    return line if line == text else f"{line}..."


def figure(value: float) -> str:
    """A score to three significant digits, but in full from 1,000 to a million, where DINOv2's distances lie."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:.3g}"
