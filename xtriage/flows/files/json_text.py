"""JSON as lines of records: one object a line, an array of objects, or Azure's nested tuples."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.files.lines import blocks, not_a_table

Path = tuple[str, ...]

MOST_DOCUMENT_BYTES = 2 << 30
RECORDS_AT_ONCE, DEEPEST = 25_000, 4
WRAPPERS = ("_source", "result")
"""Elasticsearch and Splunk put each record below one of these keys."""
TUPLES = "flowTuples"
ANY_OBJECT: msgspec.json.Decoder[Any] = msgspec.json.Decoder(msgspec.defstruct("AnyObject", (), gc=False))
UNREADABLE = (msgspec.DecodeError, RecursionError)


def objects_of(lines: Sequence[str]) -> list[dict[str, Any]]:
    records = []
    for line in lines:
        with suppress(*UNREADABLE):
            records.append(msgspec.json.decode(line, type=dict[str, Any]))
    return records


def first_in_array(head: str) -> list[dict[str, Any]]:
    """The whole objects in the start of an array."""
    records, before = [], re.match(r"\s*\[\s*(?=\{)", head)
    with suppress(ValueError, RecursionError):
        while before:
            record, end = json.JSONDecoder().raw_decode(head, before.end())
            records.append(record)
            before = re.compile(r"\s*,\s*(?=\{)").match(head, end)
    return records


def first_tuples(head: str) -> list[str]:
    return re.findall(rf'"{TUPLES}"\s*:\s*\[\s*"([^"\n]+)"', head)


def leaves(record: Mapping[str, Any], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and len(above) < DEEPEST:
            yield from leaves(value, (*above, key))
        else:
            yield (*above, key), value


def heading_of(path: Path) -> str:
    return ".".join(path[len(path) > 1 and path[0] in WRAPPERS :])


def document_blocks(source: Source, has_tuples: bool, problems: list[str]) -> Iterator[bytes]:
    """A file that is one JSON document, as blocks with a record or a tuple on each line."""
    document = bytearray()
    for block in blocks(source, problems):
        document += block
        if len(document) > MOST_DOCUMENT_BYTES:
            limit = f"the limit of {MOST_DOCUMENT_BYTES >> 30} GB for one JSON document"
            raise InputError(f"{source.name}: is over {limit}; split it, or write one record a line")
    # Decoding makes an object of every value, so they are counted first. A record has some sixteen.
    source.check_records(document.count(b",") // 16)
    try:
        arrays = msgspec.json.Decoder(Any if has_tuples else list[msgspec.Raw]).decode_lines(document)
        records = list(chain.from_iterable(_tuples_in(arrays) if has_tuples else arrays))
    except UNREADABLE as error:
        raise not_a_table(source, f"the JSON is damaged or cut off: {error}") from error
    for first in range(0, max(len(records), 1), RECORDS_AT_ONCE):
        # No string in JSON holds a raw line break or a zero byte.
        part = records[first : first + RECORDS_AT_ONCE]
        block = "\0".join(map(str, part)).encode() if has_tuples else b"\0".join(part)
        yield block.translate(bytes.maketrans(b"\n\0", b" \n"))


def _tuples_in(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, dict) and isinstance(value.get(TUPLES), list):
        yield value[TUPLES]
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tuples_in(part)


def are_objects(lines: pl.Series) -> pl.Series:
    def is_object(text: str) -> bool:
        try:
            ANY_OBJECT.decode(text)
        except UNREADABLE:
            return False
        return True

    return pl.Series([is_object(text) for text in lines.to_list()], dtype=pl.Boolean)


def values_at(
    source: Source, block: bytes, wanted: Mapping[str, tuple[Path, pl.DataType]], is_strict: bool = False
) -> pl.DataFrame:
    """A column for each of `wanted`. A key that ends in [] holds a list of objects."""

    def schema_below(above: Path) -> dict[str, pl.DataType]:
        kinds = {path: kind for path, kind in wanted.values() if path[: len(above)] == above}
        schema: dict[str, pl.DataType] = {}
        for path in dict.fromkeys(path[: len(above) + 1] for path in kinds):
            if path[-1].endswith("[]"):
                schema[path[-1][:-2]] = pl.List(pl.Struct(dict.fromkeys(schema_below(path), pl.String)))
            else:
                schema[path[-1]] = kinds[path] if path in kinds else pl.Struct(schema_below(path))
        return schema

    def value(path: Path) -> pl.Expr:
        key = path[-1].removesuffix("[]")
        if len(path) == 1:
            return pl.nth(list(schema).index(key))
        if path[-2].endswith("[]"):
            return value(path[:-1]).list.eval(pl.element().struct.field(key))
        return value(path[:-1]).struct.field(key)

    schema = schema_below(())
    try:
        rows = pl.read_ndjson(block, schema=schema, ignore_errors=not is_strict)
        return rows.select(value(path).alias(name) for name, (path, _) in wanted.items())
    except pl.exceptions.PolarsError as error:  # such as a number of over 64 bits
        raise not_a_table(source, f"JSON: {str(error).splitlines()[0]}") from error
