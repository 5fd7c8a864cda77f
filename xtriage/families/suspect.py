"""Flows that a model flagged as a download or as C2, but whose contents show neither."""

from __future__ import annotations

import numpy as np

from xtriage.families.carried import Exchange, content_text, exchanges_of, path_text
from xtriage.families.common import crowd_text, unique
from xtriage.families.family import UNKNOWN, Attack, Description, Family, Key, Phrase
from xtriage.families.far_side import far_side
from xtriage.families.shared import is_address_service, is_well_known_site
from xtriage.flows.traffic import Traffic
from xtriage.protocols.http import HTTP
from xtriage.wording import listing, shortened

REQUESTS_TOLD = 3


class Suspect(Family):
    """One finding for each host. Malware also visits honest sites, so there is no attacker and nothing to block."""

    name, title = "suspect", "Suspect traffic"
    did = suffered = Phrase("made suspect connections", "made suspect connections")
    affected_connects = stands_alone = is_aside = True

    def key(self, traffic: Traffic, rows: np.ndarray) -> Key:
        return traffic.client[rows], np.zeros(len(rows), np.int64)

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        rows = attack.rows
        side = far_side(traffic, rows, np.zeros(len(rows), bool))
        far_ends = zip(
            traffic.far_of(rows).rows("name", "claimed"), traffic.addresses(traffic.server[rows]), strict=True
        )
        latest = {each.row: each for each in exchanges_of(traffic.events(HTTP, rows))}
        services, sites, others = [], [], dict[str, str]()
        for row, ((name, claimed), address) in zip(rows.tolist(), far_ends, strict=True):
            if is_address_service(name or claimed or ""):
                services.append(name or f"{address} (claimed name: {claimed})")
            elif is_well_known_site(name or claimed or ""):
                sites.append(name or f"{address} (claimed name: {claimed})")
            elif row in latest:
                others[name or address] = _exchange_text(shortened(name or address), latest[row])
            elif traffic.sent[row]:
                others.setdefault(name or address, shortened(name or address))
        told = [
            services and f"used the IP look-up service {listing(unique(services), 2)}",
            sites and f"contacted {listing(unique(sites), 3)}: popular, so perhaps a test of its connection",
            others and f"no file came from {listing(list(others.values()), REQUESTS_TOLD)}",
        ]
        summary = f"{self.title}  {crowd_text(side.affected)} → {side.text}"
        detail = "; ".join(each for each in told if each)
        return Description(summary, None, UNKNOWN, [], side.affected, side.relays, detail=detail)


def _exchange_text(server: str, exchange: Exchange) -> str:
    answer = f"answered {exchange.status}" if exchange.status else "no answer"
    answer = content_text(exchange.kind, exchange.size) if exchange.is_served else answer
    return f"{server}{path_text(exchange.uri, 30)} ({answer})"
