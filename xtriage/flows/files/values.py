"""Numbers, addresses and labels, as files spell them."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping

import polars as pl

from xtriage.flows.table import NORMAL

FAULT = "_fault"
NO_VALUE = ["-", "(empty)", "null", "none", "na", "n/a", "#n/a", "?", "#div/0!", "#num!"]
WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
RE_COMMA_DECIMAL = r"^[-+]?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|\d+(\.\d{3})+,\d+|\d+,\d+e[-+]?\d+)$"
RE_POINT_DECIMAL = r"^[-+]?(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+|\d+(,\d{3})+\.\d+|\d+(,\d{3}){2,})$"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
RE_IPV4 = rf"(?-u)^({_OCTET}\.){{3}}{_OCTET}$"
RE_BENIGN = re.compile(r"(benign|normal|none|legitimate)\.?|flow=(from|to)-normal.*|flow=normal.*", re.IGNORECASE)
RE_UNLABELLED = re.compile(r"-|unknown|no ?label|needmanuallabel|(flow=)?((from|to)-)?background.*", re.IGNORECASE)
RE_DASH = re.compile("ï¿½|[\ufffd\x96\u2013]")
BINARY_LABELS = {"0": NORMAL, "0.0": NORMAL, "false": NORMAL, "1": "attack", "1.0": "attack", "true": "attack"}


def fault_text(heading: str, cell: pl.Expr, complaint: str) -> pl.Expr:
    return pl.concat_str(pl.lit(f'{heading} "'), cell.cast(pl.String).str.head(40), pl.lit(f'" {complaint}'))


def parse_numbers(rows: pl.DataFrame, columns: Mapping[str, tuple[str, pl.DataType]]) -> pl.DataFrame:
    """Turn the text of `columns` (name: heading and type) into numbers, and add FAULT for a cell that is none."""
    if not columns:
        return rows.with_columns(pl.lit(None, pl.String).alias(FAULT))
    plain = rows.select(pl.col(name).cast(kind, strict=False) for name, (_, kind) in columns.items())
    odd = [name for name in columns if plain[name].null_count() > rows[name].null_count()]
    decimal_mark = _decimal_mark(rows, list(columns)) if odd else None
    if decimal_mark == ",":
        odd = list(columns)
    parsed, faults = [], [pl.lit(None, pl.String)]
    for name in odd:
        heading, kind = columns[name]
        text = pl.col(name).str.to_lowercase()
        number = _number(text, decimal_mark).cast(kind)
        unclear = decimal_mark is None and rows[name].str.contains(r"^\d+,\d{3}$").any()
        complaint = "could have a decimal or a thousands comma" if unclear else "is not a number"
        faults.append(
            pl.when(number.is_null() & ~text.is_in(NO_VALUE)).then(fault_text(heading, pl.col(name), complaint))
        )
        parsed.append(number.alias(name))
    return rows.with_columns(*plain.drop(odd), *parsed, pl.coalesce(faults).alias(FAULT))


def _decimal_mark(rows: pl.DataFrame, names: list[str]) -> str | None:
    cells = pl.concat(rows.gather_every(len(rows) // 2000 + 1).select(names)).str.to_lowercase()
    commas, points = (int(cells.str.contains(pattern).sum()) for pattern in (RE_COMMA_DECIMAL, RE_POINT_DECIMAL))
    return "," if commas > points else "." if points else None


def _number(text: pl.Expr, decimal_mark: str | None) -> pl.Expr:
    hexadecimal = text.str.extract(r"^0x(\w{1,8})$").str.to_integer(base=16, strict=False)
    if decimal_mark:
        grouping = "[" + (",.".replace(decimal_mark, "")) + " '\u00a0\u202f\u2019]"
        grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([{decimal_mark}]\d*)?$")
        text = pl.when(grouped).then(text.str.replace_all(grouping, "")).otherwise(text)
        text = text.str.replace(decimal_mark, ".", literal=True)
    return pl.coalesce(text.replace(WORDS).cast(pl.Float64, strict=False), hexadecimal)


def canonical_addresses(text: pl.Series) -> pl.Series:
    """Each address in its usual spelling; null for what is not an IP address."""
    distinct = text.drop_nulls().unique()
    spellings = {odd: _canonical(odd) for odd in distinct.filter(~distinct.str.contains(RE_IPV4))}
    changed = {odd: usual for odd, usual in spellings.items() if odd != usual}
    return text.replace(list(changed), pl.Series(list(changed.values()), dtype=pl.String)) if changed else text


def _canonical(text: str) -> str | None:
    try:
        return str(ipaddress.ip_address(text.strip("[]").partition("%")[0]))
    except ValueError:
        return None


def canonical_labels(labels: pl.Series) -> pl.Series:
    """NORMAL for every spelling of benign, and null for every spelling of no label."""
    distinct = labels.drop_nulls().unique().to_list()
    numbered_classes = any(label.isdigit() and int(label[:9]) > 1 for label in distinct)

    def canonical(label: str) -> str | None:
        if RE_BENIGN.fullmatch(label):
            return NORMAL
        if RE_UNLABELLED.fullmatch(label):
            return None
        if label.lower() in BINARY_LABELS and not (numbered_classes and label == "1"):
            return BINARY_LABELS[label.lower()]
        return RE_DASH.sub("-", label)

    return labels.replace_strict(distinct, [canonical(label) for label in distinct], return_dtype=pl.String)
