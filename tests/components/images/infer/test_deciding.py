"""What a first reading makes of folders, lists and other files, as people distribute them."""

import io
import json

import layouts
import made
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from layouts import KINDS, each_photo, evenly, mask, photos, write
from PIL import Image

from wgan import pipeline
from wgan.components.images import choices, gathering
from wgan.components.images.listing import Entry
from wgan.components.images.manifest import Row
from wgan.components.images.select import labels, own_split
from wgan.runtime.errors import WganError

FLAT = each_photo(60, lambda n, p: (f"{n}.png", p))


def table(header, row, count=60):
    return "".join(f"{line}\n" for line in (*([header] if header else []), *map(row, range(count))))


def classes(paths, **settings):
    items, data = [Row(Entry(path, "set", below=path)) for path in paths], made.settings("set", **settings)
    data = choices.applied(data, {"data.test_split": own_split.choose_test_split(items, data).value})
    data = choices.applied(data, choices.values_of(labels.choose(items, data)))
    return [labels.label_of(item, data).text for item in items]


CLASS_NAMES = st.one_of(
    st.lists(
        st.sampled_from(["cat", "dog", "n0144", "st. bernard", "bullet_train", "test_tube", "猫", "001.ak47"]),
        min_size=2,
        max_size=4,
        unique=True,
    ),
    st.sampled_from([["0", "1", "2"], ["bus", "train"], ["valid", "invalid"], ["a", "b", "c"]]),
)
SPLITS = st.sampled_from(
    [
        [""],
        ["train"],
        ["train", "test"],
        ["train2017", "val2017"],
        ["seg_train", "seg_test"],
        ["Training", "PublicTest"],
    ]
)
PARTS = st.sampled_from([[""], ["part-1", "part-2"], ["shard_000", "shard_001"], ["2023-05", "2024-01"]])
WRAPPING = st.sampled_from(["", "images", "my set/v2"])


@given(CLASS_NAMES, SPLITS, PARTS, WRAPPING, WRAPPING, st.booleans(), st.randoms())
def test_splits_parts_and_shared_folders_never_change_a_class(names, sides, parts, top, inner, split_first, random):
    pairs = [
        ("/".join(filter(None, [top, *(side, name)[:: 1 if split_first else -1], part, inner, "1.png"])), name)
        for name in names
        for side in sides
        for part in parts
    ]
    random.shuffle(pairs)
    assert classes([path for path, _ in pairs]) == [name for _, name in pairs]


@given(SPLITS, PARTS, WRAPPING, WRAPPING)
def test_splits_parts_and_shared_folders_alone_give_no_class(sides, parts, top, inner):
    paths = ["/".join(filter(None, [top, side, part, inner, "1.png"])) for side in sides for part in parts]
    assert set(classes(paths)) == {""}


@pytest.mark.parametrize(
    ("paths", "wanted"),
    [
        ("dog/dog/1.png dog/cat/2.png", "dog cat"),
        ("train/train/1.png train/bus/2.png test/train/3.png test/bus/4.png", "train bus train bus"),
        ("trainA/1.png trainB/1.png testA/1.png testB/1.png", "A B A B"),
        ("cats_train/1.png dogs_train/1.png cats_val/1.png dogs_val/1.png", "cats dogs cats dogs"),
        ("images/1.png drawings/1.png", "images drawings"),
        ("Audi_2012/1.png Acura_2007/1.png", "Audi_2012 Acura_2007"),
    ],
)
def test_a_class_shows_through_the_names_of_splits(paths, wanted):
    assert classes(paths.split()) == wanted.split()


@pytest.mark.parametrize(
    ("paths", "offered"),
    [
        ("cat/in/1.png cat/out/1.png dog/in/1.png", ["cat/in cat/out dog/in", "in out in", "cat cat dog"]),
        ("cat/images/1.png dog/2.png", ["images dog", "cat dog"]),
        ("cat/1.png pets/dog/2.png", ["cat dog", "cat pets"]),
        ("set/cat/1.png set/dog/pug/2.png", ["cat pug", "set dog", "cat dog"]),
        ("00000/1.png 00001/2.png", ["00000 00001"]),
        ("3f/3f1.png a0/a02.png", ["3f a0"]),
    ],
)
def test_each_reading_that_a_doubt_offers_gives_other_classes(paths, offered):
    _, readings = layouts.readings(lambda: classes(paths.split()))
    levels = [json.loads(override.partition("=")[2]) for override, *more in readings[:-1] if not more]
    assert [" ".join(classes(paths.split(), label_level=level)) for level in levels] == offered


