"""One image's place in a collection, and what its file and the indexes say of it."""

import re
from typing import NamedTuple

from wgan.components.images import names
from wgan.components.images.patterns import Parts
from wgan.components.images.readers.base import Row
from wgan.components.images.sources.listing import Entry

_POSITION = re.compile(r"\[\d+\]$")  # Of a row in an array, or of a page.


class Item(NamedTuple):
    entry: Entry
    name: str = ""  # Appended to the file's path, as in Record.
    own: Row = Row()  # Its own row, in an array, a table or a list.
    labels_from: str = ""  # The column that labels that row, even if its cell is empty.
    indexed: Row = Row()  # Its row in an index.
    index_path: str = ""  # The path of that index.

    @classmethod
    def of(cls, entry: Entry, name: str, row: Row, labels_from: str) -> "Item":
        """Builds an item from a record. Anything that the record lacks comes from the list that names its file."""
        own = Row(row.label or entry.label, row.split or entry.split, row.group or entry.group)
        origin = (labels_from or entry.labels_path) if row.label else (entry.labels_from or labels_from)
        return cls(entry, name, own, origin)

    @property
    def label(self) -> str:
        return self.own.label

    @property
    def file(self) -> str:
        """The path of the file or archive member that holds it."""
        return self.entry.path + _POSITION.sub("", self.name)

    @property
    def is_row(self) -> bool:
        """Whether it is one of the images in an array or the like, and not an image file or a page of one."""
        return bool(self.name) and not names.claims_picture(self.file)

    @property
    def parts(self) -> Parts:
        return self.entry.parts + self._inner

    @property
    def folders(self) -> Parts:
        """The folders that may name its class. An archive is not one, as it may be only a part of the collection."""
        return (*filter(None, self.entry.top.split("/")), *self.entry.parts[:-1], *self._inner[:-1])

    @property
    def split(self) -> str:
        return self.own.split or self.indexed.split

    @property
    def group(self) -> str:
        return self.own.group or self.indexed.group

    @property
    def _inner(self) -> Parts:
        if not self.name.startswith("/"):
            return ()
        return tuple(_POSITION.sub("", self.name)[len(self.entry.inside) + 1 :].split("/"))
