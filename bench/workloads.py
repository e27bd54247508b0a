#!/usr/bin/env python3
"""Lists the workloads with their sizes, as suite.cpp and siblings.cpp do for symx.

As a program, it fills the folder that SYMX_BENCH_INPUTS names with their inputs, which needs no GPU.
"""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import inputs
import siblings
import suite
from inputs import Arrays, Shape, units

Size = Callable[[int, int], int]  # picks between the GPU's size and one that suits a few CPU cores


@dataclass(frozen=True)
class Workload:
    """With `steps`, the body maps (state..., constants...) to the next state, that many times."""

    name: str
    kind: str  # latency, fused, loop, train or library
    body: Callable[..., Arrays]
    inputs: Callable[[], Arrays]
    steps: int = 0
    carried: int = 0  # how many leading inputs are loop state
    unroll: int = 10  # for JAX; less for stencils, where fusing steps recomputes the neighbours
    samples: int = 100
    least_bytes: int = 0  # of the inputs and outputs, where moving them is the limit
    flops: float = 0  # of the formula as written, or of one step, where arithmetic is the limit
    sibling: bool = False


def training(
    name: str, step: Callable[..., Arrays], batch: int, widths: Shape, dtype: str, steps: int
) -> Workload:
    weights = [m * n for m, n in pairwise(widths)]
    flops = 2 * batch * (3 * sum(weights) - weights[0])  # three products a layer, but two in the first
    network = partial(inputs.network, batch, widths, dtype)
    return Workload(name, "train", step, network, steps=steps, carried=2 * len(weights), flops=flops)


def fused_workloads(size: Size) -> Iterator[Workload]:
    yield Workload("axpy_tiny", "latency", suite.axpy, partial(units, (), (4,), (4,)))
    n = size(1 << 26, 1 << 24)
    yield Workload("axpy", "fused", suite.axpy, partial(units, (), (n,), (n,)), least_bytes=12 * n)
    n = size(1 << 25, 1 << 22)
    contracts = partial(inputs.contracts, n)
    yield Workload("black_scholes", "fused", suite.black_scholes, contracts, least_bytes=20 * n)
    yield Workload("trapz2d", "fused", suite.trapz2d, inputs.angles)
    n = size(16384, 1024)
    yield Workload("softmax", "fused", suite.softmax, partial(units, (n, 4096)), least_bytes=8 * n * 4096)
    n = size(16384, 2048)
    yield Workload("nbody", "fused", suite.nbody, partial(inputs.bodies, n), flops=19 * n * n)
    m, n = size(2160, 1080), size(3840, 1920)
    yield Workload("motion", "fused", suite.motion, partial(inputs.frames, m, n), least_bytes=7 * m * n)
    n = size(1_000_000, 100_000)
    factors = partial(units, (n, 2, 4), (n, 4, 5))
    yield Workload("small_matmuls", "fused", suite.matmul, factors, least_bytes=4 * (8 + 20 + 10) * n)


def loop_workloads(size: Size) -> Iterator[Workload]:
    n = size(4096, 1024)
    grid, plane = partial(units, (n, n)), partial(inputs.complex_plane, n)
    yield Workload("heat", "loop", suite.heat_step, grid, steps=200, carried=1, unroll=2, flops=7 * n * n)
    yield Workload("mandelbrot", "loop", suite.mandelbrot_step, plane, steps=250, carried=3)
    prices = partial(inputs.prices, size(1 << 20, 1 << 15))
    yield Workload("monte_carlo", "loop", suite.monte_carlo_step, prices, steps=350, carried=1, samples=4096)
    n = size(1 << 16, 1 << 12)
    ensemble = partial(inputs.ensemble, n)
    yield Workload("lorenz", "loop", suite.lorenz_step, ensemble, steps=1000, carried=3, flops=71 * n)
    n = size(1024, 256)
    poisson = partial(inputs.poisson, n)
    yield Workload("cg", "loop", suite.cg_step, poisson, steps=200, carried=4, flops=15 * n * n)
    yield training("iris_mlp", suite.iris_step, 150, (4, 100, 100, 3), "float64", steps=3000)
    yield training("mnist_mlp", suite.mnist_step, 60, (784, 500, 10), "float32", steps=1000)


