"""Indicator lists, with each entry in the one spelling that it is looked up by."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from xtriage import progress
from xtriage.capture.files import path_text
from xtriage.detectors.intel.formats import entries_in
from xtriage.errors import InputError
from xtriage.flows.addresses import address_halves
from xtriage.results.intel import IntelUse
from xtriage.wording import counted, listing

NAMED, LONGEST_NAMED = 20, 80
WIDEST_NETWORK = 8
"""In bits of prefix. An entry such as 0.0.0.0/0 would match everything."""
REFANGED = {
    r"(?i) ?[\[({](\.|dot)[\])}] ?|\\\.": ".",
    r"\[(://|:|/)\]": "$1",
    r"(?i)^h(xx|\*\*|\[tt\])p": "http",
    r"(?i)^fxp": "ftp",
    r"^(0\.0\.0\.0|127\.0\.0\.1)\s+([^#\s])": "$2",  # a hosts file
    r"^[\x22']|[\x22',;]+$": "",
}
RE_SCHEME = r"^[a-z][a-z0-9+]*://([^/@]*@)?"
OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
RE_IPV4 = rf"^({OCTET}\.){{3}}{OCTET}$"
RE_DOMAIN = r"^([a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]+$"
RE_HASH = r"^([0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[tqd][0-9a-z]{9}_[0-9a-f]{12}_[0-9a-f]{12})$"

text, key = pl.col("text"), pl.col("key")


@dataclass
class Intel:
    """Each table has `entry`, a row of `entries`."""

    entries: pl.DataFrame
    """text, note, and `list`: the file's name."""
    networks: pl.DataFrame
    """high and low, as address halves, and `bits` of prefix out of 128. An address is a network of one."""
    domains: pl.DataFrame
    """key."""
    urls: pl.DataFrame
    """key, which is the host and path, and query."""
    hashes: pl.DataFrame
    """key: a file's or certificate's hash, a JA3 or a JA4. An MD5 looks like a JA3, so each is tried as both."""
    uses: list[IntelUse]

    @classmethod
    def read(cls, lists: Intel | Sequence[Path | str] | Path | str | None) -> Intel | None:
        """Lists that have been read are passed on, as a pipe cannot be read twice."""
        if isinstance(lists, Intel) or not lists:
            return lists or None  # type: ignore[return-value]
        with progress.task("Reading the indicator lists"):
            frames, uses = zip(*map(_read, [lists] if isinstance(lists, Path | str) else lists), strict=True)
        rows = pl.concat(frames).with_row_index("entry")
        return cls(
            rows.select("text", "note", "list"),
            rows.filter(kind="network").select("entry", "high", "low", "bits"),
            rows.filter(kind="domain").select("entry", "key"),
            rows.filter(kind="url").select("entry", "key", "query"),
            rows.filter(kind="hash").select("entry", "key"),
            list(uses),
        )


def url_parts(url: pl.Expr) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    """The host without its port, the path and the query, in lower case."""
    rest = url.str.to_lowercase().str.replace(RE_SCHEME, "").str.replace("#.*", "").str.splitn("?", 2).struct
    parts = rest["field_0"].str.splitn("/", 2).struct
    return host_alone(parts["field_0"]), parts["field_1"].fill_null(""), rest["field_1"].fill_null("")


def host_alone(host: pl.Expr) -> pl.Expr:
    return host.str.replace(r"^\[(.*)\](?::\d+)?$|^([^:]*):\d+$", "$1$2").str.strip_chars("*.")


def _read(path: Path | str) -> tuple[pl.DataFrame, IntelUse]:
    place, rows = entries_in(Path(path))
    rows = _classified(_refanged(rows)).with_columns(list=pl.lit(path_text(Path(path).name), pl.Categorical))
    is_read = pl.col("kind").is_not_null() & pl.col("refusal").is_null()
    read, unread = rows.filter(is_read), rows.filter(~is_read).sort("place")
    examples = [
        f'{place} {number} "{entry[:LONGEST_NAMED]}"' + (f" ({refusal})" if refusal else "")
        for number, entry, refusal in unread.select("place", "text", "refusal").head(NAMED).rows()
    ]
    if read.is_empty():
        raise InputError(
            f"{path}: holds no address, network, domain, URL or hash" + f": {listing(examples[:3])}" * bool(examples)
        )
    if examples:
        more = f" and {len(unread) - 5:,} more" if len(unread) > 5 else ""
        progress.notice(f"{path}: {counted(len(unread), 'entry', 'entries')} not read: {', '.join(examples[:5])}{more}")
    return read, IntelUse(path_text(Path(path).absolute()), len(read), len(unread), examples)


