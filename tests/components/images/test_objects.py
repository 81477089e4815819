"""Objects as images. Each is a rectangle of its category's colour, so a crop shows whether it is the right one."""

import io
import json
from collections import Counter, defaultdict

import layouts
import made
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from wgan import pipeline
from wgan.components.images import gathering, listing, sampling
from wgan.components.images.decode import decoding
from wgan.components.images.formats.boxes import Box, Objects
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.shape import Shape

COLOURS = {"cat": (255, 0, 0), "café": (0, 255, 0), "great owl": (0, 0, 255)}
KINDS = list(COLOURS)
WIDTH, HEIGHT, COUNT = 120, 80, 12
OBJECTS = ["data.regions=objects", "data.size=16", "data.channels=3", "data.holdout=0.3"]


def boxes_of(number):
    """Category, left, top, width and height."""
    return [(KINDS[number % 3], 4 + number, 6, 20, 14), (KINDS[(number + 1) % 3], 80, 30 + number, 16, 24)]


def picture(number):
    pixels = np.asarray(Image.fromarray(made.pictures(1, 6, 3, number)[0] // 2).resize((WIDTH, HEIGHT))).copy()
    for kind, left, top, width, height in boxes_of(number):
        pixels[top : top + height, left : left + width] = COLOURS[kind]
    return pixels


def mask(number):
    return (picture(number).max(axis=2) == 255) * np.uint8(255)


def coco(numbers=range(COUNT), name="{}.png".format, scale=1, as_id=int):
    found = [(number, *box) for number in numbers for box in boxes_of(number)]
    size = {"width": WIDTH * scale, "height": HEIGHT * scale}
    return {
        "categories": [{"id": as_id(7 * place), "name": kind} for place, kind in enumerate(KINDS)],
        "images": [{"id": as_id(number), "file_name": name(number), **size} for number in numbers],
        "annotations": [
            {"image_id": as_id(number), "category_id": 7 * KINDS.index(kind), "bbox": [scale * each for each in box]}
            for number, kind, *box in found
        ],
    }


def voc(number, size=(WIDTH, HEIGHT), filename="old name.jpg"):
    part = "<part><name>ear</name><bndbox><xmin>0</xmin><ymin>0</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
    found = "".join(
        f"<object><name> {kind}\n</name>{part}<bndbox><xmax>{left + width}.0</xmax><xmin>{left}</xmin>"
        f"<ymin>{top}</ymin><ymax>{top + height}</ymax></bndbox></object>"
        for kind, left, top, width, height in boxes_of(number)
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    declaration = '<?xml version="1.0" encoding="utf-8"?>'
    return f"{declaration}\n<annotation><filename>{filename}</filename>{sides}{found}</annotation>"


def yolo(number, more="", outline=False, between=" "):
    lines = []
    for kind, left, top, width, height in boxes_of(number):
        x, y, across, down = left / WIDTH, top / HEIGHT, width / WIDTH, height / HEIGHT
        corners = (x, y, x + across, y, x + across, y + down, x, y + down)
        values = corners if outline else (x + across / 2, y + down / 2, across, down)
        lines.append(between.join([str(KINDS.index(kind)), *(f"{each:.5f}" for each in values)]) + more)
    return "\r\n".join(lines) + "\r\n\r\n"


def each(name, content, numbers=range(COUNT)):
    return {name.format(number): content(number) for number in numbers}


def restarting(folder, split):
    """Both splits have files of the same names."""
    first = 0 if split == "train" else COUNT // 2
    return lambda content: each(folder, lambda number: content(first + number), range(COUNT // 2))


def read(source, *overrides):
    """Returns the report, and the arrays of `wgan inspect --out`."""
    with made.without_beam():
        report = pipeline.inspect(layouts.settings(source, *OBJECTS, *overrides), f"{source}.out.npz")
    return report, dict(np.load(f"{source}.out.npz"))


def shown(image):
    """The category whose colour fills the middle of a crop, if the crop has a margin around it."""
    colour = image[6:10, 6:10].reshape(-1, 3)
    has_margin = image[0, 0].max() < 200 and image[-1, -1].max() < 200
    return next((kind for kind in KINDS if has_margin and np.abs(colour - np.array(COLOURS[kind])).max() < 40), None)


PICTURES = each("images/{}.png", picture)
NAMES = "\n".join(KINDS) + "\n"
LAYOUTS = {
    "coco": PICTURES | {"annotations/instances.json": json.dumps(coco())},
    "coco-beside": PICTURES | {"images/_annotations.coco.json": json.dumps(coco(), ensure_ascii=False)},
    "coco-windows-paths": PICTURES | {"a.json": json.dumps(coco(name="C:\\Users\\me\\images\\{}.png".format))},
    "coco-ids-as-text": PICTURES | {"a.json": json.dumps(coco(as_id=str))},
    "coco-of-larger-pictures": PICTURES | {"a.json": json.dumps(coco(scale=3))},
    "coco-of-jpegs": PICTURES | {"a.json": json.dumps(coco(name="{}.JPG".format))},
    "coco-utf-16": PICTURES | {"a.json": json.dumps(coco(), ensure_ascii=False).encode("utf-16")},
    "coco-twice": PICTURES | dict.fromkeys(["a.json", "backup/a.json"], json.dumps(coco())),
    "coco-names-restart": restarting("train2017/{}.png", "train")(picture)
    | restarting("val2017/{}.png", "val")(picture)
    | {"annotations/instances_train2017.json": json.dumps(coco(range(6)))}
    | {"annotations/instances_val2017.json": json.dumps(coco(range(6, 12), lambda number: f"{number - 6}.png"))},
    "voc": each("JPEGImages/{}.png", picture) | each("Annotations/{}.xml", voc) | {"ImageSets/train.txt": "1\n2\n"},
    "voc-without-a-size": PICTURES | each("images/{}.xml", lambda number: voc(number, (0, 0))),
    "voc-by-its-filename": PICTURES | each("notes/n{}.xml", lambda number: voc(number, filename=f"{number}.png")),
    "voc-with-a-bom": PICTURES | each("images/{}.XML", lambda number: voc(number).encode("utf-8-sig")),
    "voc-windows-1252": PICTURES | each("images/{}.xml", lambda number: voc(number).encode("cp1252")),
    "yolo": PICTURES | each("labels/{}.txt", yolo) | {"data.yaml": f"nc: 3\nnames: [{', '.join(KINDS)}]\n"},
    "yolo-names-by-number": PICTURES
    | each("labels/{}.txt", yolo)
    | {"set.yml": "names:\n" + "".join(f"  {place}: {kind}\n" for place, kind in enumerate(KINDS))},
    "yolo-darknet": PICTURES | each("images/{}.txt", yolo) | {"obj.names": NAMES, "train.txt": "images/1.png\n"},
    "yolo-with-scores": PICTURES | each("images/{}.txt", lambda n: yolo(n, " 0.9")) | {"images/classes.txt": NAMES},
    "yolo-outlines": PICTURES | each("labels/{}.txt", lambda n: yolo(n, outline=True)) | {"classes.txt": NAMES},
    "yolo-keypoints": PICTURES
    | each("labels/{}.txt", lambda n: yolo(n, " 0.01 0.99 0.5 0.5"))
    | {"data.yaml": f"kpt_shape: [2, 2]\nnames: [{', '.join(KINDS)}]\n"},
    "yolo-tabs-and-commas": PICTURES
    | each("labels/{}.txt", lambda n: yolo(n, between="\t").replace(".", ",").encode("utf-16"))
    | {"classes.txt": NAMES.encode("utf-8-sig")},
    "yolo-names-restart": restarting("images/train/{}.png", "train")(picture)
    | restarting("images/val/{}.png", "val")(picture)
    | restarting("labels/train/{}.txt", "train")(yolo)
    | restarting("labels/val/{}.txt", "val")(yolo)
    | {"classes.txt": NAMES},
    "all-three": PICTURES | each("xml/{}.xml", voc) | each("txt/{}.txt", yolo) | {"a.json": json.dumps(coco())},
}


@pytest.mark.parametrize("name", ["set", "set.zip", "set.tar"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_box_gives_a_crop_of_its_object_under_its_category(tmp_path, layout, name):
    report, found = read(layouts.write(tmp_path / name, LAYOUTS[layout]))
    assert report.labels == layouts.evenly(KINDS, 8)
    assert list(map(shown, found["images"])) == found["labels"].tolist()
    assert report.warnings() == []
    assert not [each for each in report.skipped if each.reason.startswith("not an image")]


def encoded_mask(mode, kind="PNG", change=lambda values: values):
    def content(number):
        Image.fromarray(change(mask(number))).convert(mode).save(buffer := io.BytesIO(), kind)
        return buffer.getvalue()

    return content


MASKS = {
    "folder": each("masks/{}.png", mask),
    "suffix": each("images/{}_mask.png", mask),
    "jpeg": each("masks/{}.jpg", encoded_mask("RGB", "JPEG")),
    "ones": each("masks/{}.png", encoded_mask("L", change=lambda values: values // 255)),
    "black-on-white": each("masks/{}.png", encoded_mask("1", change=np.invert)),
    "palette": each("masks/{}.png", encoded_mask("P")),
    "both-ways-round": each("masks/{}.png", mask) | each("inverse/{}.png", lambda number: ~mask(number)),
    "half-size": each("masks/{}.png", encoded_mask("L", change=lambda values: values[::2, ::2])),
}


@pytest.mark.parametrize("name", ["set", "set.zip"])
@pytest.mark.parametrize("layout", MASKS)
def test_each_part_of_a_mask_gives_a_crop_of_its_object(tmp_path, layout, name):
    report, found = read(layouts.write(tmp_path / name, PICTURES | MASKS[layout]))
    assert Counter(map(shown, found["images"])) == layouts.evenly(KINDS, 8)
    assert (report.left_out, report.warnings()) == (len(MASKS[layout]), [])


def test_a_picture_may_have_a_folder_with_a_mask_for_each_object(tmp_path):
    files = each("{}/images/photo.png", picture)
    for side, half in enumerate((np.arange(WIDTH) < 60, np.arange(WIDTH) >= 60)):
        files |= each(f"{{}}/masks/{'ab'[side]}.png", lambda number, half=half: mask(number) * half)
    _, found = read(layouts.write(tmp_path / "set", files), "data.masks=masks", "data.conditional=false")
    assert Counter(map(shown, found["images"])) == layouts.evenly(KINDS, 8)


def test_objects_of_masks_are_labelled_as_their_files_and_empty_pictures_can_be_a_class(tmp_path):
    files = each("dent/{}.png", picture, range(6)) | each("dent/{}_gt.png", mask, range(6))
    files |= each("spot/{}.png", picture, range(6, 12)) | each("spot/{}_gt.png", mask, range(6, 12))
    files |= each("fine/{}.png", lambda number: picture(number) // 2, range(20, 25))
    files |= {"cover.png": picture(15), "cover_gt.png": mask(15)}
    source = layouts.write(tmp_path / "set", files)
    report, _ = read(source)
    assert report.labels == {"dent": 12, "spot": 12}
    assert ["data.empty_label" in each.reason and not each.bad for each in report.skipped] == [True] * 5
    assert read(source, "data.empty_label=good")[0].labels == {"dent": 12, "good": 5, "spot": 12}


def test_all_objects_of_a_picture_are_on_one_side(tmp_path):
    _, found = read(layouts.write(tmp_path / "set", LAYOUTS["coco"]))
    sides = defaultdict(set)
    for path, side in zip(found["paths"], found["splits"], strict=True):
        sides[path.partition("#")[0]].add(side == "train")
    assert sorted(map(len, sides.values())) == [1] * COUNT
    assert set.union(*sides.values()) == {True, False}


def test_a_box_that_is_empty_or_outside_is_reported_and_costs_the_others_nothing(tmp_path):
    index = coco()
    wrong = [[5, 5, 0, 9], [5, 5, -4, 9], [110, 70, 50, 50], [5, 5], [5, 5, float("nan"), 9]]
    index["annotations"] += [{"image_id": 3, "category_id": 0, "bbox": box} for box in wrong]
    index["annotations"] += [{"image_id": 3, "category_id": 0, "bbox": [0, 0, 99, 70], "iscrowd": 1}]
    index["images"][5] |= {"width": 80, "height": 80}
    report, _ = read(layouts.write(tmp_path / "set", PICTURES | {"a.json": json.dumps(index)}))
    reasons = {each.path.rpartition("/")[2]: (each.reason, each.bad) for each in report.skipped if "#" in each.path}
    assert report.used == 2 * COUNT - 2
    assert reasons == {
        **dict.fromkeys(["3.png#3", "3.png#4", "3.png#7"], ("its box is empty", True)),
        "3.png#5": ("most of its box is outside the picture", True),
        "3.png#6": ("its box lacks four numbers, or its category is not among those that have a name", True),
        "3.png#8": ("its box is around a crowd", False),
        **dict.fromkeys(
            ["5.png#1", "5.png#2"], ("its objects were marked in a picture of 80x80, but it is 80x120", True)
        ),
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": json.dumps(coco())[:-40]}, "a.json cannot be used: it is damaged"),
        ({"a.json": json.dumps(coco()), "b.json": json.dumps(coco(scale=2))}, "a.json gives .* other boxes"),
        (each("other/{}.png", lambda n: picture(n + 20)) | each("boxes/{}.xml", voc), "could be about"),
        (each("labels/{}.txt", yolo) | {"a.names": NAMES, "b.names": "x\ny\nz"}, "gives the classes other names"),
        (each("labels/n{}.txt", yolo), "No picture was found for .*n0.txt"),
        (each("images/{}.txt", "A photo of {} cats".format), "No picture in .* has an object"),
        (each("images/{}.txt", lambda _: "0 30 20 14 12"), "outside the picture"),
    ],
    ids=["cut-short", "two-versions", "two-pictures", "two-lists", "other-names", "captions", "yolo-in-pixels"],
)
def test_boxes_that_cannot_be_trusted_stop_the_reading_with_their_cause(tmp_path, files, message):
    with pytest.raises(WganError, match=message):
        read(layouts.write(tmp_path / "set", PICTURES | files))


def test_the_boxes_of_a_missing_picture_do_not_go_to_its_namesake_in_another_split(tmp_path):
    files = {name: content for name, content in LAYOUTS["yolo-names-restart"].items() if name != "images/val/2.png"}
    del files["labels/train/2.txt"]
    report, found = read(layouts.write(tmp_path / "set", files))
    assert list(map(shown, found["images"])) == found["labels"].tolist()
    assert "1 sets of boxes have no picture" in report.unused_indexes[0]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("drawn_upright", [True, False])
def test_boxes_follow_the_pictures_rotation(orientation, drawn_upright):
    undo = {2: np.fliplr, 3: lambda a: np.rot90(a, 2), 4: np.flipud, 5: lambda a: a.swapaxes(0, 1), 6: np.rot90}
    undo |= {1: np.asarray, 7: lambda a: np.rot90(a, 2).swapaxes(0, 1), 8: lambda a: np.rot90(a, -1)}
    stored, exif = undo[orientation](picture(0)), Image.Exif()
    exif[0x0112] = orientation
    seen = stored if orientation >= 5 and not drawn_upright else picture(0)
    ys, xs = np.nonzero((seen == COLOURS["cat"]).all(axis=2))
    cut = Objects(seen.shape[1::-1], [Box(xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)])
    shape = Shape(height=16, width=16, channels=3)
    [(_, _, found)] = decoding.decode_all(made.encoded(stored, exif=exif), shape, decoding.Options(), cut)
    [(_, _, upright)] = decoding.decode_all(
        picture(0), shape, decoding.Options(), Objects((120, 80), [Box(4, 6, 24, 20)])
    )
    assert shown(found.pixels) == "cat"
    assert np.array_equal(found.pixels, upright.pixels)


@settings(max_examples=60)
@given(st.integers(0, 110), st.integers(0, 70), st.integers(2, 50), st.integers(2, 50), st.sampled_from([8, 32, 200]))
def test_a_crop_holds_all_of_an_object_that_fits_and_is_at_most_twice_enlarged(left, top, width, height, side):
    pixels = np.zeros((HEIGHT, WIDTH, 1), np.uint8)
    pixels[top : top + height, left : left + width] = 255
    cut = Objects((WIDTH, HEIGHT), [Box(left, top, min(WIDTH, left + width), min(HEIGHT, top + height))])
    [(_, _, found)] = decoding.decode_all(
        pixels, Shape(height=side, width=side, channels=1), decoding.Options("stretch"), cut
    )
    area = found.source_height * found.source_width
    assert found.pixels.mean() * area == pytest.approx(float(pixels.sum()), rel=0.15, abs=600)
    assert found.source_height >= min(HEIGHT, side / 2)


def test_a_picture_is_decoded_once_and_again_only_when_its_boxes_change(tmp_path, monkeypatch):
    source, opened, open_pages = layouts.write(tmp_path / "set", LAYOUTS["voc"]), [], decoding.open_pages
    monkeypatch.setattr(decoding, "open_pages", lambda content: opened.append(content) or open_pages(content))
    data = made.settings(source, size=16, channels=3, regions="objects")

    def fingerprint():
        entries = listing.list_collection(data, str(tmp_path / "hashes"))
        with made.without_beam():
            assert len(gathering.gather(entries, data, str(tmp_path / "cache")).used) == 2 * COUNT
        return listing.fingerprint(entries, data)

    first = fingerprint()
    assert (fingerprint(), len(opened)) == (first, COUNT)
    (tmp_path / "set/Annotations/3.xml").write_text(voc(3).replace("<xmin>7<", "<xmin>9<"))
    assert (fingerprint() != first, len(opened)) == (True, COUNT + 1)


@pytest.mark.parametrize("files", [LAYOUTS["voc"], PICTURES | MASKS["suffix"]], ids=["boxes", "masks"])
def test_init_offers_the_objects_and_says_what_a_crop_cuts_off(tmp_path, files):
    source = layouts.write(tmp_path / "set", files)
    cut, offer = layouts.offers(source, "data.size=32")
    assert "cuts off 33% of an image" in cut
    chosen, report = layouts.init(source, *layouts.options(offer))
    assert (chosen["data.regions"], report.used) == ("objects", 2 * COUNT)


def test_whole_pictures_take_the_one_category_of_their_boxes(tmp_path):
    files = {}
    for split, numbers in (("train", range(60)), ("valid", range(60, 90))):
        index = coco(numbers, "{}.jpg".format)
        index["annotations"] = index["annotations"][::2]
        files |= {f"{split}/{number}.jpg": layouts.photos(1, seed=number)[0] for number in numbers}
        files[f"{split}/_annotations.coco.json"] = json.dumps(index)
    source = layouts.write(tmp_path / "set", files)
    chosen, report = layouts.init(source)
    assert report.labels == layouts.inspect(source).labels == layouts.evenly(KINDS, 30)
    assert (chosen["data.conditional"], report.held_out) == (True, 30)


@pytest.mark.parametrize("wrong", [["data.regions=4"], ["data.regions=boxes"], ["data.empty_label=good"]])
def test_a_wrong_setting_for_regions_names_the_right_ones(wrong):
    with pytest.raises(SettingsError, match="objects"):
        layouts.settings("a", *wrong)


ORPHANS = {
    "coco": each("b/{}.png", picture)
    | {"a/0.png": picture(30), "b/20.png": picture(20) // 2}
    | {"x.json": json.dumps(coco([*range(COUNT), 20], lambda n: f"{'ab'[n < 20]}/{n}.png"))},
    "mask": each("images/cat_{}.png", picture)
    | {"images/dog_20.png": picture(20) // 2}
    | each("masks/cat_{}.png", mask)
    | {"masks/dog_3.png": mask(9)},
}


@pytest.mark.parametrize("layout", ORPHANS)
def test_the_objects_of_a_deleted_picture_go_to_no_other(tmp_path, layout):
    _, found = read(layouts.write(tmp_path / "set", ORPHANS[layout]), "data.masks=masks")
    assert Counter(map(shown, found["images"])) == layouts.evenly(KINDS, 8)


def test_words_in_the_path_above_the_source_do_not_count(tmp_path):
    _, found = read(layouts.write(tmp_path / "val/set", LAYOUTS["yolo-names-restart"]))
    assert Counter(map(shown, found["images"])) == layouts.evenly(KINDS, 8)


def test_two_sources_may_lead_into_one_archive(tmp_path):
    source = layouts.write(tmp_path / "set.zip", LAYOUTS["yolo-names-restart"])
    chosen = [f"data.source={source}/images/train", f"data.holdout={source}/images/val"]
    assert read(source, *chosen)[0].labels == layouts.evenly(KINDS, 8)


def test_a_picture_whose_boxes_cannot_be_read_or_that_is_all_object_is_no_background(tmp_path):
    files = LAYOUTS["yolo"] | {"labels/3.txt": "cat,0.2,0.2,0.1,0.1", "images/20.png": picture(20)}
    files |= {"images/21.png": picture(21), "masks/21.png": np.full((HEIGHT, WIDTH), 255, np.uint8)}
    files |= each("masks/{}.png", mask, range(3))
    report, found = read(layouts.write(tmp_path / "set", files), "data.empty_label=good", "data.masks=masks")
    assert [path.rpartition("/")[2] for path in found["paths"][found["labels"] == "good"]] == ["20.png#1"]
    assert [each.path.rpartition("/")[2] for each in report.skipped if each.bad] == ["3.png#1"]


def test_excluded_masks_mark_nothing_and_a_level_or_a_pattern_labels_the_boxes(tmp_path):
    files = PICTURES | MASKS["suffix"] | each("old/{}_mask.png", lambda number: mask(number)[::-1])
    source = layouts.write(tmp_path / "masked", files)
    assert read(source, "data.masks=*_mask.png", "data.exclude=old")[0].used == 2 * COUNT
    source = layouts.write(tmp_path / "boxed", LAYOUTS["voc"])
    assert read(source, "data.labels=boxes", "data.label_level=-1")[0].labels == {"JPEGImages": 2 * COUNT}
    assert read(source, r"data.label_pattern=\.(\w+)$")[0].labels == {"png": 2 * COUNT}


def test_a_sample_decodes_a_picture_once_for_all_of_its_picked_objects(tmp_path, monkeypatch):
    source, opened, open_pages = layouts.write(tmp_path / "set", LAYOUTS["voc"]), [], decoding.open_pages
    options = {"size": 16, "channels": 3, "regions": "objects"}
    data, expected = made.settings(source, **options), made.Taken(source, **options).found
    sample = sampling.pick(sampling.list_rows(data), data, 2 * COUNT)
    monkeypatch.setattr(decoding, "open_pages", lambda content: opened.append(content) or open_pages(content))
    assert {image.pixels.tobytes(): row.label for image, row in sample.decoded(data.shape)} == expected
    assert len(opened) == COUNT
