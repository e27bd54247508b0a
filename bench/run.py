#!/usr/bin/env python3
"""Times symx and its peers on the workloads, checks that their results agree, and runs `limits` and `loops`.

The peers run under this interpreter; those that it lacks are named and left out. A ratio above 1 means that
symx is the faster. The exit status is 1 if a program fails or a result differs.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

Row = dict[str, Any]

HERE = Path(__file__).resolve().parent
PEERS = {"cpu": ("numba", "jax", "torch", "numpy"), "gpu": ("jax", "torch", "cupy")}


def collect(name: str, command: list[str | Path], env: dict[str, str] | None = None) -> list[Row]:
    """The program's JSON lines. A crash adds a row with an error."""
    print(f"timing {name}", file=sys.stderr, flush=True)
    result = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=False)
    rows = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
    if result.returncode != 0:
        rows.append({"peer": name, "workload": "its run", "error": f"exit status {result.returncode}"})
    return rows


def time_symx(program: Path, device: str, names: list[str]) -> list[Row]:
    with tempfile.TemporaryDirectory() as cache:
        flags = ",".join(filter(None, [os.environ.get("SYMX_FLAGS", "").strip(", "), f"cache_dir={cache}"]))
        return collect("symx", [program, device, *names], {**os.environ, "SYMX_FLAGS": flags})


def time_peers(device: str, names: list[str]) -> list[Row]:
    rows = []
    for peer in PEERS[device]:
        if find_spec(peer):
            rows += collect(peer, [sys.executable, HERE / "peers.py", peer, device, *names])
        else:
            print(f"left out: {peer} is not installed for {sys.executable}", flush=True)
    return rows


def agree(name: str, ours: list[float], theirs: list[float]) -> bool:
    if not all(map(math.isfinite, ours + theirs)):
        return False
    if name == "monte_carlo":  # the generators differ, so check the log-normal's known moments
        return all(
            abs(fmean(s) / 104.911 - 1) < 0.015 and abs(stdev(s) / 20.745 - 1) < 0.06 for s in (ours, theirs)
        )
    tolerance = 1e-4 * max(map(abs, theirs))
    misses = sum(abs(a - b) > tolerance for a, b in zip(ours, theirs, strict=True))
    return misses <= (2 if name == "mandelbrot" else 0)  # rounding moves points on the set's edge


def print_table(rows: list[Row]) -> list[str]:
    """Returns the faults that it finds."""
    faults = [f"{r['peer']} failed on {r['workload']}: {r['error']}" for r in rows if "error" in r]
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if "error" not in row:
            groups[row["workload"] + ("/host_to_host" if row["variant"] == "host_to_host" else "")].append(
                row
            )

    heading = f"{'workload':24}{'launches':>9}{'first call, ms':>16}{'symx, ms':>12}"
    print(f"\n{heading}{'peer, ms':>12}{'ratio':>8}  best peer")
    for name, group in groups.items():
        ours = next(r for r in group if r["peer"] == "symx")
        peers = [r for r in group if r is not ours]
        line = f"{name:24}{ours['launches']:9}{ours['first_call'] * 1e3:16.4g}{ours['seconds'] * 1e3:12.4g}"
        if not peers:
            print(f"{line}{'-':>12}{'-':>8}  none, so the result is unchecked")
            continue
        best = min(peers, key=lambda r: r["seconds"])
        differing = [r for r in peers if not agree(name, ours["sample"], r["sample"])]
        faults += [f"{name}: the result differs from that of {r['peer']} {r['variant']}" for r in differing]
        ratio = "differs" if differing else f"{best['seconds'] / ours['seconds']:.2f}"
        print(f"{line}{best['seconds'] * 1e3:12.4g}{ratio:>8}  {best['peer']} {best['variant']}")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=PEERS)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", metavar="DIR")
    parser.add_argument("names", nargs="*", default=[], metavar="WORKLOAD", help="all by default")
    args = parser.parse_intermixed_args()
    programs = args.build.resolve() / "bench"
    for program in (programs / "workloads", programs / "limits", programs / "loops"):
        if not program.is_file():
            parser.error(f"there is no {program}: build with SYMX_BUILD_BENCHMARKS=ON, as scripts/test does")

    ours = time_symx(programs / "workloads", args.device, args.names)
    if any("error" in row for row in ours):
        sys.exit(f"symx failed: {ours[-1]['error']}")
    names = list(dict.fromkeys(row["workload"] for row in ours))
    faults = print_table(ours + time_peers(args.device, names))
    print(*faults, "", sep="\n", flush=True)
    statuses = [subprocess.call([programs / name, args.device]) for name in ("limits", "loops")]
    return int(bool(faults) or any(statuses))


if __name__ == "__main__":
    sys.exit(main())
