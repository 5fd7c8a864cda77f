"""The allow-list: known scanners and monitors, whose findings are hidden from results. No verdict changes."""

from __future__ import annotations

import ipaddress
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from xtriage.capture.packet import IPV4_HIGH
from xtriage.errors import InputError
from xtriage.families import FAMILIES, family_named
from xtriage.flows.addresses import address_halves, as_address, halves_of
from xtriage.flows.context import can_have_context
from xtriage.flows.ports import DNS_PORT
from xtriage.flows.table import FlowTable
from xtriage.flows.traffic import Traffic
from xtriage.results.scan import Finding

HEADINGS = {"address": ("ip", "cidr", "host"), "port": (), "family": (), "reason": ()}
ANY = ("", "*", "any")
MOST_RULES = 10_000
NO_RULE = -1
RE_MAC = re.compile(r"(?i)[0-9a-f]{2}([:-][0-9a-f]{2}){5}")


@dataclass(frozen=True)
class Rule:
    """None stands for any."""

    network: ipaddress.IPv4Network | ipaddress.IPv6Network | None
    port: int | None
    family: str | None
    reason: str
    line: int
    mac: str | None = None
    """In place of a network, for a finding that knows its attacker by no other address."""


def read_allow_list(path: Path | str) -> list[Rule]:
    """A CSV of HEADINGS. Without a header they are in that order, and those at the end may be left off."""
    from xtriage.flows.files.tables import read_list

    rows = read_list(Path(path), HEADINGS)
    if len(rows) > MOST_RULES:
        raise InputError(f"{path}: has over {MOST_RULES:,} rules; join neighbouring addresses as CIDR ranges")
    rules = []
    for *cells, line in rows.rows():
        try:
            rules.append(_rule(line, *(cell or "" for cell in cells)))
        except ValueError as error:
            raise InputError(f"{path}: line {line}: {error}") from error
    return rules


def unknown_families(rules: Sequence[Rule], classes: Sequence[str]) -> list[Rule]:
    """The rules whose family is neither the model's nor one of xtriage's, which is likely a slip."""
    known = {None, *FAMILIES, *(name.lower() for name in classes)}
    return [rule for rule in rules if rule.family not in known]


def covering_rules(
    rules: Sequence[Rule], table: FlowTable, findings: Sequence[Finding], numbers: np.ndarray
) -> np.ndarray:
    """For each row, the first rule that covers it, or NO_RULE. `numbers` is each row's finding, or 0.

    An address covers what that host does, never what is done to it. A finding is covered whole or not at all.
    """
    family = pl.Series(["", *(finding.family.lower() for finding in findings)], dtype=pl.Categorical).gather(numbers)
    doers, ports = _doers(table, family, findings, numbers)
    is_calling = np.array([False, *(family_named(each.family, each.basis).affected_connects for each in findings)])
    is_either_end = is_calling[numbers] & (ports != DNS_PORT)
    ports = _main_ports(ports, numbers, doers[1], np.flatnonzero(is_either_end))
    # Rules are tried on the kinds of flow, which are far fewer than the flows.
    flows = pl.DataFrame(
        {"doer": doers[0], "called": np.where(is_either_end, doers[1], doers[0]), "port": ports, "family": family}
    )
    high, low = np.pad(
        address_halves(table.hosts) if len(table.hosts) else np.zeros((2, 0), np.int64), [(0, 0), (0, 1)]
    )
    if all(rule.port is None for rule in rules):
        flows = flows.with_columns(port=0)
    kinds = flows.unique()
    ends = kinds.select("doer", "called").to_numpy().T
    firsts = [_first_rules(rules, kinds, high[end], low[end]) for end in ends]
    chosen = pl.select(pl.min_horizontal(firsts).fill_null(NO_RULE)).to_series()
    joined = flows.join(kinds.with_columns(rule=chosen), on=flows.columns, how="left", maintain_order="left")
    covering = joined["rule"].to_numpy()
    stays = np.bincount(numbers[covering == NO_RULE], minlength=len(findings) + 1) > 0
    return np.where(stays[numbers] & (numbers > 0), NO_RULE, covering)


