"""Finds pictures that are the same but for compression, by comparing 16x16 grey thumbnails."""

import numpy as np

SIDE = 16
THUMBNAIL_BYTES = SIDE * SIDE
MOST_LEVELS = 4.0  # Root-mean-square difference. Saving a small picture as a JPEG again moves it by 1 to 3.
CANDIDATES = 4
_BLOCK = 8192


def shrink(images: np.ndarray, height: int, width: int) -> np.ndarray:
    """uint8 [N, H, W, C] to uint8 [N, height, width, C], each pixel the mean of the area that it covers."""

    def areas(size: int, target: int) -> np.ndarray:
        edges, cells = np.linspace(0, size, target + 1), np.arange(size)
        overlap = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
        return (overlap.clip(0) * target / size).astype(np.float32)

    if images.shape[1:3] == (height, width):
        return images
    planes = np.moveaxis(images, 3, 1).astype(np.float32, order="C")
    small = areas(images.shape[1], height) @ planes @ areas(images.shape[2], width).T
    return np.moveaxis(np.rint(small), 1, 3).astype(np.uint8)


def thumbnails(images: np.ndarray) -> np.ndarray:
    """uint8 [N, H, W, C] to uint8 [N, THUMBNAIL_BYTES]."""
    small = shrink(images, SIDE, SIDE)
    grey = small[..., 0] if small.shape[3] == 1 else np.rint(small @ np.array([0.299, 0.587, 0.114], np.float32))
    return grey.astype(np.uint8).reshape(-1, THUMBNAIL_BYTES)


def tolerance(collection: np.ndarray) -> float:
    """Returns how far apart near-duplicates may be: less in a collection whose images all look alike."""
    sample = collection[:: max(1, len(collection) // 2000)].astype(np.float32)
    return min(MOST_LEVELS, 0.1 * float(np.sqrt(sample.var(axis=0).mean())))


def twins(queries: np.ndarray, known: np.ndarray, levels: float) -> np.ndarray:
    """Returns, for each thumbnail, the index of a known one within `levels` of it, or -1."""
    from scipy.spatial import KDTree

    result = np.full(len(queries), -1)
    if not len(queries) or not len(known):
        return result
    # Compression noise mostly cancels in 4x4 means, and a tree searches those 16 numbers in far less than linear time.
    tree = KDTree(_coarse(known), balanced_tree=False)
    for start in range(0, len(queries), _BLOCK):
        block = queries[start : start + _BLOCK]
        _, near = tree.query(_coarse(block), CANDIDATES, distance_upper_bound=2 * levels + 1e-6, workers=-1)
        rows, ranks = np.nonzero(near < len(known))
        candidates = near[rows, ranks]
        close = np.square(block[rows].astype(np.float32) - known[candidates]).mean(axis=1) <= levels**2
        result[start + rows[close][::-1]] = candidates[close][::-1]  # Written last, the nearest stays.
    return result


def _coarse(thumbnails: np.ndarray) -> np.ndarray:
    return thumbnails.reshape(-1, 4, SIDE // 4, 4, SIDE // 4).mean(axis=(2, 4), dtype=np.float32).reshape(-1, 16)
