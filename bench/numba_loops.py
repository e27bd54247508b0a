"""The main workloads as a Numba user writes them for the CPU, each under its workload's name."""

import math

import numpy as np
from inputs import Array, Arrays
from numba import njit, prange

f32 = np.float32
compiled = njit(parallel=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@compiled
def axpy(a: Array, x: Array, y: Array) -> Array:
    return a.item() * x + y


@compiled
def nbody(position: Array, mass: Array) -> Array:
    out = np.empty_like(position)
    x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
    for i in prange(mass.size):
        ax = ay = az = f32(0)
        for j in range(mass.size):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            inverse = f32(1) / np.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            pull = mass[j] * inverse * inverse * inverse
            ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az
    return out


@compiled
def small_matmuls(a: Array, b: Array) -> Array:
    out = np.empty((a.shape[0], 2, 5), f32)
    for n in prange(a.shape[0]):
        for i in range(2):
            for j in range(5):
                total = f32(0)
                for k in range(4):
                    total += a[n, i, k] * b[n, k, j]
                out[n, i, j] = total
    return out


@compiled
def heat(first: Array, steps: int) -> Array:
    n = first.shape[0]
    u, v = np.zeros((n + 2, n + 2), f32), np.zeros((n + 2, n + 2), f32)
    u[1:-1, 1:-1] = first
    for _ in range(steps):
        for i in prange(n):
            above, row, below, out = u[i], u[i + 1], u[i + 2], v[i + 1]
            for j in range(n):
                neighbours = above[j + 1] + below[j + 1] + row[j] + row[j + 2]
                out[j + 1] = row[j + 1] + f32(0.2) * (neighbours - f32(4) * row[j + 1])
        u, v = v, u
    return u[1:-1, 1:-1]


@compiled
def mandelbrot(count: Array, re: Array, im: Array, c_re: Array, c_im: Array, steps: int) -> Arrays:
    count, re, im = count.copy(), re.copy(), im.copy()
    for i in prange(count.shape[0]):
        for j in range(count.shape[1]):
            a, b, n = re[i, j], im[i, j], 0
            while n < steps and a * a + b * b < f32(4):
                a, b, n = a * a - b * b + c_re[i, j], f32(2) * a * b + c_im[i, j], n + 1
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


@compiled
def cg(x: Array, r: Array, first_p: Array, first_rr: Array, steps: int) -> Array:
    n = x.shape[0]
    x, r, rr, p, ap = x.copy(), r.copy(), first_rr.item(), np.zeros((n + 2, n + 2)), np.empty((n, n))
    p[1:-1, 1:-1] = first_p
    for _ in range(steps):
        pap = rr_next = 0.0
        for i in prange(n):
            for j in range(n):
                ap[i, j] = 4 * p[i + 1, j + 1] - p[i, j + 1] - p[i + 2, j + 1] - p[i + 1, j] - p[i + 1, j + 2]
                pap += ap[i, j] * p[i + 1, j + 1]
        alpha = rr / pap
        for i in prange(n):
            for j in range(n):
                x[i, j] += alpha * p[i + 1, j + 1]
                r[i, j] -= alpha * ap[i, j]
                rr_next += r[i, j] * r[i, j]
        beta, rr = rr_next / rr, rr_next
        for i in prange(n):
            for j in range(n):
                p[i + 1, j + 1] = r[i, j] + beta * p[i + 1, j + 1]
    return x
