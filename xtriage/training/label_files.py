"""Labels that come in a file of their own: a table keyed by flow, Community ID or endpoints, or Suricata's alerts."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from xtriage.capture.options import NO_OPTIONS, ReadOptions
from xtriage.capture.packet import SECOND
from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.files.cells import LINE, Column, read_cells
from xtriage.flows.files.dialect import protocol_number
from xtriage.flows.files.dialects.suricata import SURICATA
from xtriage.flows.files.labels import canonical_labels
from xtriage.flows.files.layout import Layout, find_layout
from xtriage.flows.files.tables import places_of
from xtriage.flows.files.times import Clock
from xtriage.flows.files.values import FAULT, canonical_addresses
from xtriage.flows.identity import identity_frame
from xtriage.flows.table import NORMAL, FlowTable
from xtriage.progress import notice

HEADINGS = {
    "label": ("attackcat", "label", "class"),
    "flow": ("flow",),
    "community_id": ("communityid",),
    "src": ("srcip", "sourceip", "src", "srcaddr", "source", "idorigh"),
    "dst": ("dstip", "destip", "destinationip", "dst", "dstaddr", "destination", "idresph"),
    "src_port": ("srcport", "sourceport", "sport", "idorigp"),
    "dst_port": ("dstport", "destport", "destinationport", "dport", "dsport", "idrespp", "port"),
    "protocol": ("protocol", "proto"),
    "time": ("start", "timestamp", "time", "ts"),
}
ALERT_KEYS = {
    "event": "event_type", "label": "alert.signature", "src": "src_ip", "dst": "dest_ip", "src_port": "src_port",
    "dst_port": "dest_port", "protocol": "proto", "time": "timestamp",
}  # fmt: skip
ENDPOINTS = ("src", "dst", "src_port", "dst_port", "protocol")
OTHER_WAY = {"src": "dst", "dst": "src", "src_port": "dst_port", "dst_port": "src_port"}


class Labels(NamedTuple):
    of_flows: pl.Series
    """A class name, NORMAL, or null where it is unknown."""
    listed: int
    unmatched: int
    rest_is_normal: bool
    """The file lists attacks only, so the flows that it leaves out count as normal."""


def read_labels(table: FlowTable, path: Path, options: ReadOptions = NO_OPTIONS) -> Labels:
    """Where several labels fit a flow, the most specific one wins, and then the last."""
    layout = find_layout(Source(path, options))
    are_alerts = layout.dialect is SURICATA
    # A time only chooses among the flows of one conversation. Elsewhere it would keep equal rows apart.
    is_timed = (pl.all_horizontal(pl.col("src_port", "dst_port").is_not_null()) | are_alerts) & ("start" in table.frame)
    rows = _alerts(layout) if are_alerts else _listed(layout)
    listed = _typed(layout, rows.with_columns(pl.when(is_timed).then("time")))
    if not listed["label"].count():
        raise InputError(f"{path}: holds no {'alerts' if are_alerts else 'labels'}")
    matches = [_matches(table, rows, keys, are_alerts).with_columns(rank=rank) for rank, keys, rows in _by_keys(listed)]
    matched = pl.concat(matches)
    if matched.is_empty():
        raise InputError(f"{path}: none of its {len(listed):,} labels matches a flow")
    chosen = matched.sort("rank", LINE).unique("flow", keep="last").join(listed.select(LINE, "label"), on=LINE)
    rest_is_normal = NORMAL not in listed["label"]
    labels = table.frame["flow"].replace_strict(
        chosen["flow"], chosen["label"], default=NORMAL if rest_is_normal else None, return_dtype=pl.String
    )
    used = pl.concat(part.select("key") for part in matches)["key"].unique().implode()
    return Labels(
        labels.alias("label"), len(listed), len(listed) - int(listed["key"].is_in(used).sum()), rest_is_normal
    )


def _alerts(layout: Layout) -> pl.DataFrame:
    rows = _cells(layout, {name: (key, -1) for name, key in ALERT_KEYS.items()}).filter(pl.col("event") == "alert")
    return rows.with_columns(pl.col("label").fill_null("alert"))


def _listed(layout: Layout) -> pl.DataFrame:
    places = {name: (layout.headings[place], place) for name, place in places_of(layout.headings, HEADINGS).items()}
    if "label" not in places or places.keys().isdisjoint(("flow", "community_id", "src", "dst")):
        raise InputError(
            f"{layout.source.name}: needs a column named label, and one named flow, community_id, src_ip or dst_ip"
        )
    rows = _cells(layout, places)
    return rows.with_columns(canonical_labels(rows["label"], layout.source.name))


def _cells(layout: Layout, places: dict[str, tuple[str, int]]) -> pl.DataFrame:
    problems: list[str] = []
    numbers = ("flow", "src_port", "dst_port")
    columns = {name: Column(*place, pl.Float64() if name in numbers else pl.String()) for name, place in places.items()}
    rows = read_cells(layout, columns, problems)
    bad = rows.select(LINE, FAULT).drop_nulls()
    if len(bad):
        problems.append(f"{layout.source.name}: line {bad[0, LINE]}: {bad[0, FAULT]} (rows left out: {len(bad):,})")
    for problem in problems:
        notice(problem)
    lacking = (pl.lit(None, pl.String).alias(name) for name in HEADINGS if name not in rows)
    return rows.filter(pl.col(FAULT).is_null()).with_columns(lacking)


def _typed(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """Each row keeps its best key. One that cannot be read matches nothing, where an empty one matches anything."""

    def address(name: str) -> pl.Expr:
        return pl.coalesce(canonical_addresses(rows[name]), name).alias(name)

    protocol, number = pl.col("protocol"), pl.col("flow", "src_port", "dst_port").cast(pl.Float64)
    rows = rows.with_columns(
        address("src"),
        address("dst"),
        pl.when(number != number.floor()).then(-1).otherwise(number).name.keep(),
        pl.when(protocol.is_not_null()).then(protocol_number(protocol).fill_null(-1)).alias("protocol"),
        Clock(layout.source.name, True, layout.source.options.timezone).parse(rows["time"]),
    )
    unnumbered = pl.col("flow").is_null()
    rows = rows.with_columns(
        pl.when(unnumbered).then("community_id"),
        pl.when(unnumbered & pl.col("community_id").is_null()).then(pl.col(*ENDPOINTS, "time")).name.keep(),
    )
    return rows.with_columns(key=pl.col(LINE).first().over("flow", "community_id", *ENDPOINTS, "time"))


def _by_keys(listed: pl.DataFrame) -> Iterator[tuple[int, list[str], pl.DataFrame]]:
    """The rows that fill the same columns, with how specific those are."""
    names = ("flow", "community_id", *ENDPOINTS, "time")
    for filled, rows in listed.group_by(pl.col(name).is_not_null().alias(f"has {name}") for name in names):
        keys = [name for name, is_filled in zip(names, filled, strict=True) if is_filled]
        rank = 10 if "flow" in keys else 5 if "community_id" in keys else len(keys)
        yield rank, keys, rows.unique("key", keep="last")


def _matches(table: FlowTable, rows: pl.DataFrame, keys: list[str], are_alerts: bool) -> pl.DataFrame:
    """flow, LINE and key. An alert, or a row with both ports, is one conversation, from whichever end it is told."""
    is_one = are_alerts or {"src_port", "dst_port"} <= set(keys)
    is_timed = "time" in keys
    keys = [name for name in keys if name != "time"]
    flows = _flow_keys(table, keys)
    if flows is None:
        return rows.clear().select(pl.col("flow").cast(pl.UInt32), LINE, "key")
    rows = rows.select(LINE, "key", "time", *(pl.col(name).cast(flows[name].dtype, strict=False) for name in keys))
    if is_one:
        rows = pl.concat([rows, rows.rename(OTHER_WAY, strict=False)], how="diagonal").drop_nulls(keys)
    if is_timed:
        # The same ports may be used again, so the time picks the flow that had begun last. It may be rounded down.
        rows = rows.with_columns(pl.col("time") + SECOND).sort("time")
        timed = flows.with_columns(time=table.frame["start"]).sort("time")
        found = rows.join_asof(timed, on="time", by=keys, check_sortedness=False).drop_nulls("number")
        # Suricata stamps the alerts of a flow's end with the time of the capture's first packet.
        early = rows.join(found, on=LINE, how="anti", maintain_order="left")
        found = found.vstack(early.join_asof(timed, on="time", by=keys, strategy="forward", check_sortedness=False))
    else:
        found = rows.join(flows, on=keys)
    return found.select(pl.col("number").alias("flow"), LINE, "key").drop_nulls()


def _flow_keys(table: FlowTable, keys: list[str]) -> pl.DataFrame | None:
    """`number` and these keys of every flow; None if the table lacks one."""
    frame = table.frame
    if keys == ["community_id"]:
        return identity_frame(table).select("community_id", number="flow")
    if not keys or not set(keys).issubset(frame.columns):
        return None
    columns = (table.addresses(frame[name]) if name in ("src", "dst") else name for name in keys)
    return frame.select(*columns, number="flow")
