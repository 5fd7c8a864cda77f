"""`host`: who an address is, and what it did, in order."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
import polars as pl

from xtriage.capture.packet import SYN, TCP
from xtriage.cases.case import Case, findings_of_rows
from xtriage.cases.marks import read_marks
from xtriage.cases.selection import END, HAS_PORTS, hosts_in
from xtriage.errors import InputError
from xtriage.flows.ports import PROTOCOL_NAMES
from xtriage.flows.table import FlowTable
from xtriage.home import Evidence
from xtriage.incidents.host_identity import IS_REFUSED, known_macs, known_names, known_users
from xtriage.incidents.timeline import Event, timeline
from xtriage.protocols.arp import ARP
from xtriage.protocols.events import Events
from xtriage.protocols.hosts import NAMES
from xtriage.results.scan import MOST_LISTED, Finding, Mark, Severity, moment
from xtriage.wording import listing

Role = Literal["attacker", "affected", "relay", "peer"]
MOST_MACS = 100
_IS_ACCEPTED = (pl.col("dst_flags") & SYN > 0) | (pl.col("dst_payload") > 0)
_IS_ANSWERED = pl.when(pl.col("protocol") == TCP).then(_IS_ACCEPTED).otherwise(pl.col("dst_packets") > 0)
IS_SERVED = HAS_PORTS & _IS_ANSWERED & (pl.col("dst_port") > 0)


class HostName(msgspec.Struct):
    name: str
    source: str
    """The protocol in which it named itself, such as "dhcp", "nbns", "ntlm" or "kerberos"; "dns" if an answer gave the
    name; or "client" if only a client's TLS or HTTP request claimed it."""


class User(msgspec.Struct):
    """An account that was used from the host."""

    name: str
    domain: str | None
    sources: list[str]
    """The protocols that carried it."""
    logins: int
    """That succeeded."""
    failures: int


class Mac(msgspec.Struct):
    address: str
    shared_with: int
    """Other addresses of the same IP version that sent from it. With many, it is a router's and not the host's."""


class Service(msgspec.Struct):
    protocol: str
    port: int
    flows: int
    clients: int


class Part(msgspec.Struct):
    """The host's part in a finding."""

    finding: int
    role: Role
    """"peer" if it is in the finding's flows, but has no role there."""
    family: str
    severity: Severity
    summary: str
    flows: int
    """Those of the finding that it is in."""
    mark: Mark | None


class HostTotals(msgspec.Struct):
    flows: int
    attack: int
    peers: int
    sent: int
    """IP bytes."""
    received: int


