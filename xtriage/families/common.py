"""What several families group, word and judge alike."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from xtriage.capture.packet import SECOND
from xtriage.families.family import MANY_HOSTS, Attack, Description, Key, Result
from xtriage.families.shared import is_shared_address
from xtriage.flows.addresses import as_address
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.grouping import distinct, least_connected, number_pairs, pair_ids
from xtriage.flows.traffic import Traffic
from xtriage.flows.wording import endpoint, hosts_text
from xtriage.protocols.file_types import ARCHIVES, JAVA, OFFICE_DOCUMENTS, PROGRAMS, SCRIPTS, SERVER_SCRIPTS
from xtriage.protocols.smb import SMB
from xtriage.results.scan import MOST_LISTED, File
from xtriage.wording import counted

ONE_SIDED: Result = ("unknown", "the evidence holds one direction only")
LEAST_BYSTANDERS = 3
RETRIES_A_SECOND = 5
MOST_FILES = 20
RUNNABLE = PROGRAMS | SCRIPTS
CODE = RUNNABLE | SERVER_SCRIPTS | OFFICE_DOCUMENTS | ARCHIVES | JAVA | {"Flash"}
"""The types of file that are, or may hold, code."""
MOST_WITH_MACS = 1000
"""A larger crowd is a flood's sources, which are known by IP address alone."""
MAC_LENGTH = len("02:00:00:00:00:01")

Item = TypeVar("Item", bound=Hashable)


def commonest(values: np.ndarray) -> int:
    if (values == values[0]).all():
        return int(values[0])
    if len(values) > 1000:
        return int(np.bincount(values).argmax())
    different, counts = np.unique(values, return_counts=True)
    return int(different[counts.argmax()])


