"""The built-in `sample:` sources."""

import contextlib
import gzip
import hashlib
import os
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from functools import partial
from pathlib import Path

from wgan.runtime import events, files
from wgan.runtime.errors import WganError, describe

INSTALLED = "/usr/share/datasets/fashion-mnist"
OFFICIAL = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion"
PACKAGE = "dataset-fashion-mnist"
APT_FOLDER = "/etc/apt"
_FASHION_CACHE = ("samples", "fashion-mnist")
# Images, then labels. The hashes are of the uncompressed bytes, because Debian recompressed the files.
FASHION = {
    "sample:fashion-mnist": {
        "train-images-idx3-ubyte.gz": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
        "train-labels-idx1-ubyte.gz": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    },
    "sample:fashion-mnist-test": {
        "t10k-images-idx3-ubyte.gz": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
        "t10k-labels-idx1-ubyte.gz": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    },
}


def locate(source: str) -> str:
    """Returns the file of a built-in data set, fetched if need be. Any other source is returned as it is."""
    if source == "sample:digits":
        return _digits()
    return _fashion(FASHION[source]) if source in FASHION else source


def _digits() -> str:
    """scikit-learn's 1,797 handwritten digits of 8x8."""
    path = files.cache_path("samples", "digits.npz")
    if not _is_whole_zip(path):
        import numpy as np
        from sklearn.datasets import load_digits

        digits = load_digits()
        with files.writing(path) as stream:
            np.savez(stream, images=np.rint(digits.images * 255 / 16).astype(np.uint8), labels=digits.target)
    return path


def _is_whole_zip(path: str) -> bool:
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.testzip() is None
    return False


def _fashion(wanted: dict[str, str]) -> str:
    cache, images = files.cache_path(*_FASHION_CACHE), next(iter(wanted))
    for folder in (cache, INSTALLED):
        if _whole(folder, wanted):
            return os.path.join(folder, images)
    events.note("Fetching Fashion-MNIST (31 MB).")
    failures = []
    for name, fetch in (("its download", partial(_download, names=list(wanted))), ("apt", _unpack_package)):
        try:
            fetch(cache)
        except (OSError, subprocess.SubprocessError) as error:
            failures.append(f"{name}: {describe(error)}")
            continue
        if _whole(cache, wanted):
            return os.path.join(cache, images)
        failures.append(f"{name}: wrong checksum")
    raise WganError(
        f"Could not get Fashion-MNIST ({'; '.join(failures)}). Put {' and '.join(wanted)} in {cache}, install "
        f"Debian's {PACKAGE}, or use sample:digits, which needs no network."
    )


def _whole(folder: str, wanted: dict[str, str]) -> bool:
    try:
        return all(
            hashlib.sha256(gzip.decompress(Path(folder, name).read_bytes())).hexdigest() == expected
            for name, expected in wanted.items()
        )
    except (OSError, EOFError, zlib.error):
        return False


def _download(folder: str, names: list[str]) -> None:
    for name in names:
        files.remove(os.path.join(folder, name))  # With no checksum of the compressed bytes, a damaged copy would stay.
        files.fetch(f"{OFFICIAL}/{name}", None, *_FASHION_CACHE, name)


def _unpack_package(folder: str) -> None:
    """Unpacks Debian's package without root: apt gets private lists, and asks only the distribution's archives."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("lists/partial", "cache/archives/partial", "sources"):
            os.makedirs(os.path.join(scratch, name))
        for name in ("debian.sources", "ubuntu.sources"):
            if (path := Path(APT_FOLDER, "sources.list.d", name)).exists():
                shutil.copy(path, Path(scratch, "sources"))
        # The system's hooks would act on its real package cache.
        no_hooks = "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
        Path(scratch, "apt.conf").write_text(no_hooks)
        private = {"Dir::State::Lists": "lists", "Dir::Cache": "cache", "Dir::Etc::SourceParts": "sources"}
        folders = [f"-o{key}={scratch}/{name}" for key, name in private.items()]
        apt = ["apt-get", "-qq", "-c", f"{scratch}/apt.conf", f"-oDir::Etc::SourceList={APT_FOLDER}/sources.list"]

        def run(*command: str) -> None:
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, timeout=600, check=False)
            if done.returncode:
                raise OSError(done.stderr.strip().rpartition("\n")[2] or f"{command[0]} failed")

        run(*apt, *folders, "update")
        run(*apt, *folders, "download", PACKAGE)
        run("dpkg-deb", "--extract", *map(str, Path(scratch).glob("*.deb")), "tree")
        files.copy_folder(f"{scratch}/tree/usr/share/datasets/fashion-mnist", folder)
