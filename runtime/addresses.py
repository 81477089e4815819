"""Web addresses in what users write. Any part of one may be a secret: its password, its path, its query or its host."""

import re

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
