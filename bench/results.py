"""Sets symx's JSON lines beside its peers': whether they agree, the ratios, and the table of them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean, median, stdev
from typing import Any

from workloads import Workload

Row = dict[str, Any]

COMPILING_VARIANTS = ("jit", "compile", "loops")
SIBLING_TARGET = 1.0


def agree(name: str, ours: list[float], theirs: list[float]) -> bool:
    if len(ours) != len(theirs) or not all(map(math.isfinite, ours + theirs)):
        return False
    if name == "monte_carlo":  # the generators differ, so check the log-normal's known moments
        return all(
            abs(fmean(s) / 104.911 - 1) < 0.015 and abs(stdev(s) / 20.745 - 1) < 0.06 for s in (ours, theirs)
        )
    tolerance = 1e-4 * max(map(abs, theirs))
    misses = sum(abs(a - b) > tolerance for a, b in zip(ours, theirs, strict=True))
    return misses <= (2 if name in ("mandelbrot", "motion") else 0)  # rounding moves points on a threshold


def fastest(rows: list[Row]) -> Row:
    return min(rows, key=lambda row: row["seconds"])


@dataclass(frozen=True)
class Comparison:
    """One line of the table."""

    name: str
    workload: Workload
    ours: Row
    peers: list[Row]
    differing: list[Row]

    @property
    def ratio(self) -> float:
        """The best peer's time over symx's. A speed-up counts only when the results agree: else it is 0."""
        if not self.peers or self.differing:
            return 0
        return fastest(self.peers)["seconds"] / self.ours["seconds"]


def label(row: Row) -> str:
    return row["workload"] + ("/host_to_host" if row["variant"] == "host_to_host" else "")


def with_median_times(rows: list[Row]) -> Iterator[Row]:
    """Each round keeps its own result, and takes its contender's median times over all the rounds."""
    for row in rows:
        rounds = [r for r in rows if (r["peer"], r["variant"]) == (row["peer"], row["variant"])]
        yield row | {key: median(r[key] for r in rounds) for key in ("seconds", "first_call")}


def compare(rows: list[Row], chosen: list[Workload]) -> Iterator[Comparison]:
    for w in chosen:
        for name in (w.name, f"{w.name}/host_to_host"):
            group = list(with_median_times([r for r in rows if "error" not in r and label(r) == name]))
            if runs := [r for r in group if r["peer"] == "symx"]:
                peers = [r for r in group if r["peer"] != "symx"]
                differing = [p for p in peers if not all(agree(name, r["sample"], p["sample"]) for r in runs)]
                yield Comparison(name, w, fastest(runs), peers, differing)


def find_faults(rows: list[Row], comparisons: list[Comparison]) -> list[str]:
    faults = [f"{r['peer']} failed on {r['workload']}: {r['error']}" for r in rows if "error" in r]
    for c in comparisons:
        faults += [
            f"{c.name}: the result differs from that of {r['peer']} {r['variant']}" for r in c.differing
        ]
    return faults


def rate(w: Workload, seconds: float) -> str:
    if w.least_bytes:
        return f"{w.least_bytes / seconds / 1e9:.1f} GB/s   "
    return f"{w.flops * max(w.steps, 1) / seconds / 1e9:.1f} GFLOP/s" if w.flops else ""


def verdict(ratio: float, target: float) -> str:
    return f"{ratio:8.2f}{target:8.2f} {'SHORT' if ratio < target else '':5}"


def print_line(c: Comparison, target: float) -> None:
    first_ms, ms = c.ours["first_call"] * 1e3, c.ours["seconds"] * 1e3
    line = f"{c.name:23}{c.ours.get('launches', '-'):>9}{first_ms:11.1f}{ms:11.4g}"
    line += f"{rate(c.workload, c.ours['seconds']):>17}"
    if not c.peers:
        print(f"{line}{'-':>11}{'-':>8}{target:8.2f}{'':6}  none, so the result is unchecked")
        return
    best = fastest(c.peers)
    outcome = f"{'differs':>8}{target:8.2f} SHORT" if c.differing else verdict(c.ratio, target)
    print(f"{line}{best['seconds'] * 1e3:11.4g}{outcome}  {best['peer']} {best['variant']}")


def print_heading(title: str) -> None:
    symx = f"{'launches':>9}{'first, ms':>11}{'symx, ms':>11}{'symx reaches':>17}"
    print(f"\n{title:23}{symx}{'peer, ms':>11}{'ratio':>8}{'target':>8}{'':6}  best peer")


def print_means(comparisons: list[Comparison], targets: dict[str, float]) -> None:
    counted = [c for c in comparisons if c.ratio]
    warm = [c.ratio for c in counted if c.workload.kind not in ("latency", "library")]
    cold = [
        min(compiling) / c.ours["first_call"]
        for c in counted
        if (compiling := [r["first_call"] for r in c.peers if r["variant"] in COMPILING_VARIANTS])
    ]
    for name, ratios, meaning in (
        ("geomean", warm, "without latency and library calls"),
        ("first_call", cold, "against the quickest compiling peer"),
    ):
        if ratios:
            text = f"geometric mean of {len(ratios)}, {meaning}"
            print(f"{name:23}{text:59}{verdict(geometric_mean(ratios), targets[name])}".rstrip())


def print_table(comparisons: list[Comparison], device: str) -> None:
    targets = json.loads(Path(__file__).with_name("targets.json").read_text())[device]
    if main := [c for c in comparisons if not c.workload.sibling]:
        print_heading(f"workload on {device}")
        for c in main:
            print_line(c, targets[c.name])
        print_means(main, targets)
    if siblings := [c for c in comparisons if c.workload.sibling]:
        print_heading(f"sibling on {device}")
        for c in siblings:
            print_line(c, SIBLING_TARGET)
