"""What is declared about a kind of flow file, and the expressions that declarations share."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

import polars as pl

from xtriage.capture import packet
from xtriage.capture.packet import ACK, CWR, ECE, FIN, ICMP_PAIRS, PSH, RST, SYN, URG
from xtriage.flows import ip_protocols
from xtriage.flows.features.feature import Feature
from xtriage.flows.joining import SENSOR

Rule = tuple[str, pl.Expr]
"""A column of the flow table, and how to get it from the file's columns."""

# Rules with these names, and those of flows/joining.py, say what a row is. They give no column of the flow table.
SKIP = "_skip"
"""The reason why a sound row is no flow, or null."""
LOST = "_lost"
"""Whether the row stands for records that the log lost."""
LINK = "_link"
"""The key by which events refer to their flow."""
EVENT = "_event"
"""In a log that mixes flows and events, the event's type."""
SNAPSHOT = "_snapshot"
"""Equal in the rows that each give one connection's totals so far."""
VANTAGE = "_vantage"
"""Where in one network the row was recorded."""

NOT_IP, DUPLICATE = (packet.SKIP_REASONS[code] for code in (packet.NOT_IP, packet.DUPLICATE))
UNREADABLE = -1
RE_UNKNOWN_PROTOCOL = r"(?i)^(-|unknown.*|unas|any|other|hopopt)$"
RE_DENIED = r"(?i)den(y|ied)|drop|block|reject|refuse|discard|^reset.(both|client|server)"
FLAG_LETTERS = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK, "U": URG, "E": ECE, "C": CWR}
RE_NOT_NAME = re.compile(r"[\W_]+")


@lru_cache(4096)
def fold(heading: str) -> str:
    """A heading without its letter case, spaces and punctuation."""
    return RE_NOT_NAME.sub("", heading.lower())


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    signature: Sequence[str]
    """The headings that a file must have. Bars separate alternatives."""
    rules: Sequence[Rule]
    """Of the rules for a column, the first that the file can feed is used. Addresses and times stay text."""
    text: Collection[str] = ()
    """The columns that are not numbers."""
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Other headings of the columns that the rules name, best first."""
    unused: Collection[str] = ()
    """Headings that are never features: identifiers, columns that restate the label, and false ones."""
    optional: Collection[str] = ()
    """Columns that are null where the file lacks them, so that a rule needs only one of its columns."""
    steps: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Costly values that several rules use, each worked out once and in this order."""
    day_first: bool = False
    """Whether the tool is known to write the day before the month."""
    trailer: str | None = None
    """Matches the lines of a summary, with commas as separators."""
    headless: tuple[str, Sequence[str]] | None = None
    """For a file with no header: what a row matches, with spaces as separators, and the headings."""
    other_rows: str | None = None
    """Matches the first cells of other logs' rows in its file. Any row may then have more cells than headings."""
    keys: Collection[str] = ()
    """JSON keys to look for even if the first records lack them."""
    is_nested: bool = False
    """Whether a dot in such a key leads into an object."""
    is_export: bool = False
    """A firewall's or SIEM's table: any spelling meets its signature, and `--column` can add to them."""
    is_data_set: bool = False
    """Its rows are examples, which may be alike without being copies."""
    has_numeric_times: bool = False
    """Its times are seconds, so small ones are not a spreadsheet's days."""
    is_relative: bool = False
    """Its times may be seconds since the first packet, or clock times with no date."""
    command: str = ""
    """The command line that writes all that xtriage reads."""
    notice: str = ""
    """What the user should know of every such file."""

    @property
    def advice(self) -> str:
        return self.command and f"; write it with: {self.command}"

    @cached_property
    def columns(self) -> list[str]:
        return sorted({name for _, rule in self.rules for name in self.roots(rule)})

    def roots(self, rule: pl.Expr) -> list[str]:
        """The file's columns that a rule uses."""
        names = dict.fromkeys(rule.meta.root_names())
        return [root for name in names for root in (self._step_roots(name) if name in self.steps else [name])]

    @cache  # noqa: B019 (dialects live as long as the process)
    def _step_roots(self, name: str) -> list[str]:
        return list(dict.fromkeys(self.roots(self.steps[name])))

    @cached_property
    def _headings(self) -> dict[str, tuple[int, str]]:
        """Each folded heading's rank and column."""
        others = [(other, name) for name, others in self.spellings.items() for other in others]
        own = [(name, name) for name in (*self.columns, *self.unused)]
        ranked = reversed(list(enumerate(own + others)))
        return {fold(heading): (rank, name) for rank, (heading, name) in ranked}

    def column_for(self, heading: str) -> str | None:
        return self._headings.get(fold(heading), (0, None))[1]

    def places(self, headings: Sequence[str]) -> dict[str, int]:
        """The position of each column's best heading."""
        known = [(*self._headings[key], at) for at, key in enumerate(map(fold, headings)) if key in self._headings]
        return {name: at for _, name, at in sorted(known, reverse=True)}

    def lacks(self, headings: Sequence[str]) -> list[str]:
        held = set(map(fold, [*headings, *(self.places(headings) if self.is_export else ())]))
        choices = (needed.split("|") for needed in self.signature)
        return [names[0] for names in choices if held.isdisjoint(map(fold, names))]

    def rules_for(self, columns: Collection[str]) -> dict[str, pl.Expr]:
        usable: dict[str, pl.Expr] = {}
        for name, rule in self.rules:
            roots = set(self.roots(rule))
            lacking = roots.difference(columns)
            if name not in usable and not lacking.difference(self.optional) and (lacking != roots or not roots):
                usable[name] = rule
        return usable


