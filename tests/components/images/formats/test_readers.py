import gzip
import json
import shutil
import struct
import tarfile
import unicodedata
import zipfile

import made
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from made import Taken, expected

from wgan.components.images.formats import archives
from wgan.runtime.errors import SettingsError, WganError

IMAGES = made.pictures(30)
CLASSES = ("cat", "dog")


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def test_a_folder_and_its_archives_give_the_same_images_and_splits(tmp_path):
    classes = ("caf\u00e9", "dog")
    folder = made.folder(tmp_path / "photos", IMAGES, classes)
    with zipfile.ZipFile(tmp_path / "mac.zip", "w") as archive:
        for path in sorted(folder.rglob("*")):
            # As macOS writes them: accents apart, and UTF-8 without the flag that says so.
            name = unicodedata.normalize("NFD", str(path.relative_to(tmp_path))).replace("e\u0301", "e@@")
            archive.write(path, name)
            archive.writestr(f"__MACOSX/{name}/._x", b"\0\5\x16\7")
    made.write(tmp_path / "mac.zip", (tmp_path / "mac.zip").read_bytes().replace(b"e@@", "e\u0301".encode()))
    reference = Taken(folder, holdout=0.3)
    assert reference.found == expected(IMAGES, classes)
    packed = [shutil.make_archive(tmp_path / kind, kind, folder) for kind in ("tar", "gztar", "bztar", "xztar", "zip")]
    for path in [tmp_path / "mac.zip", *packed]:
        taken = Taken(path, holdout=0.3)
        assert (taken.found, taken.held_out, taken.ingest_report.found) == (reference.found, reference.held_out, 30)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("in_folder", [False, True])
def test_half_an_archive_is_refused_by_name(tmp_path, kind, in_folder):
    with open(shutil.make_archive(tmp_path / "whole", kind, made.folder(tmp_path / "photos", IMAGES)), "rb") as whole:
        content = whole.read()
    half = made.write(tmp_path / "photos/half.bin", content[: len(content) // 1024 * 512])
    with pytest.raises(WganError, match=r"half\.bin.*(damaged|Cannot)|Cannot read .*half\.bin"):
        Taken(half.parent if in_folder else half)


def test_member_names_are_never_paths_and_large_members_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 1000)
    picture = made.write(tmp_path / "in/a.png", made.encoded(IMAGES[0]))
    with tarfile.open(tmp_path / "in/odd.tar", "w") as archive:
        archive.add(picture, "../escaped.png")
        archive.add(made.write(tmp_path / "in/big.png", made.encoded(made.pictures(1, 64)[0])), "big.png")
    taken = Taken(tmp_path / "in/odd.tar")
    assert list(taken.found) == [IMAGES[0].tobytes()]
    assert "over the limit" in taken.ingest_report.skipped[0].reason
    assert not list(tmp_path.parent.rglob("escaped.png"))


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress), ("", gzip.compress)])
def test_idx_with_its_labels_beside_it(tmp_path, suffix, pack):
    images = made.write(tmp_path / f"train-images-idx3-ubyte{suffix}", pack(idx(IMAGES[..., 0])))
    made.write(tmp_path / f"train-labels-idx1-ubyte{suffix}", pack(idx(np.arange(30) % 3)))
    assert Taken(images).found == Taken(tmp_path).found == expected(IMAGES, "012")
    made.write(tmp_path / f"train-labels-idx1-ubyte{suffix}", pack(idx(np.arange(29))))
    with pytest.raises(WganError, match="30 images but 29 labels"):
        Taken(images)


def test_the_same_pixels_in_any_array(tmp_path):
    images = made.pictures(10, channels=3)
    reference = Taken(made.folder(tmp_path / "png", images), channels=3).found
    labels = np.resize(CLASSES, 10)
    forms = [
        images,
        images / 255,
        images.astype(np.float32) / 127.5 - 1,
        np.moveaxis(images, 3, 1),
        images.astype(np.uint16) * 257,
    ]
    for number, form in enumerate([*forms, np.asfortranarray(images), images.astype(">i4")]):
        np.savez_compressed(tmp_path / f"{number}.npz", images=form, labels=labels)
        assert Taken(tmp_path / f"{number}.npz", channels=3).found == reference
    np.save(tmp_path / "x_train.npy", images)
    np.save(tmp_path / "y_train.npy", np.eye(2)[np.arange(10) % 2])
    np.savez(tmp_path / "keras.npz", x_train=images[:6], y_train=labels[:6], x_test=images[6:], y_test=labels[6:])
    assert Taken(tmp_path / "x_train.npy", channels=3).found == expected(images, "01")
    assert Taken(tmp_path / "keras.npz", channels=3).found == reference


