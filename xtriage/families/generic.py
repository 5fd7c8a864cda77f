"""Families that are known only by a name: anomalies, the classes of data sets, and what the user reports."""

from __future__ import annotations

import numpy as np

from xtriage.families.channel import Channel
from xtriage.families.common import arrow, ends, listed, partners
from xtriage.families.family import MANY_HOSTS, UNKNOWN, Attack, Description, Family, Key, Phrase, Result
from xtriage.flows.traffic import Traffic
from xtriage.results.scan import Basis

REPORTS: dict[Basis, str] = {
    "intel": "matched an indicator list in its traffic with {}",
    "analyst": "was marked by an analyst for its traffic with {}",
}


class Generic(Family):
    """The name says nothing of roles, so they are the flows' own directions."""

    did = Phrase("sent flagged traffic to {}", "sent flagged traffic to {}")
    suffered = Phrase("received flagged traffic from {}", "received flagged traffic from {}")

    def __init__(self, name: str) -> None:
        self.name = self.title = name

    def key(self, traffic: Traffic, rows: np.ndarray) -> Key:
        return traffic.server[rows], np.zeros(len(rows), np.int64)

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        clients, servers = ends(traffic, attack.rows)
        summary = f"{self.title}  {arrow(traffic, attack.rows, clients, servers)}"
        return Description(summary, None, UNKNOWN, listed(traffic, clients), listed(traffic, servers))


class Anomaly(Generic):
    def __init__(self) -> None:
        super().__init__("anomaly")

    def key(self, traffic: Traffic, rows: np.ndarray) -> Key:
        client, server = traffic.client[rows], traffic.server[rows]
        is_distributed = partners(server, client) > MANY_HOSTS
        return np.where(is_distributed, server, client), is_distributed.astype(np.int64)


class Reported(Channel):
    """Marked flows and matches of an indicator list. The site's host is the affected one; if both are, the server."""

    shows_compromise = False

    def __init__(self, name: str, basis: Basis) -> None:
        self.did = self.suffered = Phrase(REPORTS[basis], REPORTS[basis])
        self.name, self.title = name, name[:1].upper() + name[1:]

    def comes_to_victim(self, traffic: Traffic, rows: np.ndarray) -> np.ndarray:
        return traffic.inside[traffic.server[rows]] & ~traffic.relayed[rows] & ~self.is_dns(traffic, rows)

    def is_dns(self, traffic: Traffic, rows: np.ndarray) -> np.ndarray:
        """Only a question of the site's own. A probe of port 53 asks for no domain."""
        is_empty = traffic.is_tcp[rows] & (traffic.sent[rows] == 0)
        return super().is_dns(traffic, rows) & traffic.inside[traffic.client[rows]] & ~is_empty

    def result(self, traffic: Traffic, rows: np.ndarray) -> Result:
        return "unknown", super().result(traffic, rows)[1]
