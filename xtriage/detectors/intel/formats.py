"""The entries of a list as it spells them: from plain text, CSV, STIX 2.1 or MISP."""

from __future__ import annotations

import json
import re
from pathlib import Path

import msgspec
import polars as pl

from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.files.cells import LINE
from xtriage.flows.files.layout import SEPARATORS, first_lines
from xtriage.flows.files.lines import as_text
from xtriage.flows.files.tables import places_of, read_list

SCHEMA = {"place": pl.UInt32, "text": pl.String, "note": pl.String, "refusal": pl.String}
"""`place` is a line, or a position among a document's objects. An entry with a `refusal` is not used."""
RE_JSON = re.compile(r"\s*(\{|\[\s*[{\]])")
ENTRY_COLUMNS = {
    "indicator": ("ioc", "value", "ioc value", "indicator value", "observable", "artifact"),
    "address": ("ip", "ip address", "ipv4", "ipv6", "dst ip", "network", "cidr"),
    "domain": ("host", "hostname", "fqdn", "domain name"),
    "url": (),
    "sha256": ("hash", "file hash", "sha256 hash"),
    "sha1": ("sha1 hash",),
    "md5": ("md5 hash",),
    "ja3": ("ja3 md5",),
    "ja4": (),
}
OTHER_COLUMNS = {
    "type": ("indicator type", "ioc type", "id", "date", "first seen"),
    "note": ("description", "comment", "malware", "threat", "reason", "name"),
}
RE_COMPARISON = r"(?:(?:ipv[46]-addr|domain-name|url):value|_refs?(?:\[\*\])?\.value|hashes\.[^\s=]+|ja[34][^\s=]*)\s*(?:(?:=|ISSUBSET)\s*'(?:[^'\\]|\\.)*'|IN\s*\([^)]*\))"  # noqa: E501
RE_QUOTED = r"'(?:[^'\\]|\\.)*'"
OBSERVABLES = ("ipv4-addr", "ipv6-addr", "domain-name", "url", "file")
RE_MISP_TYPE = r"^(ip-(src|dst)|domain|hostname|url|(filename\||malware-sample$)?(md5|sha1|sha256)?$|ja3-|ja4|x509-fingerprint-sha256)"  # noqa: E501


class _Attribute(msgspec.Struct, gc=False):
    type: str = ""
    value: str | float = ""
    comment: str | None = None
    to_ids: bool | int | str = True
    deleted: bool | int | str = False


class _Node(msgspec.Struct, gc=False):
    """Any object of a STIX bundle or a MISP export, with the fields of both."""

    type: str = ""
    name: str | None = None
    pattern: str | None = None
    revoked: bool = False
    value: object = None
    hashes: dict[str, str] | None = None
    info: str | None = None
    objects: list[_Node] | dict[str, _Node] | None = None
    response: list[_Node] | _Node | None = None
    Event: _Node | None = None
    Object: list[_Node] | None = None
    Attribute: list[_Attribute] | None = None


def entries_in(path: Path) -> tuple[str, pl.DataFrame]:
    """The word for an entry's place, and rows of SCHEMA."""
    source = Source(path)
    is_json = RE_JSON.match(source.head.decode(errors="ignore").replace("\0", "").lstrip("\ufeff"))
    if not is_json and _is_table(source):
        return "line", _of_table(path)
    with source.open() as stream:
        if not is_json:
            return "line", _of_lines(as_text(stream, source).read())
        return "object", _of_json(stream.read(), source.name)


def _is_table(source: Source) -> bool:
    """A plain list's URLs may hold commas, but most of its lines do not."""
    lines = [line.partition(" #")[0] for line in first_lines(source) if line.strip() and line.lstrip()[0] != "#"]
    return any(sum(separator in line for line in lines) > len(lines) / 2 for separator in SEPARATORS)


def _of_lines(text: str) -> pl.DataFrame:
    lines = pl.Series("text", [text]).str.split("\n").explode().str.strip_chars().to_frame().with_row_index("place", 1)
    lines = lines.filter(pl.col("text").str.contains(r"^[^#;!]"))
    has_heading = len(lines) and places_of([lines["text"][0]], ENTRY_COLUMNS)
    return _typed(lines[1:] if has_heading else lines)


def _of_table(path: Path) -> pl.DataFrame:
    rows = read_list(path, ENTRY_COLUMNS | OTHER_COLUMNS).rename({LINE: "place"})
    if rows["indicator"].count():
        # Without a header the cells fall into the columns in order, and the entry need not be the first.
        cells = [name for name in ENTRY_COLUMNS if rows[name].count()]
        looks_right = r"^\S*[.:]\S*$|^[0-9a-fA-F]{32,}$|^\w{10}_\w{12}_"
        text = pl.coalesce(*(pl.when(pl.col(name).str.contains(looks_right)).then(name) for name in cells), "indicator")
        return _typed(rows.with_columns(text=text).drop_nulls("text"))
    cells_of_rows = rows.unpivot(list(ENTRY_COLUMNS), index=["place", "note"], value_name="text")
    return _typed(cells_of_rows.drop_nulls("text").sort("place", maintain_order=True))


