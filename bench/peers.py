#!/usr/bin/env python3
"""Times one peer on the workloads and prints a JSON line per workload and variant.

Inputs are on the device before the clock starts. `seconds` is the median wall time of one call among
back-to-back calls that end in a synchronisation; `first_call` includes compiling. Each peer also runs as an
expert would tune it: JAX with its loops unrolled, PyTorch captured in a CUDA graph, Numba (CPU only) as
explicit parallel loops. float32 products use no TF32.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from inputs import Array, Arrays
from workloads import Workload, choose

Call = Callable[[], Any]
Wait = Callable[[Any], object]  # is given the last call's result
Variants = Iterator[tuple[str, Call, Wait]]

SHARED_NAMES = ("sqrt", "log", "exp", "sin", "cos", "tanh", "amax", "where", "roll", "linalg", "fft")
STEPS_PER_CAPTURE = 50  # divides the steps of every workload


def namespace(module: ModuleType, **own: Any) -> SimpleNamespace:
    return SimpleNamespace(**{name: getattr(module, name) for name in SHARED_NAMES}, **own)


def no_wait(_result: Any) -> None:
    pass


def repeat(step: Callable[..., Arrays], carried: int, steps: int, *args: Array) -> Arrays:
    """With no steps the workload is not a loop, and runs once."""
    if not steps:
        return step(*args)
    state, constants = args[:carried], args[carried:]
    for _ in range(steps):
        state = step(*state, *constants)
    return state


def eager_variants(w: Workload, inputs: Arrays, gpu: bool) -> Variants:
    xp = import_module("cupy" if gpu else "numpy")
    rng = xp.random.default_rng(0)
    o = namespace(
        xp,
        erf=import_module("cupyx.scipy.special" if gpu else "scipy.special").erf,
        rsqrt=lambda x: 1 / xp.sqrt(x),
        pad1=lambda x: xp.pad(x, 1),
        astype=lambda x, dtype: x.astype(dtype),
        normal_like=lambda x: rng.standard_normal(x.shape),
    )
    args = [xp.asarray(a) for a in inputs]
    wait: Wait = (lambda _: xp.cuda.runtime.deviceSynchronize()) if gpu else no_wait
    yield "eager", partial(repeat, partial(w.body, o), w.carried, w.steps, *args), wait
    if w.kind == "latency" and gpu:
        yield "host_to_host", lambda: w.body(o, *map(xp.asarray, inputs))[0].get(), wait


def jax_variants(w: Workload, inputs: Arrays, gpu: bool) -> Variants:
    os.environ.setdefault("JAX_PLATFORMS", "cuda" if gpu else "cpu")
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")

    def step(index: Array, *args: Array) -> Arrays:
        def normal_like(x: Array) -> Array:
            return jax.random.normal(jax.random.fold_in(jax.random.key(0), index), x.shape, x.dtype)

        o = namespace(
            jnp,
            erf=jax.scipy.special.erf,
            rsqrt=jax.lax.rsqrt,
            pad1=lambda x: jnp.pad(x, 1),
            astype=jnp.astype,
            normal_like=normal_like,
        )
        return w.body(o, *args)

    def loop(unroll: int, *args: Array) -> Arrays:
        state, constants = args[: w.carried], args[w.carried :]
        return jax.lax.fori_loop(0, w.steps, lambda i, s: step(i, *s, *constants), state, unroll=unroll)

    args = jax.block_until_ready([jnp.asarray(a) for a in inputs])
    if w.steps:
        yield "jit", partial(jax.jit(partial(loop, 1)), *args), jax.block_until_ready
        yield "jit_unrolled", partial(jax.jit(partial(loop, w.unroll)), *args), jax.block_until_ready
        return
    compiled = jax.jit(partial(step, 0))
    yield "jit", partial(compiled, *args), jax.block_until_ready
    if w.kind == "latency":
        yield "host_to_host", lambda: np.asarray(compiled(*inputs)[0]), no_wait


def torch_variants(w: Workload, inputs: Arrays, gpu: bool) -> Variants:
    import torch

    torch.compiler.reset()
    o = namespace(
        torch,
        erf=torch.erf,
        rsqrt=torch.rsqrt,
        pad1=lambda x: torch.nn.functional.pad(x, (1, 1) * x.ndim),
        astype=lambda x, dtype: x.to(getattr(torch, dtype)),
        normal_like=torch.randn_like,
    )
    device = "cuda" if gpu else "cpu"
    args = [torch.from_numpy(a).to(device) for a in inputs]
    wait: Wait = (lambda _: torch.cuda.synchronize()) if gpu else no_wait
    compiled = torch.compile(lambda *a: w.body(o, *a), dynamic=False)
    yield "compile", partial(repeat, compiled, w.carried, w.steps, *args), wait
    if w.kind == "latency":
        yield (
            "host_to_host",
            lambda: compiled(*(torch.from_numpy(a).to(device) for a in inputs))[0].cpu(),
            wait,
        )
    if not gpu or w.kind in ("library", "latency"):
        return
    state, constants = [a.clone() for a in args[: w.carried]], args[w.carried :]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = repeat(compiled, w.carried, w.steps and STEPS_PER_CAPTURE, *state, *constants)
        for k, entry in enumerate(state):
            entry.copy_(result[k])

    def replay() -> Arrays:
        for k, entry in enumerate(state):
            entry.copy_(args[k])
        for _ in range(max(1, w.steps // STEPS_PER_CAPTURE)):
            graph.replay()
        return result

    yield "compile_graph", replay, wait


def numba_variants(w: Workload, inputs: Arrays, gpu: bool) -> Variants:
    import numba_loops
    import numba_siblings

    loops = getattr(numba_loops, w.name, None) or getattr(numba_siblings, w.name, None)
    if loops and not gpu:
        args = (*inputs, w.steps) if w.steps else inputs
        yield "loops", partial(loops, *args), no_wait


PEERS = {
    "cupy": eager_variants,
    "jax": jax_variants,
    "numba": numba_variants,
    "numpy": eager_variants,
    "torch": torch_variants,
}


def sample(array: Array, count: int) -> list[float]:
    """Scattered elements, by which run.py checks that everyone computed the same."""
    values = np.asarray(array).real
    return [float(f"{values.flat[k * 2654435761 % values.size]:.8g}") for k in range(count)]


def checked_output(w: Workload, result: Any) -> Array:
    """The first output, on the host; of a network, the last bias, which starts at zero."""
    value = result[-1 if w.kind == "train" else 0] if isinstance(result, tuple) else result
    return value.cpu() if hasattr(value, "cpu") else value.get() if hasattr(value, "get") else value


def measure(w: Workload, call: Call, wait: Wait) -> dict[str, Any]:
    def mean_of(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / count

    first, warm = mean_of(1), mean_of(1)
    count = max(1, min(2000, int(0.03 / warm)))
    seconds = statistics.median(mean_of(count) for _ in range(7 if warm < 0.2 else 3))
    values = sample(checked_output(w, call()), w.samples)
    return {"first_call": first, "seconds": seconds, "sample": values}


def time_workload(w: Workload, peer: str, device: str) -> None:
    row = {"workload": w.name, "peer": peer, "device": device}
    try:
        for variant, call, wait in PEERS[peer](w, w.inputs(), device == "gpu"):
            print(json.dumps({**row, "variant": variant, **measure(w, call, wait)}), flush=True)
    except Exception as error:  # noqa: BLE001 - one failure must not cost the other rows
        print(json.dumps({**row, "error": repr(error)[:200]}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("device", choices=("cpu", "gpu"))
    parser.add_argument("names", nargs="*", default=[], metavar="WORKLOAD")
    parser.add_argument(
        "--all-peers", action="store_true", help="time an eager peer on loops and training too"
    )
    args = parser.parse_intermixed_args()
    chosen = choose(parser, args.device, args.names)
    if PEERS[args.peer] is eager_variants and not args.all_peers:
        chosen = [w for w in chosen if not w.steps]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", cache)  # so that the first call is cold
        for w in chosen:
            time_workload(w, args.peer, args.device)


if __name__ == "__main__":
    main()
