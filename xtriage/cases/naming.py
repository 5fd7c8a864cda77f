"""A stored flow in words, naming its server as the scan did, without reading the whole case."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from xtriage.cases.case import FLOWS, Case
from xtriage.flows.far_end import far_ends
from xtriage.flows.table import FlowTable
from xtriage.flows.wording import conversation
from xtriage.protocols.dns import DNS
from xtriage.protocols.events import Events
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.http import HTTP
from xtriage.protocols.socks import SOCKS

ENDS = ("flow", "src", "dst", "src_port", "dst_port", "protocol", "name")


def conversations_at(case: Case, rows: list[int]) -> list[str]:
    frame = case.read(FLOWS, columns=[name for name in ENDS if name in case.columns])
    table = FlowTable(frame, case.hosts, case.manifest.input)
    if not rows or not {"src", "dst", "dst_port"} <= set(frame.columns):
        return [conversation(table, row, None) for row in rows]
    # Whether a server is a proxy shows in all of its flows.
    kept = np.flatnonzero(frame["dst"].is_in(frame["dst"].gather(rows).implode(), nulls_equal=True))
    table = replace(table, frame=frame[kept], events=_naming_events(case))
    far = far_ends(table, case.inside)
    return [conversation(table, row, far) for row in kept.searchsorted(rows)]


def _naming_events(case: Case) -> Events:
    if case.manifest.format == 1:
        return case.events(DNS, HTTP, NAMES)
    needed = {DNS: ["flow"], HTTP: ["flow", "uri"], NAMES: None, SOCKS: None}
    return {kind: case.read(part, columns=needed[kind]) for kind, part in case.event_parts.items() if kind in needed}
