#!/usr/bin/env python3
"""Times symx and its peers on the workloads, checks that their results agree, and prints the table.

The peers run under this interpreter; those that it lacks are named and left out. A ratio above 1 means that
symx is the faster. Unless workloads are named, `limits` and `loops` run afterwards, and on the CPU `native`
if Eigen was there to build it. The exit status is 1 if a program fails or a result differs; falling short of
a target does not change it.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import chart
from inputs import FOLDER_VARIABLE
from results import Comparison, Row, compare, find_faults, print_table
from workloads import choose

HERE = Path(__file__).resolve().parent
PEERS = {"cpu": ("numba", "jax", "torch", "numpy"), "gpu": ("jax", "torch", "cupy")}


def collect(peer: str, device: str, command: list[str | Path], env: dict[str, str]) -> Iterator[Row]:
    """The program's JSON lines, as they come. A crash adds a row with an error."""
    print(f"timing {peer}", file=sys.stderr, flush=True)
    with subprocess.Popen(command, env={**os.environ, **env}, stdout=subprocess.PIPE, text=True) as process:
        yield from (json.loads(line) for line in process.stdout or () if line.startswith("{"))
    if status := process.returncode:
        yield {"workload": "its run", "peer": peer, "device": device, "error": f"exit status {status}"}


def time_all(args: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    cache = tempfile.mkdtemp(dir=scratch)
    flags = filter(None, [os.environ.get("SYMX_FLAGS", "").strip(", "), f"cache_dir={cache}"])
    command = [args.build / "bench" / "workloads", args.device, *args.names]
    timed = []
    for row in collect("symx", args.device, command, {"SYMX_FLAGS": ",".join(flags)}):
        timed += [] if "error" in row else [row["workload"]]
        yield row
    if not timed:
        return
    env = {FOLDER_VARIABLE: os.environ.get(FOLDER_VARIABLE) or str(scratch / "inputs")}
    options = ["--all-peers"] if args.all_peers else []
    for peer in args.peers:
        if find_spec(peer):
            command = [sys.executable, HERE / "peers.py", peer, args.device, *timed, *options]
            yield from collect(peer, args.device, command, env)
        else:
            print(f"left out: {peer} is not installed for {sys.executable}", flush=True)


def measure(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[Row]:
    """Saves each line as it comes, so that a run that is cut short loses none."""
    for name in ("workloads", "limits", "loops"):
        if not (program := args.build / "bench" / name).is_file():
            parser.error(f"there is no {program}: build with SYMX_BUILD_BENCHMARKS=ON, as scripts/test does")
    known = PEERS[args.device]
    args.peers = known if args.peers is None else [p for p in args.peers.split(",") if p != "none"]
    if not set(args.peers) <= set(known):
        parser.error(f"--peers takes none, or some of {','.join(known)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    rows = []
    with tempfile.TemporaryDirectory() as scratch, open(args.save or os.devnull, "w") as saved:
        for _ in range(args.rounds):
            for row in time_all(args, Path(scratch)):
                print(json.dumps(row), file=saved, flush=True)
                rows.append(row)
    return rows


def load(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[Row]:
    rows = []
    for path in args.load:
        try:
            rows += [json.loads(line) for line in path.read_text().splitlines() if line.startswith("{")]
        except ValueError as error:
            parser.error(f"{path} does not hold JSON lines: {error}")
    rows = [r for r in rows if args.device in (None, r["device"])]
    if not any(r["peer"] == "symx" for r in rows):
        parser.error(f"those files have no results of symx on {args.device or 'any device'}")
    if len({r["device"] for r in rows}) > 1:
        parser.error("those files have results from both devices: name one")
    return [r for r in rows if not args.names or r["workload"] in args.names]


def write_chart(path: Path, comparisons: list[Comparison], device: str) -> None:
    counted = [c for c in comparisons if c.ratio]
    if not counted:
        print(f"{path} is not written: there are no ratios", file=sys.stderr)
        return
    peers = ", ".join(sorted({row["peer"] for c in counted for row in c.peers}))
    groups = {
        heading: {c.name: c.ratio for c in counted if c.workload.sibling == sibling}
        for heading, sibling in (("Workloads", False), ("Siblings", True))
    }
    title = f"symx against the fastest peer, on the {device.upper()}"
    svg = chart.draw(title, f"The peer's time over symx's, on a logarithmic axis. Peers: {peers}.", groups)
    path.write_text(svg, encoding="utf-8")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", choices=PEERS, help="optional with --load")
    parser.add_argument("names", nargs="*", default=[], metavar="WORKLOAD", help="all by default")
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", metavar="DIR")
    parser.add_argument("--peers", metavar="A,B", help="only these, or none")
    parser.add_argument(
        "--all-peers", action="store_true", help="time CuPy or NumPy on loops and training too"
    )
    parser.add_argument("--rounds", type=int, default=1, metavar="N", help="take turns, and give medians")
    lines = parser.add_mutually_exclusive_group()
    lines.add_argument("--save", type=Path, metavar="FILE", help="keep the JSON lines")
    lines.add_argument("--load", type=Path, nargs="+", metavar="FILE", help="read saved lines; run nothing")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios")
    return parser


def run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> bool:
    """True if nothing fails or differs."""
    if not args.device and not args.load:
        parser.error("name a device, or give --load")
    if args.chart and not args.chart.parent.is_dir():
        parser.error(f"there is no folder {args.chart.parent} for the chart")
    rows = load(parser, args) if args.load else []
    device = args.device or rows[0]["device"]
    chosen = choose(parser, device, args.names)
    if not args.load:
        rows = measure(parser, args)

    comparisons = list(compare(rows, chosen))
    faults = find_faults(rows, comparisons)
    print_table(comparisons, device)
    print("", *faults, sep="\n", flush=True)
    if args.chart:
        write_chart(args.chart, comparisons, device)
    others = ("limits", "loops") if comparisons and not args.load and not args.names else ()
    statuses = [subprocess.call([args.build / "bench" / name, device]) for name in others]
    if others and device == "cpu" and (native := args.build / "bench" / "native").is_file():
        statuses.append(subprocess.call([native]))
    return not faults and not any(statuses)


def main() -> int:
    parser = make_parser()
    try:
        return 0 if run(parser, parser.parse_intermixed_args()) else 1
    except OSError as error:
        sys.exit(f"run.py: {error}")


if __name__ == "__main__":
    sys.exit(main())
