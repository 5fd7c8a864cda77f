"""Narrowing a stored case to some of its flows."""

from __future__ import annotations

import ipaddress
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl

from xtriage.capture.packet import ICMP, ICMP6, SECOND
from xtriage.cases.case import Case
from xtriage.errors import InputError
from xtriage.flows.addresses import address_halves, in_networks
from xtriage.flows.table import NORMAL
from xtriage.results.scan import EPOCH, Selection

HAS_PORTS = ~pl.col("protocol").is_in([ICMP, ICMP6]).fill_null(False)
END = pl.col("start") + (pl.col("duration").fill_null(0) * SECOND).cast(pl.Int64)


def matches(case: Case, selection: Selection) -> pl.Expr:
    """True for the selected rows of `Case.core`."""
    conditions = [pl.col("flow").is_not_null()]
    if selection.hosts:
        _require(case, "--host", "src")
        hosts = pl.Series(np.concatenate([hosts_in(case.hosts, text) for text in selection.hosts]), dtype=pl.UInt32)
        conditions.append(pl.any_horizontal(pl.col("src", "dst").is_in(hosts.implode())))
    if selection.ports:
        _require(case, "--port", "dst_port")
        conditions.append(HAS_PORTS & pl.any_horizontal(pl.col("src_port", "dst_port").is_in(selection.ports)))
    if selection.since and selection.until and selection.since > selection.until:
        raise InputError("--since: is later than --until")
    if selection.since:
        _require(case, "--since", "start")
        conditions.append(_microseconds(selection.since) <= END // 1000)
    if selection.until:
        _require(case, "--until", "start")
        conditions.append(pl.col("start") // 1000 <= _microseconds(selection.until))
    if selection.families:
        family = pl.col("family").cast(pl.String).fill_null(NORMAL)
        conditions.append(family.is_in([_family(case, name) for name in selection.families]))
    if selection.min_score is not None:
        conditions.append(pl.col("score").round(6) >= selection.min_score)
    return pl.all_horizontal(conditions).fill_null(False)


def hosts_in(addresses: pl.Series, network: str) -> np.ndarray:
    """The positions of the addresses that lie in a network, or that equal one address however it is spelled."""
    try:
        parsed = ipaddress.ip_network(network.strip().strip("[]"), strict=False)
    except ValueError:
        named = (addresses == network).arg_true().to_numpy()  # a flow log may hold a MAC address or a name
        if not len(named):
            raise InputError(f"{network}: not an IP address, or a network such as 10.0.0.0/24") from None
        return named
    return np.flatnonzero(in_networks(*address_halves(addresses), [str(parsed)]))


def holds(addresses: pl.Series, network: str) -> bool:
    with suppress(InputError):
        return bool(len(hosts_in(addresses, network)))
    return False


def moment_in(case: Case, given: str | datetime | None, option: str) -> datetime | None:
    """ISO 8601, in UTC unless it says otherwise. A time of day alone is of the case's only day."""
    if isinstance(given, str):
        try:
            is_time_of_day = ":" in given[:3]
            given = (
                datetime.combine(_only_day(case, option), time.fromisoformat(given.zfill(given.count(":") * 3 + 2)))
                if is_time_of_day
                else datetime.fromisoformat(given)
            )
        except ValueError:
            raise InputError(f"{option} {given}: write a time as 09:46:05 or 2026-03-02T09:46:05Z") from None
    if given and given.tzinfo and case.manifest.intake.zoneless:
        raise InputError(f"{option}: the times of case {case.name} have no known zone, so give this one without")
    try:
        return given and (given.astimezone(UTC) if given.tzinfo else given.replace(tzinfo=UTC))
    except OverflowError:
        raise InputError(f"{option} {given}: is outside the years 1 to 9999") from None


def _only_day(case: Case, option: str) -> date:
    _require(case, option, "start")
    first, last = case.summary.coverage.first, case.summary.coverage.last
    if not first or not last or first.date() != last.date():
        raise InputError(f"{option}: case {case.name} spans several days, so give the date too")
    return first.date()


def _microseconds(moment: datetime) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def _family(case: Case, name: str) -> str:
    known = {family.lower(): family for family in (*case.summary.families, NORMAL)}
    if name.lower() not in known:
        raise InputError(f"--family {name}: case {case.name} knows {', '.join(known.values())}")
    return known[name.lower()]


def _require(case: Case, option: str, column: str) -> None:
    if column not in case.columns:
        lacking = {"src": "addresses", "dst_port": "ports", "start": "times"}[column]
        raise InputError(f"{option}: case {case.name} is of a table that has no {lacking}")