def _refanged(rows: pl.DataFrame) -> pl.DataFrame:
    """Most entries are plain, and are spared the work."""
    is_odd = rows["text"].str.contains(r"[^\x21-\x7e]|[\[({\\\x22',;]|(?i)^(h[x*]|fx)")
    odd = rows.filter(is_odd)
    for pattern, plain in REFANGED.items():
        odd = odd.with_columns(text.str.replace_all(pattern, plain))
    # What follows an entry on its line is a note, unless the line is no entry at all.
    first, rest = text.str.extract(r"^(\S*[.:]\S*|\w{32,})\s"), text.str.extract(r"^\S+[\s#;]+(.+)")
    odd = odd.with_columns(text=pl.coalesce(first, text), note=pl.coalesce("note", rest))
    foreign = odd["text"].filter(odd["text"].str.contains(r"^[\w.-]*[^\x00-\x7f][\w.-]*$")).unique()
    odd = odd.with_columns(text.replace(foreign, pl.Series(list(map(_punycode, foreign)), dtype=pl.String)))
    return pl.concat([rows.filter(~is_odd), odd])


def _punycode(name: str) -> str:
    with suppress(UnicodeError):
        return name.encode("idna").decode()
    return name


def _classified(rows: pl.DataFrame) -> pl.DataFrame:
    """With `kind`, which is null for what is no entry, and the columns of each kind."""
    rows = rows.with_columns(key=text.str.to_lowercase())
    has_parts = rows["key"].str.contains(r"[/:?*]|^\.|\.$")
    host, path, query = url_parts(key)
    parted = rows.filter(has_parts).lazy().with_columns(key=host, path=path, query=query).collect(engine="streaming")
    rows = pl.concat([rows.filter(~has_parts).with_columns(path=pl.lit(""), query=pl.lit("")), parted])

    is_ipv4, path = key.str.contains(RE_IPV4), pl.col("path")
    is_address = is_ipv4 | key.str.contains(r"^[0-9a-f]*:[0-9a-f:.]+$")
    is_host, is_bare = is_address | key.str.contains(RE_DOMAIN), (path == "") & (pl.col("query") == "")
    is_prefixed = path.str.contains(r"^\d{1,3}$") & ~text.str.contains("://", literal=True)
    kind = (
        pl.when(is_address & (is_bare | is_prefixed))
        .then(pl.lit("network"))
        .when(is_host)
        .then(pl.when(is_bare).then(pl.lit("domain")).otherwise(pl.lit("url")))
        .when(is_bare & key.str.contains(RE_HASH))
        .then(pl.lit("hash"))
    )
    rows = rows.lazy().with_columns(kind=kind, is_ipv4=is_ipv4).collect(engine="streaming")
    networks, others = rows.filter(kind="network"), rows.filter(pl.col("kind").ne_missing("network"))
    others = others.with_columns(key=pl.when(kind="url").then(key + "/" + path).otherwise(key))
    return pl.concat([_with_halves(networks), others], how="diagonal")


def _with_halves(networks: pl.DataFrame) -> pl.DataFrame:
    high, low = address_halves(networks["key"])
    width = pl.when("is_ipv4").then(32).otherwise(128)
    prefix = pl.col("path").cast(pl.Int32, strict=False).fill_null(width)
    is_address = pl.when("is_ipv4").then(pl.col("low") != 0).otherwise((pl.col("high") | pl.col("low")) != 0)
    return networks.with_columns(high=high, low=low).with_columns(
        bits=128 - width + prefix, kind=pl.when(is_address & prefix.is_between(WIDEST_NETWORK, width)).then("kind")
    )
