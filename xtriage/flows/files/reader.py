"""Flow files to one flow table."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.context import CONTEXT_NAMES, can_have_context
from xtriage.flows.context.view import NEEDED_COLUMNS
from xtriage.flows.features import own
from xtriage.flows.features.catalogue import CATALOGUE, missing_features
from xtriage.flows.files import duplicates
from xtriage.flows.files.choosing import choose
from xtriage.flows.files.dialect import DUPLICATE, LINK, SNAPSHOT, VANTAGE
from xtriage.flows.files.duplicates import FILE
from xtriage.flows.files.events import with_events
from xtriage.flows.files.payloads import with_datagram_payloads
from xtriage.flows.files.plan import COUNTS, MARKS, Plan
from xtriage.flows.files.rows import YEAR, Rows, count_skipped, read_rows
from xtriage.flows.joining import RECORD, SENSOR, join_records
from xtriage.flows.table import CORE_SCHEMA, FlowTable, Intake
from xtriage.progress import notice

ESSENTIAL = ("start", "src", "dst")
OWN_FEATURES = {feature.name for feature in own.FEATURES} - CORE_SCHEMA.keys()
MAY_BE_PARTIAL = {*CORE_SCHEMA, "community_id", *OWN_FEATURES} - {*ESSENTIAL}
"""One file may have these and another not. Any other column is kept only if all have it, as a model needs it."""
MEASURES = (*COUNTS, "src_flags", "dst_flags", "duration")
UNCOUNTED = ("src_port", "src_packets", "dst_packets", "src_bytes", "dst_bytes")
"""A firewall's log is scanned without these, as unknown values."""
FIRST_SENSOR = 4096
"""Lower segments are VLANs."""
LEAST_TIMED_FLOWS = 10


@dataclass
class Outline:
    """What the headers of flow files promise."""

    kind: str
    columns: set[str]
    """The core columns that the files hold, and the features that they hold or can derive."""
    lacks: list[str] = field(default_factory=list)
    """What host context needs, and the first file that cannot have it lacks."""
    advice: str = ""
    """How that file's tool writes those columns, to end a message with."""


def outline_flow_files(sources: Sequence[Source], *, any_table: bool = False) -> Outline:
    """Look at the first bytes only. A pipe can still be read afterwards."""
    plans = choose(sources, None, any_table, None).plans
    promised = [_promised(plan) for plan in plans]
    held = set.intersection(*promised)
    if all(map(can_have_context, promised)):
        held |= set.union(*promised) & MAY_BE_PARTIAL
    empty = FlowTable(pl.DataFrame(schema=dict.fromkeys(held, pl.Null)), pl.Series(), "")
    outline = Outline(_kind(plans), held | CATALOGUE.keys() - set(missing_features(empty, CATALOGUE)))
    for plan, columns in zip(plans, promised, strict=True):
        if not outline.lacks and not can_have_context(columns):
            outline.lacks = [name for name in CORE_SCHEMA if name in {*NEEDED_COLUMNS, "src_bytes"} - columns]
            outline.advice = plan.dialect.advice
    return outline


def _promised(plan: Plan) -> set[str]:
    held = {"flow", *plan.rules} | ({"start", "duration"} if "end" in plan.rules else set())
    if RECORD in held:
        held |= {name.replace("src", "dst") for name in MEASURES if name in held}
    held |= {*UNCOUNTED} if _may_be_uncounted(plan) else set()
    return (held | ({"segment"} if SENSOR in held else set())) - {"end", *MARKS}


def _may_be_uncounted(plan: Plan) -> bool:
    return plan.dialect.is_export or "denied" in plan.rules


