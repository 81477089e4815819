import csv
import tempfile
from pathlib import Path

import made
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from wgan.pipeline.generation import labelled_folder
from wgan.schemas.support.errors import SettingsError

AWKWARD = ["..", "/etc", "a/b", "a\\b", ".hidden", "Cat", "cat", "train", "007", 'a,"b"\nc', "metadata.csv", "é" * 300]
LABELS = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=1, unique=True)


def write(folder, labels, seeds=(3,), version=2):
    images = made.pictures(len(labels) * len(seeds), seed=seeds[0]).reshape(len(labels), len(seeds), 8, 8, 1)
    batches = [(label, np.array(seeds), each) for label, each in zip(labels, images, strict=True)]
    labelled_folder.write(str(folder), batches, labels, version)
    return images


def table(folder):
    with open(Path(folder, "metadata.csv"), newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@settings(max_examples=15)
@example(AWKWARD)
@given(LABELS)
def test_any_label_stays_text_and_stays_inside_the_folder(labels):
    with tempfile.TemporaryDirectory() as top:
        out = Path(top, "a", "out")
        images, rows = write(out, labels), table(out)
        assert [row["label"] for row in rows] == labels
        written = set(Path(top).rglob("*.png"))
        assert written == {out / row["file_name"] for row in rows}
        assert {path.parent.parent for path in written} == {out}
        assert len({str(path).casefold() for path in written}) == len(labels)
        for row, [image] in zip(rows, images, strict=True):
            np.testing.assert_array_equal(Image.open(out / row["file_name"]), image[..., 0])


def test_an_ordinary_label_names_its_folder(tmp_path):
    write(tmp_path, ["Ankle boot", "7", "猫"])
    assert (tmp_path / "metadata.csv").read_text().splitlines() == [
        '"file_name","label","seed","version"',
        '"Ankle boot/00000003.png","Ankle boot",3,2',
        '"7/00000003.png","7",3,2',
        '"猫/00000003.png","猫",3,2',
    ]


def test_a_second_call_keeps_the_rows_of_the_files_that_remain(tmp_path):
    write(tmp_path, ["cat"], seeds=(0, 1, 2), version=1)
    (tmp_path / "cat/00000000.png").unlink()
    write(tmp_path, ["cat"], seeds=(2, 3), version=2)
    assert [(row["seed"], row["version"]) for row in table(tmp_path)] == [("1", "1"), ("2", "2"), ("3", "2")]


def test_an_interrupt_leaves_a_table_of_the_files_that_were_written(tmp_path):
    def batches():
        yield "cat", np.array([5]), made.pictures(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        labelled_folder.write(str(tmp_path), batches(), ["cat", "dog"], None)
    assert table(tmp_path) == [{"file_name": "cat/00000005.png", "label": "cat", "seed": "5", "version": ""}]


def test_a_table_of_the_users_own_is_not_replaced(tmp_path):
    (tmp_path / "metadata.csv").write_text("file_name,text\n")
    with pytest.raises(SettingsError, match="name another folder"):
        write(tmp_path, ["cat"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["file_name,text\n"]
