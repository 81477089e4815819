"""Who may read local files, so that what is made from them can be kept from everyone else."""

import contextlib
import functools
import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from wgan.runtime import files
from wgan.runtime.errors import WganError

_ACL = "system.posix_acl_access"


class Readers(NamedTuple):
    """Who, besides the user, can read all of a set of files: everyone, the members of one group, or nobody."""

    everyone: bool
    group: int | None = None

    @classmethod
    def of(cls, paths: Iterable[str]) -> "Readers":
        """Takes each file's parent folders into account. Files in a bucket count as private, since we cannot tell."""
        readers, of_folder = EVERYONE, functools.cache(_of_folder)
        for path in paths:
            if files.is_remote(path):
                return NOBODY
            with contextlib.suppress(OSError):  # Nothing is made from a file that cannot be reached.
                real = os.path.realpath(path) if os.path.islink(path) else path
                readers &= of_folder(os.path.dirname(real)) & _of_one(real, stat.S_IROTH)
            if readers == NOBODY:
                break
        return readers

    @classmethod
    def below(cls, sources: Iterable[str], leave_out: Collection[str]) -> "Readers":
        """Returns who can read every file in these sources. If one cannot be listed, nobody is known to."""
        readers = EVERYONE
        for source in sources:
            try:
                if not files.is_remote(source) and files.is_folder(source):
                    readers &= cls.of(
                        file.path for file in files.scan(source, lambda name: name.startswith("."), leave_out)
                    )
                else:  # A source such as set.zip/train leads into a file.
                    readers &= cls.of([source, *filter(os.path.isfile, map(str, Path(source).parents))])
            except OSError:
                return NOBODY
        return readers

    def __and__(self, other: "Readers") -> "Readers":
        if self.everyone or other.everyone:
            return other if self.everyone else self
        return self if self.group == other.group else NOBODY

    def mode(self, group: int) -> int:
        """Returns the widest permissions for a file or a folder that belongs to this group."""
        return 0o777 if self.everyone else 0o770 if group == self.group else 0o700

    def file_mode(self, path: str) -> int:
        """Returns the widest permissions for a file that is about to be written."""
        if files.is_remote(path):
            return 0o666
        folder = os.stat(files.nearest_folder(os.path.dirname(os.path.realpath(path))))
        return 0o666 & self.mode(folder.st_gid if folder.st_mode & stat.S_ISGID else os.getegid())

    def restrict(self, path: str) -> None:
        """Takes away everyone else's access to a local file or folder, if it exists. Access is never widened."""
        if files.is_remote(path) or not files.exists(path):
            return
        status = os.stat(path)
        if excess := status.st_mode & 0o077 & ~self.mode(status.st_gid):
            try:
                os.chmod(path, stat.S_IMODE(status.st_mode) & ~excess)
            except PermissionError as error:
                raise WganError(
                    f"{path} would hold real images, and more people can read it than can read their source. Its "
                    "access cannot be changed: ask its owner to run `chmod go=` on it, or choose a root of your own."
                ) from error


EVERYONE, NOBODY = Readers(everyone=True), Readers(everyone=False)


def _of_folder(folder: str) -> Readers:
    """Returns who can get into a folder from the top of the file system."""
    real, readers = os.path.realpath(folder), EVERYONE
    while real != os.path.dirname(real):
        readers, real = readers & _of_one(real, stat.S_IXOTH), os.path.dirname(real)
    return readers


def _of_one(path: str, right_of_others: int) -> Readers:
    status = os.stat(path)
    if not status.st_mode & (right_of_others << 3):
        return NOBODY
    if status.st_mode & right_of_others:
        return EVERYONE
    with contextlib.suppress(OSError, AttributeError):  # The file has no access control list, or the system has none.
        os.getxattr(path, _ACL)
        return NOBODY  # With an access control list, the group's bits say nothing about the group.
    return Readers(everyone=False, group=status.st_gid)
