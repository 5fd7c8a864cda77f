"""Which of the data's columns are features. Identifiers, addresses, times and the label's restatements never are."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

import polars as pl

from xtriage.errors import InputError
from xtriage.flows.context import add_context
from xtriage.flows.features.catalogue import CATALOGUE, FEATURE_SETS, feature_named
from xtriage.flows.files.dialect import fold
from xtriage.flows.table import CORE_SCHEMA, NORMAL, FlowTable

IDENTIFIER, ADDRESS, TIME, RESTATES = "an identifier", "an address", "a time", "restates the label"
RE_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Each matches a heading's words, in lower case and joined by spaces.
NAME_PATTERNS = {
    IDENTIFIER: r"(.* )?(id|uid|uuid|guid|flowid|sport|srcport|(src|source|orig) (port|p))"
    r"|(row )?(index|idx|number)|unnamed|no|row|(column )?flow",
    ADDRESS: r"((ipv?|eth|src|source|dst|dest|destination|client|server|local|remote|host|s|d) ?)*(ip|mac|addr|address)"
    r"( addr| address)?|(column )?(src|dst)|sa|da",
    TIME: r"(.* )?(timestamp|datetime|date|epoch|(first|last) seen|(start|end) ?time)|(column )?(start|end)"
    r"|ts( .*)?|time|[sl]time|year|month|day|hour",
    RESTATES: r"(.* )?labels?( .*)?|(is )?(attack|malicious|benign|anomaly)( (cat|category|type|name|class))?"
    r"|class|target|verdict|family|(sub ?)?category",
}
VALUE_PATTERNS = {
    ADDRESS: r"^(\d{1,3}(\.\d{1,3}){3}|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){3,7}|[0-9a-fA-F]{4}::[0-9a-fA-F:]*)(:\d+)?$",
    TIME: r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([ T].*)?|\d{1,2}:\d\d:\d\d\S*)$",
}
EPOCH_SECONDS = (9e8, 2.2e9)


def dataset_of(features: Collection[str]) -> str | None:
    """The card's name for a model of these features."""
    for name, known in FEATURE_SETS.items():
        if {feature.name for feature in known}.issuperset(features):
            return None if name == "all" else name
    return "custom"


def catalogue_features(chosen: Sequence[str]) -> list[str] | None:
    """The features, if `--features` names a set of the catalogue or only its entries. These may be derived."""
    if names_a_set(chosen):
        return [feature.name for feature in FEATURE_SETS[chosen[0]]]
    return list(chosen) if chosen and CATALOGUE.keys() >= set(chosen) else None


def names_a_set(chosen: Sequence[str]) -> bool:
    return len(chosen) == 1 and chosen[0] in FEATURE_SETS


def offered_columns(table: FlowTable) -> list[str]:
    """What a table offers: its own columns, and for a capture or flow log xtriage's features."""
    if table.kind == "table":
        return [name for name in table.frame.columns if name not in ("flow", "label")]
    held = [name for name in table.frame.columns if name not in (*CORE_SCHEMA, "community_id")]
    if "unsw" in table.kind or "cic" in table.kind:
        order = {name: place for place, name in enumerate(CATALOGUE)}
        return sorted(held, key=lambda name: order.get(name, len(order)))
    table.frame = add_context(table).frame
    own = [feature.name for feature in FEATURE_SETS["all"]]
    return own if table.kind == "capture" else list(dict.fromkeys([*own, *held]))


def resolve(names: Sequence[str], columns: Collection[str], option: str) -> list[str]:
    """The columns that the user means, in any letter case and under any of their other names."""
    spellings = {fold(alias): column for column in columns for alias in feature_named(column).aliases}
    spellings |= {fold(column): column for column in columns}
    for name in names:
        if name not in columns and fold(name) not in spellings:
            near = get_close_matches(name, columns, 5, 0.4) or list(columns)[:8]
            raise InputError(f"{option} {name}: the data has no such feature; it has {', '.join(near)} and others")
    return list(dict.fromkeys(name if name in columns else spellings[fold(name)] for name in names))


def why_no_feature(column: pl.Series, labels: pl.Series) -> str | None:
    """The reason why a column cannot be a feature, if there is one."""
    values = column.drop_nulls()
    if values.is_empty():
        return "is empty"
    if column.name in CATALOGUE:
        return None
    words = " ".join(RE_WORD.findall(column.name)).lower()
    for reason, pattern in NAME_PATTERNS.items():
        if re.fullmatch(pattern, words):
            return reason
    if _restates(column, labels):
        return RESTATES
    if values.dtype == pl.String:
        for reason, pattern in VALUE_PATTERNS.items():
            if values.head(1000).str.contains(pattern).sum() > len(values.head(1000)) / 2:
                return reason
        return IDENTIFIER if values.n_unique() > max(len(values) / 2, 20) else None
    numbers = values.cast(pl.Float64)
    if any((numbers / 1000**step).is_between(*EPOCH_SECONDS).all() for step in range(4)):
        return TIME
    is_row_number = len(numbers) > 20 and (numbers.sort().diff().drop_nulls() == 1).all()
    return IDENTIFIER if is_row_number else None


def _restates(column: pl.Series, labels: pl.Series) -> bool:
    """Whether normal rows share one value that no attack has, and the value says no more than the label does."""
    pairs = pl.DataFrame({"value": column, "label": labels}).unique()
    normal = pairs.filter(label=NORMAL)["value"]
    if len(normal) != 1 or pairs["value"].eq_missing(normal[0]).sum() > 1:
        return False
    return column.dtype == pl.String or len(pairs) == labels.n_unique()
