"""The recorded releases say nothing of the machine that recorded them."""

import gzip
import io
import re
import tarfile
import zipfile

from stored_project import RELEASES

MACHINE_PATH = re.compile(
    rb"(?<!/srv/wgan)/(?:home|root|Users|work|tmp|var|opt|mnt|media|private|usr/(?:lib|local))/[\w.-]+"
    rb"|(?:site|dist)-packages"
    rb"|tfevents\.\d+\.(?!example\.)[\w-]+"  # TensorBoard names its files after the host.
)


def contents(name, content):
    """The file, and the names and contents of whatever is packed in it."""
    yield name, name.encode()
    if name.endswith(".tar.xz"):
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for member in archive:
                assert (member.uname, member.gname, member.linkname) == ("", "", "")
                yield from contents(member.name, archive.extractfile(member).read() if member.isfile() else b"")
        return
    yield name, content
    if content.startswith(b"\x1f\x8b"):
        yield from contents(name, gzip.decompress(content))
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from contents(f"{name}:{member}", archive.read(member))


def machine_paths(name, content):
    return {(inner, found) for inner, part in contents(name, content) for found in MACHINE_PATH.findall(part)}


def test_every_recording_is_kept():
    assert {"e4cfbae", "2c47851", "7450d23"} <= {folder.name for folder in RELEASES}


def test_no_file_holds_a_machine_path_or_a_host_name(release):
    for path in release.iterdir():
        assert machine_paths(path.name, path.read_bytes()) == set()


def test_a_path_is_found_inside_a_compressed_file():
    assert machine_paths("a.gz", gzip.compress(b'{"root": "/opt/someone/runs"}')) == {("a.gz", b"/opt/someone")}
