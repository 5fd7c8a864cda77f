"""One exchange that was given two names is one finding."""

from __future__ import annotations

import numpy as np

from xtriage.families.c2 import C2
from xtriage.families.exfiltration import Exfiltration
from xtriage.families.family import Attack
from xtriage.families.shell import Shell
from xtriage.flows.traffic import Traffic
from xtriage.protocols.http import HTTP

LIKE_SIZE = 4
"""An upload of more than this many check-ins is a step of its own."""


def without_twins(traffic: Traffic, attacks: list[Attack]) -> list[Attack]:
    """Fold a model's C2 into the shell or the stealer's reports on the same service, or the reports into the C2."""
    others = [each for each in attacks if isinstance(each.family, Shell | Exfiltration)]
    by_services = {_services(traffic, each): each for each in others}
    folded = set()
    for c2 in (each for each in attacks if others and isinstance(each.family, C2) and not each.matches):
        if not (other := by_services.get(_services(traffic, c2))) or id(other) in folded:
            continue
        if isinstance(other.family, Shell):
            kept, twin = other, c2
        elif _are_alike(traffic, c2, other):
            kept, twin = (other, c2) if other.matches or len(other.rows) > len(c2.rows) else (c2, other)
        else:
            continue
        if isinstance(kept.family, Shell):  # calls that found no listener must not decide its roles
            kept.strays.append(np.setdiff1d(twin.all_rows, kept.all_rows))
        else:
            kept.rows, kept.strays = np.union1d(kept.rows, twin.rows), kept.strays + twin.strays
        folded.add(id(twin))
    return [each for each in attacks if id(each) not in folded]


def _services(traffic: Traffic, attack: Attack) -> frozenset[tuple[int, ...]]:
    ends = (column[attack.rows].tolist() for column in (traffic.client, traffic.server, traffic.port))
    return frozenset(zip(*ends, strict=True))


def _are_alike(traffic: Traffic, c2: Attack, theft: Attack) -> bool:
    calls, uploads = (
        {(method, (uri or "").partition("?")[0]) for method, uri in traffic.events(HTTP, rows).rows("method", "uri")}
        for rows in (c2.rows, theft.rows)
    )
    return calls == uploads and bool(traffic.sent[theft.rows].max() / LIKE_SIZE <= traffic.sent[c2.rows].max())
