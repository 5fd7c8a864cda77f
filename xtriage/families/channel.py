"""What the families share in which the affected host connects out."""

from __future__ import annotations

import numpy as np

from xtriage.families import far_side, over_dns
from xtriage.families.common import bytes_each_way, crowd_text
from xtriage.families.family import SLOWED, Attack, Description, Family, Key, Result, Stretch
from xtriage.families.far_side import FarSide, is_inbound
from xtriage.flows.traffic import Traffic
from xtriage.flows.wording import endpoint
from xtriage.protocols.http import HTTP
from xtriage.results.scan import Finding
from xtriage.wording import listing

PROXY_REFUSALS = frozenset({403, 407, 502, 503, 504})
FAR_END = "Far end, on any port, for all its victims. A host's list of many servers is one finding"
CONNECTS = "The host that connects. A proxy or resolver is a relay"
NAME_OR_ADDRESS = "The far end's name and address, where [safe](#indicators)"


class Channel(Family):
    affected_connects = shows_compromise = True
    stretch: Stretch | None = SLOWED
    noun = "an attack"

    def comes_to_victim(self, traffic: Traffic, rows: np.ndarray) -> np.ndarray:
        """For each row, whether its server is the affected host after all."""
        return is_inbound(traffic, rows)

    def key(self, traffic: Traffic, rows: np.ndarray) -> Key:
        first, is_dns, turned = np.arange(len(rows)), self.is_dns(traffic, rows), self.comes_to_victim(traffic, rows)
        if len(queries := np.flatnonzero(is_dns)):
            first[queries] = queries[over_dns.linked(traffic, rows[queries])]
        if len(others := np.flatnonzero(~is_dns)):
            first[others] = others[far_side.linked(traffic, rows[others], turned[others])]
        return np.where(turned, traffic.server[rows], traffic.client[rows])[first], first

    def is_dns(self, traffic: Traffic, rows: np.ndarray) -> np.ndarray:
        return over_dns.is_dns(traffic, rows)

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        rows = attack.rows
        if self.is_dns(traffic, rows[:1])[0]:
            return over_dns.describe_dns(traffic, rows, self.dns_title, self.result(traffic, rows))
        turned = self.comes_to_victim(traffic, rows)
        side = far_side.far_side(traffic, rows, turned)
        victims = crowd_text(side.affected)
        parties = f"{victims} → {side.text}"
        if turned.all():
            port, *other_ports = np.unique(traffic.port[side.main_rows]).tolist()
            is_one_service = len(side.affected) == 1 and not other_ports
            parties = f"{crowd_text(side.attackers)} → {endpoint(victims, port * is_one_service)}"
        roles = side.attackers, side.affected, side.relays, side.indicators
        description = Description(f"{self.title}  {parties}", None, self.result(traffic, rows), *roles)
        description.inbound = bool(turned.all())
        self.complete(traffic, rows, side, description)
        proxy = f"through the proxy {listing(side.relays, 2)}" if side.relays else ""
        description.detail = "; ".join(filter(None, (description.detail, proxy)))
        return description

    @property
    def dns_title(self) -> str:
        return f"{self.title} over DNS"

    def phrase(self, finding: Finding, of_affected: bool) -> str:
        if finding.inbound and self.shows_compromise and of_affected:
            return f"was called by {{}} in what looks like {self.noun}"
        return super().phrase(finding, of_affected)

    def complete(self, traffic: Traffic, rows: np.ndarray, side: FarSide, description: Description) -> None:
        """Add what is the family's own: its technique, and what the protocols showed."""

    def result(self, traffic: Traffic, rows: np.ndarray) -> Result:
        evidence = bytes_each_way(traffic, rows)
        if traffic.relayed[rows].all():
            statuses = traffic.events(HTTP, rows).known("status")
            if statuses and PROXY_REFUSALS.issuperset(statuses):
                return "failed", f"the proxy refused it ({statuses[0]})"
        is_heard = traffic.is_served[rows] | traffic.accepted[rows]
        if (is_heard & (traffic.sent[rows] + traffic.received[rows] > 0)).any():
            return "succeeded", evidence
        if traffic.is_one_sided or (traffic.sent[rows] + traffic.received[rows]).any():
            return "unknown", evidence
        return "failed", "the server never answered with data"
