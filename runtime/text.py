"""Text: files as editors and spreadsheets save them, and excerpts, figures and hidden addresses for messages."""

import re

# Short tables have too little language to tell other code pages from Windows-1252, which Excel writes.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def encoding_of(content: bytes, most: int | None = None) -> str:
    """Returns the encoding of a file, judged by its first `most` bytes. Raises UnicodeError if it is not text."""
    import chardet

    found = chardet.detect(content, max_bytes=most or len(content) + 1, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise UnicodeError("it is not text in a usual encoding, such as UTF-8")
    # UTF-8 is the usual superset of ASCII, and the rest of the file may need one.
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def decoded(content: bytes) -> str:
    return content.decode(encoding_of(content))


def excerpt(text: str, most: int = 60) -> str:
    """Shortens the user's text for a message, to the start of its first line."""
    line = next(iter(text.splitlines()), "")[:most]
    return line if line == text else f"{line}..."


def figure(value: float) -> str:
    """Formats a score to three significant digits. From 1,000 to a million, as with DINOv2, it is written in full."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:.3g}"


_SCHEME = r"[a-z][a-z0-9+.-]*://"
# With a scheme, or as USER:PASSWORD@HOST. An image's NAME:TAG@sha256:DIGEST only looks like that.
_ADDRESS = re.compile(rf"{_SCHEME}.*|(?<![\w/.-])[\w.-]+:[^\s/@]+@(?!sha256:)\w.*", re.IGNORECASE | re.DOTALL)
_BUCKET_PATH = re.compile(r"gs://[\w.-]+(/(?!.*(\?\S*=|://)).*)?", re.DOTALL)


def has_address(text: str) -> bool:
    """A plain gs:// path does not count: it gives no access to anything."""
    return hidden(text) != text


def hidden(text: str) -> str:
    """Returns one value, such as a setting or a path, with an address in it cut off after its scheme."""
    found = _ADDRESS.search(text)
    if found is None or _BUCKET_PATH.fullmatch(found[0]):
        return text
    scheme = re.match(_SCHEME, found[0], re.IGNORECASE)
    return f"{text[: found.start()]}{scheme[0] if scheme else ''}(hidden)"