def _main_ports(ports: np.ndarray, numbers: np.ndarray, servers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Every flow to a C2 server joins its finding, so these rows count as on the port that the finding names."""
    flows = pl.DataFrame({"port": ports[rows], "finding": numbers[rows], "server": servers[rows]})
    ports = ports.copy()
    ports[rows] = flows.select(pl.col("port").mode().min().over("finding", "server")).to_series().to_numpy()
    return ports


def covering_roles(rules: Sequence[Rule], findings: Sequence[Finding]) -> dict[int, int]:
    """For each of these findings that is covered by its attackers' addresses alone, the first rule that does so."""
    covered = {}
    portless = [(position, rule) for position, rule in enumerate(rules) if rule.port is None]
    for finding in findings:
        addresses = list(filter(None, map(as_address, finding.attackers)))
        for position, rule in portless:
            if rule.network:
                is_named = bool(addresses) and all(address in rule.network for address in addresses)
            else:
                is_named = rule.mac is None or rule.mac in finding.attackers
            if is_named and rule.family in (None, finding.family.lower()):
                covered[finding.id] = position
                break
    return covered


def _doers(
    table: FlowTable, family: pl.Series, findings: Sequence[Finding], numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(2, rows): the host that acts and the other one; and the server's port. They are -1 if the table has none."""
    if not can_have_context(table.frame.columns):
        return np.full((2, len(family)), -1), np.full(len(family), -1)
    traffic = Traffic(table)
    ends = np.stack([traffic.client, traffic.server]).astype(np.int64)
    is_turned = np.zeros(len(family), bool)
    for name in family.unique():
        rows = (family == name).arg_true().to_numpy()
        is_turned[rows] = family_named(name).is_turned(traffic, rows)
    # A rule says who the attacker is, and that may be the server, as in a coerced login.
    named = [(each.id, host) for each in findings if each.basis == "rule" for host in each.attackers]
    if named:
        rows = np.flatnonzero(np.isin(numbers, [number for number, _ in named]))
        pairs, servers = set(named), traffic.addresses(traffic.server[rows])
        is_turned[rows] = [pair in pairs for pair in zip(numbers[rows].tolist(), servers, strict=True)]
    ports = traffic.port
    # The port that counts is the one asked of a proxy, and a rule for the proxy covers nothing.
    if len(traffic.proxies):
        ports, ends[1] = np.where(traffic.relayed, traffic.far_port, ports), np.where(traffic.relayed, *ends)
    return np.where(is_turned, ends[::-1], ends), ports.astype(np.int64)


def _first_rules(rules: Sequence[Rule], kinds: pl.DataFrame, high: np.ndarray, low: np.ndarray) -> pl.Series:
    """For each kind of flow and one of its addresses, the first rule that matches, or null.

    Rules with the same netmask that name the same columns are looked up in one join, however many they are.
    """
    shapes: dict[tuple[int, int, int, bool, bool], list[tuple[int, int, int, int | None, str | None]]] = {}
    for position, rule in enumerate(rules):
        if rule.mac:
            continue
        first = halves_of(rule.network.network_address) if rule.network else (0, 0)
        mask = halves_of(rule.network.netmask) if rule.network else (0, 0)
        mask = (-1, mask[1]) if rule.network and rule.network.version == 4 else mask
        shape = (rule.network.version if rule.network else 0, *mask, rule.port is not None, rule.family is not None)
        shapes.setdefault(shape, []).append((position, *first, rule.port, rule.family))
    schema = {"rule": pl.Int64, "high": pl.Int64, "low": pl.Int64, "port": pl.Int64, "family": pl.String}
    flows = kinds.select(pl.col("port").cast(pl.Int64), pl.col("family").cast(pl.String))
    best = pl.repeat(None, len(kinds), dtype=pl.Int64, eager=True)
    for (version, mask_high, mask_low, has_port, has_family), rows in shapes.items():
        columns = ["high", "low", *["port"] * has_port, *["family"] * has_family]
        own = pl.DataFrame(rows, schema, orient="row").group_by(columns).agg(pl.col("rule").min())
        masked = flows.with_columns(high=high & mask_high, low=low & mask_low).select(columns)
        found = masked.join(own, on=columns, how="left", maintain_order="left")["rule"]
        found = found.set(pl.Series(high == IPV4_HIGH), None) if version == 6 else found
        best = pl.select(pl.min_horizontal(best, found)).to_series()
    return best


def _rule(line: int, address: str = "", port: str = "", family: str = "", reason: str = "") -> Rule:
    address, port, family = ("" if text.lower() in ANY else text for text in (address, port, family))
    if not (address or port or family):
        raise ValueError("it names no address, port or family, and would hide everything")
    port = port.removesuffix(".0")  # as pandas writes a column with gaps
    if port and not (port.isdecimal() and int(port) < 1 << 16):
        raise ValueError(f'"{port}" is not a port; the columns are {", ".join(HEADINGS)}')
    mac = address.lower().replace("-", ":") if RE_MAC.fullmatch(address) else None
    try:
        network = ipaddress.ip_network(address, strict=False) if address and not mac else None
    except ValueError:
        raise ValueError(f'"{address}" is not an IP address or CIDR range') from None
    return Rule(network, int(port) if port else None, _family(family), reason or f"line {line}", line, mac)


def _family(text: str) -> str | None:
    """One of xtriage's, however it is typed; or else a class of the user's own model."""
    from xtriage.flows.files.dialect import fold

    typed = fold(unicodedata.normalize("NFKC", text))
    return next((name for name in FAMILIES if fold(name) == typed), text.lower() or None)
