"""One file's rows under the flow table's names and types, with those that are no flows counted."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.cores import together
from xtriage.errors import InputError
from xtriage.flows.files.cells import LINE, WHOLE_LINE, read_cells
from xtriage.flows.files.dialect import EVENT, LOST, SKIP, UNREADABLE
from xtriage.flows.files.duplicates import FILE
from xtriage.flows.files.labels import canonical_labels
from xtriage.flows.files.layout import Layout
from xtriage.flows.files.plan import COUNTS, PLAIN, Plan
from xtriage.flows.files.times import Clock, are_spreadsheet_days, lacks_am_or_pm
from xtriage.flows.files.values import FAULT, canonical_addresses, fault_text
from xtriage.flows.table import CORE_SCHEMA, Intake
from xtriage.progress import notice
from xtriage.wording import counted

BAD_ROW = "bad row"
NAMED_BAD_ROWS = 5
LIMITS = {"duration": 1e10, "src_port": 65535, "dst_port": 65535, "protocol": 255, "src_flags": 255, "dst_flags": 255}
YEAR = 365 * 86400 * SECOND
CLOCK_FIELDS = ("src", "source address"), ("dst", "destination address"), ("start", "time"), ("end", "time")


class Rows(NamedTuple):
    flows: pl.DataFrame
    events: pl.DataFrame
    """EVENT and WHOLE_LINE, for the events among them."""
    empty: dict[str, str]
    """The columns that have no value because a heading's cells are all empty, each with that heading."""


def read_rows(plans: Mapping[int, Plan], intake: Intake) -> Rows:
    """Files that share one plan, each under the number that FILE is to give it."""
    plan = next(iter(plans.values()))
    kept = plan.rules.get(EVENT) if plan.layout.is_json else None
    cells = pl.concat(
        read_cells(each.layout, plan.columns, intake.problems, kept).with_columns(pl.lit(place, pl.UInt32).alias(FILE))
        for place, each in plans.items()
    )
    none = pl.lit(None, pl.String)
    rules = {SKIP: none, EVENT: none, LOST: pl.lit(False)} | plan.rules
    numbers = [name for name, column in plan.columns.items() if column.kind != pl.String]
    no_values = (
        pl.all_horizontal(pl.col(numbers).is_null()) if len(numbers) > 1 and "src" not in rules else pl.lit(False)
    )
    fault = pl.coalesce(FAULT, pl.when(no_values).then(pl.lit("it has no numbers")))
    flow = pl.int_range(pl.len(), dtype=pl.UInt32) + intake.records + 1
    line = pl.col(WHOLE_LINE) if WHOLE_LINE in cells else none.alias(WHOLE_LINE)
    whole = cells.lazy().with_columns(
        pl.repeat(None, len(cells), dtype=kind).alias(name) for name, kind in plan.absent.items()
    )
    for name, step in plan.steps.items():
        whole = whole.with_columns(step.alias(name))
    made = (rule.alias(name) for name, rule in rules.items())
    rows = whole.select(flow.alias("flow"), FILE, LINE, fault.alias(FAULT), line, *made).collect(engine="in-memory")
    intake.records += len(rows)
    # A misshapen row has no cells, which a rule could take for a reason to skip it.
    is_misshapen = pl.all_horizontal(cells.select(pl.col(list(plan.columns)).is_null())) & pl.col(FAULT).is_not_null()
    rows = rows.with_columns(*(pl.when(~is_misshapen).then(name) for name in (SKIP, EVENT)))
    count_skipped(intake, dict(rows[SKIP].drop_nulls().value_counts().sort(SKIP).rows()))
    for place, gaps in rows.filter(LOST)[FILE].value_counts().sort(FILE).rows():
        lost = f"the log says that it lost records, in {counted(gaps, 'interval')}"
        intake.problems.append(f"{plans[place].layout.source.name}: {lost}")
    events = rows.filter(pl.col(EVENT).is_not_null()).select(EVENT, WHOLE_LINE)
    rows = rows.filter(pl.col(SKIP).is_null() & pl.col(EVENT).is_null()).drop(SKIP, EVENT, LOST, WHOLE_LINE)
    blank = {name: column.heading for name, column in plan.columns.items() if not cells[name].count()}
    empty = {
        name: blank[root]
        for name in rows.columns
        if name in plan.rules and not rows[name].count()
        for root in plan.dialect.roots(plan.rules[name])[::-1]
        if root in blank
    }
    if plan.dialect is not PLAIN:
        rows = _with_core_types(plan, rows, empty, intake)
    for (place,), bad in rows.select(FILE, LINE, FAULT).drop_nulls().group_by(FILE, maintain_order=True):
        count_bad_rows(plans[place].layout, bad, intake)
    rows = rows.filter(pl.col(FAULT).is_null()).drop(LINE, FAULT)
    if "label" in rows:
        rows = rows.with_columns(canonical_labels(rows["label"], plan.layout.source.name))
    return Rows(rows, events, empty)


def count_skipped(intake: Intake, counts: Mapping[str, int]) -> None:
    for reason, count in counts.items():
        if count:
            intake.skipped[reason] = intake.skipped.get(reason, 0) + int(count)


