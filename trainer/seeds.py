"""Turns a seed into a latent and a class. Every pushed model has this rule in its graph, so it must not change.

The numbers are those of TensorFlow's stateless generators on a CPU: Philox (Salmon et al. 2011), then Box and Muller's
transform. XLA gives those generators other numbers, and NumPy lacks them, so the rule is written out in arithmetic.
`xp` is numpy, or tensorflow.experimental.numpy for a graph.
"""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # NumPy's or TensorFlow's.
_WORD = 2**32 - 1  # Philox works on 32-bit words, which are held in int64 here.
_FIRST_KEY = (0x3EC8F720, 0x02461E29)


def draw(xp: ModuleType, seeds: Array, latent_size: int, class_shares: Sequence[float]) -> tuple[Array, Array]:
    """Turns int64 seeds [N] into latents [N, Z] and classes [N]. Each depends on its own seed alone."""
    # A block gives four numbers. The latent takes the first blocks of stream 0, and the class the first of stream 1.
    blocks = math.ceil(latent_size / 4)
    block, stream = np.array([*range(blocks), 0]), np.array([0] * blocks + [1])
    low, high = _halves(xp.reshape(seeds, [-1, 1]))
    *key, third, fourth = _philox((low, high, stream, 0), _FIRST_KEY)
    uniform = [xp.asarray(word & (2**23 - 1), np.float32) / 2**23 for word in _philox((block, 0, third, fourth), key)]
    normal = []
    for first, second in (uniform[:2], uniform[2:]):
        radius, angle = xp.sqrt(-2 * xp.log(xp.maximum(first, np.float32(1e-7)))), 2 * math.pi * second
        normal += [radius * xp.sin(angle), radius * xp.cos(angle)]
    latents = xp.reshape(xp.stack(normal, axis=2), [-1, 4 * (blocks + 1)])[:, :latent_size]
    return latents, classes(xp, class_shares, uniform[0][:, -1])


def classes(xp: ModuleType, shares: Sequence[float], numbers: Array) -> Array:
    """Turns uniform numbers [N] into int32 classes [N] that occur with these shares."""
    edges = np.cumsum(shares, dtype=np.float32)[:-1]
    return xp.sum(numbers[:, None] >= edges, axis=1, dtype=np.int32)


def of_latents(xp: ModuleType, latents: Array) -> Array:
    """Returns a seed for each latent. It picks a class repeatably, without tying classes to regions of the latents."""
    return xp.sum(xp.asarray(xp.clip(latents, np.float32(-64), np.float32(64)) * 2**24, np.int64), axis=1)


def _philox(counter: Sequence[Array], key: Sequence[Array]) -> tuple[Array, ...]:
    (a, b, c, d), (first_key, second_key) = counter, key
    for _ in range(10):
        (low_a, high_a), (low_c, high_c) = _halves(a * 0xD2511F53), _halves(c * 0xCD9E8D57)
        a, b, c, d = high_c ^ b ^ first_key, low_c, high_a ^ d ^ second_key, low_a
        first_key, second_key = (first_key + 0x9E3779B9) & _WORD, (second_key + 0xBB67AE85) & _WORD
    return a, b, c, d


def _halves(number: Array) -> tuple[Array, Array]:
    """The low and the high word of an int64, even one that has wrapped around."""
    return number & _WORD, number // 2**32 & _WORD
