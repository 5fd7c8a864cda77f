"""Telling from a file's first bytes how it is laid out, and which dialect it is."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import polars as pl

from xtriage.capture.source import HEAD_BYTES, Source
from xtriage.errors import without_panic_message
from xtriage.flows.files import json_text
from xtriage.flows.files.dialect import Dialect
from xtriage.flows.files.dialects import DIALECTS, dialect_of
from xtriage.flows.files.lines import as_text, not_a_table

SEPARATORS = ",;\t|"
MOST_TITLE_LINES, SAMPLE_LINES = 50, 250
RE_ZEEK_FIELDS = re.compile(r"^#fields\W")
RE_PAIR = re.compile(r'(?:^|[ ,">])([a-z_]+)=')
RE_NUMBER = re.compile(r"[-+.\d]+")


@dataclass
class Layout:
    source: Source
    form: Literal["delimited", "pairs", "tuples", "jsonl", "json", "parquet"]
    """Pairs are lines of key=value; tuples are Azure's delimited rows inside JSON; json is an array of records."""
    headings: list[str]
    sample: list[Sequence[Any]] = field(default_factory=list)
    """The first rows."""
    dialect: Dialect | None = None
    separator: str = ","
    header: str = ""
    """The line of headings, as written."""
    lines_above_rows: int = 0
    is_ragged: bool = False
    """Whether a row may have any number of cells, as in a list that is typed."""
    has_quoting: bool = True
    paths: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """In JSON, the keys that lead to each heading's value."""
    parquet: pl.LazyFrame | None = None

    @property
    def is_json(self) -> bool:
        return self.form in ("json", "jsonl")

    def path_of(self, heading: str, is_nested: bool = False) -> tuple[str, ...]:
        """A heading that the first records lack is written like those that they have."""
        if heading in self.paths:
            return self.paths[heading]
        inner = {known: path[path[0] in json_text.WRAPPERS :] for known, path in self.paths.items()}
        wrapper = next((path[:1] for known, path in self.paths.items() if path != inner[known]), ())
        is_nested = is_nested or any(len(path) > 1 for path in inner.values())
        return (*wrapper, *(heading.split(".") if is_nested else [heading]))


def find_layout(source: Source) -> Layout:
    if source.head.startswith(b"PAR1"):
        return _parquet_layout(source)
    text = _head_text(source)
    if tuples := json_text.first_tuples(text):
        layout = _delimited_layout(source, tuples)
        layout.form = "tuples"
        return layout
    if records := json_text.first_in_array(text):
        return _json_layout(source, "json", records)
    lines = first_lines(source)
    if any(line.lstrip().startswith(("{", "[{")) for line in lines[:3]):
        if not (records := json_text.objects_of(lines)):
            raise not_a_table(source, "JSON is read as one object a line, or as an array of objects")
        return _json_layout(source, "jsonl", records)
    if sum(len(RE_PAIR.findall(line)) > 5 for line in lines[:3]) > (len(lines) > 2):
        keys = list(dict.fromkeys(key for line in lines for key in RE_PAIR.findall(line)))
        if dialect := dialect_of(keys):
            return Layout(source, "pairs", keys, [], dialect)
    return _delimited_layout(source, lines)


def _head_text(source: Source) -> str:
    if source.head.startswith(b"PK\x03\x04"):
        raise not_a_table(source, "it is a workbook; save it as CSV")
    text = as_text(io.BytesIO(source.head), source).read()
    if text.count("\0") + text.count("\ufffd") > len(text) / 10:
        raise not_a_table(source, "it holds binary data")
    return text


def first_lines(source: Source) -> list[str]:
    lines = _head_text(source).split("\n")
    if len(source.head) == HEAD_BYTES:
        lines.pop()
    if not lines:
        raise not_a_table(source, f"its first line is longer than {HEAD_BYTES >> 10} kB")
    return lines


