"""`extract`: the packets of some flows or findings, as a capture of their own."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from xtriage import progress
from xtriage.capture.files import path_text
from xtriage.capture.writer import NeedsPcapngError, write_pcap, write_pcapng
from xtriage.cases.case import FLOWS, VERDICTS, Case, is_in_findings, packets_in
from xtriage.cases.rechecking import Recheck
from xtriage.errors import InputError
from xtriage.flows.packets import Numbered
from xtriage.home import Evidence
from xtriage.output import atomic_output, check_output


class Extraction(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.extract/1"
    case: str
    evidence: list[Evidence]
    path: str
    format: Literal["pcap", "pcapng"]
    flows: int
    packets: int


def extract_packets(
    stored: Case,
    output: Path,
    flows: Sequence[int],
    findings: Sequence[int],
    evidence: Recheck,
    force: bool,
) -> Extraction:
    if not flows and not findings:
        raise InputError("give --flow or --finding, to say which packets to write")
    stored.require_packets()
    check_output(output, evidence.moved_to, force=force)
    chosen = chosen_flows(stored, flows, findings)
    expected = packets_in(chosen)
    with atomic_output(output, force=force) as draft, evidence.sources(stored) as sources:
        # A pipe cannot be started again, so it gets the format that holds everything.
        is_pcap = output.suffix.lower() != ".pcapng" and draft.is_file()
        try:
            written = _write(draft, is_pcap, stored.packets(chosen["flow"], sources))
        except NeedsPcapngError:
            progress.notice("These packets differ in link type or clock, which pcap cannot hold; writing pcapng.")
            is_pcap = False
            written = _write(draft, is_pcap, stored.packets(chosen["flow"], sources))
        if written != expected:
            raise InputError(
                f"case {stored.name} counts {expected:,} packets in these flows, but the evidence now gives"
                f" {written:,}; scan it again"
            )
    return Extraction(
        case=stored.name,
        evidence=stored.manifest.evidence,
        path=path_text(output),
        format="pcap" if is_pcap else "pcapng",
        flows=len(chosen),
        packets=written,
    )


def chosen_flows(case: Case, flows: Sequence[int], findings: Sequence[int]) -> pl.DataFrame:
    for finding in map(case.finding, findings):
        if not finding.flows:
            hint = f"; in Wireshark, filter on: {finding.filter}" if finding.filter else ""
            raise InputError(f"finding {finding.id} is in no flow, and extract writes flows{hint}")
    wanted = case.read(VERDICTS).select(is_in_findings(findings)).to_series()
    wanted = wanted.scatter([case.row_of(flow) for flow in flows], True)
    return case.read(FLOWS, columns=["flow", "src_packets", "dst_packets"]).filter(wanted)


def _write(path: Path, is_pcap: bool, packets: Generator[Numbered, None, None]) -> int:
    with path.open("wb") as file, closing(packets):
        batches = (each.batch for each in packets)
        return (write_pcap if is_pcap else write_pcapng)(batches, file)
