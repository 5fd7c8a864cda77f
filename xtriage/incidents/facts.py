"""A few facts that no model judges, so that what the model does not cover is still in view."""

from __future__ import annotations

import numpy as np

from xtriage.flows.features.feature import show_quantity
from xtriage.flows.grouping import number_pairs
from xtriage.flows.ports import LOGIN_SERVICES
from xtriage.flows.traffic import Traffic
from xtriage.flows.wording import conversation, endpoint
from xtriage.results.scan import Fact, FactKind

OF_EACH_KIND = 3
LEAST_UPLOAD, LEAST_SECONDS = 10_000, 30
ADMIN_PORTS = (22, 139, 445, 3389)


def notable_facts(traffic: Traffic, is_attack: np.ndarray) -> list[Fact]:
    """Of the flows that are in no finding."""
    is_pushed = (traffic.sent > traffic.received) & ~is_attack
    is_used = (traffic.answered | (traffic.is_tcp & (traffic.sent > 0))) & ~is_attack
    transfers = [_transfer(traffic, row) for row in largest(traffic.sent * is_pushed, LEAST_UPLOAD)]
    connections = [
        _fact("long connection", traffic, row, show_quantity(float(traffic.duration[row]), "s"))
        for row in largest(traffic.duration * is_used, LEAST_SECONDS)
    ]
    return [*transfers, *connections, *_admin_pairs(traffic, is_attack)]


def _fact(kind: FactKind, traffic: Traffic, row: int, detail: str) -> Fact:
    return Fact(kind, int(traffic.flow[row]), conversation(traffic.table, row, traffic.far), detail)


def _transfer(traffic: Traffic, row: int) -> Fact:
    size, server = show_quantity(traffic.sent[row], "bytes"), traffic.server[row]
    if not traffic.inside[server] or server in traffic.proxies:
        return _fact("upload", traffic, row, f"{size} sent")
    return _fact("internal transfer" if traffic.inside[traffic.client[row]] else "inbound transfer", traffic, row, size)


def largest(values: np.ndarray, least: float, count: int = OF_EACH_KIND) -> np.ndarray:
    """The rows of the largest values that reach `least`, largest first, and earliest among equals."""
    rows = np.flatnonzero(values >= least)
    if len(rows) > count:
        rows = rows[values[rows] >= np.partition(values[rows], -count)[-count]]
    return rows[np.argsort(-values[rows], kind="stable")[:count]]


def _admin_pairs(traffic: Traffic, is_attack: np.ndarray) -> list[Fact]:
    """SMB, RDP and SSH between internal hosts, the most data first."""
    rows = np.flatnonzero(traffic.is_tcp & (traffic.received > 0) & ~is_attack & np.isin(traffic.port, ADMIN_PORTS))
    if not len(rows):
        return []
    rows = rows[traffic.inside[traffic.client[rows]] & traffic.inside[traffic.server[rows]]]
    client, server, port = traffic.client[rows], traffic.server[rows], traffic.port[rows]
    pairs, firsts = number_pairs(client, server.astype(np.int64) << 16 | port)
    sizes = traffic.sent[rows] + traffic.received[rows]
    totals, facts = np.bincount(pairs, sizes), []
    for pair in largest(totals, 1):
        members, first = np.flatnonzero(pairs == pair), firsts[pair]
        src, dst = traffic.addresses(np.array([client[first], server[first]]))
        amount = show_quantity(float(totals[pair]), "bytes")
        detail = f"{LOGIN_SERVICES[port[first]]}, {amount}" + f" in {len(members):,} connections" * (len(members) > 1)
        biggest = rows[members[sizes[members].argmax()]]
        facts.append(
            Fact("internal admin", int(traffic.flow[biggest]), f"{src} → {endpoint(dst, int(port[first]))}", detail)
        )
    return facts
