import csv
import io
import json

import h5py
import made
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made import Taken, expected

from wgan.components.images import listing
from wgan.runtime.errors import SettingsError, WganError

IMAGES = made.pictures(12)
KINDS = ("cat", "dog", "owl")
FLAT = made.named(lambda n: f"{n}.png", IMAGES)
anywhere = pytest.mark.parametrize("name", ["set", "set.zip", "set.tar"])


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def metadata(files, labels=KINDS, column="label", **dialect):
    rows = [[name, labels[number % len(labels)]] for number, name in enumerate(files)]
    return as_csv([["file_name", column], *rows], **dialect)


@anywhere
def test_stylegans_labels_come_from_dataset_json_and_its_folders_are_no_classes(tmp_path, name):
    files = made.named(lambda n: f"{n // 6:05}/img{n:08}.png", IMAGES)
    for labels in ([n % 3 for n in range(12)], np.eye(3)[np.arange(12) % 3].tolist()):
        index = {"dataset.json": json.dumps({"labels": list(zip(files, labels, strict=True))})}
        taken = Taken(made.packed(tmp_path / name, files | index))
        assert (taken.found, taken.ingest_report.warnings()) == (expected(IMAGES, "012"), [])
        assert taken.ingest_report.labels_from == (f"{tmp_path / name}/dataset.json",)
    taken = Taken(made.packed(tmp_path / name, files | {"dataset.json": '{"labels": null}'}))
    assert taken.found == expected(IMAGES)
    assert "dataset.json: it has no `labels`" in taken.ingest_report.unused_indexes[0]


@anywhere
def test_hugging_faces_labels_come_from_metadata_jsonl(tmp_path, name):
    rows = "\n".join(json.dumps({"file_name": file, "label": KINDS[n % 3]}) for n, file in enumerate(FLAT))
    files = {f"train/{file}": content for file, content in (FLAT | {"metadata.jsonl": rows}).items()}
    assert Taken(made.packed(tmp_path / name, files)).found == expected(IMAGES, KINDS)


def test_labels_come_from_metadata_parquet(tmp_path):
    pyarrow.parquet.write_table(pa.table({"file_name": list(FLAT), "label": KINDS * 4}), tmp_path / "metadata.parquet")
    assert Taken(made.packed(tmp_path, FLAT)).found == expected(IMAGES, KINDS)


@anywhere
def test_webdatasets_labels_come_from_cls_members(tmp_path, name):
    files = made.named(lambda n: f"s{n:04}.input.png" if n % 2 else f"s{n:04}.png", IMAGES)
    taken = Taken(
        made.packed(
            tmp_path / name,
            {f"s{n:04}.{'cls' if n else 'CLS'}": f"{n % 3}" + "\n" * (n % 2) for n in range(12)} | files,
        )
    )
    assert (taken.found, taken.ingest_report.labels_from) == (expected(IMAGES, "012"), ("the .cls files",))
    assert (taken.ingest_report.found, taken.ingest_report.warnings()) == (24, [])


@settings(max_examples=15)
@given(
    st.lists(
        st.sampled_from(["007", "7", "NA", "a/b", "1.0", "null", 'a, "b"', "x;y", "a|b", "caf\u00e9"]), min_size=1
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["{}/{}", "./{}/{}", "{}\\{}"]),
    st.sampled_from(["", "Exported labels\n\n"]),
)
def test_an_index_gives_its_labels_as_text_however_it_is_saved(
    tmp_path_factory, labels, encoding, delimiter, end, spelling, title
):
    files = made.named(lambda n: f"{KINDS[n % 2]}/{n}.png", IMAGES)
    rows = [[spelling.format(*file.split("/")), labels[n % len(labels)], n, 1] for n, file in enumerate(files)]
    table = title + as_csv([["file_name", "label", "seed", "version"], *rows], delimiter=delimiter, lineterminator=end)
    lines = "".join(json.dumps({"file_name": row[0], "label": row[1]}, ensure_ascii=False) + end for row in rows)
    pairs = json.dumps({"labels": [row[:2] for row in rows]}, ensure_ascii=False, indent=1)
    for name, text in {"metadata.csv": table, "metadata.jsonl": lines, "dataset.json": pairs}.items():
        source = made.packed(tmp_path_factory.mktemp("index") / "a.zip", files | {name: text.encode(encoding)})
        assert Taken(source).found == expected(IMAGES, labels)


@pytest.mark.parametrize("name", ["set", "set.zip"])
def test_an_index_above_a_split_labels_it(tmp_path, name):
    files = made.named(lambda n: f"{'train' if n < 9 else 'test'}/{n}.png", IMAGES)
    source = made.packed(tmp_path / name, files | {"metadata.csv": metadata(files)})
    taken = Taken(source / "train", holdout=[f"{source}/test"])
    assert (taken.found, taken.held_out) == (expected(IMAGES, KINDS), set(expected(IMAGES[9:])))
    assert (taken.ingest_report.found, taken.ingest_report.warnings()) == (12, [])