@pytest.mark.parametrize(
    ("contents", "setting", "value"),
    [
        ({"images": IMAGES / 255 * 16}, "range", [0, 16]),
        ({"images": IMAGES[:, :3, :, :].repeat(3, axis=3)}, "layout", "channels-last"),
        ({"photos": IMAGES, "masks": IMAGES}, "column", "photos"),
    ],
)
def test_what_is_ambiguous_is_refused_naming_the_setting(tmp_path, contents, setting, value):
    np.savez(tmp_path / "a.npz", **contents)
    with pytest.raises(SettingsError, match=f"data.{setting}"):
        Taken(tmp_path / "a.npz")
    assert Taken(tmp_path / "a.npz", **{setting: value}).ingest_report.used == 30


def test_a_pickled_array_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(WganError, match="not of numbers"):
        Taken(tmp_path / "a.npy")


@given(arrays.arrays(np.uint8, st.tuples(st.integers(5, 9), st.just(8), st.just(9))), st.booleans(), st.integers(1, 71))
def test_any_idx_file_reads_back_whole_or_not_at_all(tmp_path_factory, images, compressed, cut):
    pack, path = gzip.compress if compressed else bytes, tmp_path_factory.mktemp("idx") / "data"
    assert Taken(made.write(path, pack(idx(images))), size=[8, 9], range=[0, 255]).found == expected(images)
    with pytest.raises(WganError, match="cut short"):
        Taken(made.write(path, pack(idx(images)[:-cut])), size=[8, 9])


def write_tfrecords(path, images, labels, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for image, label in zip(images, labels, strict=True):
            example = tf.train.Example()
            example.features.feature["image/encoded"].bytes_list.value.append(made.encoded(image))
            example.features.feature["image/filename"].bytes_list.value.append(b"a.png")
            example.features.feature["image/class/text"].bytes_list.value.append(label.encode())
            writer.write(example.SerializeToString())


def test_a_folder_of_tfrecord_shards(tmp_path):
    write_tfrecords(tmp_path / "0", IMAGES[:10], CLASSES * 5)
    write_tfrecords(tmp_path / "1", IMAGES[10:], CLASSES * 10, "GZIP")
    assert Taken(tmp_path).found == expected(IMAGES, CLASSES)


@given(st.floats(0, 0.999), st.integers(0, 7))
def test_any_flipped_bit_in_a_tfrecord_file_is_noticed(tmp_path_factory, place, bit):
    path = tmp_path_factory.mktemp("records") / "data"
    write_tfrecords(path, IMAGES[:2], CLASSES)
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    with pytest.raises(WganError):
        Taken(made.write(path, content))


def test_parquet_in_hugging_faces_layout(tmp_path):
    cells = [{"bytes": made.encoded(image), "path": None} for image in IMAGES] + [{"bytes": None, "path": "gone.png"}]
    features = {"image": {"_type": "Image"}, "label": {"names": CLASSES, "_type": "ClassLabel"}}
    table = pa.table(
        {"image": cells, "label": np.arange(31) % 2},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pyarrow.parquet.write_table(table, tmp_path / "train.parquet", row_group_size=8)
    taken = Taken(tmp_path / "train.parquet")
    assert taken.found == expected(IMAGES, CLASSES)
    assert [item.path[-17:] for item in taken.ingest_report.skipped] == ["train.parquet[30]"]
    made.write(tmp_path / "train.parquet", (tmp_path / "train.parquet").read_bytes()[:-50])
    with pytest.raises(WganError, match="cut short"):
        Taken(tmp_path / "train.parquet")


def test_in_a_list_each_flat_folder_is_a_class(tmp_path):
    made.folder(tmp_path, IMAGES[:20], ["st.bernard", "st.john"])
    np.save(tmp_path / "part-0.npy", IMAGES[20:])
    taken = Taken([tmp_path / "st.bernard", tmp_path / "st.john", tmp_path / "part-0.npy"])
    assert taken.found == expected(IMAGES[:20], ["st.bernard", "st.john"]) | expected(IMAGES[20:])


def test_arrays_that_only_look_like_images_are_not_taken_for_them(tmp_path):
    np.save(made.folder(tmp_path / "photos", IMAGES[:4]) / "embeddings.npy", np.linspace(-1, 1, 640).reshape(10, 64))
    ingest_report = Taken(tmp_path / "photos").ingest_report
    assert ingest_report.used == 4
    assert "embeddings.npy" in ingest_report.warnings()[0]
    np.savez(tmp_path / "a.npz", train_images=IMAGES, train_masks=255 - IMAGES)
    with pytest.raises(SettingsError, match=r"data\.column"):
        Taken(tmp_path / "a.npz")


def test_an_array_of_one_image_needs_its_layout_and_range(tmp_path):
    [image] = made.pictures(1, channels=3)
    np.save(tmp_path / "a.npy", np.moveaxis(image, 2, 0) / 255)
    for given_settings, missing in (({}, "layout"), ({"layout": "channels-first"}, "range")):
        with pytest.raises(SettingsError, match=f"data.{missing}"):
            Taken(tmp_path, **given_settings)
    assert list(Taken(tmp_path, channels=3, layout="channels-first", range=[0, 1]).found) == [image.tobytes()]
