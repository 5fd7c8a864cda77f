"""A case's events, on the terminal and as data."""

from __future__ import annotations

import re
import sys

import polars as pl
from rich.table import Table

from xtriage.cases.events import LEADING, TIMES, EventList, as_text
from xtriage.render.data import write_framed, write_rows
from xtriage.render.evidence import NO_ZONE, print_source
from xtriage.render.text import console, elided, plain_table, safe
from xtriage.wording import counted

OWN_COLUMNS, LONGEST_CELL = 6, 300
TITLES = {"time": "When", "flow": ">Flow", "src_ip": "From", "dst_ip": "To"}
TITLES |= {name: name.upper() for name in ("uri", "ja3", "ja4", "mac", "helo")}


def print_events(result: EventList, form: str) -> None:
    if form == "json":
        write_framed(result, sys.stdout.buffer)
    elif form == "jsonl":
        write_rows([result.events], form)
    elif form == "csv":
        lists = (as_text(name, dtype) for name, dtype in result.events.schema.items() if dtype == pl.List)
        write_rows([result.events.with_columns(lists)], form)
    else:
        _print_table(result)


def _print_table(result: EventList) -> None:
    screen, times = console(), result.events["time"].drop_nulls()
    heading = counted(result.total, f"{result.kind} event")
    heading = heading if result.matched == result.total else f"{result.matched:,} of {heading}"
    days = times.str.head(10).unique()
    if len(times):
        heading += f"   {days[0] + ', ' if len(days) == 1 else ''}times {'in UTC' if times[0][-1] == 'Z' else NO_ZONE}"
    screen.print(heading, style="bold")
    if len(result.events):
        screen.print("", _table(result.events, len(days) > 1))
    if (more := result.matched - len(result.events)) > 0:
        screen.print(f"and {more:,} more; --match narrows them, --top N shows more, and --format csv all.")
    if result.unparsed:
        counts = ", ".join(f"{count:,} {protocol}" for protocol, count in result.unparsed.items())
        screen.print(safe(f"Messages that could not be parsed, and are in no table: {counts}"), style="yellow")
    print_source(result.case, result.evidence)


def _table(rows: pl.DataFrame, with_date: bool) -> Table:
    """A kind declares its most telling columns first."""
    own = [name for name, dtype in rows.schema.items() if name not in LEADING and dtype != pl.Boolean][:OWN_COLUMNS]
    own = [name for name in own if not re.match(TIMES, name)]
    shown = [name for name in (*LEADING, *own) if rows[name].count()]
    texts = rows.with_columns(pl.col("time").str.head(19).str.slice(0 if with_date else 11).str.replace("T", " "))
    table = plain_table(*(TITLES.get(name, name.replace("_", " ").capitalize()) for name in shown))
    for row in texts.select(as_text(name, rows.schema[name]) for name in shown).rows():
        table.add_row(*(safe(elided(cell or "", LONGEST_CELL)) for cell in row))
    return table
