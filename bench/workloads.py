"""The benchmark workloads, each written once against a NumPy-like namespace `o`.

A workload's `body` is the plain array code a scientist would write. With `steps`, the body maps (state...,
constants...) to the next state and is repeated that many times. workloads.cpp holds the same programs, on the
same inputs, for symx.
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
    kind: str  # latency, fused, loop or library
    body: Callable[..., Arrays]
    inputs: Callable[[], Arrays]
    steps: int = 0
    carried: int = 0  # how many leading inputs are loop state
    samples: int = 100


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


def inverse(o: Any, a: Array) -> Arrays:
    return (o.linalg.inv(a),)


def fft_convolve(o: Any, image: Array, kernel: Array) -> Arrays:
    return (o.fft.ifft2(o.fft.fft2(image) * o.fft.fft2(kernel)),)


def mandelbrot_step(o: Any, count: Array, re: Array, im: Array, c_re: Array, c_im: Array) -> Arrays:
    alive = re * re + im * im < 4
    return (
        count + o.astype(alive, "int32"),
        o.where(alive, re * re - im * im + c_re, re),
        o.where(alive, 2 * re * im + c_im, im),
    )


def monte_carlo_step(o: Any, price: Array) -> Arrays:
    dt, rate, vol = 1 / 365, 0.05, 0.2
    return (price * o.exp((rate - 0.5 * vol * vol) * dt + vol * dt**0.5 * o.normal_like(price)),)


def rk4(f: Callable[..., Arrays], state: Arrays, h: float) -> Arrays:
    indices = range(len(state))
    k1 = f(*state)
    k2 = f(*(state[i] + 0.5 * h * k1[i] for i in indices))
    k3 = f(*(state[i] + 0.5 * h * k2[i] for i in indices))
    k4 = f(*(state[i] + h * k3[i] for i in indices))
    return tuple(state[i] + h / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]) for i in indices)


def lorenz_step(o: Any, x: Array, y: Array, z: Array, rho: Array) -> Arrays:
    return rk4(lambda x, y, z: (10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z), (x, y, z), 0.001)


def matmul(o: Any, a: Array, b: Array) -> Arrays:
    return (a @ b,)


def uniform(seed: int, low: float, high: float, *shape: int, dtype: Any = np.float32) -> Array:
    """Reproducible noise that harness.cpp generates identically."""
    h = (np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    h = (h ^ (h >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (low + (high - low) * ((h >> np.uint64(11)) * 2.0**-53)).astype(dtype).reshape(shape)


def sample(array: Array, count: int) -> list[float]:
    """Scattered elements, by which run.py checks that everyone computed the same."""
    flat = np.asarray(array).ravel().real
    return [float(f"{flat[k * 2654435761 % flat.size]:.8g}") for k in range(count)]


def workloads(big: bool) -> Iterator[Workload]:
    """`big` selects the GPU sizes; otherwise the sizes suit a few CPU cores."""

    def size(gpu: int, cpu: int) -> int:
        return gpu if big else cpu

    def units(*shapes: tuple[int, ...], dtype: Any = np.float32) -> Callable[[], Arrays]:
        return lambda: tuple(uniform(k + 1, -1, 1, *s, dtype=dtype) for k, s in enumerate(shapes))

    def options() -> Arrays:
        n = size(1 << 25, 1 << 22)
        return uniform(1, 5, 30, n), uniform(2, 1, 100, n), uniform(3, 0.25, 10, n)

    def plane() -> Arrays:
        n = size(4096, 1024)
        re, im = np.meshgrid(np.linspace(-2, 1, n, dtype=np.float32), np.linspace(-1, 1, n, dtype=np.float32))
        return np.zeros(re.shape, np.int32), np.zeros_like(re), np.zeros_like(re), re, im

    def prices() -> Arrays:
        return (np.full(size(1 << 20, 1 << 15), 100.0),)

    def ensemble() -> Arrays:
        n = size(1 << 16, 1 << 12)
        return (*units((n,), (n,), (n,), dtype=np.float64)(), uniform(4, 0, 28, n, dtype=np.float64))

    def images() -> Arrays:
        n = size(4096, 1024)
        return tuple(uniform(k, -1, 1, n, n) + np.complex64(1j) * uniform(k + 1, -1, 1, n, n) for k in (1, 3))

    vector, dense = size(1 << 26, 1 << 24), size(5000, 1000)
    yield Workload("axpy_tiny", "latency", axpy, units((), (4,), (4,)))
    yield Workload("axpy", "fused", axpy, units((), (vector,), (vector,)))
    yield Workload("black_scholes", "fused", black_scholes, options)
    yield Workload("softmax", "fused", softmax, units((size(16384, 1024), 4096)))
    yield Workload("mandelbrot", "loop", mandelbrot_step, plane, steps=250, carried=3)
    yield Workload("monte_carlo", "loop", monte_carlo_step, prices, steps=350, carried=1, samples=4096)
    yield Workload("lorenz", "loop", lorenz_step, ensemble, steps=1000, carried=3)
    yield Workload("matmul", "library", matmul, units((dense, dense), (dense, dense), dtype=np.float64))
    yield Workload("inverse", "library", inverse, units((dense, dense), dtype=np.float64))
    yield Workload("fft_convolve", "library", fft_convolve, images)
