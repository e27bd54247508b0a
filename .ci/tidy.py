#!/usr/bin/env python3
"""Runs clang-tidy on the files of a compile database whose inputs changed since their last clean result."""

from __future__ import annotations

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent
# From version 22 on it leaves system headers out, which makes it three times faster.
TIDY = [
    "clang-tidy-22",
    "--quiet",
    "--warnings-as-errors=*",
    # The database holds g++'s options.
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-ignored-optimization-argument",
    "--extra-arg=-Wno-unused-command-line-argument",
    # libstdc++ 12's stable_sort calls a function that it deprecates. The build with g++ keeps this warning.
    "--extra-arg=-Wno-deprecated-declarations",
]
STAMP_LIFETIME_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Unit:
    file: Path
    directory: Path
    command: tuple[str, ...]


def read_units(build: Path) -> list[Unit]:
    """The largest files come first, so that no long one runs alone at the end."""
    units = [
        Unit(Path(e["directory"], e["file"]), Path(e["directory"]), tuple(shlex.split(e["command"])))
        for e in json.loads((build / "compile_commands.json").read_text())
        if e["file"].endswith(".cpp")
    ]
    return sorted(units, key=lambda unit: -unit.file.stat().st_size)


@cache
def tool_identity() -> bytes:
    version = subprocess.run([TIDY[0], "--version"], capture_output=True, text=True, check=True).stdout
    # The other lines name the host's processor.
    return " ".join([*TIDY, *(line for line in version.splitlines() if "version" in line)]).encode()


def included_files(unit: Unit) -> list[Path]:
    """The file itself and every header outside the system's folders."""
    output_at = unit.command.index("-o")
    command = [*unit.command[:output_at], *unit.command[output_at + 2 :], "-MM", "-MT", "unit"]
    rule = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True, check=True).stdout
    names = re.findall(r"(?:\\ |\S)+", rule.removeprefix("unit:").replace("\\\n", " "))
    return [unit.directory / name.replace("\\ ", " ") for name in names]


def fingerprint(unit: Unit) -> str:
    """Covers what decides the result, and leaves out where the checkout is."""
    configs = [folder / ".clang-tidy" for folder in unit.file.parents if folder.is_relative_to(ROOT)]
    parts = [tool_identity(), "\0".join(unit.command).encode()]
    for path in [*filter(Path.exists, configs), *included_files(unit)]:
        parts += [bytes(path), path.read_bytes()]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.replace(bytes(ROOT), b"<root>")).digest())
    return digest.hexdigest()


def check(build: Path, stamps: Path, unit: Unit) -> str:
    """Returns "unchanged", "clean" or "failed"."""
    try:
        stamp = stamps / fingerprint(unit)
    except subprocess.CalledProcessError as error:
        print(f"failed {unit.file}\n{error.stderr}", flush=True)
        return "failed"
    if stamp.exists():
        stamp.touch()
        return "unchanged"
    start = time.monotonic()
    result = subprocess.run([*TIDY, "-p", build, unit.file], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"failed {unit.file}\n{result.stdout}{result.stderr}", flush=True)
        return "failed"
    stamp.touch()
    print(f"clean  {unit.file} ({time.monotonic() - start:.0f} s)", flush=True)
    return "clean"


def remove_old_stamps(stamps: Path) -> None:
    for stamp in stamps.iterdir():
        if (
            re.fullmatch("[0-9a-f]{64}", stamp.name)
            and time.time() - stamp.stat().st_mtime > STAMP_LIFETIME_SECONDS
        ):
            stamp.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="holds compile_commands.json")
    parser.add_argument("--stamps", type=Path, default=Path.home() / ".cache/symx-ci/tidy")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()

    args.stamps.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        outcomes = list(pool.map(partial(check, args.build, args.stamps), read_units(args.build)))
    remove_old_stamps(args.stamps)
    print(", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ("unchanged", "clean", "failed")))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