def test_numbered_folders_and_a_single_one_are_classes_if_the_model_is_to_have_some():
    assert classes(["00000/1.png", "00001/2.png"], conditional=True) == ["00000", "00001"]
    assert classes(["cat/1.png"]) == classes(["train/images/1.png"], conditional=True) == [""]
    assert classes(["cat/1.png"], conditional=True) == ["cat"]


def test_one_name_under_two_parents_stops_init_and_a_conditional_run_but_no_other(tmp_path):
    files = each_photo(120, lambda n, p: (f"{('Greek', 'Latin')[n % 2]}/character{n % 3:02}/{n}.png", p))
    source = write(tmp_path / "set", files)
    message, readings = layouts.readings(lambda: layouts.init(source))
    assert "6 classes, such as Greek/character00 for Greek/character00/0.png" in message
    assert not (tmp_path / "set.yaml").exists()
    assert [sorted(layouts.init(source, *each)[1].labels.values()) for each in readings[:3]] == [
        [20] * 6,
        [40] * 3,
        [60] * 2,
    ]
    assert layouts.init(source, *readings[-1])[0]["data.conditional"] == "false"
    layouts.readings(lambda: layouts.inspect(source, "data.conditional=true"))
    report = layouts.inspect(source)
    assert (report.used, report.labels, report.unused_indexes) == (120, {}, (message,))


def test_classes_that_differ_only_in_case_are_asked_about(tmp_path):
    files = each_photo(
        120, lambda n, p: (f"train/{KINDS[n % 3].title()}/{n}.png" if n < 75 else f"test/{KINDS[n % 3]}/{n}.png", p)
    )
    source = write(tmp_path / "folders", files)
    message, (merged, _) = layouts.readings(lambda: layouts.init(source))
    report = layouts.init(source, *merged)[1]
    assert "differ only in case" in message
    assert (report.labels, report.held_out) == (evenly(["Cat", "Dog", "Owl"], 40), 45)
    index = table("file_name,label", lambda n: f"{n}.png,{('cat', 'dog', 'Cat')[n % 3]}")
    source = write(tmp_path / "index", FLAT | {"metadata.csv": index})
    _, (merged, apart) = layouts.readings(lambda: layouts.init(source))
    assert [len(layouts.init(source, *each)[1].labels) for each in (merged, apart)] == [2, 3]


@pytest.mark.parametrize(
    ("files", "name", "wanted"),
    [
        (
            {
                "metadata.csv": table(
                    "file_name,label", lambda n: f"{n}.png,{('red cat', 'red' + chr(160) + 'cat', 'owl')[n % 3]}"
                )
            },
            "",
            {"owl": 20, "red cat": 40},
        ),
        (
            {
                "_classes.csv": table(
                    "filename, cat, dog, owl", lambda n: f"{n}.png, {', '.join(str(int(n % 3 == k)) for k in range(3))}"
                )
            },
            "",
            evenly(KINDS, 20),
        ),
        (
            {"a.csv": table("image,MEL,NV", lambda n: f"{n},{n % 2}.0,{1 - n % 2}.0")},
            "a.csv",
            evenly(["MEL", "NV"], 30),
        ),
        ({"a.csv": table("path,label", lambda n: f"{n}.PNG,{KINDS[n % 3]}")}, "a.csv", evenly(KINDS, 20)),
        ({"a.csv": table("ImageId,PredictionString", lambda n: f"{n}.png,n0{n % 3} {n} 5 20 30")}, "a.csv", {}),
        ({"a.csv": table("image_id,partition", lambda n: f"{n}.png,{n // 20}")}, "a.csv", {}),
        ({"a.csv": table("path,photographer", lambda n: f"{n}.png,{('Ann', 'Bo')[n % 2]}")}, "a.csv", {}),
    ],
    ids=["no-break-space", "one-hot-index", "one-hot-list", "another-case", "boxes", "partition", "photographer"],
)
def test_a_table_gives_labels_only_from_a_column_that_is_plainly_the_class(tmp_path, files, name, wanted):
    chosen, report = layouts.init(write(tmp_path / "set", FLAT | files) / name)
    assert (report.used, report.labels, chosen["data.conditional"]) == (60, wanted, bool(wanted))
    assert wanted or "data.label_column can choose among" in report.unused_indexes[0]


def test_a_row_that_marks_no_class_or_two_costs_only_its_own_label(tmp_path):
    rows = table(
        "filename,cat,dog", lambda n: f"{n}.png,{('0,0', '1,1', '1,n/a')[n] if n < 3 else ('1e0,0', '0,1')[n % 2]}"
    )
    assert layouts.inspect(write(tmp_path / "set", FLAT | {"_classes.csv": rows})).labels == {"cat": 28, "dog": 29}