def library_workloads(size: Size) -> Iterator[Workload]:
    n = size(5000, 1000)
    dense = partial(units, (n, n), dtype="float64")
    yield Workload("matmul", "library", suite.matmul, partial(dense, (n, n)), flops=2 * n**3)
    yield Workload("inverse", "library", suite.inverse, dense, flops=2 * n**3)
    n = size(4096, 1024)
    flops = 3 * 5 * n * n * math.log2(n * n)  # three transforms, by the usual count
    images = partial(inputs.complex_images, n)
    yield Workload("fft_convolve", "library", suite.fft_convolve, images, flops=flops)


def sibling_workloads(size: Size) -> Iterator[Workload]:
    stencil = partial(Workload, carried=2, unroll=2)
    volume = (size(301, 101), size(257, 89), size(203, 67))
    waves = partial(units, volume, volume)
    yield stencil("wave3d", "loop", siblings.wave3d_step, waves, steps=50, flops=11 * math.prod(volume))
    box = (size(211, 71), size(263, 83), size(229, 97))
    fields = partial(units, box, box, dtype="float64")
    yield stencil("poisson3d", "loop", siblings.poisson3d_step, fields, steps=50, carried=1)
    cell = (size(157, 61), size(331, 107), size(292, 92))
    phases = partial(units, cell, cell)
    yield stencil("allen_cahn", "loop", siblings.allen_cahn_step, phases, steps=50, carried=1)
    points = partial(units, (size(20011, 2003), 2), (size(30011, 3001), 2))
    yield Workload("density", "fused", siblings.density, points)
    m, n = size(12289, 1543), 1531
    layer = partial(units, (m, n), (n,), (n,), (m, n))
    yield Workload("layer_norm", "fused", siblings.layer_norm, layer, least_bytes=16 * m * n)
    m, n = size(1531, 383), size(2053, 521)
    chemicals = partial(inputs.chemicals, (m, n))
    yield stencil("gray_scott", "loop", siblings.gray_scott_step, chemicals, steps=150, flops=23 * m * n)
    m, n = size(3001, 1501), size(4003, 2003)
    yield Workload("sobel", "fused", siblings.sobel, partial(units, (m, n)), least_bytes=8 * m * n)
    n = size(5003, 2003)
    matrices = partial(units, (n, n), (n, n))
    yield Workload("symmetrize", "fused", siblings.symmetrize, matrices, least_bytes=12 * n * n)
    m, n = size(4099, 1201), size(6007, 1801)
    layers = partial(units, (n, m), (m, n), (m, n), dtype="float64")
    yield Workload("blend", "fused", siblings.blend, layers, least_bytes=32 * m * n)
    count, m, n = size(37, 7), 1009, 611
    images = partial(units, (count, m, n), (n,), (count, n, m))
    yield Workload("channels_first", "fused", siblings.channels_first, images, least_bytes=12 * count * m * n)
    m, n = size(3001, 1103), size(4507, 1709)
    factors = partial(units, (n, m), (m,), (n,), (m, n), dtype="float64")
    yield Workload("rescale", "fused", siblings.rescale, factors, least_bytes=24 * m * n)
    n = size(1_000_003, 100_003)
    frames = partial(units, *[(n, 3, 3)] * 3, dtype="float64")
    yield Workload("rigid_motion", "fused", siblings.rigid_motion, frames, least_bytes=8 * 4 * 9 * n)
    yield training("regression_mlp", siblings.regression_step, 97, (37, 211, 53, 5), "float32", steps=1000)


def workloads(device: str) -> list[Workload]:
    def size(gpu: int, cpu: int) -> int:
        return gpu if device == "gpu" else cpu

    main = [*fused_workloads(size), *loop_workloads(size), *library_workloads(size)]
    return main + [replace(w, sibling=True) for w in sibling_workloads(size)]


def choose(parser: argparse.ArgumentParser, device: str, names: list[str]) -> list[Workload]:
    """Those named on a command line, or all if none is."""
    known = {w.name: w for w in workloads(device)}
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no workload {unknown[0]}: choose from {', '.join(known)}")
    return [w for name, w in known.items() if not names or name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=("cpu", "gpu"))
    parser.add_argument("names", nargs="*", default=[], metavar="WORKLOAD", help="all by default")
    args = parser.parse_args()
    if not os.environ.get(inputs.FOLDER_VARIABLE):
        parser.error(f"set {inputs.FOLDER_VARIABLE} to the folder to fill, and keep it set for run.py")
    for w in choose(parser, args.device, args.names):
        w.inputs()


if __name__ == "__main__":
    main()