@anywhere
def test_what_is_not_used_for_labels_is_named(tmp_path, name):
    files = made.named(lambda n: f"{KINDS[n % 3]}/{n}.png", IMAGES)
    others = {"metadata.csv": metadata(files, "ab", "text"), "train.csv": "id,y", "labels.json": "{}", "a.txt": "hello"}
    source = made.packed(tmp_path / name, files | others)
    taken = Taken(source)
    assert taken.found == expected(IMAGES, KINDS)
    unused = dict(line.removeprefix(f"{source}/").split(": ", 1) for line in taken.ingest_report.unused_indexes)
    assert unused.keys() == {"metadata.csv", "train.csv", "labels.json"}
    assert "data.label_column can choose among text" in unused["metadata.csv"]
    assert Taken(source, label_column="text").found == expected(IMAGES, "ab")
    assert Taken(source, label_column="text", labels="folders").found == expected(IMAGES, KINDS)


def test_a_json_file_for_each_image_is_named_if_nothing_else_gives_labels(tmp_path):
    source = made.packed(tmp_path / "a.tar", FLAT | {f"{n}.json": '{"kind": 1}' for n in range(12)})
    [unused] = Taken(source).ingest_report.unused_indexes
    assert "0.json and 11 more: labels are not read" in unused


def test_an_image_that_its_index_leaves_out_has_no_label(tmp_path):
    files = made.named(lambda n: f"{KINDS[n % 3]}/{n}.png", IMAGES)
    taken = Taken(made.packed(tmp_path, files | {"metadata.csv": metadata([*list(files)[:10], "gone.png"], "ab")}))
    assert taken.found == expected(IMAGES[:10], "ab") | expected(IMAGES[10:])
    missing, left_out = taken.ingest_report.unused_indexes
    assert "1 of its 11 rows name no image here, such as gone.png" in missing
    assert "10.png: the index near it has no row" in left_out


