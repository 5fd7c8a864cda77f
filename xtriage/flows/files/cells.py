"""Reading the wanted columns of any layout as text and numbers, with a row for each data row of the file."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from xtriage.cores import CORES
from xtriage.flows.files import lines
from xtriage.flows.files.layout import Layout, not_a_table
from xtriage.flows.files.values import FAULT, parse_numbers

LINE = "_line"
MOST_BLOCK_LINES = 250_000
MOST_MISSHAPEN_LINES = 100_000
TRAILER_FIELDS = 6
RE_TOTALS = re.compile(rb'"?(grand )?(totals?|sum|average):?"?[,;\t|]', re.IGNORECASE)
ANY_OBJECT: msgspec.json.Decoder[Any] = msgspec.json.Decoder(msgspec.defstruct("AnyObject", ()))


@dataclass(frozen=True)
class Column:
    heading: str
    position: int
    kind: pl.DataType


def read_cells(layout: Layout, columns: Mapping[str, Column], problems: list[str]) -> pl.DataFrame:
    """The `columns` under their keys, then LINE, and FAULT: why the row cannot be read, or null."""
    if layout.parquet is not None:
        return _parquet_rows(layout, layout.parquet, columns)
    read = _json_rows if layout.form == "jsonl" else _delimited_rows
    parts: list[pl.DataFrame] = []
    running: deque[Future[pl.DataFrame]] = deque()
    with ThreadPoolExecutor(CORES) as pool:
        for block, ends, first_line in _numbered(layout, problems):
            running.append(pool.submit(read, layout, columns, block, ends, first_line))
            if len(running) > CORES:
                parts.append(running.popleft().result())
        parts += [part.result() for part in running]
    return pl.concat(parts)


def _numbered(layout: Layout, problems: list[str]) -> Iterator[tuple[bytes, np.ndarray, int]]:
    first_line = 1
    for block in lines.blocks(layout, problems):
        ends = lines.line_ends(layout, block)
        for first in range(0, max(len(ends), 1), MOST_BLOCK_LINES):  # very short lines would swell the arrays
            part, start = ends[first : first + MOST_BLOCK_LINES], ends[first - 1] + 1 if first else 0
            yield block[start : part[-1] + 1 if len(part) else 0], part - start, first_line
            first_line += len(part)


def _finished(rows: pl.DataFrame, columns: Mapping[str, Column], line_numbers: np.ndarray) -> pl.DataFrame:
    """Trim the text, and parse the numbers that are still text."""
    trimmed = pl.col(pl.String).str.strip_chars()
    rows = rows.with_columns(pl.when(trimmed != "").then(trimmed), pl.Series(LINE, line_numbers, pl.UInt32))
    unparsed = {name: column for name, column in columns.items() if rows.schema[name] != column.kind}
    rows = parse_numbers(rows, {name: (column.heading, column.kind) for name, column in unparsed.items()})
    return rows.select(*columns, LINE, FAULT)


def _with_faults(layout: Layout, rows: pl.DataFrame, line_numbers: np.ndarray, faults: pl.Series) -> pl.DataFrame:
    if not len(faults):
        return rows
    if len(faults) > MOST_MISSHAPEN_LINES:
        cause = f"over {MOST_MISSHAPEN_LINES:,} lines close together are not rows; line {line_numbers[0]}: {faults[0]}"
        raise not_a_table(layout.source, cause)
    bad = pl.DataFrame([pl.Series(LINE, line_numbers, pl.UInt32), faults.alias(FAULT)])
    return pl.concat([rows, bad], how="diagonal").sort(LINE)


def _only(block: bytes, ends: np.ndarray, wanted: np.ndarray) -> bytes:
    if wanted.all():
        return block
    edges = np.concatenate(([0], ends + 1))[np.flatnonzero(np.diff(wanted, prepend=False, append=False))]
    return b"".join(block[start:stop] for start, stop in edges.reshape(-1, 2).tolist())


def _delimited_rows(
    layout: Layout, columns: Mapping[str, Column], block: bytes, ends: np.ndarray, first_line: int
) -> pl.DataFrame:
    numbers = np.arange(first_line, first_line + len(ends))
    fields, filled = lines.count_fields(block, ends, layout.separator)
    width = len(layout.headings)
    named = max(position for position, heading in enumerate(layout.headings, 1) if heading)
    is_row = (filled > 0) & (numbers > layout.lines_above_rows) & ~_furniture(layout, block, ends, filled)
    sound = is_row & (fields >= named) & (filled <= width)
    rows = _parse_delimited(layout, columns, _only(block, ends, sound))
    counts = pl.Series("count", fields[is_row & ~sound]).to_frame()
    miscounted = pl.format(f"it has {{}} fields, not {named}", "count")
    fault = pl.when(pl.col("count") == lines.OPEN_QUOTE).then(pl.lit("a quote is out of place")).otherwise(miscounted)
    finished = _finished(rows, columns, numbers[sound])
    return _with_faults(layout, finished, numbers[is_row & ~sound], counts.select(fault).to_series())


def _furniture(layout: Layout, block: bytes, ends: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Which lines are comments, a summary, or the header again."""
    text = np.frombuffer(block, np.uint8)
    starts = np.concatenate(([0], ends + 1))[:-1]
    found = text[starts] == ord("#")
    if header := layout.header.strip().encode():
        # A file that was appended whole brings its byte-order mark along.
        as_long = (ends - starts >= len(header)) & (ends - starts <= len(layout.header.encode()) + 4)
        for line in np.flatnonzero(as_long & np.isin(text[starts], (header[0], 0xEF, ord(" ")))).tolist():
            found[line] = block[starts[line] : ends[line]].lstrip(b"\xef\xbb\xbf").strip() == header
    for line in np.flatnonzero(filled)[-3:].tolist():
        found[line] |= bool(RE_TOTALS.match(block, starts[line]))
    if layout.dialect and layout.dialect.trailer:
        for line in np.flatnonzero((filled > 0) & (filled <= TRAILER_FIELDS)).tolist():
            plain = block[starts[line] : ends[line]].replace(layout.separator.encode(), b",").replace(b'"', b"")
            found[line] |= bool(re.fullmatch(layout.dialect.trailer, plain.strip(b", \r")))
    return found


