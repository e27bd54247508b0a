"""The siblings as a Numba user writes them for the CPU, each under its workload's name."""

import numpy as np
from inputs import Array, Arrays
from numba import njit, prange
from numba_loops import compiled, f32


@compiled
def wave3d(first: Array, before: Array, steps: int) -> Array:
    nx, ny, nz = first.shape
    u, other = np.zeros((nx + 2, ny + 2, nz + 2), f32), np.zeros((nx + 2, ny + 2, nz + 2), f32)
    u[1:-1, 1:-1, 1:-1], other[1:-1, 1:-1, 1:-1] = first, before
    for _ in range(steps):
        for i in prange(nx):
            for j in range(ny):
                row, out = u[i + 1, j + 1], other[i + 1, j + 1]
                a, b, c, d = u[i, j + 1], u[i + 2, j + 1], u[i + 1, j], u[i + 1, j + 2]
                for k in range(nz):
                    neighbours = a[k + 1] + b[k + 1] + c[k + 1] + d[k + 1] + row[k] + row[k + 2]
                    here = row[k + 1]
                    out[k + 1] = f32(2) * here - out[k + 1] + f32(0.25) * (neighbours - f32(6) * here)
        u, other = other, u
    return u[1:-1, 1:-1, 1:-1]


@compiled
def density(queries: Array, points: Array) -> Array:
    out = np.empty(queries.shape[0], f32)
    x, y = points[:, 0].copy(), points[:, 1].copy()
    for i in prange(out.size):
        total = f32(0)
        for j in range(x.size):
            dx, dy = queries[i, 0] - x[j], queries[i, 1] - y[j]
            total += np.exp(f32(-50) * (dx * dx + dy * dy))
        out[i] = total
    return out


@compiled
def layer_norm(x: Array, gain: Array, bias: Array, weight: Array) -> Arrays:
    (rows, n), parts = x.shape, 64
    y, dx = np.empty_like(x), np.empty_like(x)
    d_gain, d_bias = np.zeros((parts, n), f32), np.zeros((parts, n), f32)
    for part in prange(parts):
        for i in range(part * rows // parts, (part + 1) * rows // parts):
            total = squares = d_total = d_along = f32(0)
            for j in range(n):
                total += x[i, j]
            mean = total / f32(n)
            for j in range(n):
                centred, d = x[i, j] - mean, weight[i, j] * gain[j]
                squares, d_total, d_along = squares + centred * centred, d_total + d, d_along + d * centred
            scale = f32(1) / np.sqrt(squares / f32(n) + f32(1e-5))
            d_mean, d_unit = d_total / f32(n), d_along * scale / f32(n)
            for j in range(n):
                unit = (x[i, j] - mean) * scale
                y[i, j] = unit * gain[j] + bias[j]
                dx[i, j] = scale * (weight[i, j] * gain[j] - d_mean - unit * d_unit)
                d_gain[part, j] += weight[i, j] * unit
                d_bias[part, j] += weight[i, j]
    return dx, d_gain.sum(axis=0), d_bias.sum(axis=0), y


@njit
def wrap_edges(p: Array) -> None:
    p[0], p[-1] = p[-2], p[1]
    p[:, 0], p[:, -1] = p[:, -2], p[:, 1]


@compiled
def gray_scott(first_u: Array, first_v: Array, steps: int) -> Arrays:
    m, n = first_u.shape
    padded = (m + 2, n + 2)
    u, v, next_u, next_v = np.zeros(padded), np.zeros(padded), np.zeros(padded), np.zeros(padded)
    u[1:-1, 1:-1], v[1:-1, 1:-1] = first_u, first_v
    for _ in range(steps):
        wrap_edges(u)
        wrap_edges(v)
        for i in prange(m):
            u0, u1, u2, out_u = u[i], u[i + 1], u[i + 2], next_u[i + 1]
            v0, v1, v2, out_v = v[i], v[i + 1], v[i + 2], next_v[i + 1]
            for j in range(n):
                a, b = u1[j + 1], v1[j + 1]
                spread_a = u0[j + 1] + u2[j + 1] + u1[j] + u1[j + 2] - 4 * a
                spread_b = v0[j + 1] + v2[j + 1] + v1[j] + v1[j + 2] - 4 * b
                out_u[j + 1] = a + 0.16 * spread_a - a * b * b + 0.04 * (1 - a)
                out_v[j + 1] = b + 0.08 * spread_b + a * b * b - 0.1 * b
        u, v, next_u, next_v = next_u, next_v, u, v
    return u[1:-1, 1:-1], v[1:-1, 1:-1]


@compiled
def sobel(image: Array) -> Array:
    m, n = image.shape
    blurred, out = np.zeros((m + 2, n + 2), f32), np.empty_like(image)
    for i in prange(m):
        sums, row = np.zeros(n + 2, f32), blurred[i + 1]
        for offset in range(-1, 2):
            k = np.int64(i) + offset  # prange's index is unsigned
            if 0 <= k < m:
                for j in range(n):
                    sums[j + 1] += image[k, j]
        for j in range(n):
            row[j + 1] = (sums[j] + sums[j + 1] + sums[j + 2]) / f32(9)
    for i in prange(m):
        a, b, c = blurred[i], blurred[i + 1], blurred[i + 2]
        for j in range(n):
            gx = a[j + 2] - a[j] + f32(2) * (b[j + 2] - b[j]) + c[j + 2] - c[j]
            gy = c[j] - a[j] + f32(2) * (c[j + 1] - a[j + 1]) + c[j + 2] - a[j + 2]
            out[i, j] = np.sqrt(gx * gx + gy * gy)
    return out


@compiled
def symmetrize(a: Array, b: Array) -> Array:
    n, tile, out = a.shape[0], 64, np.empty_like(a)
    for band in prange((n + tile - 1) // tile):
        for left in range(0, n, tile):
            for i in range(band * tile, min(band * tile + tile, n)):
                for j in range(left, min(left + tile, n)):
                    out[i, j] = f32(0.5) * (a[i, j] + a[j, i]) + b[i, j]
    return out


@compiled
def rigid_motion(a: Array, b: Array, c: Array) -> Array:
    out = np.empty_like(c)
    for n in prange(a.shape[0]):
        for i in range(3):
            for j in range(3):
                total = c[n, i, j]
                for k in range(3):
                    total += a[n, i, k] * b[n, k, j]
                out[n, i, j] = total
    return out
