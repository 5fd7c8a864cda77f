"""The hand-over commands on a large case, `extract` beside tshark and tcpdump, and `scan --each` beside a loop.

python benchmarks/handover.py [--shape flood] [--flows 1000000] [--peer-flows 20000] [--files 16]

The peers read the packets again for every question, so they get a smaller capture.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Iterator

from harness import SCRATCH, XTRIAGE, Cost, measure, print_table
from inputs import SAMPLE
from traffic import capture

HOME = SCRATCH / "handover"


def cost(command: str) -> Cost:
    return measure(f"{command} 2>/dev/null", XTRIAGE_HOME=str(HOME))


def ask(line: str) -> dict:
    """In another process, as a child's peak memory starts at its parent's."""
    return json.loads(subprocess.check_output(f"{XTRIAGE} {line} --format json", shell=True))


def web_flow() -> dict:
    number = ask("cases show --port 80")["top_flows"][0]["flow"]
    return {"flow": number, **ask(f"explain --flow {number}")["identity"]}


def on_a_large_case(shape: str, flows: int) -> Iterator[tuple[object, ...]]:
    yield "scan", cost(f"{XTRIAGE} scan {capture(shape, flows)} --case large"), ""
    flow, findings = web_flow(), ask("cases show")["findings"]
    for line in (
        "cases",
        "cases show",
        f"cases show --host {flow['src_ip']}/16",
        f"host {flow['dst_ip']}",
        "cases verify",
    ):
        yield line, cost(f"{XTRIAGE} {line}"), ""
    for line in ("report", f"extract --flow {flow['flow']}", *["extract --finding 1"] * bool(findings)):
        yield line, cost(f"{XTRIAGE} {line} -o {HOME}/out"), f"{(HOME / 'out').stat().st_size:,} B"


def beside_peers(flows: int, files: int) -> Iterator[tuple[object, ...]]:
    path = capture("office", flows)
    cost(f"{XTRIAGE} scan {path} --case office")
    flow = web_flow()
    address, port = flow["src_ip"], flow["src_port"]
    extract, host = f"{XTRIAGE} extract --flow {flow['flow']} -o {HOME}/out", f"{XTRIAGE} host {address}"
    folder = HOME / "captures"
    folder.mkdir()
    for number in range(files):
        shutil.copy(SAMPLE, folder / f"{number}.pcap")
    for work, ours, peer, theirs in (
        ("extract", extract, "tshark", f"tshark -nr {path} -Y 'ip.addr=={address} && tcp.port=={port}' -w {HOME}/out"),
        ("extract", extract, "tcpdump", f"tcpdump -nr {path} -w - host {address} and tcp port {port}"),
        ("host", host, "tshark", f"tshark -qnr {path} -z conv,tcp,ip.addr=={address} -z hosts"),
        (f"scan --each, {files} files", f"{XTRIAGE} scan --each {folder}", "xargs",
         f"ls {folder}/* | xargs -n 1 -P {os.cpu_count()} {XTRIAGE} scan"),
    ):  # fmt: skip
        if shutil.which(peer):
            own, other = cost(ours), cost(theirs)
            yield work, own, peer, other, f"{other.seconds / own.seconds:.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", default="flood", choices=("flood", "office", "ipv6"))
    parser.add_argument("--flows", type=int, default=1_000_000)
    parser.add_argument("--peer-flows", type=int, default=20_000)
    parser.add_argument("--files", type=int, default=16)
    options = parser.parse_args()
    shutil.rmtree(HOME, ignore_errors=True)
    os.environ["XTRIAGE_HOME"] = str(HOME)
    print_table(
        (f"{options.flows:,} flows, {options.shape}", "Cost", "Wrote"), on_a_large_case(options.shape, options.flows)
    )
    print()
    print_table(("Work", "xtriage", "Peer", "Peer's cost", "Ratio"), beside_peers(options.peer_flows, options.files))
    shutil.rmtree(HOME)


if __name__ == "__main__":
    main()