@pytest.mark.parametrize(
    ("index", "reason"),
    [
        ({"dataset.json": '{"labels": [["0.png", 1], ['}, "Expecting"),
        ({"metadata.jsonl": '{"file_name": "0.png", "label": 1}\n{"file_na'}, "line 2"),
        ({"metadata.csv": "file_name,label\n0.png,a,b\n"}, "line 2 has more cells"),
        ({"metadata.csv": "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({"metadata.csv": metadata(FLAT), "0.cls": "7"}, "different labels"),
    ],
)
def test_a_broken_index_stops_only_a_conditional_model(tmp_path, index, reason):
    with pytest.raises(WganError, match=f"{reason}.*data.labels"):
        Taken(made.packed(tmp_path, FLAT | index), conditional=True)
    assert reason in Taken(tmp_path).ingest_report.unused_indexes[0]


def test_a_changed_index_or_name_changes_the_fingerprint_and_the_cached_labels(tmp_path):
    def read():
        taken = Taken(tmp_path / "set", cache=tmp_path / "cache", conditional=True)
        return taken.found[IMAGES[0].tobytes()], listing.fingerprint(
            listing.list_collection(taken.settings), taken.settings
        )

    seen = []
    for labels in ("ab", "cd"):
        made.packed(tmp_path / "set", FLAT | {"metadata.csv": metadata(FLAT, labels)})
        seen.append(read())
    made.packed(tmp_path / "set", {"0.png": FLAT["1.png"], "1.png": FLAT["0.png"]})
    labels, fingerprints = zip(*seen, read(), strict=True)
    assert (labels, len(set(fingerprints))) == (("a", "c", "d"), 3)


def test_a_class_with_its_images_one_folder_down(tmp_path):
    made.packed(tmp_path, made.named(lambda n: f"train/{KINDS[n % 3]}/images/{n}.JPEG", IMAGES))
    taken = Taken(tmp_path / "train")
    assert (taken.found, taken.ingest_report.labels_from) == (expected(IMAGES, KINDS), ("the folders' names",))
    assert Taken(tmp_path / "train", labels="folders").found == expected(IMAGES, ["images"])


@anywhere
def test_a_held_out_folder_inside_the_source_is_not_trained_on(tmp_path, name):
    source = made.packed(
        tmp_path / name, made.named(lambda n: f"{KINDS[n % 3]}/{('train', 'test')[n > 5]}/{n}.png", IMAGES)
    )
    taken = Taken(source, holdout=[f"{source}/{kind}/test" for kind in KINDS])
    assert (taken.found, taken.train) == (expected(IMAGES, KINDS), set(expected(IMAGES[:6])))
    assert (taken.ingest_report.found, taken.ingest_report.warnings()) == (12, [])
    with pytest.raises(WganError, match=f"{name}/bird (holds no|does not exist)"):
        Taken(source / "bird")


def test_an_unnamed_array_gives_the_labels_unless_another_could(tmp_path):
    np.savez(tmp_path / "a.npz", IMAGES, np.arange(12) % 3, np.arange(12), np.arange(12) % 2 / 3)
    taken = Taken(tmp_path / "a.npz")
    assert (taken.found, taken.ingest_report.labels_from) == (expected(IMAGES, "012"), ("the array arr_1",))
    np.savez(tmp_path / "a.npz", IMAGES, np.arange(12) % 3, np.arange(12) % 2)
    taken = Taken(tmp_path / "a.npz")
    assert taken.found == expected(IMAGES)
    assert "can choose among arr_1, arr_2" in taken.ingest_report.unused_indexes[0]
    assert Taken(tmp_path / "a.npz", label_column="arr_2").found == expected(IMAGES, "01")


@pytest.mark.parametrize(
    ("stems", "are_classes"), [(KINDS, True), (["a_0", "a_1", "a_2"], False), (["x_train", "x_val", "x_test"], False)]
)
def test_a_folder_of_flat_arrays_takes_their_names_unless_they_are_parts(tmp_path, stems, are_classes):
    images = made.pictures(12, 28)
    for number, stem in enumerate(stems):
        np.save(tmp_path / f"{stem}.npy", images[number::3].reshape(4, 784))
    assert Taken(tmp_path, size=28).found == expected(images, KINDS if are_classes else [""])
    assert Taken(tmp_path).ingest_report.used == 12


def test_numbers_that_may_be_parts_are_named_with_the_setting_that_makes_them_classes(tmp_path):
    shards = made.packed(tmp_path / "a", made.named(lambda n: f"{n // 6:03}/{n}.png", IMAGES))
    assert "--set data.label_level=-1" in Taken(shards).ingest_report.unused_indexes[0]
    assert Taken(shards, labels="folders").ingest_report.labels == {"000": 6, "001": 6}
    (tmp_path / "b").mkdir()
    for number in range(3):
        np.save(tmp_path / f"b/{number}.npy", IMAGES[number::3])
    assert "--set data.label_level=0" in Taken(tmp_path / "b").ingest_report.unused_indexes[0]
    assert Taken(tmp_path / "b", conditional=True).found == expected(IMAGES, "012")


def test_a_column_or_an_array_of_splits_gives_no_labels(tmp_path):
    made.packed(tmp_path / "a", FLAT | {"list.csv": metadata(FLAT, ["train", "test"], "subset")})
    np.savez(tmp_path / "b.npz", IMAGES, ["train", "test"] * 6)
    for source in (tmp_path / "a/list.csv", tmp_path / "b.npz"):
        assert Taken(source).found == expected(IMAGES)


def test_an_index_above_the_images_is_used(tmp_path):
    made.packed(tmp_path, files := made.named(lambda n: f"{('images', 'others')[n > 5]}/{n}.png", IMAGES))
    made.packed(tmp_path, {"metadata.csv": metadata(list(files)[:6])})
    assert Taken(tmp_path / "images").found == expected(IMAGES[:6], KINDS)


@pytest.mark.parametrize("signature", [b"TREE", b"HEAP", b"SNOD"])
def test_an_hdf5_file_with_a_broken_structure_is_called_damaged(tmp_path, signature):
    with h5py.File(source := tmp_path / "set.h5", "w") as file:
        file["images"] = IMAGES
    with pytest.raises(WganError, match=r"set\.h5 is damaged"):
        Taken(made.write(source, source.read_bytes().replace(signature, b"????")))


def test_the_splits_of_an_hdf5_file_can_be_kept_apart(tmp_path):
    with h5py.File(source := tmp_path / "set.h5", "w") as file:
        for split, images in {"train": IMAGES[:9], "test": IMAGES[9:]}.items():
            file[f"{split}/images"], file[f"{split}/labels"] = images, np.arange(len(images)) % 3
    assert Taken(source, test_split="test", holdout=0).held_out == set(expected(IMAGES[9:]))
    taken = Taken(source / "train", holdout=[f"{source}/test"])
    assert (taken.found, taken.held_out) == (expected(IMAGES, "012"), set(expected(IMAGES[9:])))


def test_one_grey_image_is_not_taken_for_rows_of_images(tmp_path):
    np.save(tmp_path / "a.npy", np.tile(made.smooth_pictures(1)[0, ..., 0], 3))
    with pytest.raises(WganError, match=r"shape \(48, 144\)"):
        Taken(tmp_path)


def test_hdf5_is_read_with_its_labels_and_weights_beside_it_are_not(tmp_path):
    with h5py.File(tmp_path / "set.h5", "w") as file:
        file["images"], file["labels"] = IMAGES, np.arange(12) % 3
    assert Taken(tmp_path / "set.h5").found == expected(IMAGES, "012")
    with h5py.File(tmp_path / "set.h5", "w") as file:
        file.create_dataset("all/pixels", data=IMAGES / 255, compression="gzip")
        file["all/kind"], file["note"] = list(KINDS * 4), "text"
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file["a/kernel"] = file["b/kernel"] = np.full((3, 3, 8, 8), 0.1)
    taken = Taken(tmp_path)
    assert (taken.found, len(taken.ingest_report.skipped)) == (expected(IMAGES, KINDS), 1)
    with pytest.raises(WganError, match="cut short"):
        Taken(made.write(tmp_path / "half.h5", (tmp_path / "set.h5").read_bytes()[:3000]))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id_code,target\n", "a{0:03x},{1}"),
        ("", "a{0:03x},{1}"),
        (",Id,Class\n", "{0},a{0:03x},{1}"),
        ("", "a{0:03x}.png {1}"),
        ("", "a{0:03x} {1}"),
        ("ImageId,label,EncodedPixels\n", "a{0:03x}.png,{1}," + "7 3 " * 8),
    ],
)
def test_a_lists_bare_ids_are_matched_to_the_files_near_it(tmp_path, header, row):
    made.packed(tmp_path, made.named(lambda n: f"train_images/a{n:03x}.png", IMAGES))
    text = header + "".join(row.format(n, n % 3) + "\n" for n in (99, *range(12)))
    for name in ("train.csv", "annotations/train.csv"):
        taken = Taken(made.write(tmp_path / name, text.encode()))
        assert taken.found == expected(IMAGES, "012")
        assert [("but missing" in item.reason, item.bad) for item in taken.ingest_report.skipped] == [(True, True)]


