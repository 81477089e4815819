"""What makes two images the same picture: their likeness on a grid of 16x16 cells, once they are equally bright.

Twins are found by grey thumbnails, which can be stored and searched among millions. They differ by compression,
exposure, mirroring, a shift or a crop. A generator's likeness differs by more, so it takes a fuller `description`.
"""

import functools
import hashlib
import math

import numpy as np

from wgan.trainer import bitmaps

SIDE = 16
THUMBNAIL_BYTES = SIDE * SIDE
MAX_LEVELS = 4.0  # Root-mean-square difference. Saving a small image as a JPEG again moves it by 1 to 3.
MAX_GAIN = 3.0  # How many times as bright an image can be as its twin.
MIN_BRIGHTNESS = 16.0  # A darker image is mostly noise, which must not be amplified.
CANDIDATES = 64  # For each thumbnail, and as many for its mirror image.
ALIGNED = 3  # How many of those candidates are aligned with it at a time.
# The largest shift down and right, in thumbnail pixels, and the largest change of scale.
MAX_MOVE = np.array([1.25, 1.25, 0.15], np.float32)
ALIGNED_SLACK = 1.5  # Aligning two thumbnails resamples them, which leaves a difference of its own.
SPACING_SHARE = 0.25  # An aligned twin must be within this share of the distance to the last candidate.
EXACT_SEARCH_COUNT = 30_000  # With more thumbnails than this, the search becomes approximate, so that it stays fast.
MAX_ROUGHNESS = 9.0
BLUR = 0.8  # In a thumbnail's pixels.
COLOUR_WEIGHT = 2.5  # Against brightness. Of those tried on clothing, it told likenesses from other photos best.
FAINT_EDGE = 0.02  # As a share of the brightness. Fainter ones are noise.
FAINT_PATTERN = 0.1  # Likewise, for the contrast between an image's cells.
_AXIS = np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2
_BLOCK = 512
_NORMAL_BRIGHTNESS = 128

NEAR_HASHES, DIRECTIONS = 16, 64  # How many hashes an image has, and how many directions each of them has.
_HASHED_SIDE = 8  # The thumbnails are halved first, which averages out much of the noise of compression.
_HASHED_BLOCK = 4096


def shrink(images: np.ndarray, height: int, width: int) -> np.ndarray:
    """uint8 [N, H, W, C] to uint8 [N, height, width, C], each pixel the mean of the area that it covers."""
    if images.shape[1:3] == (height, width):
        return images
    small = _cell_means(np.moveaxis(images, 3, 1).astype(np.float32, order="C"), height, width)
    return np.moveaxis(np.rint(small), 1, 3).astype(np.uint8)


def size_within(images: np.ndarray, side: int) -> tuple[int, int]:
    """Returns the height and width of images [N, H, W, C], reduced if need be so that neither is over `side`."""
    _, height, width, _ = images.shape
    scale = min(1.0, side / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def description(images: np.ndarray) -> np.ndarray:
    """uint8 [N, H, W, C] to float32 [N, h, w, C + 2]: each cell's colour, and how strong its edges are each way.

    Both are patterns, with their mean taken away and their contrast made equal. So neither depends on exposure, a
    blurred image keeps them, and a faint shape on an even surface weighs as much as a bold one.
    """
    planes = np.moveaxis(images, 3, 1).astype(np.float32, order="C")
    planes /= _brightness(planes.reshape(len(planes), -1))[..., None, None]
    grey, cells = planes.mean(axis=1, keepdims=True), size_within(images, SIDE)
    colours, greys = _cell_means(planes, *cells), _cell_means(grey, *cells)
    colours = (greys + COLOUR_WEIGHT * (colours - greys)) / math.sqrt(images.shape[3])
    padded = np.pad(grey, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")
    slopes = [padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1], padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]]
    edges = np.sqrt(_cell_means(np.abs(np.concatenate(slopes, axis=1)), *cells) + FAINT_EDGE)
    edges /= np.sqrt(2 * np.square(edges).mean(axis=(1, 2, 3), keepdims=True))
    patterns = colours - colours.mean(axis=(1, 2, 3), keepdims=True), edges - edges.mean(axis=(2, 3), keepdims=True)
    return np.moveaxis(np.concatenate([_at_equal_contrast(each) for each in patterns], axis=1), 1, 3)