def count_bad_rows(layout: Layout, rows: pl.DataFrame, intake: Intake) -> None:
    bad = rows.select(LINE, FAULT).drop_nulls()
    if len(bad):
        file, unit = layout.source.name, "row" if layout.form in ("parquet", "json", "tuples") else "line"
        count_skipped(intake, {BAD_ROW: len(bad)})
        intake.problems += [f"{file}: {unit} {line}: {fault}" for line, fault in bad.head(NAMED_BAD_ROWS).rows()]
        if len(bad) > NAMED_BAD_ROWS:
            intake.problems.append(f"{file}: {len(bad) - NAMED_BAD_ROWS:,} more bad rows")


def _with_core_types(plan: Plan, rows: pl.DataFrame, empty: Collection[str], intake: Intake) -> pl.DataFrame:
    rows = rows.drop(
        name
        for name, _ in CLOCK_FIELDS
        if name in rows and len(rows) and not rows[name].count() and (name in empty or name in ("start", "end"))
    )
    source, held = plan.layout.source, set(rows.columns)
    clock = Clock(source.name, plan.dialect.day_first, source.options.timezone, plan.dialect.is_relative)
    checks, names = [pl.col(FAULT)], [name for name, _ in CLOCK_FIELDS[::-1] if name in held]
    read = together(lambda name: (clock.parse if name in ("start", "end") else canonical_addresses)(rows[name]), names)
    parsed = dict(zip(names, read, strict=True))
    for name, what in CLOCK_FIELDS:
        if name in held and parsed[name].null_count() > rows[name].null_count():
            lacks_date = what == "time" and rows[name].str.contains(r"^\d\d?:\d\d").all()
            fault = fault_text(f"the {what}", pl.col(name), "has no date" if lacks_date else "cannot be read")
            checks.append(pl.when(parsed[name].is_null()).then(fault))
    if "start" in held and plan.dialect.day_first and lacks_am_or_pm(rows["start"], parsed["start"]):
        notice(f"{source.name}: its clock has 12 hours and no AM or PM, so afternoons may be shown as mornings")
    if clock.is_dateless:
        notice(f"{source.name}: its times have no date, so its first day is shown as 1970-01-01")
    elif "start" in held and not plan.dialect.has_numeric_times and are_spreadsheet_days(parsed["start"]):
        raise InputError(
            f"{source.name}: its times, such as {rows[0, 'start']}, are a spreadsheet's days; format them as dates"
        )
    if "protocol" in held and not plan.dialect.is_data_set:
        checks.append(pl.when(pl.col("protocol") == UNREADABLE).then(pl.lit("its protocol cannot be read")))
    limits = {name: limit for name, limit in (LIMITS | dict.fromkeys(COUNTS, 1e18)).items() if name in held}
    for name, limit in limits.items():
        values = rows[name].cast(pl.Float64)
        if (outside := values.is_finite() & ~values.is_between(0, limit)).any():
            checks.append(pl.when(outside).then(fault_text(name, pl.col(name), "is out of range")))
        if name != "duration" and not plan.dialect.is_data_set and (broken := values % 1 > 0).any():
            checks.append(
                pl.when(broken & values.is_finite()).then(fault_text(name, pl.col(name), "is not a whole number"))
            )
    for name in ("src_port", "dst_port"):
        if "src" in held and name in held and 0 < rows[name].count() < len(rows):
            checks.append(pl.when(pl.col(name).is_null()).then(pl.lit(f"its {name} cannot be read")))
    typed = (
        pl.when(pl.col(name).cast(pl.Float64).is_finite()).then(name).cast(CORE_SCHEMA[name], strict=False)
        for name in limits
    )
    others = (
        pl.col(name).cast(kind, strict=False)
        for name, kind in CORE_SCHEMA.items()
        if name in held and (kind == pl.Boolean or name == "segment")
    )
    rows = rows.with_columns(
        pl.coalesce(checks), *(values.alias(name) for name, values in parsed.items()), *typed, *others
    )
    rows = _with_start_and_duration(rows)
    if "src" in held:  # only a table with addresses is put in order of time
        missing = [
            pl.when(pl.col(name).is_null()).then(pl.lit(f"it has no {what}"))
            for name, what in CLOCK_FIELDS
            if name in rows
        ]
        rows = rows.with_columns(pl.coalesce(FAULT, *missing, *_unset_clock(rows)))
    intake.zoneless |= clock.is_zoneless or (
        plan.dialect.is_relative and "start" in rows and (rows["start"] < YEAR).all()
    )
    return rows


def _with_start_and_duration(rows: pl.DataFrame) -> pl.DataFrame:
    if "end" not in rows:
        return rows
    unknown = pl.lit(None, pl.Int64)
    start, end = pl.col("start") if "start" in rows else unknown, pl.col("end")
    stated = pl.col("duration") if "duration" in rows else unknown
    from_end = end - ((stated if "start" in rows else stated.fill_null(0)) * SECOND).cast(pl.Int64, strict=False)
    duration = pl.coalesce(stated, ((end - start).clip(0) / SECOND).round(9))
    return rows.with_columns(start=pl.coalesce(start, from_end), duration=duration).drop("end")


def _unset_clock(rows: pl.DataFrame) -> list[pl.Expr]:
    """An exporter writes 0 for a time that it does not know."""
    if "start" not in rows or not (rows["start"] > YEAR).any():
        return []
    return [pl.when(pl.col("start") == 0).then(pl.lit("its time is 0"))]