def test_a_row_of_units_under_a_lists_header_is_not_taken_for_it(tmp_path):
    rows = [
        ["image_id", "label", "width"],
        ["text", "", "mm"],
        *([name, KINDS[n % 3], 1] for n, name in enumerate(FLAT)),
    ]
    taken = Taken(made.packed(tmp_path, FLAT | {"a.csv": as_csv(rows)}) / "a.csv")
    assert (taken.found, taken.ingest_report.found) == (expected(IMAGES, KINDS), 12)


def test_empty_labels_are_counted(tmp_path):
    made.packed(tmp_path, FLAT | {"metadata.csv": metadata(FLAT, ["a", "b", ""])})
    for source in (tmp_path, tmp_path / "metadata.csv"):
        assert "empty for 4 of the images" in Taken(source).ingest_report.unused_indexes[0]


def test_numbers_are_ids_and_labels_at_once(tmp_path):
    made.packed(tmp_path / "train", FLAT)
    rows = [["label", "id"], *([n % 3, n] for n in range(12))]
    assert Taken(made.write(tmp_path / "a.csv", as_csv(rows).encode())).found == expected(IMAGES, "012")
    rows = [["row", "id", "label"], *([11 - n, n, n % 3] for n in range(12))]
    with pytest.raises(SettingsError, match=r"row, id: choose one with data\.column"):
        Taken(made.write(tmp_path / "a.csv", as_csv(rows).encode()))
    assert Taken(tmp_path / "a.csv", column="id").found == expected(IMAGES, "012")


def test_bare_names_are_found_one_folder_down_unless_two_files_match(tmp_path):
    rows = [["image_id", "Smiling", "Bald"], *([name, (-1, 1)[n % 2], 1] for n, name in enumerate(FLAT))]
    table = made.write(tmp_path / "attributes.csv", as_csv(rows).encode())
    made.packed(tmp_path / "faces", FLAT)
    taken = Taken(table)
    assert taken.found == expected(IMAGES)
    assert "can choose among Smiling, Bald" in taken.ingest_report.unused_indexes[0]
    assert Taken(table, label_column="smiling").found == expected(IMAGES, [-1, 1])
    made.write(tmp_path / "masks/3.png", FLAT["0.png"])
    with pytest.raises(SettingsError, match=r"line 5 could mean .*faces/3\.png or .*masks/3\.png"):
        Taken(table)


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        (["emotion", "pixels", "Usage"], " ".join),
        (["y", "image", "part"], lambda row: f"[{', '.join(row)}]"),
        ([], " ".join),
    ],
)
def test_pixels_may_be_in_one_cell(tmp_path, header, cell):
    images = made.pictures(12, 48)
    rows = [[n % 3, cell(map(str, image.ravel())), "Training"] for n, image in enumerate(images)]
    rows.append([0, cell(["1"] * 99), "Training"])
    taken = Taken(made.write(tmp_path / "a.csv", as_csv([header, *rows]).encode()), size=48)
    assert taken.found == expected(images, "012")
    assert [item.reason for item in taken.ingest_report.skipped] == ["it has 99 values, not 2304"]
