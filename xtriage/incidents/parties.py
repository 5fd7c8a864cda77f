"""Who the hosts in findings are: inside or out, their names and their users."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from xtriage.families.brute_force import BruteForce
from xtriage.families.common import unique
from xtriage.families.family import MANY_HOSTS
from xtriage.flows.grouping import distinct
from xtriage.flows.ports import DNS_PORT
from xtriage.flows.traffic import Traffic
from xtriage.incidents.host_identity import IS_REFUSED, known_users
from xtriage.protocols.hosts import IS_RESOLVED, NAMES
from xtriage.protocols.logins import LOGINS
from xtriage.results.scan import Finding, Party

KERBEROS_PORT = 88
MOST_USERS = 5
FEW_UNANSWERED = 2
"""A host that names more accounts than this, and logs in as none of them, is only trying them."""
RE_GARBLED = r'[?"\\]'
"""A name in a code page that is not known."""
WINDOWS_LOGINS = ("kerberos", "ntlm", "smb")
"""Other logins, such as mail's and FTP's, may be the malware's own."""


def parties_of(traffic: Traffic, findings: Sequence[Finding]) -> list[Party]:
    """Of a crowd, such as a flood's sources, only the first few."""
    roles = (role for finding in findings for role in (finding.affected, finding.attackers))
    wanted = unique(address for role in roles for address in role[:MANY_HOSTS])
    if not wanted:
        return []
    hosts = traffic.table.hosts.is_in(wanted).arg_true().to_numpy()
    inside = hosts[traffic.inside[hosts]]
    names, users = _names(traffic, inside), _users(traffic, inside, findings)
    is_service = ((traffic.port == DNS_PORT) | (traffic.port == KERBEROS_PORT)) & traffic.is_served
    shared = {*distinct(traffic.server[is_service]).tolist(), *traffic.proxies.tolist()}
    return [
        Party(address, bool(traffic.inside[host]), names.get(host), users.get(host, []), host in shared)
        for host, address in zip(hosts.tolist(), traffic.addresses(hosts), strict=True)
    ]


def _names(traffic: Traffic, hosts: np.ndarray) -> dict[int, str]:
    """What a host most often calls itself, or else the shortest name that DNS gives it."""
    names = traffic.table.events.get(NAMES, NAMES.empty()).filter(pl.col("host").is_in(hosts.tolist()))
    # A relay passes on the names of both its victims, and a spammer greets with any.
    is_borrowed = pl.col("source").is_in(("ntlm", "smtp")) & (
        pl.col("name").str.to_lowercase().n_unique().over("host", "source") > 1
    )
    names = names.filter(pl.col("name") != "", ~is_borrowed)
    alike = names.group_by("host", pl.col("name").str.to_lowercase().alias("key"))
    best = alike.agg(
        pl.col("name").first(),
        own=(~IS_RESOLVED & (pl.col("source") != "smtp")).sum(),
        garbled=pl.col("name").first().str.contains(RE_GARBLED),
    )
    best = best.sort("garbled", -pl.col("own").cast(pl.Int64), pl.col("name").str.len_chars(), "name").unique(
        "host", keep="first"
    )
    return dict(best.select("host", "name").rows())


def _users(traffic: Traffic, hosts: np.ndarray, findings: Sequence[Finding]) -> dict[int, list[str]]:
    """An account that only an attack used comes last, as it may be stolen."""
    if not traffic.has_events(LOGINS):
        return {}
    flows = traffic.table.frame.select("flow", "src")[traffic.rows_from(hosts)]
    is_windows = pl.col("sources").list.eval(pl.element().is_in(WINDOWS_LOGINS)).list.any()
    known = known_users(flows, traffic.table.events).filter(~IS_REFUSED, is_windows)
    is_proven = pl.col("logins") > 0
    known = known.filter(is_proven | ((~is_proven).sum().over("host") <= FEW_UNANSWERED))
    used = {name.lower() for finding in findings for name in finding.users}
    # An account whose password was guessed is the victim's, not the guessing host's.
    guessing = (each for each in findings if each.family == BruteForce.name)
    guessed = {(host, name.lower()) for each in guessing for host in each.attackers[:MANY_HOSTS] for name in each.users}
    users: dict[int, list[str]] = {}
    for host, name in sorted(known.select("host", "name").rows(), key=lambda row: row[1].lower() in used):
        if (traffic.table.hosts[host], name.lower()) not in guessed:
            users.setdefault(host, []).append(name)
    return {host: names[:MOST_USERS] for host, names in users.items()}