def copied(names: Iterable[str] = (), **renamed: str) -> list[Rule]:
    return [(name, pl.col(name)) for name in names] + [(name, pl.col(source)) for name, source in renamed.items()]


def spellings_of(features: Iterable[Feature]) -> dict[str, Sequence[str]]:
    return {feature.name: feature.aliases for feature in features}


def per_value(rule: Callable[[pl.Expr], pl.Expr]) -> Callable[[pl.Expr], pl.Expr]:
    """For text with few distinct values: the rule is worked out once for each."""

    def apply(text: pl.Series) -> pl.Series:
        distinct = text.drop_nulls().unique()
        values = distinct.to_frame("text").select(rule(pl.col("text"))).to_series()
        return text.replace_strict(distinct, values, default=None, return_dtype=pl.Int64)

    return lambda text: text.map_batches(apply, pl.Int64)


def matches(text: pl.Expr, pattern: str) -> pl.Expr:
    """For text with few distinct values."""
    return per_value(lambda values: values.str.contains(pattern))(text) == 1


def protocol_number(text: pl.Expr) -> pl.Expr:
    named = text.str.to_lowercase().replace_strict(ip_protocols.NUMBERS, default=None, return_dtype=pl.Int64)
    return pl.coalesce(named, text.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False))


@per_value
def stated_protocol(text: pl.Expr) -> pl.Expr:
    """As `protocol_number`, but UNREADABLE for text that names none and does not say that it is unknown."""
    return pl.coalesce(protocol_number(text), pl.when(~text.str.contains(RE_UNKNOWN_PROTOCOL)).then(UNREADABLE))


def is_ipv6(address: pl.Expr) -> pl.Expr:
    return address.str.contains(":", literal=True)


def flag_bits(letters: pl.Expr, meanings: Mapping[str, int] = FLAG_LETTERS) -> pl.Expr:
    bits = pl.lit(0, pl.UInt8)
    for letter, value in meanings.items():
        bits |= letters.str.contains(letter, literal=True).cast(pl.UInt8) * value
    return bits


@per_value
def tcp_flags(text: pl.Expr) -> pl.Expr:
    """From a number, decimal or hexadecimal, or from letters such as ...AP.SF."""
    hexadecimal = text.str.strip_prefix("0x").str.to_integer(base=16, strict=False)
    number = pl.when(text.str.starts_with("0x")).then(hexadecimal).otherwise(text.cast(pl.Float64, strict=False))
    return pl.coalesce(
        number.cast(pl.Int64, strict=False) % 256, pl.when(text.str.contains("^[.A-Z]+$")).then(flag_bits(text))
    )


def is_set(text: pl.Expr) -> pl.Expr:
    """Null where a log writes that it has no value."""
    return pl.when(~text.is_in(["-", "(empty)"])).then(text)


def is_true(text: pl.Expr) -> pl.Expr:
    return is_set(text).str.contains("^[Tt1]")


def is_group_mac(mac: pl.Expr) -> pl.Expr:
    return pl.when(mac.str.contains("^[[:xdigit:]]{2}[:-].*[1-9a-fA-F]")).then(mac.str.contains("^.[13579bdfBDF]"))


def sensor_rule(*parts: pl.Expr) -> Rule:
    sensor = pl.concat_str([is_set(part) for part in parts], separator=" ", ignore_nulls=True)
    return SENSOR, pl.when(sensor != "").then(sensor)


def denial_rules(denied: pl.Expr, replies: Mapping[str, pl.Expr]) -> list[Rule]:
    """What was denied got no reply, unless the log counts one."""
    return [
        ("denied", denied),
        *((name, pl.coalesce(count, pl.when(denied).then(0))) for name, count in replies.items()),
    ]


def if_tcp(protocol: pl.Expr, flags: pl.Expr) -> pl.Expr:
    return pl.when(protocol != 6).then(0).otherwise(flags)


def port_rules(protocol: pl.Expr, src: pl.Expr, dst: pl.Expr, icmp_type: pl.Expr, icmp_code: pl.Expr) -> list[Rule]:
    """Ports as the flow table has them: for ICMP from its type and code, and 0 for a protocol that has none."""
    answers = {
        number * 256 + one: other
        for number, pairs in ICMP_PAIRS.items()
        for pair in pairs
        for one, other in (pair, pair[::-1])
    }
    answer = (protocol * 256 + icmp_type).cast(pl.Int64, strict=False).replace_strict(answers, default=None)
    icmp, ported = (
        (protocol == 1) | (protocol == 58),
        protocol.cast(pl.Int64, strict=False).is_in([6, 17, 33, 132, 136]).fill_null(True),
    )
    return [
        ("src_port", pl.when(icmp).then(icmp_type.fill_null(0)).when(ported).then(src).otherwise(0)),
        ("dst_port", pl.when(icmp).then(pl.coalesce(answer, icmp_code, 0)).when(ported).then(dst).otherwise(0)),
    ]


def without_link_header(protocol: pl.Expr, sides: Mapping[str, tuple[pl.Expr, pl.Expr]]) -> list[Rule]:
    """IP bytes from each side's (frame bytes, packets). Frames are Ethernet's, unless some are too small for that."""
    smallest = pl.when(protocol == 6).then(54).when(protocol == 17).then(42).when(protocol >= 0).then(34)
    bare = pl.any_horizontal((size < smallest * packets).any() for size, packets in sides.values())
    header = pl.when(bare).then(0).otherwise(14)
    return [(f"{side}_bytes", size - header * packets) for side, (size, packets) in sides.items()]