def test_a_header_may_lack_the_first_column(tmp_path):
    text = "60\nBald Smiling \n" + table("", lambda n: f"{n}.png {(' 1', '-1')[n % 2]} {(' 1', '-1')[n % 3 > 0]}")
    source = write(tmp_path / "set", FLAT | {"list_attr.txt": text}) / "list_attr.txt"
    assert layouts.inspect(source, "data.label_column=Smiling").labels == {"-1": 40, "1": 20}


def test_a_rows_number_is_no_label_and_a_name_may_have_spaces(tmp_path):
    files = each_photo(60, lambda n, p: (f"images/{KINDS[n % 3]}/{n}.jpg", p))
    source = write(tmp_path / "set", files | {"images.txt": table("", lambda n: f"{n} {KINDS[n % 3]}/{n}.jpg")})
    assert layouts.inspect(source / "images.txt").labels == evenly(KINDS, 20)
    files = each_photo(60, lambda n, p: (f"a/my {n}.jpg", p))
    assert (
        layouts.inspect(write(tmp_path / "b", files | {"a.txt": table("", lambda n: f"my {n}.jpg")}) / "a.txt").used
        == 60
    )


def test_a_list_with_a_row_for_each_box_gives_each_image_once(tmp_path):
    rows = table("path,kind,x", lambda n: f"{n % 60}.png,{KINDS[n % 3 if n < 178 else 0]},{n}", 180)
    report = layouts.inspect(write(tmp_path / "set", FLAT | {"a.csv": rows}) / "a.csv", "data.label_column=kind")
    assert (report.found, report.labels, report.label_conflicts) == (60, {"cat": 20, "dog": 19, "owl": 19}, ())
    assert "2 of the files two labels, such as" in report.unused_indexes[0]


@pytest.mark.parametrize(("name", "column"), [("list.csv", "path"), ("metadata.csv", "file_name")])
def test_a_split_in_a_column_is_held_out(tmp_path, name, column):
    rows = table(
        f"{column},label,part,fold", lambda n: f"{n}.png,{KINDS[n % 3]},{('train', 'test')[n >= 40]},{n // 15}"
    )
    source = write(tmp_path / "set", FLAT | {name: rows}) / name.removesuffix("metadata.csv")
    for report in (layouts.inspect(source), layouts.init(source)[1]):
        assert (report.train, report.held_out, report.labels) == (40, 20, evenly(KINDS, 20))
    _, readings = layouts.readings(lambda: layouts.inspect(source, "data.split_column=fold"))
    assert layouts.inspect(source, "data.split_column=fold", *readings[0]).held_out == 45


def test_a_test_folder_array_or_part_is_held_out_without_init(tmp_path):
    images = np.stack(photos(60))
    np.savez(tmp_path / "a.npz", x_train=images[:40], x_test=images[40:])
    write(tmp_path / "b", each_photo(60, lambda n, p: (f"{KINDS[n % 2]}/{('train', 'test')[n >= 40]}/{n}.png", p)))
    (tmp_path / "c").mkdir()
    np.save(tmp_path / "c/train-00000-of-00001-ab12.npy", images[:40])
    np.save(tmp_path / "c/test-00000-of-00001-ff3c.npy", images[40:])
    for name in ("a.npz", "b", "c"):
        report = layouts.inspect(tmp_path / name)
        assert (report.train, report.held_out) == (40, 20)
        assert layouts.inspect(tmp_path / name, "data.test_split=[]", "data.holdout=0").held_out == 0


def test_tables_and_arrays_of_images_give_their_split_and_groups_too(tmp_path):
    images = [each[::4, ::4, 0] for each in photos(60)]
    columns = {"usage": ["Training"] * 40 + ["PublicTest"] * 20, "patient": [f"p{n % 12}" for n in range(60)]}
    np.savez(tmp_path / "a.npz", images=images, **columns)
    pyarrow.parquet.write_table(pa.table({"image": list(map(made.encoded, images)), **columns}), tmp_path / "a.parquet")
    cells = [" ".join(map(str, each.ravel())) for each in images]
    write(
        tmp_path,
        {"a.csv": table("label,pixels,usage,patient", lambda n: f"1,{cells[n]},{columns['usage'][n]},p{n % 12}")},
    )
    for name in ("a.npz", "a.parquet", "a.csv"):
        report = layouts.inspect(tmp_path / name)
        assert (report.train, report.held_out) == (40, 20), name
        found = list(
            sides(
                tmp_path / name, tmp_path, "data.test_split=[]", "data.group_column=patient", "data.holdout=0.5"
            ).values()
        )
        assert found == found[:12] * 5 and len(set(found)) == 2, name


