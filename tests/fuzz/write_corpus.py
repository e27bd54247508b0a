#!/usr/bin/env python3
"""Writes the first inputs of parsers.cpp to a new folder: for each parser, its byte and then a sound text."""

import io
import json
import sys
import zipfile
from pathlib import Path

FIXTURE = Path(__file__).parent.parent / "data" / "format1.symx"


def npy(descr, shape, data, order="False"):
    header = f"{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + data


def archive(members, method=zipfile.ZIP_STORED):
    memory = io.BytesIO()
    with zipfile.ZipFile(memory, "w", method) as file:
        for name, data in members.items():
            file.writestr(zipfile.ZipInfo(name), data, method)
    return memory.getvalue()


def documents():
    """For each node of the fixture that has few ancestors, a function of those alone."""
    whole = json.loads(zipfile.ZipFile(FIXTURE).read("function.json"))
    needs = []
    for node in whole["nodes"]:
        needs.append({len(needs)}.union(*(needs[k] for k in node.get("operands", []))))
        places = {old: new for new, old in enumerate(sorted(needs[-1]))}
        nodes = [dict(whole["nodes"][old], origin=0) for old in places]
        routines = []
        for own in nodes:
            own["operands"] = [places[k] for k in own.get("operands", [])]
            if "routine" in own:
                routines.append(whole["routines"][own["routine"]])
                own["routine"] = len(routines) - 1
        inputs = [k for k, own in enumerate(nodes) if own["op"] == "input"]
        part = {
            "nodes": nodes,
            "inputs": inputs,
            "outputs": [len(nodes) - 1],
            "updates": [],
            "routines": routines,
        }
        text = json.dumps(whole | part | {"origins": whole["origins"][:1], "origin": 0}, separators=",:")
        if len(text) < 4000:
            yield text.encode()


def main():
    arrays = [
        npy("<f8", "(2,)", bytes(16)),
        npy(">i2", "(2, 3)", bytes(12), "True"),
        npy("<f2", "()", bytes(2)),
    ]
    functions = list(documents())
    texts = [
        [
            b"device=cuda0, floatX='float32',mode=DebugMode",
            b'"tape_bytes=12MiB,gpu_arch=sm_90,threads=2,cxx=a b"',
        ],
        arrays,
        [
            archive({"x.npy": arrays[0], "y.npy": arrays[1]}, m)
            for m in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        ],
        [archive({"function.json": functions[9], "arrays/0.npy": arrays[0]})],
        functions,
        [b"\x29ij,jk->ik", b"\x0c...ii", b"\x66i, ab ,...c->...bi"],
        [b"\x29(m,n),(n,p)->(m,n)", b"\x08(2)->(2)"],
    ]
    folder = Path(sys.argv[1])
    folder.mkdir()
    for parser, own in enumerate(texts):
        for number, text in enumerate(own):
            (folder / f"{parser}-{number}").write_bytes(bytes([parser]) + text)


if __name__ == "__main__":
    main()