def cells_of(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


@lru_cache(maxsize=1)  # a pipe can be read only once
def _parquet_layout(source: Source) -> Layout:
    with source.open() as stream:  # not mapped, as a file that shrinks would then end the process
        rows = pl.scan_parquet(io.BytesIO(stream.read()), hive_partitioning=False)
    with reading_parquet(source):
        first = rows.head(200).collect()
        return Layout(source, "parquet", first.columns, list(first.rows()), dialect_of(first.columns), parquet=rows)


@contextmanager
def reading_parquet(source: Source) -> Iterator[None]:
    try:
        with without_panic_message():
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        raise not_a_table(source, f"the Parquet file is damaged or cut off: {cause}") from error


def _json_layout(source: Source, form: Literal["json", "jsonl"], records: list[dict[str, Any]]) -> Layout:
    values = [dict(json_text.leaves(record)) for record in records]
    paths = {json_text.heading_of(path): path for record in values for path in record}
    sample: list[Sequence[Any]] = [[record.get(path) for path in paths.values()] for record in values]
    return Layout(source, form, list(paths), sample, dialect_of(list(paths)), paths=paths)


def _delimited_layout(source: Source, lines: list[str]) -> Layout:
    marked = next((at for at, line in enumerate(lines[:MOST_TITLE_LINES]) if RE_ZEEK_FIELDS.match(line)), None)
    is_zeeks_own = marked is not None and lines[marked].startswith("#fields\t")
    lines = [RE_ZEEK_FIELDS.sub("", line) for line in lines[:SAMPLE_LINES]]

    def layout(separator: str, at: int, dialect: Dialect | None, headings: Sequence[str] = ()) -> Layout:
        header, above = ("", at) if headings else (lines[at], at + 1)
        headings = list(headings) or cells_of(header, separator)
        rows = (cells_of(line, separator) for line in lines[above:] if line[:1] != "#")
        sample: list[Sequence[Any]] = [row for row in rows if len(row) >= len(headings)]
        return Layout(source, "delimited", headings, sample, dialect, separator, header, above, False, not is_zeeks_own)

    if marked is not None:
        separator = max(SEPARATORS, key=lines[marked].count)
        return layout(separator, marked, dialect_of(cells_of(lines[marked], separator)))
    for at, line in enumerate(lines[:MOST_TITLE_LINES]):
        for separator in (*SEPARATORS, " "):
            if len(row := cells_of(line, separator)) <= 2:
                continue
            if dialect := dialect_of(row):
                return layout(separator, at, dialect)
            for dialect in DIALECTS:
                pattern, headings = dialect.headless or ("", ())
                may_fit = len(row) >= len(headings) or (dialect.other_rows and separator == ",")
                if pattern and may_fit and re.match(pattern, " ".join(row).strip()):
                    damaged = (above for above in range(at) if _is_damaged_row(cells_of(lines[above], separator)))
                    return layout(separator, next(damaged, at), dialect, headings)
    tables = {separator: [cells_of(line, separator) for line in lines] for separator in SEPARATORS}
    separator = max(tables, key=lambda separator: _usual_width(tables[separator]))
    width = _usual_width(tables[separator])[1]
    # A title has few cells filled, even where a spreadsheet has padded it to the table's width.
    for at, row in enumerate(tables[separator]):
        if len(row) == width and sum(map(bool, row)) > max(1, width // 2):
            if _holds_values(row):
                raise not_a_table(
                    source, f"it has no header: line {at + 1} holds values; add a line that names the columns"
                )
            return layout(separator, at, None)
    raise not_a_table(source, "no line has the headings of columns")


def _is_damaged_row(cells: list[str]) -> bool:
    """Above the first whole row of a log with no header. A title has few bare numbers or addresses."""
    return sum(cell.replace(".", "").isdigit() for cell in cells) > max(1, sum(map(bool, cells)) / 3)


def _holds_values(row: list[str]) -> bool:
    """Headings may be numbers, as pandas writes them, but then they are whole and all differ."""
    numbers = [cell for cell in row if RE_NUMBER.fullmatch(cell)]
    return len(numbers) > len(row) / 2 and len(set(filter(str.isdigit, numbers))) < len(numbers)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
