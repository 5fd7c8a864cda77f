"""Reverse shells, bind shells, web shells and staged payloads."""

from __future__ import annotations

import numpy as np

from xtriage.families.common import bytes_each_way, commonest, crowd_text, ends, listed, unique
from xtriage.families.family import SLOWED, Attack, Description, Manual, Phrase
from xtriage.families.far_side import far_side, is_taken_over
from xtriage.families.matched import Matched, Roles
from xtriage.flows.traffic import Traffic
from xtriage.flows.wording import endpoint
from xtriage.protocols.http import HTTP


class Shell(Matched):
    name, title, technique = "shell", "Shell", "T1059"
    manual = Manual(
        "Attacker and rule",
        "The host that runs the commands, whichever end connected",
        "The attacker",
        "The rule's, else T1059",
        "Both ends sent data",
        "As the rule says",
    )
    did = Phrase("ran a shell on {}", "used what looks like a shell on {}")
    suffered = Phrase("gave a shell to {}", "had what looks like a shell used on it by {}")
    shows_compromise = proves_entry = True
    stretch = SLOWED
    is_movable = True

    def roles(self, traffic: Traffic, rows: np.ndarray) -> Roles:
        """The site's host runs it. Between two of them, it is a reverse shell unless the traffic shows otherwise."""
        clients, servers = ends(traffic, rows)
        is_reverse = traffic.inside[clients].any()
        if is_reverse == traffic.inside[servers].any():
            is_reverse = not (len(traffic.events(HTTP, rows)) or is_taken_over(traffic, rows).any())
        attackers, affected = (servers, clients) if is_reverse else (clients, servers)
        return listed(traffic, attackers), listed(traffic, affected)

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        description, rows = super().describe(traffic, attack), attack.rows
        if not len(rows):
            return description
        port = commonest(traffic.port[rows])
        attackers, victims = crowd_text(description.attackers), crowd_text(description.affected)
        if set(listed(traffic, ends(traffic, rows)[0])) <= set(description.affected) - set(description.attackers):
            side = far_side(traffic, rows, np.zeros(len(rows), bool))
            description.summary = f"Reverse shell  {victims} → {side.text}"
            description.attackers, description.relays, description.indicators = (
                side.attackers,
                side.relays,
                side.indicators,
            )
        else:
            title = "Web shell" if len(traffic.events(HTTP, rows)) else self.title
            description.summary = f"{title}  {attackers} → {endpoint(victims, port * (len(description.affected) == 1))}"
            _spare_proxies(traffic, rows, description)
        if not attack.matches and ((traffic.sent[rows] > 0) & (traffic.received[rows] > 0)).any():
            description.result = "succeeded", bytes_each_way(traffic, rows)
        return description


def _spare_proxies(traffic: Traffic, rows: np.ndarray, description: Description) -> None:
    """A proxy that passes a web shell's requests on neither runs the commands nor gives them."""
    proxies = set(traffic.addresses(traffic.proxies))
    description.indicators = [each for each in description.indicators if each not in proxies]
    if traffic.relayed[rows].all():
        targets = unique(traffic.far_of(rows).known("name"))
        description.relays, description.affected = description.affected, targets
        description.summary += f", a proxy, for {targets[0]}" if targets else ""
