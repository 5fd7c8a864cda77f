"""Which of a file's columns to read, and how they become the flow table's."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from xtriage.errors import InputError
from xtriage.flows.features.catalogue import feature_named
from xtriage.flows.files import monitors
from xtriage.flows.files.cells import Column
from xtriage.flows.files.dialect import LINK, SKIP, Dialect, fold
from xtriage.flows.files.layout import Layout
from xtriage.flows.files.values import parse_numbers
from xtriage.flows.table import CORE_SCHEMA

PLAIN = Dialect("table", (), ())
LABEL_HEADINGS = ("attackcat", "label", "class", "target")
ALWAYS_READ = {*CORE_SCHEMA, "community_id", "end", SKIP, LINK}
RESERVED = ("flow", "start", "end", "src", "dst", "label")
"""Names that a user's own column cannot take, as more than a model reads them."""


@dataclass
class Plan:
    layout: Layout
    dialect: Dialect
    columns: dict[str, Column]
    rules: dict[str, pl.Expr]


def plan_reading(layout: Layout, features: Collection[str] | None, any_table: bool, label: str | None) -> Plan:
    dialect = layout.dialect or PLAIN
    places: dict[str, tuple[str, int]] = {}
    unknown: dict[str, tuple[str, int]] = {}
    for position, heading in enumerate(layout.headings):
        if name := dialect.column_for(heading):
            places.setdefault(name, (heading, position))
        elif heading and dialect is not monitors.SURICATA:
            unknown.setdefault(heading, (heading, position))
    if layout.form == "jsonl" and dialect in (monitors.ZEEK, monitors.SURICATA):
        # These leave out the keys that have no value, so the first records need not show them all.
        named = {name for _, rule in dialect.rules for name in rule.meta.root_names()}
        places = {name: (name, -1 if dialect is monitors.SURICATA else 0) for name in sorted(named)} | places
    rules = dialect.rules_for(places)
    text = set(dialect.text)

    if (labelled := _label_position(layout, label, guess=dialect is PLAIN)) is not None:
        heading = layout.headings[labelled]
        name = dialect.column_for(heading) or "_label"
        unknown.pop(heading, None)
        rules.pop(name, None)
        places[name], rules["label"] = (heading, labelled), pl.col(name).cast(pl.String)
        text |= {"_label"}
    for heading, (_, position) in unknown.items():
        # polars would read a name that starts with ^ or * as a pattern.
        taken = heading in (RESERVED if dialect is PLAIN else ALWAYS_READ) or heading[0] in "_^*"
        name = f"column {heading}" if taken else heading
        if any_table or name in (features or ()):
            key = f"_{position}"
            places[key], rules[name] = (heading, position), pl.col(key)
            text |= set() if _holds_numbers(layout, position) else {key}

    if features is not None:
        wanted = ALWAYS_READ | set(features)
        for recipe in (feature_named(name).recipe for name in features if name not in rules):
            wanted.update(() if recipe is None else recipe.meta.root_names())
        rules = {name: rule for name, rule in rules.items() if name in wanted}
        for name in rules.keys() - ALWAYS_READ:
            if text.isdisjoint(rules[name].meta.root_names()):
                rules[name] = rules[name].cast(pl.Float32)
    needed = {root for rule in rules.values() for root in rule.meta.root_names()}
    exact = {root for name in ALWAYS_READ & rules.keys() for root in rules[name].meta.root_names()}

    def kind(name: str) -> pl.DataType:
        return pl.String() if name in text else pl.Float64() if features is None or name in exact else pl.Float32()

    columns = {name: Column(*place, kind(name)) for name, place in places.items() if name in needed}
    return Plan(layout, dialect, columns or {"_0": Column(layout.headings[0], 0, pl.String())}, rules)


def _label_position(layout: Layout, label: str | None, guess: bool) -> int | None:
    folded = [fold(heading) for heading in layout.headings]
    if label is None:
        return next((folded.index(name) for name in LABEL_HEADINGS if guess and name in folded), None)
    if fold(label) not in folded:
        raise InputError(f'{layout.source.name}: has no label column "{label}"')
    return folded.index(fold(label))


def _holds_numbers(layout: Layout, position: int) -> bool:
    """Whether nine in ten of the column's first values are numbers."""
    cells = [str(row[position]) for row in layout.sample if row[position] not in (None, "")]
    text = pl.DataFrame({"cell": cells}, {"cell": pl.String})
    numbers, faults = parse_numbers(text, {"cell": ("", pl.Float64())})
    return not cells or numbers.count() > 9 * faults.count()
