"""`scan` beside Argus and NFStream, as whole processes.

python benchmarks/scan.py [small] [large] [flood] [shapes] [huge] [FILE...]

Peers: Debian's argus-server and argus-client, and NFStream in the Python that XTRIAGE_PEER_PYTHON names.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import SCRATCH, XTRIAGE, argus, measure, nfstream, print_table
from traffic import LARGE_FLOWS, capture

Row = tuple[object, ...]


def against_peers(name: str, path: Path, runs: int = 3, with_nfstream: bool = False) -> Iterator[Row]:
    ours = measure(f"{XTRIAGE} scan {path}", runs)
    peers = {"argus with ra": argus(path), **({"NFStream": nfstream(path)} if with_nfstream else {})}
    for peer, command in peers.items():
        theirs = measure(command, runs if peer != "NFStream" else 1)
        yield name, ours, f"{peer}: {theirs}", f"{theirs.seconds / ours.seconds:.1f}x"


def small() -> Iterator[Row]:
    path = capture("office", 1900)
    with tempfile.TemporaryDirectory() as empty:
        yield "The first run, which compiles", measure(f"{XTRIAGE} scan {path} 2>&1", NUMBA_CACHE_DIR=empty), "", ""
    yield from against_peers("35,000 packets", path, 5)
    yield "`--help`", measure(f"{XTRIAGE} --help", 5), "", ""


def large() -> Iterator[Row]:
    path = capture("office", LARGE_FLOWS)
    yield from against_peers("10 million packets, 540,000 flows", path, with_nfstream=True)
    yield "`explain --flow` on that case", measure(f"{XTRIAGE} explain --flow 400000", 3), "", ""
    yield (
        "`api.scan` of the same",
        measure(f"{sys.executable} -c \"from xtriage import api; api.scan(['{path}'])\""),
        "",
        "",
    )


def flood() -> Iterator[Row]:
    yield "Flood of 200,000 one-packet flows", measure(f"{XTRIAGE} scan {capture('flood', 200_000)}"), "", ""
    path = capture("flood", 2_000_000)
    yield "Flood of 2 million", measure(f"{XTRIAGE} scan {path}", 3), "", ""
    yield "The same, `--format jsonl`", measure(f"{XTRIAGE} scan {path} --format jsonl", 3), "", ""


def shapes() -> Iterator[Row]:
    yield from against_peers("One flow of 2.4 million packets", capture("one-flow", 100_000), 1)
    yield from against_peers("All DNS, 500,000 flows", capture("dns", 500_000), 1)
    yield from against_peers("IPv6, 1.9 million packets", capture("ipv6", 100_000), 1)


def huge() -> Iterator[Row]:
    """Cut to headers, so that ten times the large capture still fits in the page cache."""
    for millions, flows in ((10, LARGE_FLOWS), (100, 10 * LARGE_FLOWS)):
        cost = measure(f"{XTRIAGE} scan {capture('headers', flows)} 2>&1")
        yield f"{millions} million packets of 96 bytes, {flows:,} flows", cost, "", ""


def rows(wanted: list[str]) -> Iterator[Row]:
    measure(f"{XTRIAGE} scan {capture('office', 1900)} --format jsonl")  # compiles, if need be
    parts = {part.__name__: part for part in (small, large, flood, shapes, huge)}
    for name in wanted:
        yield from parts[name]() if name in parts else against_peers(Path(name).name, Path(name), with_nfstream=True)
        shutil.rmtree(SCRATCH / "home", ignore_errors=True)


if __name__ == "__main__":
    print_table(
        ["Work", "xtriage", "Peer", "Times as fast"], rows(sys.argv[1:] or ["small", "large", "flood", "shapes"])
    )
