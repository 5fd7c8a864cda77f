"""Reading the wanted columns of any layout as text and numbers, with a row for each data row of the file."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from xtriage.cores import CORES
from xtriage.errors import InputError
from xtriage.flows.files import json_text, lines, pairs
from xtriage.flows.files.dialect import is_set
from xtriage.flows.files.layout import Layout, reading_parquet
from xtriage.flows.files.lines import not_a_table
from xtriage.flows.files.values import FAULT, parse_numbers
from xtriage.flows.files.widths import STRAY_QUOTE, widths_of

LINE, TEXT = "_line", pl.col("line")
WHOLE_LINE = "_whole_line"
MOST_MISSHAPEN_LINES, MOST_COLUMNS = 100_000, 2000
RE_CELL_ERROR = r"^#(DIV/0!|N/A|NUM!|VALUE!|REF!|NAME\?|#{3,})"
"""A row that opens with a spreadsheet's error is no comment."""
RE_TOTALS = r'(?i)^"?(grand )?(totals?|sum|average):?"?[,;\t|]'


@dataclass(frozen=True)
class Column:
    heading: str
    position: int
    kind: pl.DataType
    is_whole: bool = False
    """A count or a port, in which a comma can only mark thousands."""


def read_cells(
    layout: Layout, columns: Mapping[str, Column], problems: list[str], kept: pl.Expr | None = None
) -> pl.DataFrame:
    """The `columns` under their keys, then LINE, and FAULT: why the row cannot be read, or null.

    WHOLE_LINE has the text of the rows for which `kept` is not null.
    """
    if layout.parquet is not None:
        return _parquet_rows(layout, layout.parquet, columns)
    parts: list[pl.DataFrame] = []
    running: deque[Future[pl.DataFrame]] = deque()
    first_line = 1
    blocks = lines.blocks(layout.source, problems)
    if layout.form in ("json", "tuples"):
        blocks = json_text.document_blocks(layout.source, layout.form == "tuples", problems)
    with ThreadPoolExecutor(CORES) as pool:
        for block in blocks:
            numbered = pl.read_lines(block, row_index_name=LINE, row_index_offset=first_line)
            first_line += len(numbered)
            layout.source.check_records(first_line)
            running.append(pool.submit(_text_rows, layout, columns, block, numbered, kept))
            if len(running) > CORES:
                parts.append(running.popleft().result())
        parts += [part.result() for part in running]
    return pl.concat(parts)


def _text_rows(
    layout: Layout, columns: Mapping[str, Column], block: bytes, numbered: pl.DataFrame, kept: pl.Expr | None
) -> pl.DataFrame:
    if (numbered["line"].str.len_bytes() > lines.MOST_LINE_BYTES).any():
        raise lines.line_too_long(layout.source)
    judge: Callable[..., tuple[pl.DataFrame, pl.DataFrame]] = partial(_delimited_lines, block=block)
    parse = _parse_delimited
    if layout.is_json or layout.form == "pairs":
        judge, parse = (_json_lines, _parse_json) if layout.is_json else (_pair_lines, _parse_pairs)
    cells = _flawless_json(layout, columns, block) if layout.is_json else None
    good, bad = numbered, numbered.clear()
    if cells is None or len(cells) != len(numbered):
        good, bad = judge(layout, numbered)
        if len(bad) > MOST_MISSHAPEN_LINES:
            cause = (
                f"over {MOST_MISSHAPEN_LINES:,} lines close together are not rows; line {bad[0, LINE]}: {bad[0, FAULT]}"
            )
            raise not_a_table(layout.source, cause)
        if len(good) < len(numbered):
            block = good["line"].str.join("\n").cast(pl.Binary).item()
        empty = pl.DataFrame(schema={name: column.kind for name, column in columns.items()})
        cells = parse(layout, columns, block) if block else empty
    rows = _finished(cells, columns, good[LINE])
    if kept is not None:
        places = rows.select(kept.is_not_null()).to_series().arg_true()
        # Joining copies the lines, which would else keep the whole block in memory.
        whole = pl.repeat(None, len(rows), dtype=pl.String, eager=True).scatter(places, good["line"][places] + " ")
        rows = rows.with_columns(whole.alias(WHOLE_LINE))
    return pl.concat([rows, bad.select(LINE, FAULT)], how="diagonal").sort(LINE) if len(bad) else rows


