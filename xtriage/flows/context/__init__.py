"""Host context: what a flow's endpoints did around it, as absolute counts over windows centred on the flow."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from xtriage import progress
from xtriage.cores import CORES
from xtriage.flows.context import contact, counts, dns, downloads, handshakes, requests, rhythm, uploads, web
from xtriage.flows.context.relationships import Columns, Relationships
from xtriage.flows.context.view import NEEDED_COLUMNS, View
from xtriage.flows.features import own, relationship
from xtriage.flows.table import FlowTable
from xtriage.protocols.columns import where

CONTEXT_NAMES = frozenset(feature.name for feature in own.FEATURES if feature.recipe is None)
RELATIONSHIP_NAMES = frozenset(feature.name for feature in relationship.FEATURES)
FLAGS = frozenset(feature.name for feature in own.FEATURES if feature.unit == "flag")
OF_SIZES = frozenset(
    {
        "service_sent_mean",
        "service_received_mean",
        "service_like_sizes",
        "service_like_answers",
        "service_sizes_minute",
        "contact_like_sizes",
        "contact_sent",
        "contact_received_mean",
    }
)
"""Unknown for a flow whose sizes the log does not have."""
OF_ANY_LOG = ("service_waits_hour", "service_long_queries", "service_like_answers", "unlike_login")
"""They need no events, so they can be added to a file that `flows` wrote without them."""
OF_RELATIONSHIPS = (
    contact.of_contact,
    requests.of_requests,
    downloads.of_downloads,
    uploads.of_uploads,
    handshakes.of_tls,
    handshakes.of_payloads,
)
PARTS = (
    counts.of_service,
    counts.of_pair,
    counts.of_target,
    counts.of_sweep,
    rhythm.across_flows,
    counts.of_source,
    counts.of_logins,
    counts.of_flow,
    dns.of_lookups,
    dns.of_destination,
    web.of_requests,
)


def can_have_context(columns: Collection[str]) -> bool:
    sides = ("src", "dst") if "dst_packets" in columns else ("src",)
    has_sizes = all(f"{side}_bytes" in columns or f"{side}_payload" in columns for side in sides)
    return has_sizes and NEEDED_COLUMNS.issubset(columns)


def add_context(table: FlowTable, wanted: Collection[str] = CONTEXT_NAMES) -> FlowTable:
    """The table with the context features that its columns allow. One that it already holds is kept.

    None is added unless one is `wanted`, and likewise for those of relationships, which cost the most.
    """
    if CONTEXT_NAMES.isdisjoint(wanted):
        return table
    held = table.frame.get_column("service_flows_minute", default=None)
    if not can_have_context(table.frame.columns):
        return table
    if held is not None and not held.has_nulls():
        lacking = [name for name in OF_ANY_LOG if name in wanted and name not in table.frame]
        added = _with_context(table, lacking).frame.select(lacking) if lacking else ()
        return replace(table, frame=table.frame.with_columns(*added))
    with progress.task("Working out host context"):
        if "dialect" not in table.frame:
            return table if held is not None else _with_context(table, wanted)
        # Logs with different columns are judged apart, so that none lacks what it would have alone.
        parts = [add_context(_part(table, rows), wanted).frame for rows in table.frame.partition_by("dialect")]
        frame = pl.concat(parts, how="diagonal_relaxed").sort("flow")
        return replace(table, frame=frame.with_columns(table.frame.select(pl.exclude(frame.columns))))


def _part(table: FlowTable, rows: pl.DataFrame) -> FlowTable:
    absent = [name for name in rows.columns if not rows[name].count() and name not in (*NEEDED_COLUMNS, "dst_packets")]
    rows = rows.drop("dialect", *(name for name in absent if not name.endswith("_bytes")))
    in_part = pl.col("flow").is_in(rows["flow"].implode())
    events = {
        kind: own for kind, frame in table.events.items() if "flow" in frame and len(own := frame.filter(in_part))
    }
    if events:
        events |= {kind: frame for kind, frame in table.events.items() if "flow" not in frame}
    return replace(table, frame=rows, events=events)


def _with_context(table: FlowTable, wanted: Collection[str]) -> FlowTable:
    view = View(table)

    def packed(found: Columns) -> list[pl.Expr]:
        return [_column(view, name, found.pop(name)) for name in list(found) if name not in view.too_fine]

    with ThreadPoolExecutor(CORES) as pool:
        parts = []
        if not RELATIONSHIP_NAMES.isdisjoint(wanted):
            relationships = pool.submit(Relationships, view)
            parts.append(pool.map(lambda part: packed(part(relationships.result())), OF_RELATIONSHIPS))
        parts.append(pool.map(lambda part: packed(part(view)), PARTS))
        return replace(table, frame=table.frame.with_columns(chain.from_iterable(chain(*parts))))


def _column(view: View, name: str, values: np.ndarray) -> pl.Expr:
    values = view.for_table(np.where(view.is_sized, values, np.nan) if name in OF_SIZES else values)
    if name in FLAGS:  # a sixteenth of a number's memory
        return pl.lit(where(~np.isnan(values), values != 0)).alias(name)
    bits = values.view(np.uint32)
    # Polars holds a constant once, and most features are constant in a flood or in traffic of one protocol.
    is_constant = len(bits) and bits[0] == bits[-1] and bits.min() == bits.max()
    return (pl.lit(float(values[0]), pl.Float32) if is_constant else pl.lit(pl.Series(values))).alias(name)
