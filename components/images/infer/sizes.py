"""Finds smaller copies: files that pair off with others by name, and show the same picture at a smaller size."""

from collections.abc import Callable

import numpy as np

from wgan.components.images.manifest import Row
from wgan.components.images.select.masks import Family
from wgan.components.images.select.namesakes import Names

EXAMINED = 24  # Pictures, each with its namesakes.
MAX_SIZES = 12
MIN_FOUND = 3
SAME_AREA = 1.2  # Copies for super-resolution are often cropped by a few pixels.
MAX_LEVELS, MAX_SHARE = 8, 0.25  # The mean difference of two copies: in levels, and as a share of their contrast.

Look = Callable[[list[Row]], dict[Row, np.ndarray]]


def find(by_name: Names, look_at: Look) -> list[Family]:
    """Returns the fewest patterns that leave each of the examined pictures only its largest file."""
    rows = by_name.rows
    seeds = np.random.default_rng(0).permutation(len(rows))[:EXAMINED].tolist()
    near = {seed: [other for other, _ in by_name.namesakes(seed, MAX_SIZES)] for seed in seeds}
    if sum(map(bool, near.values())) < MIN_FOUND:
        return []
    pixels = look_at([rows[place] for place in sorted({*seeds, *(other for each in near.values() for other in each)})])
    best_of: dict[int, int] = {}  # For each examined file, the one to take of its picture.
    with_smaller = 0
    for seed in (seed for seed in seeds if rows[seed] in pixels):
        copies = [seed, *(other for other in near[seed] if _are_one_picture(rows[seed], rows[other], pixels))]
        areas = {place: rows[place].source_height * rows[place].source_width for place in copies}
        largest = [place for place in copies if SAME_AREA * areas[place] > max(areas.values())]
        best_of |= dict.fromkeys(copies, max(largest, key=by_name.paths.__getitem__))
        with_smaller += len(largest) < len(copies)
    if with_smaller < MIN_FOUND:
        return []

    best, found = set(best_of.values()), []
    copies_left, excluded = best_of.keys() - best, set[int]()
    for pattern, members in sorted(by_name.families.items(), key=lambda family: (-len(family[1]), len(family[0]))):
        if best.isdisjoint(members) and (covered := copies_left.intersection(members)):
            copies_left -= covered
            copy, original = ("/".join(by_name.paths[each]) for each in (min(covered), best_of[min(covered)]))
            example = f"{copy} is a copy of {original}"
            is_certain = _pair_off(by_name, set(members) - excluded, excluded | set(members))
            excluded.update(members)
            found.append(
                Family(pattern, [rows[place] for place in members], "copies in other sizes", example, is_certain)
            )
    return found


def _pair_off(by_name: Names, places: set[int], excluded: set[int]) -> bool:
    """Whether each file has a namesake of its own that stays. If not, some picture has no other size."""
    staying = ((other for other, _ in by_name.namesakes(place, MAX_SIZES) if other not in excluded) for place in places)
    return len({next(each, None) for each in staying} - {None}) == len(places)


def _are_one_picture(a: Row, b: Row, pixels: dict[Row, np.ndarray]) -> bool:
    if b not in pixels or abs(a.source_height * b.source_width / (a.source_width * b.source_height) - 1) > 0.05:
        return False
    first, second = (pixels[row].reshape(16, 4, 16, 4, -1).mean(axis=(1, 3)) for row in (a, b))  # From 64x64.
    difference = np.abs(first - second).mean()
    return bool(difference < min(MAX_LEVELS, MAX_SHARE * first.std(axis=(0, 1)).mean()))
