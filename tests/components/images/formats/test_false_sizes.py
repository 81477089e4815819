"""Files whose headers claim more than they hold, or than memory does."""

import io

import made
import numpy as np
import pytest

from wgan.components.images.decode import depth
from wgan.runtime.errors import WganError


def header(**changes):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "|u1", "fortran_order": False, "shape": (9, 8, 8)} | changes)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        header()[:40],
        header().replace(b"8), }", b"8,   "),
        b"\x93NUMPY\x02\x00\xff\xff\xff\xff" + header()[10:],
        b"\x93NUMPY\x02\x00\xff",
        header(fortran_order=True, shape=(10**12, 8, 8)) + bytes(640),
    ],
    ids=["cut-header", "unclosed-header", "long-header", "cut-length", "fortran-order"],
)
def test_an_array_with_a_false_header_is_called_damaged_by_name(tmp_path, content):
    made.write(tmp_path / "set.npy", content)
    with pytest.raises(WganError, match=r"set\.npy is damaged"):
        made.Taken(tmp_path / "set.npy")


def test_a_picture_that_exhausts_memory_is_named(tmp_path, monkeypatch):
    made.write(tmp_path / "vast.png", made.encoded(made.pictures(1)[0]))
    monkeypatch.setattr(depth, "stored_values", lambda *_: bytearray(2**62))
    with pytest.raises(WganError, match=r"Memory ran out while reading .*vast\.png"):
        made.Taken(tmp_path)
