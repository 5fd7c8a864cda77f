"""`events`: what the protocols said, as rows that a user can read."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
import polars as pl

from xtriage.cases.case import FLOWS, Case
from xtriage.errors import InputError
from xtriage.flows.identity import iso_time
from xtriage.home import Evidence
from xtriage.protocols import KINDS
from xtriage.protocols.events import EventKind

LISTED_KINDS = {name: kind for name, kind in KINDS.items() if "flow" in kind.columns}
LEADING = ("time", "flow", "src_ip", "dst_ip")
TIMES = "^(.*time|not_before|not_after)$"
IS_TIME = pl.selectors.matches(TIMES) & pl.selectors.by_dtype(pl.Int64)


class EventList(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.events/1"
    case: str
    evidence: list[Evidence]
    kind: str
    total: int
    """Of this kind in the case."""
    matched: int
    """Of those, how many meet the filters. `events` holds fewer only if a limit was given."""
    unparsed: dict[str, int]
    """Messages that could not be parsed, and so are in no table, by protocol."""
    events: pl.DataFrame
    """In order of time: time, flow, src_ip (the flow's initiator), dst_ip, and the kind's own columns."""


def list_events(
    case: Case, name: str, flows: Sequence[int], hosts: Sequence[str], match: str | None, limit: int | None
) -> EventList:
    kind = _kind_in(case, name)
    rows = whole = case.events(kind)[kind]
    if flows:
        for flow in flows:
            case.row_of(flow)
        rows = rows.filter(pl.col("flow").is_in(flows))
    rows = _readable(case, kind, rows)
    if hosts:
        from xtriage.cases.host import addresses_of

        wanted = pl.concat(addresses_of(case, host) for host in hosts).implode()
        rows = rows.filter(pl.any_horizontal(pl.col("^(src_ip|dst_ip|address)$").is_in(wanted)))
    if match:
        searched = rows[:0].drop("flow", IS_TIME, pl.selectors.boolean()).schema
        texts = (as_text(name, dtype) for name, dtype in searched.items())
        rows = rows.filter(
            pl.any_horizontal(text.str.to_lowercase().str.contains(match.lower(), literal=True) for text in texts)
        )
    times = iso_time(IS_TIME, case.manifest.intake.zoneless)
    return EventList(
        case=case.name,
        evidence=case.manifest.evidence,
        kind=kind.name,
        total=len(whole),
        matched=len(rows),
        unparsed=case.manifest.intake.unparsed,
        events=rows.sort("time", maintain_order=True)[:limit].with_columns(times),
    )


def as_text(column: str, dtype: pl.DataType) -> pl.Expr:
    return (
        pl.col(column).cast(pl.List(pl.String)).list.join(", ") if dtype == pl.List else pl.col(column).cast(pl.String)
    )


def _kind_in(case: Case, name: str) -> EventKind:
    if (kind := LISTED_KINDS.get(name.lower())) is None:
        raise InputError(f"{name}: is no kind of event; choose from {', '.join(LISTED_KINDS)}")
    case.require_events()
    if kind not in case.event_parts:
        held = ", ".join(each.name for each in case.event_parts if each.name in LISTED_KINDS) or "none"
        raise InputError(f"the logs of case {case.name} record no {kind.name} events; the kinds that it has: {held}")
    return kind


def _readable(case: Case, kind: EventKind, rows: pl.DataFrame) -> pl.DataFrame:
    """With addresses, and names for codes. The bytes of bodies are left to `follow`."""
    rows = rows.with_columns(**kind.readable).drop(pl.selectors.binary())
    if "src_ip" not in rows:
        ends = case.read(FLOWS, columns=["flow", "src", "dst"])
        rows = rows.join(ends, on="flow", how="left", maintain_order="left")
        rows = rows.with_columns(src_ip=case.hosts.gather(rows["src"]), dst_ip=case.hosts.gather(rows["dst"]))
    return rows.select(*LEADING, pl.exclude(*LEADING, "src", "dst"))
