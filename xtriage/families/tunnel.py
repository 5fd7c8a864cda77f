"""Data carried inside DNS, ICMP or another protocol."""

from __future__ import annotations

import numpy as np

from xtriage.families.channel import CONNECTS, Channel
from xtriage.families.family import Description, Manual, Phrase
from xtriage.families.far_side import FarSide
from xtriage.flows.traffic import Traffic


class Tunnel(Channel):
    name, title, noun = "tunnel", "Tunnel", "a tunnel"
    dns_title = "DNS tunnel"
    manual = Manual(
        "Far end; for DNS, the domain. A host's many domains are one finding",
        CONNECTS,
        "The domain or address",
        "T1071.004 over DNS, T1095 over ICMP, else T1572",
        "Data was accepted or answered",
        "No data was exchanged",
    )
    did = Phrase("was the far end of a tunnel from {}", "was the far end of a tunnel from {}")
    suffered = Phrase("ran a tunnel", "tried to run a tunnel")
    is_movable = False

    def complete(self, traffic: Traffic, rows: np.ndarray, side: FarSide, description: Description) -> None:
        description.technique = "T1572"
        if traffic.is_icmp[rows[0]]:
            description.summary = description.summary.replace(self.title, "ICMP tunnel", 1)
            description.technique = "T1095"