def _of_json(content: bytes, name: str) -> pl.DataFrame:
    try:
        document = msgspec.json.decode(_as_utf8(content), type=list[_Node] | _Node)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{name}: is neither a STIX bundle nor a MISP event ({error})") from None
    roots = document if isinstance(document, list) else [document]
    objects = [each for root in roots for each in (root.objects if isinstance(root.objects, list) else [root])]
    if any(each.type for each in objects):
        return _of_stix(objects)
    return _of_misp([pair for root in roots for pair in _attributes(root, None)])


def _as_utf8(content: bytes) -> bytes | str:
    """A large bundle is nearly always ASCII, and is then not copied."""
    encoding = json.detect_encoding(content)
    return content if encoding == "utf-8" and content.isascii() else content.decode(encoding, "replace")


def _of_stix(objects: list[_Node]) -> pl.DataFrame:
    """Beside indicators, observables are context, and may be the victim's own. Alone, they are the list."""
    places = [at for at, each in enumerate(objects) if each.type == "indicator"]
    if not places:
        observed = [
            (at, str(value))
            for at, each in enumerate(objects, 1)
            if each.type in OBSERVABLES
            for value in (each.hashes.values() if each.hashes else [each.value or each.name])
        ]
        return _typed(pl.DataFrame(observed, {"place": pl.UInt32, "text": pl.String}, orient="row"))
    indicators = [objects[at] for at in places]
    found = pl.DataFrame(
        [
            pl.Series("place", places, pl.UInt32) + 1,
            pl.Series("pattern", [each.pattern for each in indicators], pl.String),
            pl.Series("note", [each.name for each in indicators], pl.String),
            pl.Series("revoked", [each.revoked for each in indicators], pl.Boolean),
        ]
    ).lazy()
    found = _each_match(found, pl.col("pattern"), RE_COMPARISON)
    found = _each_match(found, pl.col("text").str.replace(r"^[^=(]*(=|\(|ISSUBSET)", ""), RE_QUOTED)
    refusal = (
        pl.when("revoked")
        .then(pl.lit("revoked"))
        .when(pl.col("text").is_null())
        .then(pl.lit("its pattern gives no address, domain, URL or hash"))
    )
    unquoted = pl.col("text").str.slice(1).str.head(-1).str.replace_all(r"\\(.)", "$1")
    found = found.with_columns(refusal=refusal, text=pl.coalesce(unquoted, "pattern", pl.lit("")))
    return _typed(found.collect(engine="streaming"))


def _each_match(rows: pl.LazyFrame, source: pl.Expr, pattern: str) -> pl.LazyFrame:
    """A row for each match, as `text`. A row with none stays, to be counted."""
    matches = rows.with_columns(text=source.str.extract_all(pattern))
    return matches.with_columns(pl.when(pl.col("text").list.len() > 0).then("text")).explode("text")


def _attributes(node: _Node, title: str | None) -> list[tuple[_Attribute, str | None]]:
    """With the title of the event that each is in."""
    title = node.info or title
    responses = node.response if isinstance(node.response, list) else [node.response]
    below = filter(None, (*responses, node.Event, *(node.Object or ())))
    return [(each, title) for each in node.Attribute or ()] + [
        pair for each in below for pair in _attributes(each, title)
    ]


def _of_misp(attributes: list[tuple[_Attribute, str | None]]) -> pl.DataFrame:
    off = (False, "0", "false")
    columns = {
        "type": [each.type for each, _ in attributes],
        "text": [str(each.value) for each, _ in attributes],
        "note": [each.comment or title for each, title in attributes],
        "refusal": [
            "deleted" if each.deleted not in off else "to_ids is off" if each.to_ids in off else None
            for each, _ in attributes
        ],
    }
    rows = pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).with_row_index("place", 1)
    kind, text = pl.col("type"), pl.col("text")
    # Of a pair such as filename|md5 or ip-dst|port, only one half is an entry; of domain|ip, both are.
    halves = (
        pl.when(kind.str.contains(r"^(filename\||malware-sample)"))
        .then(text.str.split("|").list.tail(1))
        .when(kind.str.ends_with("|port"))
        .then(text.str.split("|").list.head(1))
        .when(kind == "domain|ip")
        .then(text.str.split("|"))
        .otherwise(pl.concat_list(text))
    )
    refusal = pl.when(kind.str.contains(RE_MISP_TYPE)).then("refusal").otherwise("of type " + kind)
    return _typed(rows.with_columns(text=halves, refusal=refusal).explode("text"))


def _typed(rows: pl.DataFrame) -> pl.DataFrame:
    lacking = (pl.lit(None).alias(name) for name in SCHEMA if name not in rows)
    return rows.with_columns(lacking).select(pl.col(name).cast(dtype) for name, dtype in SCHEMA.items())
