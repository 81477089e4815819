import io
import pickle

import made
import numpy as np
import pytest
import scipy.io
from made import Taken

from wgan.components.images import sampling
from wgan.runtime.errors import WganError

COLOUR = made.pictures(4, 32, 3)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 51234\n"


def matlab():
    stream = io.BytesIO()
    scipy.io.savemat(stream, {"X": COLOUR.transpose(1, 2, 3, 0), "y": np.arange(4)})
    return stream.getvalue()


KINDS = {
    "1.jpg": (POINTER, "git lfs pull"),
    "train.parquet": (POINTER, "git lfs pull"),
    "IM0001": (bytes(128) + b"DICM" + bytes(300), "DICOM"),
    "train.mat": (matlab(), "MATLAB"),
    "data_batch_1.bin": (np.c_[np.arange(4), COLOUR.reshape(4, -1)].astype(np.uint8).tobytes(), "CIFAR"),
    "like-idx.bin": (b"\0\0\x08\3" + bytes(3070), "CIFAR"),
    "data_batch_1": (pickle.dumps({"data": COLOUR}, 2), "pickle"),
    "floats.tif": (made.tiff(COLOUR[0].astype(np.float32) / 255), "3 bands of 32-bit floating-point"),
    "bands.tif": (made.tiff(np.tile(COLOUR[0], 2).astype(np.uint16), {338: [0] * 5}), "6 bands of 16-bit"),
    "planes.tif": (
        made.tiff(COLOUR[0].astype(np.uint16), {284: [2], 273: [8, 2056, 4104], 279: [2048] * 3}),
        "3 bands",
    ),
    "lerc.tif": (made.tiff(COLOUR[0], {259: [34887]}), "compression 34887"),
}


def sampled(source):
    data = made.settings(source)
    return list(sampling.pick(sampling.list_rows(data), data, 9).decoded(None))


@pytest.mark.parametrize("name", KINDS)
def test_a_whole_file_of_another_kind_is_named_and_never_called_damaged(tmp_path, name):
    content, kind = KINDS[name]
    files = {"README.md": "notes", name: content}
    for source in (made.packed(tmp_path / "a", files), tmp_path / "a" / name, made.packed(tmp_path / "a.zip", files)):
        for read in (Taken, sampled):
            with pytest.raises(WganError, match=kind) as raised:
                read(source)
            assert "damaged" not in str(raised.value)


def test_a_pointer_in_place_of_an_arrays_labels_is_named(tmp_path):
    np.save(tmp_path / "images.npy", COLOUR)
    made.write(tmp_path / "labels.npy", POINTER)
    with pytest.raises(WganError, match=r"labels\.npy is a Git LFS pointer"):
        Taken(tmp_path)


def test_a_tiff_that_is_cut_short_is_still_damaged(tmp_path):
    with pytest.raises(WganError, match="damaged"):
        Taken(made.write(tmp_path / "a.tif", KINDS["floats.tif"][0][:5000]))


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("image,label\n" + "x" * 8000 + ",1\n", {}),
        ("image,label\n" + '"x\ny\nz",1\n', {}),
        ("path," + ",".join(["x" * 900] * 9) + "\na.png\n", {"label_column": "y"}),
        (("1," * 63 + "x" * 8000 + "\n") * 3, {}),
    ],
    ids=range(4),
)
def test_no_message_quotes_more_than_a_line(tmp_path, text, changes):
    with pytest.raises(WganError) as raised:
        Taken(made.write(tmp_path / "a.csv", text.encode()), **changes)
    [line] = str(raised.value).replace(str(tmp_path), "").splitlines()
    assert len(line) < 200