def thumbnails(images: np.ndarray) -> np.ndarray:
    """uint8 [N, H, W, C] to uint8 [N, THUMBNAIL_BYTES]."""
    small = shrink(bitmaps.on_grey(images), SIDE, SIDE)
    grey = small[..., 0] if small.shape[3] == 1 else np.rint(small @ np.array([0.299, 0.587, 0.114], np.float32))
    return grey.astype(np.uint8).reshape(-1, THUMBNAIL_BYTES)


def tolerance(collection: np.ndarray) -> float:
    """Returns how far apart near-duplicates may be: less in a collection whose images all look alike."""
    sample = collection[:: max(1, len(collection) // 2000)].astype(np.float32)
    return min(MAX_LEVELS, 0.1 * float(np.sqrt(sample.var(axis=0).mean())))


def mirrored(thumbnails: np.ndarray) -> np.ndarray:
    return thumbnails.reshape(-1, SIDE, SIDE)[:, :, ::-1].reshape(-1, THUMBNAIL_BYTES)


def twins(queries: np.ndarray, known: np.ndarray, levels: float) -> np.ndarray:
    """Returns, for each thumbnail, the index of its closest twin among the known ones, or -1."""
    rows, found = twin_pairs(queries, known, levels)
    result = np.full(len(queries), -1)
    rows, first = np.unique(rows, return_index=True)
    result[rows] = found[first]
    return result


def twin_pairs(queries: np.ndarray, known: np.ndarray, levels: float, every: bool = False) -> np.ndarray:
    """Returns [2, P]: the indexes of thumbnails and of their twins among the known ones, each one's closest first.

    A twin is within about `levels` of the thumbnail or of its mirror image, once the two are equally bright, and
    perhaps aligned. Among simple shapes, aligning makes distinct images alike too. So an aligned twin must also be much
    nearer than the other candidates are.

    Only the likeliest candidates are tested. With `every`, the next ones are too, for as long as twins turn up.
    """
    from scipy.spatial import KDTree

    if not len(queries) or not len(known):
        return np.empty((2, 0), int)
    coarse, halved = [], []
    for part in map(_normalised, np.split(known, range(_BLOCK, len(known), _BLOCK))):
        coarse.append(_coarse(part))
        halved.append(_halved(_inner(_blurred(part))).astype(np.float16))
    # A small move changes 4x4 means little, and a tree searches those 16 numbers in far less than linear time.
    tree, ranks = KDTree(np.concatenate(coarse), balanced_tree=False), np.arange(min(CANDIDATES, len(known))) + 1
    roughness = np.sqrt(len(known) / EXACT_SEARCH_COUNT).clip(1, MAX_ROUGHNESS)
    known_halved, pairs, distances = np.concatenate(halved), [], []
    for start in range(0, len(queries), _BLOCK):
        block = queries[start : start + _BLOCK]
        views = np.stack([block, mirrored(block)], axis=1).reshape(-1, THUMBNAIL_BYTES)
        normalised = _normalised(views)
        apart, near = tree.query(_coarse(normalised), ranks, eps=roughness, workers=-1)
        limit = np.full((len(views), 1), ALIGNED_SLACK * levels)
        if len(known) > CANDIDATES:
            # As a root mean square of the 16 means, in the thumbnail's own levels.
            spacing = apart[:, -1:] / 4 * _brightness(views) / _NORMAL_BRIGHTNESS
            limit = np.minimum(limit, SPACING_SHARE * spacing)
        near = np.take_along_axis(near, _likeliest(normalised, known_halved[near]), axis=1)
        rows = np.arange(len(views))
        for first in range(0, near.shape[1] if every else 1, ALIGNED):
            tested = near[rows, first : first + ALIGNED]
            ours, theirs = views[rows].repeat(tested.shape[1], axis=0), known[tested.ravel()]
            plain = _distance(ours, theirs).reshape(tested.shape)
            aligned = _aligned_distance(ours, theirs).reshape(tested.shape)
            is_twin = (plain <= levels) | (aligned <= limit[rows])
            pairs.append(np.stack([start + rows[is_twin.nonzero()[0]] // 2, tested[is_twin]]))
            distances.append(plain[is_twin])
            if not len(rows := rows[is_twin.any(axis=1)]):
                break
    return np.concatenate(pairs, axis=1)[:, np.argsort(np.concatenate(distances), kind="stable")]


def near_hash_scale(levels: float) -> int:
    """Returns the grid's scale for near-duplicates that may be `levels` apart. A cell is 2^scale grey levels wide."""
    return round(math.log2(16 * max(levels, 1 / 16)))


def near_hashes(thumbnails: np.ndarray, scale: int) -> np.ndarray:
    """Returns hashes [N, NEAR_HASHES] that recognise an image after it is saved again, but do not reveal what it shows.

    This is locality-sensitive hashing (Datar et al. 2004). A thumbnail is projected on 64 fixed directions, and each
    projection is rounded down to a cell of a coarse grid. Only a cryptographic hash of the 64 cells is kept.
    Compression seldom moves a projection into another cell, so of 16 such hashes a copy almost always shares one. All
    sums are exact, so every machine gets the same hashes.
    """
    directions, offsets = _grid()
    hashes = bytearray()
    for start in range(0, len(thumbnails), _HASHED_BLOCK):
        block = thumbnails[start : start + _HASHED_BLOCK].reshape(-1, _HASHED_SIDE, 2, _HASHED_SIDE, 2)
        sums = block.sum(axis=(2, 4), dtype=np.float64).reshape(len(block), -1)
        # Each sum is of 4 pixels, and each direction has the length 8.
        cells = np.floor(sums @ directions / (32 * 2**scale) + offsets).astype("<i2").reshape(-1, DIRECTIONS)
        for place, row in enumerate(cells):
            hashes += hashlib.blake2b(row.tobytes(), digest_size=8, salt=bytes([scale, place % NEAR_HASHES])).digest()
    return np.frombuffer(hashes, "<u8").reshape(-1, NEAR_HASHES)


@functools.cache
def _grid() -> tuple[np.ndarray, np.ndarray]:
    """Returns directions of +1 and -1, and each one's offset in cells. They are part of the stored format."""
    count = NEAR_HASHES * DIRECTIONS
    noise = np.frombuffer(hashlib.shake_256(b"wgan near hashes").digest(count * (_HASHED_SIDE**2 + 1)), np.uint8)
    noise = noise.reshape(-1, count)
    return np.where(noise[1:] < 128, -1.0, 1.0), noise[0] / 256


def _cell_means(planes: np.ndarray, height: int, width: int) -> np.ndarray:
    def areas(size: int, target: int) -> np.ndarray:
        edges, cells = np.linspace(0, size, target + 1), np.arange(size)
        overlap = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
        return (overlap.clip(0) * target / size).astype(np.float32)

    return areas(planes.shape[2], height) @ planes @ areas(planes.shape[3], width).T


def _at_equal_contrast(planes: np.ndarray) -> np.ndarray:
    power = np.square(planes).mean(axis=(2, 3), keepdims=True).sum(axis=1, keepdims=True)
    return planes / np.sqrt(power + FAINT_PATTERN**2)


def _brightness(thumbnails: np.ndarray) -> np.ndarray:
    """Returns [N, 1]: the root mean square of each thumbnail's levels. A change of exposure multiplies it."""
    return np.maximum(_root_mean_square(thumbnails.astype(np.float32)), MIN_BRIGHTNESS)[:, None]


def _normalised(thumbnails: np.ndarray) -> np.ndarray:
    return thumbnails * (_NORMAL_BRIGHTNESS / _brightness(thumbnails))


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distance [N] within each pair, once both are equally bright. Each goes half of the way."""
    half_gain = np.sqrt((_brightness(second) / _brightness(first)).clip(1 / MAX_GAIN, MAX_GAIN))
    return _root_mean_square(first * half_gain - second / half_gain)


def _likeliest(thumbnails: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Ranks halved candidates [N, K, 49] by tangent distance (Simard et al. 1993), and returns their order [N, K].

    Tangent distance is the part of a difference that no small move or change of exposure explains.
    """
    ours = _blurred(thumbnails)
    difference, tangents = candidates - _halved(_inner(ours))[:, None], _halved(_tangents(ours))
    return np.argsort(_root_mean_square(difference - _fit(tangents, difference) @ tangents), axis=1)


def _aligned_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distance [N] within each pair, after the shift and the change of scale that fit best (Lucas and Kanade 1981).

    Each thumbnail goes half of the way, so that resampling blurs both alike.
    """
    first, second = _blurred(first), _blurred(second)
    ours, theirs, move = first, second, np.zeros((len(first), 3), np.float32)
    for _ in range(3):
        step = _fit(_tangents((ours + theirs) / 2), _inner(ours - theirs)[:, None])[:, 0, :3]
        move = (move + step).clip(-MAX_MOVE, MAX_MOVE)
        ours, theirs = _moved(first, -move / 2), _moved(second, move / 2)
    return _distance(_inner(ours), _inner(theirs))


def _tangents(planes: np.ndarray) -> np.ndarray:
    """For [N, 16, 16], how the inner pixels change with each of the three moves, and with the exposure: [N, 4, 196]."""
    down, right = np.gradient(planes, axis=(1, 2))
    return _inner(np.stack([down, right, down * _AXIS[:, None] + right * _AXIS, planes], axis=1))


def _fit(tangents: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """The changes [N, K, 4] that best explain differences [N, K, D], by least squares. A blank image does not move."""
    products = (tangents @ tangents.swapaxes(1, 2)).astype(np.float64) + np.eye(4)
    return np.linalg.solve(products, tangents @ differences.swapaxes(1, 2)).swapaxes(1, 2).astype(np.float32)


def _moved(planes: np.ndarray, move: np.ndarray) -> np.ndarray:
    """Resamples [N, 16, 16] bilinearly."""
    places = (_AXIS * (1 + move[:, 2, None, None]) + move[:, :2, None]).clip(_AXIS[0], _AXIS[-1])
    weights = (1 - np.abs(places[..., None] - _AXIS)).clip(0)
    return weights[:, 0] @ planes @ weights[:, 1].swapaxes(1, 2)


def _blurred(thumbnails: np.ndarray) -> np.ndarray:
    """Returns float32 [N, 16, 16], without the finest detail, which a move by a part of a pixel changes entirely."""
    weights = np.exp(-0.5 * np.square((_AXIS[:, None] - _AXIS) / BLUR))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ thumbnails.reshape(-1, SIDE, SIDE).astype(np.float32) @ weights.T


def _inner(planes: np.ndarray) -> np.ndarray:
    """Flattens [..., 16, 16] without the border, which a move fills with what the other image does not show."""
    return planes[..., 1:-1, 1:-1].reshape(*planes.shape[:-2], -1)


def _halved(inner: np.ndarray) -> np.ndarray:
    """[..., 196] to [..., 49]: the means of 2x2 inner pixels."""
    pairs = np.eye(SIDE // 2 - 1, dtype=np.float32).repeat(2, axis=0) / 2
    return (inner.reshape(-1, inner.shape[-1]) @ np.kron(pairs, pairs)).reshape(*inner.shape[:-1], -1)


def _root_mean_square(differences: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(differences).mean(axis=-1))


def _coarse(thumbnails: np.ndarray) -> np.ndarray:
    return thumbnails.reshape(-1, 4, SIDE // 4, 4, SIDE // 4).mean(axis=(2, 4), dtype=np.float32).reshape(-1, 16)
