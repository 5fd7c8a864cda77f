"""Machine-readable output: JSON documents, and rows as CSV or JSON lines."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING

import msgspec

from xtriage.capture.files import path_text

if TYPE_CHECKING:
    import polars as pl

# A spreadsheet runs a cell that starts like this. A lone dash is a common "none", and harmless.
RE_FORMULA = r"^([=+@\t\r]|-.)"
RE_UNUSUAL = r"[^\t\n -~]"


def print_json(result: msgspec.Struct) -> None:
    """Write a result as strict JSON: NaN and infinities become null."""
    try:
        document = msgspec.json.encode(result)
    except UnicodeEncodeError:  # a file's name may hold bytes that are not text
        document = msgspec.json.encode(_spelled(msgspec.to_builtins(result)))
    sys.stdout.buffer.write(msgspec.json.format(document) + b"\n")


def _spelled(value: object) -> object:
    if isinstance(value, dict):
        return {_spelled(key): _spelled(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelled, value))
    return path_text(value) if isinstance(value, str) else value


def write_framed(result: msgspec.Struct, stream: IO[bytes]) -> None:
    """As JSON, a result whose last field is a data frame."""
    field = result.__struct_fields__[-1]
    opening = msgspec.json.encode(msgspec.structs.replace(result, **{field: None}))
    stream.write(opening.removesuffix(b"null}"))
    stream.flush()
    getattr(result, field).write_json(stream)
    stream.write(b"}\n")


def write_rows(batches: Iterable[pl.DataFrame], form: str, stream: IO[bytes] | None = None) -> None:
    """Write batches of rows as "csv" or "jsonl", to standard output unless a stream is given."""

    stream = stream or sys.stdout.buffer
    for position, rows in enumerate(batches):
        if form == "jsonl":
            rows.write_ndjson(stream)
        else:
            _inert(rows).write_csv(stream, include_header=position == 0)


def _inert(rows: pl.DataFrame) -> pl.DataFrame:
    """With no text that a spreadsheet would run, or a terminal act on."""
    import polars as pl

    for column in rows.select(pl.col(pl.String)):
        if len(risky := column.filter(column.str.contains(f"{RE_FORMULA}|{RE_UNUSUAL}"))):
            from xtriage.render.text import safe

            unusual = risky.str.extract_all(RE_UNUSUAL).explode().drop_nulls().unique()
            spelled = column.str.replace_many(unusual.to_list(), list(map(safe, unusual))) if len(unusual) else column
            rows = rows.with_columns(spelled.str.replace(RE_FORMULA, "'$1"))
    return rows