def _finished(rows: pl.DataFrame, columns: Mapping[str, Column], line_numbers: pl.Series) -> pl.DataFrame:
    """Trim the text, and parse the numbers that are still text."""
    trimmed = pl.col(pl.String).str.strip_chars()
    rows = rows.rechunk().with_columns(trimmed, line_numbers.alias(LINE))
    blank = [text.name for text in rows.select(pl.col(pl.String)) if text.str.len_bytes().min() == 0]
    rows = rows.with_columns(pl.when(pl.col(name) != "").then(name) for name in blank)
    unparsed = {name: column for name, column in columns.items() if rows.schema[name] != column.kind}
    lists = [name for name, column in unparsed.items() if column.kind.is_nested()]
    rows = rows.with_columns(is_set(pl.col(name)).str.split(",") for name in lists)
    numbers = {name: (column.heading, column.kind) for name, column in unparsed.items() if name not in lists}
    rows = parse_numbers(rows, numbers, [name for name in numbers if columns[name].is_whole])
    return rows.select(*columns, LINE, FAULT)


def _delimited_lines(layout: Layout, numbered: pl.DataFrame, block: bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sound rows, and the others with their FAULT."""
    if len(layout.headings) > MOST_COLUMNS:
        raise not_a_table(layout.source, f"it has more than the limit of {MOST_COLUMNS:,} columns")
    text, other_rows = numbered["line"], layout.dialect and layout.dialect.other_rows
    least = max(position for position, heading in enumerate(layout.headings, 1) if heading)
    widths, spare = widths_of(block, layout.separator, layout.has_quoting)
    is_sound = widths != STRAY_QUOTE
    if other_rows:
        is_sound &= (widths >= least) | _matches(text, widths < least, other_rows)
    elif not layout.is_ragged:
        is_sound &= (widths >= least) & (widths - spare <= len(layout.headings))
    is_row = ~_is_furniture(layout, numbered)
    if (is_sound & is_row).all():
        return numbered, numbered.clear()
    bad = is_row & ~is_sound
    width = pl.lit(pl.Series(widths[bad]))
    miscounted = pl.when(width != STRAY_QUOTE).then(pl.format(f"it has {{}} fields, not {least}", width))
    fault = miscounted.otherwise(pl.lit("a quote is out of place")).alias(FAULT)
    return numbered.filter(is_row & is_sound), numbered.filter(bad).with_columns(fault)


def _is_furniture(layout: Layout, numbered: pl.DataFrame) -> np.ndarray:
    """Titles, comments, empty rows, repeated headers, totals and summaries."""
    text, line = numbered["line"], numbered[LINE].to_numpy()
    mark, header = re.escape(layout.separator), pl.escape_regex(layout.header.strip(" "))
    # Each search of every line is costly, so one finds the few lines that the others need to look at.
    found = text.str.contains(rf'^(?: *#|[\s"{mark}]*$|[\ufeff ]*{header}[\ufeff ]*$)').to_numpy()
    found = found & ~_matches(text, found, RE_CELL_ERROR + mark)
    found |= _matches(text, np.arange(len(text)) >= len(text) - 3, RE_TOTALS) | (line <= layout.lines_above_rows)
    if layout.dialect and layout.dialect.trailer:
        short = (~text.str.contains(":", literal=True)).arg_true()  # a row has a time
        plain = text[short].str.replace_many(['"', layout.separator], ["", ","]).str.strip_chars(", ")
        found[short.filter(plain.str.contains(f"^(?:{layout.dialect.trailer})$"))] = True
    return found


def _matches(text: pl.Series, among: np.ndarray, pattern: str) -> np.ndarray:
    found = among.copy()
    if among.any():
        found[among] = text.filter(among).str.contains(pattern).to_numpy()
    return found


def _parse_delimited(layout: Layout, columns: Mapping[str, Column], block: bytes) -> pl.DataFrame:
    names = {column.position: name for name, column in columns.items()}

    def parse(kinds: Mapping[str, pl.DataType]) -> pl.DataFrame:
        every = (names.get(position, f"_{position}") for position in range(max(names) + 1))
        return pl.read_csv(
            block,
            has_header=False,
            separator=layout.separator,
            quote_char='"' if layout.has_quoting else None,
            schema={name: kinds.get(name, pl.String) for name in every},
            columns=sorted(names),
            null_values={name: "-" for name, kind in kinds.items() if kind != pl.String} or None,
            truncate_ragged_lines=True,
            extra_columns="ignore",
            missing_columns="insert",
        )

    if layout.separator == ";":  # where commas are decimal, 2.000 may be two thousand
        return parse({})
    try:
        return parse({name: column.kind for name, column in columns.items() if column.kind.is_numeric()})
    except pl.exceptions.ComputeError:  # a number in another spelling, or a bad one
        return parse({})


def _json_lines(layout: Layout, numbered: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    rows = numbered.filter(TEXT.str.contains(r"\S"))
    is_sound = json_text.are_objects(rows["line"]) if layout.form == "jsonl" else rows["line"].str.starts_with("{")
    return rows.filter(is_sound), rows.filter(~is_sound).with_columns(pl.lit("it is not a JSON object").alias(FAULT))


def _flawless_json(layout: Layout, columns: Mapping[str, Column], block: bytes) -> pl.DataFrame | None:
    """The cells in their own types, in half the time; None if any line or value needs a closer look."""
    with suppress(InputError):
        return _parse_json(layout, columns, block, is_strict=True)
    return None


def _parse_json(layout: Layout, columns: Mapping[str, Column], block: bytes, is_strict: bool = False) -> pl.DataFrame:
    is_nested = bool(layout.dialect and layout.dialect.is_nested)

    def kind(column: Column) -> pl.DataType:
        # Google and Splunk write numbers as strings.
        shown = (row[column.position] for row in layout.sample if column.position < len(row))
        is_typed = is_strict and not any(isinstance(value, str) for value in shown)
        return column.kind if is_typed or column.kind.is_nested() else pl.String()

    wanted = {name: (layout.path_of(column.heading, is_nested), kind(column)) for name, column in columns.items()}
    return json_text.values_at(layout.source, block, wanted, is_strict)


def _pair_lines(layout: Layout, numbered: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    is_plain = numbered["line"].str.contains("[[:alnum:]]").to_numpy()  # Unicode's \w is slow to compile
    return numbered.filter(is_plain | _matches(numbered["line"], ~is_plain, r"\w")), numbered.clear()


def _parse_pairs(layout: Layout, columns: Mapping[str, Column], block: bytes) -> pl.DataFrame:
    cells = pairs.as_tab_separated(block, [column.heading for column in columns.values()])
    placed = {name: replace(column, position=place) for place, (name, column) in enumerate(columns.items())}
    return _parse_delimited(replace(layout, separator="\t", has_quoting=False), placed, cells)


def _parquet_rows(layout: Layout, parquet: pl.LazyFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
    stored = parquet.collect_schema().dtypes()

    def typed(column: Column) -> pl.Expr:
        kind, values = stored[column.position], pl.nth(column.position)
        if column.kind.is_nested():
            return values.cast(column.kind if kind.is_nested() else pl.String)
        if isinstance(kind, pl.Datetime):
            return values.dt.to_string("iso:strict")
        return values.cast(column.kind if kind.is_numeric() or kind == pl.Boolean else pl.String)

    with reading_parquet(layout.source):
        layout.source.check_records(parquet.select(pl.len()).collect().item())
        rows = parquet.select(typed(column).alias(name) for name, column in columns.items()).collect()
    # Rows share a repeated text until it is trimmed.
    sizes = (text.str.len_bytes().cast(pl.Int64).sum() for text in rows.select(pl.col(pl.String)))
    layout.source.check_bytes(sum(map(int, sizes)))
    return _finished(rows, columns, pl.int_range(1, len(rows) + 1, dtype=pl.UInt32, eager=True))
