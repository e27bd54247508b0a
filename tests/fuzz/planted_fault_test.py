#!/usr/bin/env python3
"""The fuzzer must find a compiler that turns a subtraction into an addition, and print a program for it.

Usage: planted_fault_test.py SYMX_FUZZ CXX LIBRARY
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
fuzzer, cxx, library = sys.argv[1:]

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    saboteur = folder / "saboteur"
    edit = r"/---- Kernels/,$ s/= \(v[0-9]*\) - v/= \1 + v/"
    saboteur.write_text(f"#!/bin/sh\nsed -i '{edit}' \"$1\"\nexec '{cxx}' \"$@\"\n")
    saboteur.chmod(0o700)
    sound = {**os.environ, "SYMX_FLAGS": f"cache_dir={folder}"}
    faulty = {**os.environ, "SYMX_FLAGS": f"cache_dir={folder},cxx={saboteur}"}

    for seed in range(1, 100):
        hunt = [fuzzer, "--seed", str(seed), "--count", "1", "--size", "3", "--folder", folder]
        if subprocess.call(hunt, env=faulty) == 1:
            break
    source = folder / f"failure_{seed}.cpp"
    print(source.read_text())
    assert source.read_text().count("const Var v") <= 5

    program = folder / "program"
    includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'tests'}"]
    link = [library, f"-Wl,-rpath,{Path(library).parent}"]
    subprocess.check_call([cxx, "-std=c++20", *includes, source, *link, "-o", program])
    assert subprocess.call([program], env=faulty) == 1
    assert subprocess.call([program], env=sound) == 0