def shared_rows(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As np.intersect1d, which hashes both sides."""
    few, many = sorted((some, others), key=len)
    return distinct(few[np.isin(few, many, kind="table")])


def partners(hosts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each row, how many different `others` its host has."""
    return np.bincount(hosts[number_pairs(hosts, others)[1]])[hosts]


def service_key(traffic: Traffic, rows: np.ndarray) -> Key:
    """By attacker and port, or by service where many attack it."""
    client, server, port = traffic.client[rows], traffic.server[rows], traffic.port[rows].astype(np.int64)
    is_distributed = partners(pair_ids(server, port), client) > MANY_HOSTS
    return np.where(is_distributed, server, client), port * 2 + is_distributed


def ends(traffic: Traffic, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return distinct(traffic.client[rows]), distinct(traffic.server[rows])


def arrow(traffic: Traffic, rows: np.ndarray, clients: np.ndarray, servers: np.ndarray) -> str:
    ports = traffic.port[rows]
    port = int(ports[0]) if (ports == ports[0]).all() else 0
    if len(servers) == 1:
        return f"{hosts_text(traffic, clients)} → {endpoint(hosts_text(traffic, servers), port)}"
    return f"{hosts_text(traffic, clients)} → {hosts_text(traffic, servers)}" + (f", port {port}" if port else "")


def listed(traffic: Traffic, hosts: np.ndarray) -> list[str]:
    return traffic.addresses(hosts[:MOST_LISTED])


def unique(items: Iterable[Item]) -> list[Item]:
    """In the order first met."""
    return list(dict.fromkeys(items))


def numbered(items: Iterable[Item]) -> tuple[np.ndarray, list[Item]]:
    """Each item's number, and the items by number, in the order first met."""
    numbers: dict[Item, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int64), list(numbers)


def crowd_text(addresses: Sequence[str]) -> str:
    return addresses[0] if len(addresses) == 1 else f"{len(addresses):,} hosts" if addresses else "an unknown host"


def without_macs(addresses: list[str]) -> list[str]:
    """A host may be given by both its addresses. If only MAC addresses are known, they stay."""
    if len(addresses) > MOST_WITH_MACS:
        return addresses
    return [each for each in addresses if len(each) != MAC_LENGTH or as_address(each)] or addresses


def blockable(traffic: Traffic, hosts: np.ndarray) -> list[str]:
    """The addresses of these attackers, less those that stand for other hosts too, such as proxies."""
    own = listed(traffic, hosts[~np.isin(hosts, traffic.proxies)] if len(traffic.proxies) else hosts)
    return [address for address in own if not is_shared_address(address)]


def direct(traffic: Traffic, attack: Attack, title: str, technique: str, result: Result) -> Description:
    """An attack whose clients are the attackers."""
    clients, servers = ends(traffic, attack.rows)
    summary = f"{title}  {arrow(traffic, attack.rows, clients, servers)}"
    roles = listed(traffic, clients), listed(traffic, servers)
    return Description(summary, technique, result, *roles, indicators=blockable(traffic, clients))


def with_unflagged(traffic: Traffic, rows: np.ndarray, first: int, last: int) -> np.ndarray:
    """Every flow from these rows' clients to their servers, on their segments, that starts in the span."""
    around = traffic.around(rows)
    if len(around) > len(rows):
        segment = traffic.optional("segment")
        is_theirs = np.isin(traffic.client[around], traffic.client[rows]) & np.isin(segment[around], segment[rows])
        around = around[is_theirs]
    return around[(traffic.start[around] >= first) & (traffic.start[around] <= last)]


def is_callback(traffic: Traffic, rows: np.ndarray) -> bool:
    """Whether one inside host keeps connecting to one port of one outside server, at the pace of a retry."""
    first = rows[0]
    if not traffic.is_tcp[first] or not all(
        (end[rows] == end[first]).all() for end in (traffic.client, traffic.server, traffic.port)
    ):
        return False
    is_unhurried = len(rows) <= RETRIES_A_SECOND * (np.ptp(traffic.start[rows]) / SECOND + 1)
    return bool(is_unhurried and traffic.inside[traffic.client[first]] and not traffic.inside[traffic.server[first]])


def components(*labels: np.ndarray) -> np.ndarray:
    """For each row, the first row that it is linked to by sharing a label, directly or not. -1 links nothing."""
    links = []
    for label in labels:
        rows = np.flatnonzero(label >= 0)
        # No kernel here: showing a stored case links its findings, and should not wait for one to load.
        _, firsts, numbers = np.unique(label[rows], return_index=True, return_inverse=True)
        links.append(np.stack([rows, rows[firsts[numbers]]]))
    return least_connected(len(labels[0]), np.concatenate(links, axis=1))


def smb_files(traffic: Traffic, rows: np.ndarray, action: str) -> list[File]:
    """The programs and scripts that these rows read or wrote."""
    events = traffic.events(SMB, rows)
    moved = events.where(did == action and kind in CODE for did, kind in events.rows("action", "file_type"))
    files: dict[str, File] = {}
    for flow, path, kind, size in moved.rows("flow", "path", "file_type", "bytes"):
        if path is not None:
            files.setdefault(path, File(flow, path, kind, size))
    return list(files.values())[:MOST_FILES]


def bytes_each_way(traffic: Traffic, rows: np.ndarray) -> str:
    sent, received = (show_quantity(side[rows].sum(dtype=float), "bytes") for side in (traffic.sent, traffic.received))
    return f"{sent} sent, {received} received"


def denial_result(traffic: Traffic, attack: Attack) -> Result:
    """Judged by how the target served its other clients, before and during the attack."""
    rows = attack.rows
    first, last = traffic.start[rows].min(), traffic.end[rows].max()
    others = traffic.rows_to(attack.subject)
    others = others[np.isin(traffic.optional("segment")[others], distinct(traffic.optional("segment")[rows]))]
    others = others[~np.isin(traffic.client[others], traffic.client[rows], kind="table") & traffic.is_tcp[others]]
    before = traffic.is_served[others[traffic.start[others] < first]]
    during = traffic.is_served[others[(traffic.start[others] >= first) & (traffic.start[others] <= last)]]
    if len(during) >= LEAST_BYSTANDERS:
        served = f"{during.sum():,} of other clients' {len(during):,} connections were served meanwhile"
        if during.mean() >= 0.9:
            return "failed", served
        if len(before) >= LEAST_BYSTANDERS and during.mean() <= before.mean() / 2:
            return "succeeded", served
    packets = int(traffic["src_packets"][rows].sum() + traffic["dst_packets"][rows].sum())
    length = show_quantity((last - first) / SECOND, "s")
    return "unknown", f"{counted(packets, 'packet')} in {length}; too few other clients to tell"
