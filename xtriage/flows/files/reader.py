"""Flow files to one flow table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.features.catalogue import CATALOGUE, missing_features
from xtriage.flows.files import monitors
from xtriage.flows.files.cells import LINE, read_cells
from xtriage.flows.files.dialect import LINK, SKIP
from xtriage.flows.files.layout import Layout, find_layout, unknown_table
from xtriage.flows.files.plan import PLAIN, Plan, plan_reading
from xtriage.flows.files.times import lacks_am_or_pm, parse_times
from xtriage.flows.files.values import FAULT, canonical_addresses, canonical_labels, fault_text
from xtriage.flows.table import CORE_SCHEMA, FlowTable, Intake
from xtriage.progress import notice

BAD_ROW = "bad row"
NAMED_BAD_ROWS = 5
MAY_BE_PARTIAL = ("name", "label", "community_id", LINK)
LIMITS = {"duration": 1e10, "src_port": 65535, "dst_port": 65535, "protocol": 255, "src_flags": 255, "dst_flags": 255}
COUNTS = [f"{side}_{what}" for side in ("src", "dst") for what in ("packets", "bytes", "payload")]


@dataclass
class Outline:
    """What the headers of flow files promise."""

    kind: str
    columns: set[str]
    """The core columns that the files hold, and the features that they hold or can derive."""


def outline_flow_files(sources: Sequence[Source], *, any_table: bool = False) -> Outline:
    """Look at the first bytes only. A pipe can still be read afterwards."""
    plans = [plan for plan in _plans(sources, None, any_table, None) if plan.dialect is not monitors.ZEEK_OTHER]
    held = set.intersection(*({"flow", *plan.rules} for plan in plans)) - {SKIP, LINK}
    if "end" in held:
        held = held - {"end"} | {"duration"}
    empty = FlowTable(pl.DataFrame(schema=dict.fromkeys(held, pl.Null)), pl.Series(), "")
    return Outline(_kind(plans), held | CATALOGUE.keys() - set(missing_features(empty, CATALOGUE)))


def read_flow_files(
    sources: Sequence[Source],
    features: Collection[str] | None = None,
    *,
    any_table: bool = False,
    label: str | None = None,
) -> FlowTable:
    """Read the core columns and `features` as float32, or with None every feature as float64.

    `any_table` keeps unknown columns, and accepts a table of no dialect. `label` names the column of class names.
    Files of several dialects give the columns that they all have.
    """
    plans = _plans(sources, features, any_table, label)
    intake = Intake()
    parts, names = [], []
    for plan in plans:
        rows = _read(plan, intake)
        if {"name", LINK} <= plan.rules.keys():
            names.append(rows.select(LINK, "name").drop_nulls())
        if plan.dialect is not monitors.ZEEK_OTHER:
            parts.append(_flows(plan, rows, intake))
        _count_skipped(rows, intake)
        intake.records += len(rows)
    frame = _joined(parts)
    if frame.is_empty():
        causes = intake.problems or [f"{count:,} skipped: {reason}" for reason, count in intake.skipped.items()]
        cause = causes[0].removeprefix(f"{sources[0].name}: ") if causes else "there is a header and no row"
        raise InputError(f"{sources[0].name}: holds no flows ({cause})")
    if names and LINK in frame.columns:
        known = pl.concat(names).unique(LINK, keep="first")
        frame = frame.drop("name", strict=False).join(known, on=LINK, how="left", maintain_order="left")
    frame, hosts = _with_host_ids(frame.drop(LINK, strict=False))
    unseen = [name for name in (*CORE_SCHEMA, "community_id") if name in frame.columns and not frame[name].count()]
    frame = frame.drop(unseen)
    core = [name for name in CORE_SCHEMA if name in frame.columns]
    return FlowTable(frame.select(*core, pl.exclude(core)), hosts, _kind(plans), intake)


def _kind(plans: list[Plan]) -> str:
    return "+".join(dict.fromkeys(plan.dialect.name for plan in plans))


def _plans(
    sources: Sequence[Source], features: Collection[str] | None, any_table: bool, label: str | None
) -> list[Plan]:
    """A plan a file, with Zeek's other logs last so that they do not shift the flow numbers."""
    layouts = [find_layout(source) for source in sources]
    with_zeek = any(layout.dialect is monitors.ZEEK for layout in layouts)
    tables: list[Layout] = []
    others = []
    for layout in layouts:
        if with_zeek and (layout.dialect is monitors.ZEEK_OTHER or (layout.form, layout.dialect) == ("jsonl", None)):
            layout.dialect = monitors.ZEEK_OTHER
            others.append(plan_reading(layout, (), False, None))
        elif layout.dialect is monitors.ZEEK_OTHER or not (
            layout.dialect or any_table or (features and set(features) <= set(layout.headings))
        ):
            raise unknown_table(layout)
        else:
            tables.append(layout)
    return [plan_reading(layout, features, any_table, label) for layout in tables] + others


