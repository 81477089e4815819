"""Which part of an upright picture each of its objects or tiles takes."""

from collections.abc import Iterator

from wgan.components.images.formats import boxes
from wgan.components.images.formats.base import NoImagesError
from wgan.components.images.formats.boxes import Box, Objects
from wgan.components.images.formats.content import UnreadableError
from wgan.schemas.records.ingest import CROWD
from wgan.schemas.shape import Shape

MARGIN = 0.15  # On each side, as a share of the box.
MAX_ENLARGEMENT = 2  # A smaller object gets more of its surroundings, rather than more blur.
ASPECT_TOLERANCE = 0.02

Window = tuple[int, int, int, int]  # Left, top, right and bottom.
Skip = UnreadableError | NoImagesError


def tiles(size: tuple[int, int], tile: tuple[int, int]) -> Iterator[Window | Skip]:
    """Yields a grid, row by row. `size` is a width and a height, and `tile` is as data.regions gives it."""
    (width, height), (rows, columns) = size, tile
    if width < columns or height < rows:
        yield UnreadableError(f"at {height}x{width} it is smaller than a tile of data.regions")
    for top in range(0, height - rows + 1, rows):
        for left in range(0, width - columns + 1, columns):
            yield left, top, left + columns, top + rows


def around(objects: Objects, size: tuple[int, int], orientation: int, shape: Shape | None) -> Iterator[Window | Skip]:
    """Yields a window for each box. `orientation` is that of the picture's EXIF.

    Tools draw boxes on the upright picture. Those whose size is that of the stored one are turned with it.
    """
    frame = size if objects.size == boxes.PIXELS else objects.size
    is_upright = frame == boxes.SHARES or _have_one_aspect(frame, size)
    is_stored = not is_upright and orientation >= 5 and _have_one_aspect(frame[::-1], size)
    for box in objects.boxes:
        if box.problem:
            yield NoImagesError(box.problem) if box.problem == CROWD else UnreadableError(box.problem)
        elif not (is_upright or is_stored):
            sizes = f"{frame[1]}x{frame[0]}, but it is {size[1]}x{size[0]}"
            yield UnreadableError(f"its objects were marked in a picture of {sizes}")
        else:
            yield _window(_in_pixels(box, frame, size, orientation if is_stored else 1), size, shape)


def _have_one_aspect(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) <= ASPECT_TOLERANCE


def _in_pixels(box: Box, frame: tuple[int, int], size: tuple[int, int], orientation: int) -> Box:
    xs, ys = (box.left / frame[0], box.right / frame[0]), (box.top / frame[1], box.bottom / frame[1])
    if orientation >= 5:
        xs, ys = ys, xs
    if orientation in (6, 7):
        xs = (1 - xs[1], 1 - xs[0])
    if orientation in (7, 8):
        ys = (1 - ys[1], 1 - ys[0])
    return Box(xs[0] * size[0], ys[0] * size[1], xs[1] * size[0], ys[1] * size[1])


def _window(box: Box, size: tuple[int, int], shape: Shape | None) -> Window | Skip:
    """The window has the shape's proportions, as far as the picture allows, and is moved to lie inside the picture."""
    left, top, right, bottom = max(box.left, 0), max(box.top, 0), min(box.right, size[0]), min(box.bottom, size[1])
    width, height = max(0, right - left), max(0, bottom - top)
    if 2 * width * height < (box.right - box.left) * (box.bottom - box.top):
        return UnreadableError("most of its box is outside the picture")
    if min(width, height) < 1:
        return UnreadableError("its box is empty, or under a pixel wide")
    columns, rows = (shape.width, shape.height) if shape else (1, 1)
    scale = max((1 + 2 * MARGIN) * max(width / columns, height / rows), 1 / MAX_ENLARGEMENT)

    def span(middle: float, length: float, limit: int) -> tuple[int, int]:
        whole = min(limit, round(length))
        start = min(max(0, round(middle - whole / 2)), limit - whole)
        return start, start + whole

    across = span((left + right) / 2, scale * columns, size[0])
    down = span((top + bottom) / 2, scale * rows, size[1])
    return across[0], down[0], across[1], down[1]