def test_an_odd_value_hides_no_split_and_unlabelled_test_rows_are_no_fault(tmp_path):
    def row(n):
        return f"{n}.png,{KINDS[n % 2] if n < 45 else ''},{'test' if n >= 45 else 'train' if n else 'extra'}"

    chosen, report = layouts.init(write(tmp_path / "set", FLAT | {"a.csv": table("path,label,split", row)}) / "a.csv")
    assert (chosen["data.conditional"], chosen["data.test_split"], chosen["data.holdout"]) == (True, ["test"], 0.25)
    assert (report.used, [item.bad for item in report.skipped]) == (45, [False] * 15)


def test_numbered_test_shards_get_one_pattern(tmp_path):
    (source := tmp_path / "set").mkdir()
    for number, name in enumerate(("train-000000", "train-000001", "val-000000", "val-000001")):
        write(source / f"{name}.tar", dict(list(FLAT.items())[number::4]))
    assert layouts.init(source)[0]["data.test_split"] == ["/val-[0-9]*.tar"]


def test_a_row_with_an_empty_label_does_not_take_its_folders_name(tmp_path):
    (tmp_path / "set/data").mkdir(parents=True)
    rows = {"image": list(map(made.encoded, photos(12))), "label": [None, *KINDS * 3, "cat", "dog"]}
    pyarrow.parquet.write_table(pa.table(rows), tmp_path / "set/data/a.parquet")
    assert layouts.inspect(tmp_path / "set", "data.conditional=true").labels == {"cat": 4, "dog": 4, "owl": 3}


