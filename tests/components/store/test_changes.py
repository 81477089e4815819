"""What makes a run retrain."""

import os
import time

import made
import numpy as np

from wgan.components.images.sources import hashing, listing


def test_a_deep_file_added_removed_or_overwritten_with_the_same_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "SETTLING_SECONDS", 0)
    settings, images = made.settings(tmp_path / "photos"), made.pictures(12)
    made.folder(tmp_path / "photos", images[:10])
    deep = tmp_path / "photos/a/b/c/deep.bmp"

    def fingerprint():
        time.sleep(0.02)  # The file system's clock must move on.
        return listing.fingerprint(listing.list_collection(settings, str(tmp_path / "hashes.json.gz")), settings)

    first = fingerprint()
    status = made.write(deep, made.encoded(images[10], "BMP")).stat()
    added = fingerprint()
    assert fingerprint() == added
    deep.write_bytes(made.encoded(images[11], "BMP"))
    os.utime(deep, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.equal([deep.stat().st_size, deep.stat().st_mtime_ns], [status.st_size, status.st_mtime_ns]).all()
    assert len({first, added, fingerprint()}) == 3
    deep.unlink()
    assert fingerprint() == first
