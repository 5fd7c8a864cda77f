"""The conditions under which a left-out capture is judged: as recorded, and as other sensors would have shown it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xtriage.families import family_named
from xtriage.flows.files.reducing import as_conn_log, as_netflow, as_zeek_folder
from xtriage.flows.table import FlowTable
from xtriage.protocols.dns import DNS
from xtriage.protocols.events import EventKind
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.http import HTTP
from xtriage.protocols.payloads import PAYLOADS
from xtriage.protocols.tls import TLS
from xtriage.training.corpus import Entry
from xtriage.training.recording import Recording, read_entry
from xtriage.training.triage import variants
from xtriage.training.triage.examples import recording_of

AS_RECORDED, MERGED, SLOWED = "as recorded", "merged into benign traffic", "slowed 10 times"
HEADERS_ONLY, LONG_LOGS, ONE_WAY_LOG = "headers only", "long logs", "one-way flow log"
DIRECTIONS = {"initiator's direction only": True, "responder's direction only": False}
LOGS = {"Zeek folder": as_zeek_folder, "two-way flow log": as_conn_log, ONE_WAY_LOG: as_netflow}
WITHOUT: dict[str, tuple[EventKind, ...]] = {
    "without HTTP": (HTTP,),
    "without TLS": (TLS,),
    "without DNS": (DNS, NAMES),
    "without unknown protocols' shapes": (PAYLOADS,),
}
CONDITIONS = (AS_RECORDED, MERGED, SLOWED, *LOGS, HEADERS_ONLY, *DIRECTIONS, *WITHOUT, LONG_LOGS)
BACKGROUND_TIMES, LEAST_BACKGROUND, MOST_BACKGROUND = 20, 20_000, 60_000
SLOWDOWN = 10


class TestCase(NamedTuple):
    condition: str
    table: FlowTable
    """Without context."""
    labels: np.ndarray


def as_recorded(entry: Entry) -> TestCase:
    return TestCase(AS_RECORDED if entry.is_capture else LONG_LOGS, *read_entry(entry))


def test_cases_of(
    entry: Entry, backgrounds: Sequence[Entry], wanted: Collection[str], rng: np.random.Generator
) -> Iterator[TestCase]:
    """`backgrounds` are the benign captures that were left out with this one."""
    _, table, labels = recorded = as_recorded(entry)
    yield recorded
    if not entry.is_capture:
        return
    yield from (TestCase(name, reduce(table), labels) for name, reduce in LOGS.items() if name in wanted)
    for name, kinds in WITHOUT.items():
        if name in wanted:
            kept = {kind: events for kind, events in table.events.items() if kind not in kinds}
            yield TestCase(name, replace(table, events=kept), labels)
    for name in (MERGED, SLOWED, HEADERS_ONLY, *DIRECTIONS):
        if name in wanted and (changed := _changed(name, entry, backgrounds, rng)):
            yield TestCase(name, *changed.meter())


def _changed(condition: str, entry: Entry, backgrounds: Sequence[Entry], rng: np.random.Generator) -> Recording | None:
    """None where the condition does not apply."""
    recording = recording_of(entry)
    if condition == MERGED:
        return _merged(recording, backgrounds, rng) if backgrounds and not entry.is_benign else None
    if condition == SLOWED:
        family = variants.family_of(recording)
        return (
            recording.stretched(SLOWDOWN, recording.is_attack) if family and family_named(family).is_slowable else None
        )
    if condition == HEADERS_ONLY:
        return recording.headers_only()
    one_way = recording.one_direction(DIRECTIONS[condition])
    # A direction with a sliver of the packets holds no attack to find.
    return one_way if len(one_way.labels) and one_way.is_attack.sum() >= 0.1 * recording.is_attack.sum() else None


def _merged(recording: Recording, backgrounds: Sequence[Entry], rng: np.random.Generator) -> Recording:
    chosen: dict[str, list[Recording]] = {}
    wanted = np.clip(BACKGROUND_TIMES * len(recording.labels), LEAST_BACKGROUND, MOST_BACKGROUND)
    for entry in sorted(backgrounds, key=lambda one: -len(recording_of(one).labels) * rng.random()):
        if wanted > 0:
            chosen.setdefault(entry.source, []).append(recording_of(entry))
            wanted -= len(recording_of(entry).labels)
    # Networks run side by side; the captures of one follow each other.
    return variants.onto_busy_host(recording, list(map(variants.end_to_end, chosen.values())), 0.5)
