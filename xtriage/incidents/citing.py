"""The events that a finding rests on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl

from xtriage.detectors.detector import Detection
from xtriage.flows.grouping import distinct
from xtriage.flows.records import Records
from xtriage.flows.table import FlowTable
from xtriage.protocols.events import EventKind
from xtriage.results.scan import CitedEvent, moment
from xtriage.wording import shortened

MOST_EVENTS, LONGEST_VALUE = 20, 200
LEFT_OUT = "^(time|flow|.*_time|.*_headers|not_before|not_after)$"


def cited_times(table: FlowTable, detections: Sequence[Detection]) -> list[np.ndarray]:
    cited = _cited(detections).items()
    return [Records(table.events[kind], rows, rows).series("time").to_numpy() for kind, rows in cited]


def cited_events(table: FlowTable, attacks: Sequence[Sequence[Detection]]) -> list[list[CitedEvent]]:
    """For the detections of each attack, the first events of each kind, in order of time."""
    wanted = [
        [(kind, row) for kind, rows in by_kind.items() for row in rows[: MOST_EVENTS // len(by_kind)].tolist()]
        for by_kind in map(_cited, attacks)
    ]
    rows_of: dict[EventKind, list[int]] = {}
    for kind, row in chain.from_iterable(wanted):
        rows_of.setdefault(kind, []).append(row)
    events = {kind: dict(zip(rows, _worded(table, kind, rows), strict=True)) for kind, rows in rows_of.items()}
    return [sorted((events[kind][row] for kind, row in own), key=lambda event: event.time) for own in wanted]


def _worded(table: FlowTable, kind: EventKind, rows: list[int]) -> Iterator[CitedEvent]:
    frame = table.events[kind][rows].with_columns(**kind.readable)
    fields = frame.select(pl.exclude(pl.Binary)).select(pl.exclude(LEFT_OUT)).iter_rows(named=True)
    for time, flow, values in zip(frame["time"], frame["flow"], fields, strict=True):
        text = "  ".join(f"{name}={_shown(value)}" for name, value in values.items() if value not in (None, "", []))
        yield CitedEvent(kind.name, moment(time, table.intake.zoneless), flow, text)


def _shown(value: object) -> str:
    return shortened(",".join(map(str, value)) if isinstance(value, list) else str(value), LONGEST_VALUE)


def _cited(detections: Sequence[Detection]) -> dict[EventKind, np.ndarray]:
    parts: dict[EventKind, list[np.ndarray]] = {}
    for detection in detections:
        for kind, rows in detection.events.items():
            if len(rows):
                parts.setdefault(kind, []).append(rows)
    return {kind: distinct(np.concatenate(own)) for kind, own in parts.items()}
