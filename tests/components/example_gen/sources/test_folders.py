import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgan.components.example_gen import folders


def classes(paths, **options):
    contents = {}
    for path in paths:
        *folder, name = path.split("/")
        contents.setdefault(tuple(folder), []).append(name)
    found = folders.classes(contents, **options)
    return [found[tuple(path.split("/")[:-1])] for path in paths]


CLASS_NAMES = st.one_of(
    st.lists(
        st.sampled_from(["cat", "dog", "n0144", "st. bernard", "bullet_train", "test_tube", "猫", "001.ak47"]),
        min_size=2,
        max_size=4,
        unique=True,
    ),
    st.sampled_from([["0", "1", "2"], ["00000", "00001"], ["bus", "train"], ["valid", "invalid"], ["a", "b", "c"]]),
)
SPLITS = st.sampled_from(
    [
        [""],
        ["train"],
        ["train", "test"],
        ["train", "held_out"],
        ["train2017", "val2017"],
        ["seg_train", "seg_test"],
        ["Training", "Validation"],
        ["Training", "PublicTest", "PrivateTest"],
    ]
)
SHARDS = st.sampled_from([[""], ["part-1", "part-2"], ["shard_000", "shard_001"]])
WRAPPING = st.sampled_from(["", "images", "my set/v2"])


@given(CLASS_NAMES, SPLITS, SHARDS, WRAPPING, WRAPPING, st.booleans(), st.randoms())
def test_splits_shards_and_shared_folders_never_change_a_class(names, splits, shards, top, inner, split_first, random):
    pairs = [
        (
            "/".join(filter(None, [top, *(split, name)[:: 1 if split_first else -1], shard, inner, f"{number}.png"])),
            name,
        )
        for name in names
        for split in splits
        for shard in shards
        for number in range(2)
    ]
    random.shuffle(pairs)
    assert classes([path for path, _ in pairs]) == [name for _, name in pairs]


@given(SPLITS, SHARDS, WRAPPING, WRAPPING)
def test_splits_shards_and_shared_folders_alone_give_no_class(splits, shards, top, inner):
    paths = ["/".join(filter(None, [top, split, shard, inner, "1.png"])) for split in splits for shard in shards]
    assert set(classes(paths)) == {""}


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"{n // 4:05}/img{n:08}.png",
        lambda n: f"{n // 4 * 4:05}/{n:05}.png",
        lambda n: f"{n // 4:03}/{n}.png",
        lambda n: f"{n // 4 * 1000}/{n}.png",
        lambda n: f"{n % 3:02x}/{n % 3:02x}{n:030x}.jpg",
    ],
    ids=["StyleGAN", "FFHQ", "padded", "thousands", "hashes"],
)
def test_numbered_shards_are_no_classes(name):
    assert set(classes([name(number) for number in range(10)])) == {""}


@pytest.mark.parametrize(
    ("paths", "wanted"),
    [
        ("0/0.png 0/1.png 1/2.png 1/3.png", "0 0 1 1"),
        ("001/1.png 002/2.png", "001 002"),
        ("cat/1.png pets/dog/2.png", "cat dog"),
        ("dog/dog/1.png dog/cat/2.png", "dog cat"),
        ("2023/cat/1.png 2024/cat/2.png 2025/dog/3.png", "cat cat dog"),
        ("cat/images/1.png dog/2.png", "cat dog"),
        ("train/train/1.png train/bus/2.png test/train/3.png test/bus/4.png", "train bus train bus"),
    ],
)
def test_a_parent_folder_that_is_a_class_stays_one(paths, wanted):
    assert classes(paths.split()) == wanted.split()


@pytest.mark.parametrize(
    ("paths", "wanted"),
    [
        ("trainA/1.png trainB/1.png testA/1.png testB/1.png", "A B A B"),
        ("cats_train/1.png dogs_train/1.png cats_val/1.png dogs_val/1.png", "cats dogs cats dogs"),
        ("flu/images/1.png flu/masks/1.png well/images/1.png well/masks/1.png", "flu masks well masks"),
        ("images/1.png drawings/1.png", "images drawings"),
    ],
)
def test_a_class_shows_through_the_names_of_splits_and_of_images_beside_masks(paths, wanted):
    assert classes(paths.split()) == wanted.split()


@pytest.mark.parametrize(
    ("stems", "wanted"),
    [
        ("bus train car", "bus train car"),
        ("class_0 class_1", "class_0 class_1"),
        ("cat_train dog_train cat_test dog_test", "cat dog cat dog"),
        ("train-00000-of-00002-ab12 train-00001-of-00002-ff3c", ""),
        ("part-00000-c9f1.snappy part-00001-07ab.snappy", ""),
        ("images masks", ""),
        ("0 1", ""),
    ],
)
def test_files_of_many_images_are_classes_unless_they_are_parts(stems, wanted):
    assert list(folders.file_classes(stems.split()).values()) == wanted.split()


def test_a_split_is_found_whatever_hash_follows_its_number():
    train, test = "train-00000-of-00001-ab12.parquet", "test-00000-of-00001-ff3c.parquet"
    assert folders.splits([train, test]) == {train: True, test: False}


def test_numbers_that_start_afresh_in_each_class_are_shards():
    assert classes(["cat/000/1.png", "cat/001/1.png", "dog/000/1.png"]) == ["cat", "cat", "dog"]
    ids = ["gallery/001/1.png", "gallery/002/1.png", "query/001/1.png"]
    assert classes(ids) == ["001", "002", "001"]
    signs = [f"{top}{number:05}/0.png" for top in ("", "extra/") for number in (0, 1)]
    assert classes(signs) == ["00000", "00001"] * 2


def test_the_only_folder_is_a_class_only_for_a_conditional_model():
    assert classes(["cat/1.png"]) == classes(["train/images/1.png"], keep_single=True) == [""]
    assert classes(["cat/1.png"], keep_single=True) == ["cat"]
