"""The formulas of the main workloads, each written once against a NumPy-like namespace `o`.

They are the plain array code that a scientist would write. suite.cpp holds the same programs for symx.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from inputs import Array, Arrays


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


def trapz2d(o: Any, xs: Array, ys: Array) -> Arrays:
    z = o.sin(xs[None, :] ** 2 + o.cos(ys)[:, None])
    rows = 0.001 * (z.sum(axis=1) - 0.5 * (z[:, 0] + z[:, -1]))
    return (0.001 * (rows.sum() - 0.5 * (rows[0] + rows[-1])),)


def softmax(o: Any, x: Array) -> Arrays:
    e = o.exp(x - o.amax(x, axis=1, keepdims=True))
    return (e / e.sum(axis=1, keepdims=True),)


def nbody(o: Any, position: Array, mass: Array) -> Arrays:
    d = position[None, :, :] - position[:, None, :]
    inverse = o.rsqrt((d * d).sum(axis=2) + 0.01)
    return ((d * (mass[None, :] * inverse * inverse * inverse)[:, :, None]).sum(axis=1),)


def blurred_grey(o: Any, rgb: Array) -> Array:
    c = o.astype(rgb, "float32")
    p = o.pad1(0.299 * c[:, :, 0] + 0.587 * c[:, :, 1] + 0.114 * c[:, :, 2])
    rows = p[:-2] + 2 * p[1:-1] + p[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16


def motion(o: Any, before: Array, after: Array) -> Arrays:
    moved = abs(blurred_grey(o, after) - blurred_grey(o, before)) > 25
    return o.astype(moved, "uint8") * 255, moved.sum()


def laplacian(o: Any, u: Array) -> Array:
    p = o.pad1(u)
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u


def heat_step(o: Any, u: Array) -> Arrays:
    return (u + 0.2 * laplacian(o, u),)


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


def cg_step(o: Any, x: Array, r: Array, p: Array, rr: Array) -> Arrays:
    ap = -laplacian(o, p)
    alpha = rr / (p * ap).sum()
    r = r - alpha * ap
    rr_next = (r * r).sum()
    return x + alpha * p, r, r + rr_next / rr * p, rr_next


def descend(parameters: Arrays, slopes: Arrays, rate: float) -> Arrays:
    return tuple(parameters[k] - rate * slopes[k] for k in range(len(parameters)))


def iris_step(o: Any, *arrays: Array) -> Arrays:
    """One descent step of a 4-100-100-3 network on squared error; symx uses grad()."""
    w1, b1, w2, b2, w3, b3, x, y = arrays
    h1 = 1 / (1 + o.exp(-(x @ w1 + b1)))
    h2 = o.tanh(h1 @ w2 + b2)
    out = 1 / (1 + o.exp(-(h2 @ w3 + b3)))
    d3 = (out - y) * out * (1 - out) * (2 / x.shape[0])
    d2 = (d3 @ w3.T) * (1 - h2 * h2)
    d1 = (d2 @ w2.T) * h1 * (1 - h1)
    slopes = (x.T @ d1, d1.sum(axis=0), h1.T @ d2, d2.sum(axis=0), h2.T @ d3, d3.sum(axis=0))
    return descend(arrays[:-2], slopes, 0.1)


def mnist_step(o: Any, *arrays: Array) -> Arrays:
    """One descent step of a 784-500-10 network on cross-entropy; symx uses grad()."""
    w1, b1, w2, b2, x, y = arrays
    h = o.tanh(x @ w1 + b1)
    d2 = (softmax(o, h @ w2 + b2)[0] - y) / x.shape[0]
    d1 = (d2 @ w2.T) * (1 - h * h)
    return descend(arrays[:-2], (x.T @ d1, d1.sum(axis=0), h.T @ d2, d2.sum(axis=0)), 0.01)


def matmul(o: Any, a: Array, b: Array) -> Arrays:
    return (a @ b,)


def inverse(o: Any, a: Array) -> Arrays:
    return (o.linalg.inv(a),)


def fft_convolve(o: Any, image: Array, kernel: Array) -> Arrays:
    return (o.fft.ifft2(o.fft.fft2(image) * o.fft.fft2(kernel)),)