def sides(source, tmp_path, *overrides):
    with made.without_beam():
        pipeline.inspect(layouts.settings(source, *overrides), tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as found:
        return dict(zip(found["paths"], found["splits"], strict=True))


def test_copies_that_differ_in_a_hash_and_groups_in_a_column_stay_on_one_side(tmp_path):
    files = each_photo(120, lambda n, p: (f"IMG_{n // 3}_jpg.rf.{n * 7919:032x}.jpg", p))
    by_name = sides(write(tmp_path / "copies", files), tmp_path)
    rows = table("lesion,path", lambda n: f"L{n % 20},{n}.png")
    by_column = sides(write(tmp_path / "set", FLAT | {"a.csv": rows}) / "a.csv", tmp_path, "data.group_column=lesion")
    pairs = {(path.split(".rf.")[0], side) for path, side in by_name.items()}
    assert (len(pairs), {side for _, side in pairs}) == (40, {"train", "held-out"})
    pairs = {(int(path.rpartition("/")[2][:-4]) % 20, side) for path, side in by_column.items()}
    assert (len(pairs), {side for _, side in pairs}) == (20, {"train", "held-out"})


def test_years_are_no_classes_and_recycle_bins_are_not_read(tmp_path):
    files = each_photo(
        80, lambda n, p: (f"{('#recycle', '@Recycle')[n % 2] if n >= 60 else f'Photos from {2021 + n % 3}'}/{n}.jpg", p)
    )
    chosen, report = layouts.init(write(tmp_path / "set", files))
    assert (report.found, report.labels, chosen["data.conditional"]) == (60, {}, False)


def test_pixel_art_is_not_enlarged(tmp_path):
    colours = np.array([[255, 255, 255], [0, 0, 0], [220, 40, 40], [40, 80, 220]], np.uint8)
    files = {f"{n}.png": colours[each[..., 0] % 4] for n, each in enumerate(made.pictures(20, 48))}
    assert layouts.init(write(tmp_path / "set", files))[0]["data.size"] == 48


def test_a_few_small_classes_are_named_and_cost_the_others_nothing(tmp_path, monkeypatch):
    files = each_photo(65, lambda n, p: (f"{KINDS[n % 3] if n < 60 else 'yak'}/{n}.png", p))
    monkeypatch.setattr(layouts.choosing, "_seconds_per_step", lambda *_: 1.0)
    written = pipeline.init(write(tmp_path / "set", files), tmp_path / "a.yaml")
    assert written.settings["data.conditional"] and written.reasons["data.conditional"].endswith(": yak")


def tfrecord(path, rows):
    def feature(value):
        if isinstance(value, bytes):
            return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
        return tf.train.Feature(int64_list=tf.train.Int64List(value=value))

    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in rows:
            features = tf.train.Features(feature={name: feature(value) for name, value in row.items()})
            writer.write(tf.train.Example(features=features).SerializeToString())
    return path


def test_one_hot_labels_in_tfrecords_are_classes_and_several_numbers_are_not(tmp_path):
    def labelled(label):
        rows = [{"image": made.encoded(each), "label": label(n)} for n, each in enumerate(photos(12))]
        return layouts.inspect(tfrecord(tmp_path / "a.tfrecord", rows))

    assert labelled(lambda n: np.eye(3, dtype=int)[n % 3]).labels == evenly("012", 4)
    several = labelled(lambda n: [n % 3 + 2, 7])
    assert several.labels == {} and "several values" in several.unused_indexes[0]


def test_what_is_not_read_is_refused_for_its_true_cause(tmp_path):
    tfrecord(tmp_path / "raw.tfrecords", [{"shape": [3, 8, 8], "data": bytes(192)}])
    np.savez(tmp_path / "stats.npz", mu=np.zeros(64), sigma=np.eye(64))
    pairs = table("", lambda n: f"/Set/train/{n}.png /Set/trainannot/{n}.png")
    write(tmp_path, {"parts.z01": b"PK\7\x08PK\3\4", "parts.zip": bytes(range(256)), "pairs.txt": pairs})
    causes = {
        "raw.tfrecords": r"\(data, shape\) is an encoded image",
        "stats.npz": "FID statistics",
        "parts.zip": "in parts: join them",
        "pairs.txt": "two images on each line",
    }
    for name, cause in causes.items():
        with pytest.raises(WganError, match=cause):
            layouts.inspect(tmp_path / name)


def test_float_arrays_share_one_range(tmp_path):
    images = np.stack(photos(40)) / 255
    (source := tmp_path / "set").mkdir()
    np.save(source / "cat.npy", images[:20])
    assert layouts.inspect(source).reading == ("data.range is 0.0, 1.0, because the arrays' values fill that range.",)
    np.save(source / "dog.npy", images[20:] * 2 - 1)
    _, (narrow, wide) = layouts.readings(lambda: layouts.inspect(source))
    assert [layouts.inspect(source, *each).used for each in (narrow, wide)] == [20, 40]


def test_14_bit_images_fill_their_range_without_init(tmp_path):
    source = write(tmp_path / "set", each_photo(12, lambda n, p: (f"{n}.png", p[..., 0].astype(np.uint16) * 64)))
    sides(source, tmp_path)
    assert np.load(tmp_path / "out.npz")["images"].max() > 250


def test_an_image_in_another_format_is_unreadable_unless_it_is_there_in_ours_too(tmp_path):
    def saved(kind):
        Image.fromarray(photos(1)[0]).save(buffer := io.BytesIO(), kind)
        return buffer.getvalue()

    others = {"0.ppm": saved("PPM"), "raw/1.NEF": saved("TIFF"), "a.mp4": b"film", "b.xmp": b"<x/>", "c.pdf": b"%PDF-"}
    source = write(tmp_path / "set", FLAT | others)
    assert [item.bad for item in layouts.inspect(source).skipped] == [False] * 5
    taken = made.Taken(
        write(source, {f"new{n}.{('ppm', 'NEF')[n % 2]}": saved(("PPM", "TIFF")[n % 2]) for n in range(6)})
    )
    with pytest.raises(WganError, match=r"6 of 66 images are unreadable.*convert it to PNG"):
        gathering.require_trainable(taken.collection, taken.settings)


def test_a_tenth_of_the_images_may_not_come_out_identical(tmp_path):
    def cut_off(n, photo):
        wide = np.full((32, 96, 3), 128, np.uint8)
        wide[:, :20] = mask(photo)[:, :20, None]
        return f"wide{n}.png", wide

    with pytest.raises(WganError, match="6 of 66 distinct images come out blank or identical"):
        layouts.inspect(write(tmp_path / "set", FLAT | each_photo(6, cut_off)))


@pytest.mark.parametrize("name", ["set", "set.tar"])
@pytest.mark.parametrize(
    ("overrides", "used"),
    [
        (["data.exclude=old"], 8),
        (["data.exclude=/old/"], 10),
        (["data.exclude=**/old/**"], 8),
        ([r"data.exclude=cat\old"], 10),
        (["data.include=cat", "data.exclude=*1.png"], 4),
        (['data.include=["*1.png", "dog"]'], 6),
    ],
)
def test_patterns_match_files_and_folders_at_any_depth_unless_they_begin_at_the_source(tmp_path, name, overrides, used):
    folders = ("cat", "cat", "dog", "dog", "old", "cat/old")
    source = write(tmp_path / name, each_photo(12, lambda n, p: (f"{folders[n % 6]}/{n}.png", p)))
    report = layouts.inspect(source, *overrides)
    assert (report.found, report.left_out) == (used, 12 - used)
