"""Numbers and addresses, as files spell them."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Mapping

import polars as pl

FAULT = "_fault"
NO_VALUE = ["-", "(empty)", "null", "none", "na", "n/a", "#n/a", "?", "#div/0!", "#num!"]
WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
RE_COMMA_DECIMAL = r"^[-+]?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|\d+(\.\d{3})+,\d+|\d+,\d+e[-+]?\d+)$"
RE_POINT_DECIMAL = r"^[-+]?(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+|\d+(,\d{3})+\.\d+|\d+(,\d{3}){2,})$"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
RE_IPV4 = rf"(?-u)^({_OCTET}\.){{3}}{_OCTET}$"


def fault_text(heading: str, cell: pl.Expr, complaint: str) -> pl.Expr:
    return pl.concat_str(pl.lit(f'{heading} "'), cell.cast(pl.String).str.head(40), pl.lit(f'" {complaint}'))


def parse_numbers(
    rows: pl.DataFrame, columns: Mapping[str, tuple[str, pl.DataType]], whole: Collection[str] = ()
) -> pl.DataFrame:
    """Turn the text of `columns` (name: heading and type) into numbers, and add FAULT for a cell that is none."""
    if not columns:
        return rows.with_columns(pl.lit(None, pl.String).alias(FAULT))
    plain = rows.select(pl.col(name).cast(kind, strict=False) for name, (_, kind) in columns.items())
    odd = [name for name in columns if (plain[name].is_null() & (rows[name] != "-")).any()]
    has_points = any((plain[name] % 1 > 0).any() and _groups_by_points(rows[name]) for name in whole)
    decimal_mark = _decimal_mark(rows, list(columns)) if odd or has_points else None
    decimal_mark = decimal_mark or ("," if has_points else None)
    if decimal_mark == ",":
        odd = list(columns)
    parsed, faults = [], [pl.lit(None, pl.String)]
    for name in odd:
        heading, kind = columns[name]
        text = pl.col(name).str.to_lowercase()
        number = _number(text, decimal_mark or ("." if name in whole else None)).cast(kind)
        unclear = decimal_mark is None and rows[name].str.contains(r"^\d+,\d{3}$").any()
        complaint = "could have a decimal or a thousands comma" if unclear else "is not a number"
        faults.append(
            pl.when(number.is_null() & ~text.is_in(NO_VALUE)).then(fault_text(heading, pl.col(name), complaint))
        )
        parsed.append(number.alias(name))
    return rows.with_columns(*plain.drop(odd), *parsed, pl.coalesce(faults).alias(FAULT))


def _groups_by_points(counts: pl.Series) -> bool:
    return counts.filter(counts.str.contains(".", literal=True)).str.contains(r"^[1-9]\d{0,2}(\.\d{3})+$").all()


def _decimal_mark(rows: pl.DataFrame, names: list[str]) -> str | None:
    cells = pl.concat(rows.gather_every(len(rows) // 2000 + 1).select(names)).str.to_lowercase()
    commas, points = (int(cells.str.contains(pattern).sum()) for pattern in (RE_COMMA_DECIMAL, RE_POINT_DECIMAL))
    return "," if commas > points else "." if points else None


def _number(text: pl.Expr, decimal_mark: str | None) -> pl.Expr:
    hexadecimal = text.str.extract(r"^0x(\w{1,8})$").str.to_integer(base=16, strict=False)
    clock = text.str.extract_groups(r"^(\d+):(\d\d):(\d\d(?:\.\d+)?)$").struct
    seconds = sum(clock[place].cast(pl.Float64) * 60 ** (2 - place) for place in range(3))
    if decimal_mark:
        grouping = "[" + (",.".replace(decimal_mark, "")) + " '\u00a0\u202f\u2019]"
        grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([{decimal_mark}]\d*)?$")
        text = pl.when(grouped).then(text.str.replace_all(grouping, "")).otherwise(text)
        text = text.str.replace(decimal_mark, ".", literal=True)
    return pl.coalesce(text.replace(WORDS).cast(pl.Float64, strict=False), hexadecimal, seconds)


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
