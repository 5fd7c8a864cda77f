"""Result objects as rows."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import IO, Any, TypeVar

import msgspec
import polars as pl

from xtriage.render.data import write_rows

Record = TypeVar("Record", bound=msgspec.Struct)


def write_records(records: Sequence[Record], form: str, kind: type[Record], stream: IO[bytes] | None = None) -> None:
    """A row each, as "csv" or "jsonl". `kind` is their type, which gives an empty CSV its header."""
    stream = stream or sys.stdout.buffer
    if form == "jsonl":
        stream.write(msgspec.json.Encoder().encode_lines(records))
        return
    rows = msgspec.to_builtins(records)
    columns = {name: [_cell(row[name]) for row in rows] for name in kind.__struct_fields__}
    write_rows([pl.DataFrame(columns)], form, stream)


def _cell(value: Any) -> Any:
    """A list is its items side by side, and evidence is its path."""
    if isinstance(value, list):
        return " ".join(str(item["path"] if isinstance(item, dict) else item) for item in value) or None
    return value