def read_flow_files(
    sources: Sequence[Source],
    features: Collection[str] | None = None,
    *,
    any_table: bool = False,
    label: str | None = None,
) -> FlowTable:
    """Read the core columns and `features` as float32, or with None every feature as float64.

    `any_table` keeps unknown columns, and accepts a table of no dialect. `label` names the column of class names.
    """
    chosen = choose(sources, features, any_table, label)
    intake = Intake(problems=chosen.unread, left_out=chosen.left_out)
    files = [(chosen.plans[min(batch)], read_rows(batch, intake)) for batch in _batches(chosen.plans)]
    for text in dict.fromkeys(plan.dialect.notice for plan in chosen.plans if plan.dialect.notice):
        notice(text)
    # Files with the same columns are one log, whose records may be copies or pieces of each other.
    logs: dict[tuple[str, ...], list[pl.DataFrame]] = {}
    for plan, rows in files:
        if len(rows.flows):
            frame = _without_empty(plan, rows, features, any_table)
            _check_clock(plan, frame, intake)
            logs.setdefault((plan.dialect.name, *(name for name in MEASURES if name in plan.rules)), []).append(frame)
    if not logs:
        causes = intake.problems or [f"{count:,} skipped: {reason}" for reason, count in intake.skipped.items()]
        cause = (
            "it has events, but no flow records"
            if any(len(rows.events) for _, rows in files)
            else "there is a header and no row"
        )
        name, advice = chosen.plans[0].layout.source.name, chosen.plans[0].dialect.advice
        raise InputError(f"{name}: holds no flows ({causes[0].removeprefix(f'{name}: ') if causes else cause}){advice}")
    parts, hosts = _with_host_ids([_stacked(frames) for frames in logs.values()])
    joined = [_flows(part, chosen.plans[part[0, FILE]], intake) for part in parts]
    frames = [flows for flows, _ in joined]
    if len(frames) > 1:
        frames = [flows.with_columns(dialect=pl.lit(place, pl.UInt8)) for place, flows in enumerate(frames)]
    frame = _with_segments(_stacked(frames).sort("flow"))
    table = FlowTable(frame, hosts, _kind(chosen.plans), intake)
    if CONTEXT_NAMES.intersection(features or ()) or not all(plan.dialect.is_data_set for plan in chosen.plans):
        frame = with_datagram_payloads(table)
    core = [name for name in CORE_SCHEMA if name in frame.columns]
    table.frame = frame.select(*core, pl.exclude(*core, *MARKS))
    mixed = [(plan.layout, rows.events) for plan, rows in files]
    return with_events(table, pl.concat(links for _, links in joined), chosen.event_logs, mixed)


def _batches(plans: list[Plan]) -> list[dict[int, Plan]]:
    """A cloud writes thousands of small files, which are alike and so are worked on together."""

    def likeness(numbered: tuple[int, Plan]) -> object:
        place, plan = numbered
        return (plan.dialect, plan.columns) if VANTAGE in plan.rules else place

    return [dict(batch) for _, batch in groupby(enumerate(plans), likeness)]


def _kind(plans: list[Plan]) -> str:
    return "+".join(dict.fromkeys(plan.dialect.name for plan in plans))


def _without_empty(plan: Plan, rows: Rows, features: Collection[str] | None, any_table: bool) -> pl.DataFrame:
    """A column with no value is absent, so that a model which needs it says so."""
    frame = rows.flows
    if _may_be_uncounted(plan):
        frame = frame.with_columns(
            pl.lit(None, CORE_SCHEMA[name]).alias(name) for name in UNCOUNTED if name not in frame
        )
    kept = {*UNCOUNTED} if _may_be_uncounted(plan) else {*UNCOUNTED} - rows.empty.keys() if RECORD in frame else set()
    kept |= OWN_FEATURES  # each is unknown for a flow that does not show it
    is_offered = any_table and features is None  # training says why it does not use a column
    empty = [name for name in frame.columns if not frame[name].count() and name not in kept]
    frame = frame.drop(name for name in empty if not is_offered or name in (*CORE_SCHEMA, "community_id", *MARKS))
    if (
        CONTEXT_NAMES.intersection(features or ())
        and can_have_context(_promised(plan))
        and not can_have_context(frame.columns)
    ):
        needed = [heading for name, heading in rows.empty.items() if name in (*NEEDED_COLUMNS, *COUNTS)]
        if needed:
            raise InputError(
                f"{plan.layout.source.name}: the column {needed[0]} is empty in every row, and the model needs it"
            )
    return frame