class HostProfile(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.host/1"
    case: str
    evidence: list[Evidence]
    address: str
    names: list[HostName]
    users: list[User] = []
    refused_users: list[User] = []
    """Accounts that were tried from it, and never accepted."""
    macs: list[Mac]
    first: datetime
    last: datetime
    totals: HostTotals
    services: list[Service]
    """Ports on which it answered, the busiest first."""
    findings: list[Part]
    timeline: list[Event]
    omitted: int
    """Events left out of the timeline by the limit."""
    note: str | None = None
    """What this case is too old to tell."""


def roles_of(finding: Finding) -> dict[Role, list[str]]:
    return {"attacker": finding.attackers, "affected": finding.affected, "relay": finding.relays}


def _role(finding: Finding, address: str) -> Role:
    roles = roles_of(finding)
    named = (role for role, addresses in roles.items() if address in addresses)
    crowds = (role for role, addresses in roles.items() if is_cut_short(addresses))
    return next(named, None) or next(crowds, "peer")


def is_cut_short(addresses: list[str]) -> bool:
    """A finding lists only so many of a crowd."""
    return len(addresses) == MOST_LISTED


def profile(
    stored: Case,
    core: pl.DataFrame,
    events: Events,
    findings: list[Finding],
    given: str,
    limit: int | None,
    fold: bool = True,
) -> HostProfile:
    """A host may be in no flow, and be known from ARP alone."""
    address = _one_address(stored, given)
    number = stored.hosts.index_of(address)
    number = len(stored.hosts) if number is None else number
    is_sender = pl.col("src") == number
    flows = core.filter(is_sender | (pl.col("dst") == number))
    flows = flows.with_columns(read_marks(stored).columns(flows["flow"], flows["finding"])["mark"])
    arp = events.get(ARP, ARP.empty()).filter(pl.any_horizontal(pl.col("src_ip", "address") == address))
    times = pl.concat([flows["start"], flows.select(END).to_series(), arp["time"]]).drop_nulls()
    if times.is_empty():
        raise InputError(f"case {stored.name} has no flow of {address}")
    entries, omitted = timeline(
        FlowTable(flows, stored.hosts, stored.manifest.input, events=events), stored.inside, number, limit, fold
    )
    totals = flows.select(
        flows=pl.len(),
        attack=pl.col("family").count(),
        peers=pl.when(is_sender).then("dst").otherwise("src").n_unique(),
        sent=pl.when(is_sender).then("src_bytes").otherwise("dst_bytes").sum(),
        received=pl.when(is_sender).then("dst_bytes").otherwise("src_bytes").sum(),
    ).row(0)
    users = known_users(flows, events).filter(host=number).drop("host")
    result = HostProfile(
        case=stored.name,
        evidence=stored.manifest.evidence,
        address=address,
        names=[HostName(*row) for row in known_names(flows, events).filter(host=number).drop("host").rows()],
        users=[User(*row) for row in users.filter(~IS_REFUSED).rows()],
        refused_users=[User(*row) for row in users.filter(IS_REFUSED).rows()],
        macs=_macs(known_macs(stored.hosts, events), address),
        first=moment(times.to_numpy().min()),
        last=moment(times.to_numpy().max()),
        totals=HostTotals(*totals),
        services=_services(flows.filter(dst=number)),
        findings=_parts(findings, address, flows),
        timeline=entries,
        omitted=omitted,
        note=format_note(stored),
    )
    return stored.zoned(result)


def format_note(case: Case) -> str | None:
    if case.manifest.format > 1:
        return None
    return f"This case is of format 1. Users, and most kinds of name, need a new scan: {case.scan_command}"


def addresses_of(case: Case, given: str) -> pl.Series:
    """The case's addresses that an address, a network or a name stands for. A name is its first label too."""
    claimed = case.events(ARP).get(ARP, ARP.empty())["address"].drop_nulls()
    addresses = pl.concat([case.hosts, claimed]).unique(maintain_order=True)
    with suppress(InputError):
        return addresses.gather(hosts_in(addresses, given))
    names, wanted = known_names(case.core(), case.events(NAMES)), given.lower().rstrip(".")
    name, is_claim = pl.col("name").str.to_lowercase(), pl.col("source") == "client"
    for condition in (
        (name == wanted) & ~is_claim,
        name.str.starts_with(f"{wanted}.") & ~is_claim & ("." not in wanted),
        name == wanted,
    ):
        if len(named := names.filter(condition)["host"].unique().sort()):
            return case.hosts.gather(named)
    raise InputError(f"{given}: not an IP address, nor the name of a host in case {case.name}")


def _one_address(case: Case, given: str) -> str:
    addresses = addresses_of(case, given).to_list()
    if not addresses:
        raise InputError(f"case {case.name} has no host {given}")
    if len(addresses) > 1:
        raise InputError(f"{given} is several hosts; choose one of {listing(addresses)}")
    return addresses[0]


def _macs(macs: pl.DataFrame, address: str) -> list[Mac]:
    sharers = macs.join(macs.filter(address=address).head(MOST_MACS), on="mac", how="semi")
    sharers = sharers.filter(pl.col("address").str.contains(":", literal=True) == (":" in address))
    return [Mac(mac, count - 1) for mac, count in sharers.group_by("mac").len().sort("len", "mac").rows()]


def _services(inbound: pl.DataFrame) -> list[Service]:
    served = inbound.filter(IS_SERVED).group_by("protocol", "dst_port")
    counts = served.agg(pl.len(), pl.col("src").n_unique()).sort(-pl.col("len").cast(pl.Int64), "dst_port", "protocol")
    return [Service(PROTOCOL_NAMES.get(protocol, str(protocol)), *rest) for protocol, *rest in counts.rows()]


def _parts(findings: list[Finding], address: str, flows: pl.DataFrame) -> list[Part]:
    counts = dict(findings_of_rows(flows).value_counts().rows())
    return [
        Part(
            finding.id, _role(finding, address), finding.family, finding.severity, finding.summary, count, finding.mark
        )
        for finding in findings
        if (count := counts.get(finding.id, 0)) or any(address in role for role in roles_of(finding).values())
    ]
