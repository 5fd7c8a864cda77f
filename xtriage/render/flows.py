"""Flows as a table to look at, or as a file's worth of rows."""

from __future__ import annotations

from typing import IO, TYPE_CHECKING, Any

from xtriage.render.data import write_framed, write_rows
from xtriage.wording import counted, listing

if TYPE_CHECKING:
    from xtriage.flows.conversion import FlowsResult

SHOWN_FLOWS = 30
NAMED_FEATURES = 3


def write_flows(result: FlowsResult, form: str, stream: IO[bytes]) -> None:
    if form == "parquet":
        result.flows.write_parquet(stream, compression="lz4")
    elif form == "json":
        write_framed(result, stream)
    elif form == "table":
        _write_table(result, stream)
    else:
        write_rows([result.flows], form, stream)


def notices(result: FlowsResult) -> list[str]:
    """What was read and left out."""
    unit = "packet" if result.kind == "capture" else f"{result.kind} row"
    lines = [*result.problems, f"{counted(result.totals.flows, 'flow')} from {counted(result.totals.records, unit)}"]
    if skipped := result.totals.skipped:
        lines[-1] += "; skipped " + ", ".join(f"{count:,} ({reason})" for reason, count in skipped.items())
    if lacking := result.lacking:
        lines.append(f"Left out, as this input cannot give them: {listing(lacking, NAMED_FEATURES)}")
    return lines


def _write_table(result: FlowsResult, stream: IO[bytes]) -> None:
    from xtriage.flows.features.feature import show_quantity
    from xtriage.flows.ports import PROTOCOL_NAMES
    from xtriage.flows.wording import endpoint
    from xtriage.render.text import console, plain_table, safe, trimmed

    table = plain_table(">Flow", "Start", "Proto", "Conversation", ">Packets", ">Lasted")
    for number, row in enumerate(result.flows.head(SHOWN_FLOWS).iter_rows(named=True), 1):
        flow, start, src, src_port, dst, dst_port, protocol, packets, seconds = _identity(row)
        protocol = str(PROTOCOL_NAMES.get(protocol, protocol or "-"))
        if protocol.startswith("icmp"):  # they hold its type and code
            src_port = dst_port = None
        table.add_row(
            str(flow or number),
            str(start or "-")[:19].replace("T", " ") + " UTC" * str(start).endswith("Z"),
            protocol,
            safe(f"{endpoint(src or '?', src_port)} → {endpoint(dst or '?', dst_port)}"),
            "-" if packets is None else f"{packets:,.0f}",
            "-" if seconds is None else show_quantity(seconds, "s"),
        )
    screen = console()
    with screen.capture() as text:
        screen.print(table)
        shown = f"{min(SHOWN_FLOWS, len(result.flows))} of {counted(len(result.flows), 'flow')}"
        screen.print(f"\n{shown}. For every flow and all {result.flows.width} columns, add -o flows.csv")
    stream.write(trimmed(text.get()).encode(screen.encoding, "replace"))


def _identity(row: dict[str, Any]) -> tuple[Any, ...]:
    """From any of the three layouts: xtriage's, CICFlowMeter's and the Python package's."""

    def held(*names: str) -> Any:
        return next((row[name] for name in names if name in row), None)

    sides = held("Total Fwd Packet", "tot_fwd_pkts"), held("Total Bwd packets", "tot_bwd_pkts")
    microseconds = held("Flow Duration")
    return (
        held("flow"),
        held("start", "Timestamp", "timestamp"),
        held("src_ip", "Src IP"),
        held("src_port", "Src Port"),
        held("dst_ip", "Dst IP"),
        held("dst_port", "Dst Port"),
        held("protocol", "Protocol"),
        held("packets") if None in sides else sum(sides),
        held("duration", "flow_duration") if microseconds is None else microseconds / 1e6,
    )
