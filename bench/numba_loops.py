"""The workloads as a Numba user writes them for the CPU, each under its workload's name."""

import math

import numpy as np
from numba import njit, prange
from workloads import Array, Arrays

compiled = njit(parallel=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@compiled
def axpy(a: Array, x: Array, y: Array) -> Array:
    return a.item() * x + y


@compiled
def mandelbrot(count: Array, re: Array, im: Array, c_re: Array, c_im: Array, steps: int) -> Arrays:
    count, re, im = count.copy(), re.copy(), im.copy()
    for i in prange(count.shape[0]):
        for j in range(count.shape[1]):
            a, b, n = re[i, j], im[i, j], 0
            while n < steps and a * a + b * b < np.float32(4):
                a, b, n = a * a - b * b + c_re[i, j], np.float32(2) * a * b + c_im[i, j], n + 1
            count[i, j], re[i, j], im[i, j] = n, a, b
    return count, re, im


@compiled
def monte_carlo(price: Array, steps: int) -> Array:
    out = price.copy()
    for i in prange(out.size):
        for _ in range(steps):
            out[i] *= math.exp(0.03 / 365 + 0.2 / math.sqrt(365) * np.random.standard_normal())
    return out


@njit(inline="always")
def lorenz_slope(x: float, y: float, z: float, rho: float) -> tuple[float, float, float]:
    return 10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z


@compiled
def lorenz(xs: Array, ys: Array, zs: Array, rho: Array, steps: int) -> Arrays:
    xs, ys, zs, h = xs.copy(), ys.copy(), zs.copy(), 0.001
    for block in prange(xs.size // 256):
        lanes = slice(block * 256, block * 256 + 256)
        bx, by, bz, r = xs[lanes], ys[lanes], zs[lanes], rho[lanes]
        for _ in range(steps):
            for i in range(256):
                x, y, z = bx[i], by[i], bz[i]
                a = lorenz_slope(x, y, z, r[i])
                b = lorenz_slope(x + 0.5 * h * a[0], y + 0.5 * h * a[1], z + 0.5 * h * a[2], r[i])
                c = lorenz_slope(x + 0.5 * h * b[0], y + 0.5 * h * b[1], z + 0.5 * h * b[2], r[i])
                d = lorenz_slope(x + h * c[0], y + h * c[1], z + h * c[2], r[i])
                bx[i] = x + h / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0])
                by[i] = y + h / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1])
                bz[i] = z + h / 6 * (a[2] + 2 * b[2] + 2 * c[2] + d[2])
    return xs, ys, zs
