"""How the time to read objects grows with the number of boxes, in each format.

    python benchmarks/boxes.py [SMALL LARGE]

Each picture has ten boxes. It times `inspect` on a new root, which chooses the reading, decodes, crops and splits.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from wgan import pipeline

WIDTH, HEIGHT, SIDE = 400, 160, 50
CORNERS = [(15 + 80 * column, 15 + 80 * row) for row in range(2) for column in range(5)]


def write_pictures(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    folder.mkdir(parents=True)
    for number in range(count):
        coarse = Image.fromarray(random.integers(256, size=(HEIGHT // 12, WIDTH // 12, 3), dtype=np.uint8))
        coarse.resize((WIDTH, HEIGHT)).save(folder / f"{number}.jpg")


def write_coco(folder: Path, count: int) -> None:
    index = {
        "categories": [{"id": 0, "name": "thing"}],
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": WIDTH, "height": HEIGHT} for n in range(count)],
        "annotations": [
            {"image_id": n, "category_id": 0, "bbox": [x, y, SIDE, SIDE]} for n in range(count) for x, y in CORNERS
        ],
    }
    (folder / "instances.json").write_text(json.dumps(index))


def write_yolo(folder: Path, count: int) -> None:
    sides = f"{SIDE / WIDTH} {SIDE / HEIGHT}"
    text = "".join(f"0 {(x + SIDE / 2) / WIDTH} {(y + SIDE / 2) / HEIGHT} {sides}\n" for x, y in CORNERS)
    for number in range(count):
        (folder / f"{number}.txt").write_text(text)


def write_voc(folder: Path, count: int) -> None:
    boxes = (f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + SIDE}</xmax><ymax>{y + SIDE}</ymax>" for x, y in CORNERS)
    objects = "".join(f"<object><name>thing</name><bndbox>{box}</bndbox></object>" for box in boxes)
    for number in range(count):
        (folder / f"{number}.xml").write_text(f"<annotation>{objects}</annotation>")


def seconds(source: Path, boxes: int, *overrides: str) -> float:
    chosen = [f"data.source={source}", f"root={source}.runs", "data.regions=objects", "data.size=32", *overrides]
    began = time.perf_counter()
    report = pipeline.inspect(pipeline.load_settings(None, chosen, default_file=False))
    if report.used != boxes:
        raise SystemExit(f"Only {report.used:,} of {boxes:,} boxes gave an image.")
    return time.perf_counter() - began


def main(small: int = 10_000, large: int = 100_000) -> None:
    writers = {"COCO": write_coco, "YOLO": write_yolo, "VOC": write_voc}
    with tempfile.TemporaryDirectory() as scratch:
        sources = {boxes: Path(scratch, str(boxes)) for boxes in (100, small, large)}  # The first pays for imports.
        for boxes, source in sources.items():
            write_pictures(source / "images", boxes // len(CORNERS))
            for name, write in writers.items():
                (source / name).mkdir()
                write(source / name, boxes // len(CORNERS))
        for name in writers:
            others = f"data.exclude=[{', '.join(writers.keys() - {name})}]"
            _, few, many = (seconds(source, boxes, others) for boxes, source in sources.items())
            print(f"{name}: {few:.1f} s for {small:,} boxes, {many:.1f} s for {large:,}: {many / few:.1f} times")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
