"""Writes a state dict in PyTorch's zip format, without torch."""

import io
import pickle
import zipfile


def _pickled(value):
    return pickle.dumps(value, 0)[:-1]


def write(path, weights):
    body = io.BytesIO()
    body.write(b"ccollections\nOrderedDict\n)R(")
    with zipfile.ZipFile(path, "w") as archive:
        for key, (name, array) in enumerate(weights.items()):
            storage = (
                b"("
                + _pickled("storage")
                + b"ctorch\nFloatStorage\n"
                + b"".join(map(_pickled, (str(key), "cpu", array.size)))
                + b"tQ"
            )
            view = b"".join(map(_pickled, (0, array.shape, tuple(stride // 4 for stride in array.strides), False)))
            body.write(_pickled(name) + b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + b"tR")
            archive.writestr(f"weights/data/{key}", array.tobytes())
        archive.writestr("weights/data.pkl", body.getvalue() + b"u.")
    return path
