"""How grouping and the allow-list grow: python benchmarks/findings.py"""

from __future__ import annotations

import ipaddress
import time
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from harness import print_table

from xtriage.capture.packet import ACK, RST, SECOND, SYN, TCP
from xtriage.detectors.detector import Detection, Judgement
from xtriage.detectors.scoring import Scored, score_table
from xtriage.flows.context import add_context
from xtriage.flows.table import CORE_SCHEMA, FlowTable, Intake
from xtriage.incidents.summary import summarise
from xtriage.model.store import load_model
from xtriage.review.allow_list import Rule, covering_rules

PROBES = 30


def scanned(scanners: int) -> Scored:
    """So many hosts, one after another, probe the ports of one server."""
    row = np.arange(scanners * PROBES)
    columns = {
        "flow": row + 1, "start": 1_700_000_000 * SECOND + row * SECOND // 50, "duration": 0.001,
        "src": row // PROBES + 1, "dst": 0, "src_port": 40_000, "dst_port": row % PROBES + 1, "protocol": TCP,
        "src_packets": 1, "dst_packets": 1, "src_bytes": 40, "dst_bytes": 40, "src_payload": 0, "dst_payload": 0,
        "src_flags": SYN, "dst_flags": RST | ACK, "to_group": False,
    }  # fmt: skip
    frame = pl.DataFrame(columns).cast({name: kind for name, kind in CORE_SCHEMA.items() if name in columns})
    hosts = pl.Series(["10.0.0.1", *(str(ipaddress.IPv4Address("45.0.0.1") + 7 * n) for n in range(scanners))])
    return score_table(add_context(FlowTable(frame, hosts, "zeek", Intake(len(row)))), load_model("triage"))


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def rows() -> Iterator[tuple[str, ...]]:
    for scanners in (100, 1_000, 10_000):
        scored = scanned(scanners)
        flows = len(scored.table.frame)
        judgement = Judgement([Detection("model", "scan", np.arange(flows), scored)])
        summary, verdicts = summarise(scored, judgement)
        assert len(summary.findings) == scanners
        grouping = seconds(summarise, scored, judgement)
        rules = [Rule(ipaddress.ip_network(host), None, "scan", "", 1) for host in scored.table.hosts[1:]]
        allowing = seconds(covering_rules, rules, scored.table, summary.findings, verdicts["finding"].to_numpy())
        each = grouping / scanners * 1000
        counts = f"{scanners:,}", f"{flows:,}"
        yield *counts, f"{grouping:.2f} s", f"{each:.2f} ms", f"{len(rules):,}", f"{allowing:.2f} s"


if __name__ == "__main__":
    print_table(("Scanners", "Flows", "Findings and incidents", "A finding", "Allow-list rules", "Allow-list"), rows())
