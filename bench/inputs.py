"""The workloads' inputs, which the C++ programs generate identically.

Noise is kept as .npy files in the folder that SYMX_BENCH_INPUTS names, if any, so that only the first peer
pays for making it.
"""

from __future__ import annotations

import math
import os
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

with suppress(ImportError):  # run.py reads the list of workloads, but makes no inputs, so it needs no NumPy
    import numpy as np

Array = Any  # of whichever library the namespace stands for
Arrays = tuple[Array, ...]
Shape = tuple[int, ...]

FOLDER_VARIABLE = "SYMX_BENCH_INPUTS"
CHUNK = 1 << 14  # elements; the temporaries stay in the processor's cache


def generate(seed: int, low: float, high: float, shape: Shape, dtype: str) -> Array:
    values = np.empty(math.prod(shape), dtype)
    for first in range(0, values.size, CHUNK):
        h = np.arange(first, min(first + CHUNK, values.size), dtype=np.uint64) + np.uint64(seed << 32)
        h *= np.uint64(0x9E3779B97F4A7C15)
        h = (h ^ (h >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        values[first : first + CHUNK] = low + (high - low) * ((h >> np.uint64(11)).view(np.int64) * 2.0**-53)
    return values.reshape(shape)


def uniform(seed: int, low: float, high: float, *shape: int, dtype: str = "float32") -> Array:
    """Reproducible noise."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if not folder:
        return generate(seed, low, high, shape, dtype)
    path = Path(folder, "_".join(map(str, (dtype, seed, low, high, *shape))) + ".npy")
    if path.exists():
        return np.load(path)
    values = generate(seed, low, high, shape, dtype)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.npy")  # so that nobody reads half a file
    np.save(unfinished, values)
    unfinished.replace(path)
    return values


def units(*shapes: Shape, dtype: str = "float32") -> Arrays:
    """One array in [-1, 1) for each shape, with the seeds 1, 2 and so on."""
    return tuple(uniform(k + 1, -1, 1, *shape, dtype=dtype) for k, shape in enumerate(shapes))


def contracts(n: int) -> Arrays:
    return uniform(1, 5, 30, n), uniform(2, 1, 100, n), uniform(3, 0.25, 10, n)


def angles() -> Arrays:
    line = (np.arange(3142) * 0.001).astype(np.float32)
    return line, line.copy()


def bodies(n: int) -> Arrays:
    return uniform(1, -1, 1, n, 3), uniform(2, 0.5, 1, n)


def frames(height: int, width: int) -> Arrays:
    return tuple(uniform(seed, 0, 256, height, width, 3, dtype="uint8") for seed in (1, 2))


def complex_plane(side: int) -> Arrays:
    """The count, z and c at each point."""
    re, im = np.meshgrid(*(np.linspace(first, 1, side, dtype=np.float32) for first in (-2, -1)))
    return np.zeros(re.shape, np.int32), np.zeros_like(re), np.zeros_like(re), re, im


def prices(n: int) -> Arrays:
    return (np.full(n, 100.0),)


def ensemble(n: int) -> Arrays:
    return (*units((n,), (n,), (n,), dtype="float64"), uniform(4, 0, 28, n, dtype="float64"))


def poisson(side: int) -> Arrays:
    """The first guess, the residual, the direction, and the residual's squared length."""
    b = uniform(1, -1, 1, side, side, dtype="float64")
    return np.zeros_like(b), b, b.copy(), np.asarray((b * b).sum())


def network(batch: int, widths: Shape, dtype: str) -> Arrays:
    """The weights and the bias of each layer, then a batch and its one-hot labels."""
    parameters = []
    for k, (m, n) in enumerate(pairwise(widths)):
        parameters += [uniform(k + 1, -(m**-0.5), m**-0.5, m, n, dtype=dtype), np.zeros(n, dtype)]
    labels = np.eye(widths[-1], dtype=dtype)[np.arange(batch) % widths[-1]]
    return (*parameters, uniform(9, 0, 1, batch, widths[0], dtype=dtype), labels)


def complex_images(side: int) -> Arrays:
    parts = units(*[(side, side)] * 4)
    return tuple(parts[k] + np.complex64(1j) * parts[k + 1] for k in (0, 2))


def chemicals(field: Shape) -> Arrays:
    return uniform(1, 0.2, 0.8, *field, dtype="float64"), uniform(2, 0, 0.5, *field, dtype="float64")
