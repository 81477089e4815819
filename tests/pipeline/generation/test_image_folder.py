import json
import multiprocessing
import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import made
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from wgan.pipeline.generation import image_folder
from wgan.pipeline.generation.image_folder import Row
from wgan.runtime.errors import SettingsError

AWKWARD = ["..", "/etc", "a/b", "a\\b", ".hidden", "Cat", "cat", "train", "007", 'a,"b"\nc', "metadata.csv", "é" * 300]
AWKWARD += ["=1+1", "@SUM(A1)", "a\u2028b"]
LABELS = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=1, unique=True)


def draw(rows):
    return (made.pictures(1, seed=[row.seed, row.version or 0, *row.label.encode()])[0] for row in rows)


def write(folder, labels, seeds=(3,), version=2, draw=draw, labelled=True):
    folders = image_folder.folder_names(labels)
    rows = [Row(f"{folders[label]}/{seed:08d}.png", label, seed, version) for label in labels for seed in seeds]
    image_folder.write(str(folder), rows, draw, "\n## A call\n" if labelled else None)
    return list(draw(rows))


def table(folder):
    return [json.loads(line) for line in Path(folder, "metadata.jsonl").read_text().splitlines()]


def assert_a_row_for_every_image(folder, count):
    images = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.png"))
    assert (sorted(row["file_name"] for row in table(folder)), len(images)) == (images, count)


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*") if path.is_file()}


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
        for row, image in zip(rows, images, strict=True):
            np.testing.assert_array_equal(Image.open(out / row["file_name"]), image[..., 0])


def test_a_label_that_a_spreadsheet_would_run_is_in_no_csv_and_reads_back_exactly(tmp_path):
    labels = ["=1+1", "-2", "007", "NA"]
    images = write(tmp_path, labels)
    assert {path.name for path in tmp_path.iterdir() if path.is_file()} == {"metadata.jsonl", "README.md"}
    assert made.Taken(tmp_path).found == made.expected(images, labels)


def test_an_ordinary_label_names_its_folder(tmp_path):
    write(tmp_path, ["Ankle boot", "7", "猫"])
    assert table(tmp_path) == [
        {"file_name": f"{label}/00000003.png", "label": label, "seed": 3, "version": 2}
        for label in ("Ankle boot", "7", "猫")
    ]


def test_a_second_call_keeps_the_rows_of_the_files_that_remain(tmp_path):
    write(tmp_path, ["cat"], seeds=(0, 1, 2), version=1)
    (tmp_path / "cat/00000000.png").unlink()
    write(tmp_path, ["cat"], seeds=(2, 3), version=1)
    write(tmp_path, ["cat"], seeds=(4,), version=2)
    assert [(row["seed"], row["version"]) for row in table(tmp_path)] == [(1, 1), (2, 1), (3, 1), (4, 2)]


def test_the_images_of_another_version_are_not_replaced_and_nothing_is_added(tmp_path):
    write(tmp_path, ["cat"], seeds=(5,), version=1)
    before = contents(tmp_path)
    with pytest.raises(SettingsError, match=r"00000005\.png exists"):
        write(tmp_path, ["cat"], seeds=(4, 5), version=2)
    assert contents(tmp_path) == before


def test_two_calls_at_once_leave_a_row_for_every_image(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda first: write(tmp_path, ["cat", "dog"], range(first, first + 40)), (0, 40)))
    assert_a_row_for_every_image(tmp_path, 160)


def draw_five_and(then):
    def drawing(rows):
        yield from draw(rows[:5])
        if rows[5:]:
            then()

    return drawing


def test_an_interrupt_leaves_a_row_for_every_image(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, ["cat", "dog"], range(4), draw=draw_five_and(lambda: signal.raise_signal(signal.SIGINT)))
    assert_a_row_for_every_image(tmp_path, 5)


def test_a_kill_leaves_a_row_for_every_image_and_the_same_call_completes_the_folder(tmp_path):
    options = {"draw": draw_five_and(lambda: os.kill(os.getpid(), signal.SIGKILL))}
    process = multiprocessing.get_context("fork").Process(
        None, write, None, (tmp_path, ["cat", "dog"], range(4)), options
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert_a_row_for_every_image(tmp_path, 5)
    write(tmp_path, ["cat", "dog"], range(4))
    assert_a_row_for_every_image(tmp_path, 8)


@pytest.mark.parametrize(
    ("name", "content"),
    [("metadata.csv", "file_name,text\n"), ("metadata.jsonl", '{"file_name": "a"}\n'), ("metadata.jsonl", "[]\n")],
)
def test_a_table_of_another_kind_is_left_alone(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(SettingsError, match="name another folder"):
        write(tmp_path, ["cat"])
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


def test_images_without_rows_are_not_added_to_a_labelled_folder(tmp_path):
    write(tmp_path, ["cat"])
    with pytest.raises(SettingsError, match="would have no rows"):
        write(tmp_path, ["dog"], labelled=False)
    assert_a_row_for_every_image(tmp_path, 1)