def _read(plan: Plan, intake: Intake) -> pl.DataFrame:
    """A row for each data row of the file, under the flow table's names."""
    cells = read_cells(plan.layout, plan.columns, intake.problems)
    rules = {SKIP: pl.lit(None, pl.String)} | plan.rules
    numbers = [name for name, column in plan.columns.items() if column.kind != pl.String]
    no_values = pl.all_horizontal(pl.col(numbers).is_null()) if len(numbers) > 1 else pl.lit(False)
    fault = pl.coalesce(FAULT, pl.when(no_values).then(pl.lit("it has no numbers")))
    flow = pl.int_range(pl.len(), dtype=pl.UInt32) + intake.records + 1
    made = (rule.alias(name) for name, rule in rules.items())
    return cells.lazy().select(flow.alias("flow"), LINE, fault.alias(FAULT), *made).collect(engine="in-memory")


def _flows(plan: Plan, rows: pl.DataFrame, intake: Intake) -> pl.DataFrame:
    """The rows that are sound flows, with the core columns in their types."""
    rows = rows.filter(pl.col(SKIP).is_null())
    if plan.dialect is not PLAIN:
        rows = _with_core_types(plan, rows)
    bad = rows.select(LINE, FAULT).drop_nulls()
    if len(bad):
        file, unit = plan.layout.source.name, "row" if plan.layout.form == "parquet" else "line"
        intake.skipped[BAD_ROW] = intake.skipped.get(BAD_ROW, 0) + len(bad)
        intake.problems += [f"{file}: {unit} {line}: {fault}" for line, fault in bad.head(NAMED_BAD_ROWS).rows()]
        if len(bad) > NAMED_BAD_ROWS:
            intake.problems.append(f"{file}: {len(bad) - NAMED_BAD_ROWS:,} more bad rows")
        rows = rows.filter(pl.col(FAULT).is_null())
    if "label" in rows.columns:
        rows = rows.with_columns(canonical_labels(rows["label"]))
    return rows.drop(LINE, FAULT, SKIP)


def _with_core_types(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    if "src" in rows and "dst" in rows and not rows["src"].count() + rows["dst"].count():
        rows = rows.drop("src", "dst")
    file, held = plan.layout.source.name, set(rows.columns)
    checks, parsed = [pl.col(FAULT)], []
    for name, what in (("src", "source address"), ("dst", "destination address"), ("start", "time"), ("end", "time")):
        if name in held:
            text = rows[name]
            values = parse_times(text, plan.dialect.day_first, file) if what == "time" else canonical_addresses(text)
            parsed.append(values.alias(name))
            if name == "start" and plan.dialect.day_first and lacks_am_or_pm(text, values):
                notice(f"{file}: its clock has 12 hours and no AM or PM, so afternoons may be shown as mornings")
            if values.has_nulls():
                # Only a table with addresses is put in order of time.
                missing = pl.lit(f"it has no {what}" if "src" in held else None, pl.String)
                complaint = pl.coalesce(fault_text(f"the {what}", pl.col(name), "cannot be read"), missing)
                checks.append(pl.when(pl.lit(values).is_null()).then(complaint))
    limits = {name: limit for name, limit in (LIMITS | dict.fromkeys(COUNTS, 1e18)).items() if name in held}
    for name, limit in limits.items():
        if (outside := rows[name].is_finite() & ~rows[name].is_between(0, limit)).any():
            checks.append(pl.when(outside).then(fault_text(name, pl.col(name), "is out of range")))
    for name in {"src_port", "dst_port"} & held:
        if "src" in held and rows[name].has_nulls() and rows[name].count():
            checks.append(pl.when(pl.col(name).is_null()).then(pl.lit(f"its {name} cannot be read")))
    typed = (pl.when(pl.col(name).is_finite()).then(name).cast(CORE_SCHEMA[name], strict=False) for name in limits)
    rows = rows.with_columns(pl.coalesce(checks), *parsed, *typed)
    if "end" in held:
        rows = rows.with_columns(duration=(pl.col("end") - pl.col("start")).clip(0) / 1e9).drop("end")
    return rows


def _count_skipped(rows: pl.DataFrame, intake: Intake) -> None:
    reasons = dict(rows[SKIP].drop_nulls().value_counts().sort(SKIP).rows())
    intake.skipped = dict(Counter(intake.skipped) + Counter(reasons))


def _joined(parts: list[pl.DataFrame]) -> pl.DataFrame:
    shared = set.intersection(*(set(part.columns) for part in parts)).union(MAY_BE_PARTIAL)
    kept = (part.select(name for name in part.columns if name in shared) for part in parts)
    return pl.concat(kept, how="diagonal_relaxed")


def _with_host_ids(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    ends = [name for name in ("src", "dst") if name in frame.columns]
    if not ends:
        return frame, pl.Series("host", dtype=pl.String)
    hosts = pl.concat(frame.select(ends)).unique(maintain_order=True).alias("host")
    return frame.with_columns(pl.col(ends).cast(pl.Enum(hosts)).to_physical().cast(pl.UInt32)), hosts
