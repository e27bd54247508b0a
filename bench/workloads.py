"""The benchmark workloads, each written once against a NumPy-like namespace `o`.

A workload's `body` is the plain array code a scientist would write. workloads.cpp holds the same programs,
on the same inputs, for symx.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any  # of whichever library the namespace stands for
Arrays = tuple[Array, ...]


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str  # latency, fused or library
    body: Callable[..., Arrays]
    inputs: Callable[[], Arrays]


def axpy(o: Any, a: Array, x: Array, y: Array) -> Arrays:
    return (a * x + y,)


def black_scholes(o: Any, spot: Array, strike: Array, years: Array) -> Arrays:
    rate, vol = 0.02, 0.3
    spread = vol * o.sqrt(years)
    d1 = (o.log(spot / strike) + (rate + 0.5 * vol * vol) * years) / spread
    n1 = 0.5 + 0.5 * o.erf(d1 * 0.5**0.5)
    n2 = 0.5 + 0.5 * o.erf((d1 - spread) * 0.5**0.5)
    discounted = strike * o.exp(-rate * years)
    call = spot * n1 - discounted * n2
    return call, call - spot + discounted


def softmax(o: Any, x: Array) -> Arrays:
    e = o.exp(x - o.amax(x, axis=1, keepdims=True))
    return (e / e.sum(axis=1, keepdims=True),)


def matmul(o: Any, a: Array, b: Array) -> Arrays:
    return (a @ b,)


def uniform(seed: int, low: float, high: float, *shape: int, dtype: Any = np.float32) -> Array:
    """Reproducible noise that harness.cpp generates identically."""
    h = (np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    h = (h ^ (h >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (low + (high - low) * ((h >> np.uint64(11)) * 2.0**-53)).astype(dtype).reshape(shape)


def sample(array: Array) -> list[float]:
    """Scattered elements, by which run.py checks that everyone computed the same."""
    flat = np.asarray(array).ravel()
    return [float(f"{flat[k * 2654435761 % flat.size]:.8g}") for k in range(100)]


def workloads(big: bool) -> Iterator[Workload]:
    """`big` selects the GPU sizes; otherwise the sizes suit a few CPU cores."""

    def size(gpu: int, cpu: int) -> int:
        return gpu if big else cpu

    def units(*shapes: tuple[int, ...], dtype: Any = np.float32) -> Callable[[], Arrays]:
        return lambda: tuple(uniform(k + 1, -1, 1, *s, dtype=dtype) for k, s in enumerate(shapes))

    def options() -> Arrays:
        n = size(1 << 25, 1 << 22)
        return uniform(1, 5, 30, n), uniform(2, 1, 100, n), uniform(3, 0.25, 10, n)

    vector, dense = size(1 << 26, 1 << 24), size(5000, 1000)
    yield Workload("axpy_tiny", "latency", axpy, units((), (4,), (4,)))
    yield Workload("axpy", "fused", axpy, units((), (vector,), (vector,)))
    yield Workload("black_scholes", "fused", black_scholes, options)
    yield Workload("softmax", "fused", softmax, units((size(16384, 1024), 4096)))
    yield Workload("matmul", "library", matmul, units((dense, dense), (dense, dense), dtype=np.float64))
