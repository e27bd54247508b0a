#!/usr/bin/env python3
"""Checks the interpreter against NumPy 2 and SciPy, on the fuzzer's examples of single operations.

Usage: numpy_oracle.py SYMX_FUZZ [EXAMPLES_FOR_EACH_OPERATION]
"""

import collections
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy import signal, special


def saturated(x, dtype):
    """symx's cast, where NumPy's is undefined."""
    kind = np.dtype(dtype).kind
    x = x.real if x.dtype.kind == "c" and kind not in "bc" else x
    if x.dtype.kind != "f" or kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    held = [0 if np.isnan(v) else int(min(max(float(v), limits.min), limits.max)) for v in x.flat]
    return np.array(held, dtype).reshape(x.shape)


def changed(x, index, values, ufunc=None):
    y = x.copy()
    if ufunc:
        ufunc.at(y, index, values)
    else:
        y[index] = values
    return y


def dominant(x):
    n = x.shape[-1]
    return np.where(np.eye(n, dtype=bool), 0, x) / (4 * (np.abs(x).max() + 1)) / n + np.eye(n)


NAMES = {name: getattr(np, name) for name in np.__all__}
NAMES |= {
    "special": special,
    "signal": signal,
    "saturated": saturated,
    "changed": changed,
    "dominant": dominant,
}


def find_difference(line, arrays):
    number, code, error, p, q, n, dtype, edge = line.split("\t")
    got, error = arrays[f"y{number}"], float(error)
    operands = {name: arrays[name + number] for name in "abc" if name + number in arrays}
    if error:  # NumPy would round too, and take small integers to float16.
        operands = {name: x.astype(np.promote_types(x.dtype, float)) for name, x in operands.items()}
    edge = ("constant", "edge", "reflect", "wrap")[int(edge)]
    wanted = np.asarray(
        eval(code, NAMES, {**operands, "p": int(p), "q": int(q), "n": int(n), "t": dtype, "e": edge})
    )
    if got.shape == wanted.shape and (error or got.dtype == wanted.dtype):
        is_near = np.abs(got - wanted) <= 2 * error if error else False
        if np.all((got == wanted) | is_near | ((got != got) & (wanted != wanted))):
            return None
    types = ", ".join(f"{arrays[name + number].dtype}{x.shape}" for name, x in operands.items())
    return f"{code} of {types} with p={p} q={q} n={n} t={dtype}:\n{got!r:.300}\n{wanted!r:.300}"


def main():
    warnings.simplefilter("ignore")
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.argv[1], "--examples", folder, "--count", (sys.argv[2:] or ["20"])[0]], check=True
        )
        arrays = dict(np.load(Path(folder, "examples.npz")))
        for line in Path(folder, "examples.txt").read_text().splitlines():
            try:
                difference = find_difference(line, arrays)
            except (TypeError, ValueError, IndexError, OverflowError, np.linalg.LinAlgError):
                counts["refused by NumPy"] += 1
                continue
            counts["differ" if difference else "agree"] += 1
            if difference:
                print(difference)
    print(dict(counts))
    return counts["differ"] > 0 or counts["refused by NumPy"] > counts["agree"] / 20


if __name__ == "__main__":
    sys.exit(main())
