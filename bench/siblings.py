"""The formulas of the siblings, written as in suite.py. siblings.cpp holds the same programs for symx.

Each calls for a schedule that some main workload does, with another formula and at sizes that no tile or
vector divides, to show whether the speed carries over.
"""

from __future__ import annotations

from typing import Any

from inputs import Array, Arrays
from suite import descend


def six_neighbours(o: Any, u: Array) -> Array:
    p, m = o.pad1(u), slice(1, -1)
    return p[:-2, m, m] + p[2:, m, m] + p[m, :-2, m] + p[m, 2:, m] + p[m, m, :-2] + p[m, m, 2:]


def wave3d_step(o: Any, u: Array, previous: Array) -> Arrays:
    return 2 * u - previous + 0.25 * (six_neighbours(o, u) - 6 * u), u


def poisson3d_step(o: Any, u: Array, source: Array) -> Arrays:
    return ((six_neighbours(o, u) - source) / 6,)


def allen_cahn_step(o: Any, u: Array, roughness: Array) -> Arrays:
    around = sum((o.roll(u, 1, axis) + o.roll(u, -1, axis) for axis in range(3)), start=-6 * u)
    return (u + 0.05 * (1 + roughness) * (around + u - u * u * u),)


def density(o: Any, queries: Array, points: Array) -> Arrays:
    bandwidth = 0.1
    d = queries[:, None, :] - points[None, :, :]
    return (o.exp(-0.5 / (bandwidth * bandwidth) * (d * d).sum(axis=2)).sum(axis=1),)


def layer_norm(o: Any, x: Array, gain: Array, bias: Array, weight: Array) -> Arrays:
    """The gradients of sum(weight * y) with respect to x, gain and bias, then y; symx uses grad()."""
    centred = x - x.mean(axis=1, keepdims=True)
    scale = o.rsqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5)
    unit, d = centred * scale, weight * gain
    dx = scale * (d - d.mean(axis=1, keepdims=True) - unit * (d * unit).mean(axis=1, keepdims=True))
    return dx, (weight * unit).sum(axis=0), weight.sum(axis=0), unit * gain + bias


def periodic_laplacian(o: Any, u: Array) -> Array:
    # The axis is passed by position because PyTorch calls it `dims`.
    return o.roll(u, 1, 0) + o.roll(u, -1, 0) + o.roll(u, 1, 1) + o.roll(u, -1, 1) - 4 * u


def gray_scott_step(o: Any, u: Array, v: Array) -> Arrays:
    feed, kill = 0.04, 0.06
    reaction = u * v * v
    return (
        u + 0.16 * periodic_laplacian(o, u) - reaction + feed * (1 - u),
        v + 0.08 * periodic_laplacian(o, v) + reaction - (feed + kill) * v,
    )


def sobel(o: Any, image: Array) -> Arrays:
    p = o.pad1(image)
    rows = p[:-2] + p[1:-1] + p[2:]
    b = o.pad1((rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9)
    across, down = b[:, 2:] - b[:, :-2], b[2:] - b[:-2]
    gx = across[:-2] + 2 * across[1:-1] + across[2:]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return (o.sqrt(gx * gx + gy * gy),)


def symmetrize(o: Any, a: Array, b: Array) -> Arrays:
    return (0.5 * (a + a.T) + b,)


def blend(o: Any, a: Array, b: Array, weight: Array) -> Arrays:
    return (weight * a.T + (1 - weight) * b,)


def channels_first(o: Any, x: Array, gain: Array, skip: Array) -> Arrays:
    return (skip + gain[:, None] * x.swapaxes(1, 2),)


def rescale(o: Any, a: Array, left: Array, right: Array, b: Array) -> Arrays:
    return (left[:, None] * a.T / (2 + right) - b,)


def rigid_motion(o: Any, a: Array, b: Array, c: Array) -> Arrays:
    return (a @ b + c,)


def regression_step(o: Any, *arrays: Array) -> Arrays:
    """One descent step of a 37-211-53-5 network on squared error; symx uses grad()."""
    w1, b1, w2, b2, w3, b3, x, y = arrays
    h1 = o.tanh(x @ w1 + b1)
    h2 = o.tanh(h1 @ w2 + b2)
    d3 = (h2 @ w3 + b3 - y) * (2 / x.shape[0])
    d2 = (d3 @ w3.T) * (1 - h2 * h2)
    d1 = (d2 @ w2.T) * (1 - h1 * h1)
    slopes = (x.T @ d1, d1.sum(axis=0), h1.T @ d2, d2.sum(axis=0), h2.T @ d3, d3.sum(axis=0))
    return descend(arrays[:-2], slopes, 0.01)