def _parse_delimited(layout: Layout, columns: Mapping[str, Column], block: bytes) -> pl.DataFrame:
    names = {column.position: name for name, column in columns.items()}

    def parse(kinds: Mapping[str, pl.DataType]) -> pl.DataFrame:
        every = (names.get(position, f"_{position}") for position in range(max(names) + 1))
        return pl.read_csv(
            block,
            has_header=False,
            separator=layout.separator,
            schema={name: kinds.get(name, pl.String) for name in every},
            columns=sorted(names),
            null_values={name: "-" for name, kind in kinds.items() if kind != pl.String} or None,
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            extra_columns="ignore",
            raise_if_empty=False,
        )

    if not block:
        return pl.DataFrame(schema={name: column.kind for name, column in columns.items()})
    try:
        return parse({name: column.kind for name, column in columns.items()})
    except pl.exceptions.ComputeError:
        return parse({})


def _json_rows(
    layout: Layout, columns: Mapping[str, Column], block: bytes, ends: np.ndarray, first_line: int
) -> pl.DataFrame:
    """A heading with a dot that the file does not have as a key is a field of a nested object."""
    paths = {
        name: [column.heading] if column.position >= 0 else column.heading.split(".")
        for name, column in columns.items()
    }
    schema: dict[str, Any] = {}
    for top, *inner in paths.values():
        fields = {path[-1]: pl.String for path in paths.values() if path[0] == top}
        schema[top] = pl.Struct(fields) if inner else pl.String
    good, bad, texts = [], [], []
    for number, text in enumerate(block.decode(errors="replace").split("\n"), first_line):
        if _is_object(text):
            good.append(number)
            texts.append(text)
        elif text.strip():
            bad.append(number)
    rows = pl.DataFrame(schema=schema)
    if texts:
        try:
            rows = pl.read_ndjson("\n".join(texts).encode(), schema=schema, ignore_errors=True)
        except pl.exceptions.ComputeError as error:  # such as a number of over 64 bits
            raise not_a_table(layout.source, f"lines {good[0]} to {good[-1]}: {error}") from error
    rows = pl.DataFrame(
        {name: rows[top].struct.field(inner[0]) if inner else rows[top] for name, (top, *inner) in paths.items()}
    )
    faults = pl.Series(["it is not a JSON object"] * len(bad), dtype=pl.String)
    return _with_faults(layout, _finished(rows, columns, np.array(good)), np.array(bad), faults)


def _is_object(text: str) -> bool:
    try:
        ANY_OBJECT.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _parquet_rows(layout: Layout, parquet: pl.LazyFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
    stored = parquet.collect_schema().dtypes()

    def typed(column: Column) -> pl.Expr:
        kind, values = stored[column.position], pl.nth(column.position)
        if isinstance(kind, pl.Datetime):
            return values.dt.to_string("iso:strict")
        return values.cast(column.kind if kind.is_numeric() or kind == pl.Boolean else pl.String)

    try:
        rows = parquet.select(typed(column).alias(name) for name, column in columns.items()).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise not_a_table(layout.source, f"Parquet: {str(error).splitlines()[0]}") from error
    return _finished(rows, columns, np.arange(1, len(rows) + 1))