def _check_clock(plan: Plan, frame: pl.DataFrame, intake: Intake) -> None:
    """Many flows may begin in one second, but not in 1970, nor in one microsecond."""
    if "start" in frame and "src" in frame and len(frame) >= LEAST_TIMED_FLOWS:
        first = frame[0, "start"]
        if (first < YEAR or first % (SECOND // 1000)) and (frame["start"] == first).all():
            intake.problems.append(f"{plan.layout.source.name}: its times are unusable, as they are all the same")


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    shared = set.intersection(*(set(frame.columns) for frame in frames)).union(MAY_BE_PARTIAL, MARKS)
    kept = (frame.select(name for name in frame.columns if name in shared) for frame in frames)
    return pl.concat(kept, how="diagonal_relaxed")


def _with_host_ids(parts: list[pl.DataFrame]) -> tuple[list[pl.DataFrame], pl.Series]:
    ends = [name for name in ("src", "dst") if all(name in part for part in parts)]
    if not ends:
        return [part.drop("src", "dst", strict=False) for part in parts], pl.Series("host", dtype=pl.String)
    hosts = pl.concat(part[name] for name in ends for part in parts).unique(maintain_order=True).alias("host")
    ids = pl.col(ends).cast(pl.Enum(hosts)).to_physical().cast(pl.UInt32)
    return [part.with_columns(ids) for part in parts], hosts


def _flows(records: pl.DataFrame, plan: Plan, intake: Intake) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One log's flows; and LINK and `flow`, by which events find theirs."""
    has_ends = all(name in records for name in ESSENTIAL)
    if SENSOR in records:
        records = records.with_columns(segment=pl.col(SENSOR).hash().cast(pl.UInt32, wrap_numerical=True))
    is_repeat = duplicates.is_copy_of_record(records, has_ends, plan.dialect.is_data_set)
    records = records.filter(~is_repeat).drop(FILE)
    count_skipped(intake, {DUPLICATE: int(is_repeat.sum())})
    if has_ends and VANTAGE in records:
        records = records.with_columns(
            pl.col(f"{end}_local").max().over(end) for end in ("src", "dst") if f"{end}_local" in records
        )
        is_repeat = duplicates.is_second_view(records)
        records = records.filter(~is_repeat)
        count_skipped(intake, {DUPLICATE: int(is_repeat.sum())})
    if has_ends and SNAPSHOT in records:
        records = records.filter(~duplicates.is_earlier_snapshot(records))
    records = records.drop(VANTAGE, SNAPSHOT, strict=False)
    links = records.select(LINK) if LINK in records and not plan.dialect.is_relative else None
    flows, numbers = records.drop(LINK, strict=False), records["flow"]
    if has_ends and RECORD in records:
        flows, places = join_records(flows)
        numbers = flows["flow"].gather(places)
    return flows, pl.DataFrame(schema={LINK: pl.String, "flow": pl.UInt32}) if links is None else links.with_columns(
        numbers
    )


def _with_segments(frame: pl.DataFrame) -> pl.DataFrame:
    """A VLAN keeps its number. Other sensors are numbered in turn, and a lone one is no segment."""
    if SENSOR not in frame:
        return frame
    sensors = frame[SENSOR].drop_nulls().unique().sort().to_list()
    numbers = {
        sensor: int(sensor)
        if sensor.isdecimal() and len(sensor) < 5 and int(sensor) < FIRST_SENSOR
        else (FIRST_SENSOR + place) * (len(sensors) > 1)
        for place, sensor in enumerate(sensors)
    }
    return frame.with_columns(segment=pl.col(SENSOR).replace_strict(numbers, default=0, return_dtype=pl.UInt32))
