"""Port scans and host sweeps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from xtriage.capture.packet import ACK, SECOND, SYN, UDP
from xtriage.families.common import blockable, components, direct, ends, is_callback, with_unflagged
from xtriage.families.family import SLOWED, Attack, Description, Family, Key, Manual, Phrase, Result
from xtriage.flows.grouping import Groups, distinct, number_pairs, pair_ids
from xtriage.flows.traffic import Traffic
from xtriage.wording import counted, listing

IN_STEP = SECOND // 10
LEAST_IN_STEP = 10
LAST_SYSTEM_PORT = 1023


class Scan(Family):
    name, title = "scan", "Scan"
    manual = Manual(
        "Scanner, or set of sources that probe in lockstep",
        "Its targets",
        "The scanner. Of sources in lockstep, which may be decoys, only one that completed a handshake",
        "From inside T1046, or T1018 for pings; from outside T1595, or T1595.001 for a sweep",
        "A port accepted, or a host answered a ping",
        "SYN probes, none accepted, with both directions in view",
    )
    did = Phrase("scanned {}", "scanned {}")
    suffered = Phrase("was scanned by {}", "was scanned by {}")
    least_severity = "low"
    spans_ports = is_probing = True
    stretch = SLOWED
    is_movable = False

    def key(self, traffic: Traffic, rows: np.ndarray) -> Key:
        """Two sources are one scan if most probes of each come just after or before the other's to the same port."""
        client = np.where(_is_own_error(traffic, rows), traffic.server[rows], traffic.client[rows])
        start = traffic.start[rows]
        order = np.argsort(start, kind="stable")
        before = Groups(pair_ids(traffic.server[rows], traffic.port[rows])[order], start[order]).previous()
        later, earlier = order[before >= 0], order[before[before >= 0]]
        is_close = (client[later] != client[earlier]) & (start[later] - start[earlier] <= IN_STEP)
        if not is_close.any():
            return client, np.zeros(len(rows), np.int64)
        pair = np.sort([client[later[is_close]], client[earlier[is_close]]], axis=0)
        numbers, firsts = number_pairs(*pair)
        pair, probes = pair[:, firsts], np.bincount(client)
        pair = pair[:, np.bincount(numbers) >= np.maximum(probes[pair].max(axis=0) / 2, LEAST_IN_STEP)]
        leader = np.arange(len(probes))
        leader[pair.ravel()] = pair.ravel()[components(pair.ravel(), np.tile(np.arange(pair.shape[1]), 2))]
        return leader[client], np.zeros(len(rows), np.int64)

    def recast(self, traffic: Traffic, attack: Attack) -> str | None:
        return "c2" if is_callback(traffic, attack.rows) else None

    def explains(self, traffic: Traffic, attack: Attack, other: Attack) -> bool:
        """Replies in ICMP from its targets. A log without ICMP's types does not show that these are errors."""
        rows = other.rows
        if not (traffic.is_icmp[rows] & (traffic.server[rows] == attack.subject)).all():
            return False
        probed = traffic.server[traffic.rows_from(attack.subject)]
        return bool(np.isin(traffic.client[rows], probed).all())

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        rows = attack.rows[~_is_own_error(traffic, attack.rows)]
        clients, servers = ends(traffic, rows)
        ports = np.count_nonzero(distinct(traffic.port[rows]))
        is_probe = len(servers) == 1 and ports <= 1
        is_sweep = not is_probe and len(servers) > ports
        is_from_inside = traffic.inside[clients].any()
        discovery, reconnaissance = "T1046" if ports else "T1018", "T1595.001" if is_sweep else "T1595"
        technique = discovery if is_from_inside else reconnaissance
        title = "Probe" if is_probe else "Host sweep" if is_sweep else "Port scan"
        description = direct(traffic, replace(attack, rows=rows), title, technique, _result(traffic, rows))
        description.summary += f", {ports:,} ports" if ports > 1 else ""
        if len(clients) > 1:
            proven = distinct(traffic.client[rows[_completed_handshake(traffic, rows)]])
            description.indicators = blockable(traffic, proven)
            which, rest = (
                (f"only {listing(traffic.addresses(proven), 3)}", "the rest") if len(proven) else ("none", "any")
            )
            sources = f"{len(clients):,} sources in lockstep ({listing(description.attackers, 4)})"
            description.detail = f"{sources}, of which {which} completed a handshake; {rest} may be spoofed"
        elif is_from_inside and is_sweep and _may_be_reports(traffic, rows):
            description.detail = "each was sent data over UDP and none answered, so these may be malware's reports"
        elif is_probe and is_from_inside:  # it may be a victim that is calling back
            description.indicators = []
        return description


def _may_be_reports(traffic: Traffic, rows: np.ndarray) -> bool:
    """Malware can hide its server among a whole network that it sends the same datagram to."""
    is_message = (traffic.protocol[rows] == UDP) & (traffic.sent[rows] > 0) & (traffic.port[rows] > LAST_SYSTEM_PORT)
    return bool((is_message & ~traffic.answered[rows] & ~traffic.inside[traffic.server[rows]]).all())


def _is_own_error(traffic: Traffic, rows: np.ndarray) -> np.ndarray:
    """ICMP errors that a scanner sends when an answer comes after it has closed its socket."""
    is_error = traffic.unasked[rows] & traffic.is_icmp[rows]
    return is_error & np.isin(traffic.server[rows], traffic.client[rows[~is_error]]) if is_error.any() else is_error


def _completed_handshake(traffic: Traffic, rows: np.ndarray) -> np.ndarray:
    if not traffic.has_flags:
        return traffic.accepted[rows]
    return traffic.accepted[rows] & (traffic["src_flags"][rows] & (SYN | ACK) == SYN | ACK)


def _result(traffic: Traffic, rows: np.ndarray) -> Result:
    rows = with_unflagged(traffic, rows, traffic.start[rows].min(), traffic.start[rows].max())
    is_open = np.where(traffic.is_tcp[rows], traffic.accepted[rows], traffic.answered[rows] & ~traffic.is_icmp[rows])
    if hosts := len(distinct(traffic.server[rows[is_open]])):
        ports = distinct(traffic.port[rows[is_open]]).tolist()
        return "succeeded", f"found open {listing(ports)}" + (f" on {hosts:,} hosts" if hosts > 1 else "")
    probes = rows[~traffic.unasked[rows]]
    if alive := len(distinct(traffic.server[probes[traffic.is_icmp[probes] & traffic.answered[probes]]])):
        return "succeeded", f"{counted(alive, 'host')} answered a ping"
    if traffic.is_one_sided or not len(probes):
        return "unknown", "no answer was captured" if len(probes) else "only the answers were captured"
    if not traffic.is_tcp[probes].any():
        return "unknown", "no probe was answered, but an open port or a live host need not answer"
    if not traffic.has_flags and not traffic.answered[probes].any():
        return "failed", "no probe was answered"
    if not traffic.has_flags:
        return "unknown", "the log has no TCP flags to show which ports accepted"
    if (traffic["src_flags"][probes] & SYN > 0).mean() > 0.5:
        return "failed", "no port accepted a connection"
    return "unknown", "an open port does not answer such probes"
