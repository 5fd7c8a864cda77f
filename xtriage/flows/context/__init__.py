"""Host context: what a flow's endpoints did around it, as absolute counts over windows centred on the flow."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from xtriage import progress
from xtriage.cores import CORES
from xtriage.flows.context import counts, dns, rhythm, web
from xtriage.flows.context.view import NEEDED_COLUMNS, View
from xtriage.flows.features import own
from xtriage.flows.table import FlowTable

CONTEXT_NAMES = frozenset(feature.name for feature in own.FEATURES if feature.recipe is None)
PARTS = (
    counts.of_service,
    counts.of_pair,
    counts.of_target,
    counts.of_sweep,
    rhythm.across_flows,
    counts.of_source,
    counts.of_flow,
    dns.of_lookups,
    dns.of_destination,
    web.of_requests,
)


def can_have_context(columns: Collection[str]) -> bool:
    sides = ("src", "dst") if "dst_packets" in columns else ("src",)
    has_sizes = all(f"{side}_bytes" in columns or f"{side}_payload" in columns for side in sides)
    return has_sizes and NEEDED_COLUMNS.issubset(columns)


def add_context(table: FlowTable) -> FlowTable:
    """The table with each context feature that its columns allow. One that it already holds is kept."""
    if not can_have_context(table.frame.columns) or "service_flows_minute" in table.frame:
        return table
    with progress.task("Working out host context"), ThreadPoolExecutor(CORES) as pool:
        view = View(table)
        # Threads only slow a small table down.
        parts = (pool.map if len(table.frame) > 20_000 else map)(lambda part: part(view), PARTS)
        columns = [
            pl.Series(name, view.for_table(values))
            for part in parts
            for name, values in part.items()
            if name not in view.too_fine
        ]
    return replace(table, frame=table.frame.with_columns(columns))
