"""Grouping detections into attacks. Grouping never changes a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xtriage.capture.packet import SECOND
from xtriage.detectors.detector import Detection
from xtriage.families import family_named
from xtriage.families.borne_out import borne_out
from xtriage.families.c2 import C2
from xtriage.families.common import commonest, shared_rows
from xtriage.families.family import Attack
from xtriage.families.generic import REPORTS
from xtriage.families.twins import without_twins
from xtriage.families.web_attack import WebAttack
from xtriage.flows.grouping import distinct
from xtriage.flows.traffic import Traffic

STRAY_FLOWS = 5
SIDE_EFFECTS = 4
"""What a rule matched explains up to this many times its flows, between the same hosts at the same time."""
SLACK = 5 * SECOND


def group_attacks(traffic: Traffic | None, detections: Sequence[Detection]) -> list[Attack]:
    """A detection stays whole if the table has no addresses to group its flows by."""
    if not traffic:
        return [Attack(family_named(each.family, each.basis), [each], each.rows) for each in detections]
    reported = [each for each in detections if each.basis in REPORTS]
    found = borne_out(traffic, _without_repeats(traffic, [each for each in detections if each.basis not in REPORTS]))
    attacks = _by_family(traffic, found)
    channels = [each for each in attacks if each.family.affected_connects and each.family.shows_compromise]
    called = {pair for each in channels for pair in _pairs(traffic, each).tolist()}
    moved = {id(each): name for each in attacks if not each.matches and (name := _recast(traffic, each, called))}
    if moved:
        regrouped = [each for each in attacks if id(each) in moved or each.family.name in moved.values()]
        attacks = [each for each in attacks if not (id(each) in moved or each.family.name in moved.values())]
        attacks += _by_family(traffic, [part for each in regrouped for part in _parts(each, moved.get(id(each)))])
    flowless = [each for each in attacks if not len(each.rows)]
    with_flows = _absorb_strays(traffic, without_twins(traffic, [each for each in attacks if len(each.rows)]))
    # What the user reported is told as it was given, and never hidden inside another finding.
    apart = [_by_family(traffic, [each for each in reported if each.basis == basis]) for basis in REPORTS]
    return [*with_flows, *flowless, *apart[0], *apart[1]]


def _pairs(traffic: Traffic, attack: Attack) -> np.ndarray:
    if attack.pairs is None:
        attack.pairs = distinct(traffic.client[attack.rows].astype(np.int64) << 32 | traffic.server[attack.rows])
    return attack.pairs


def _recast(traffic: Traffic, attack: Attack, called: set[int]) -> str | None:
    """A victim does not attack the outside server that infected it: fast polling is C2, not a flood."""
    if called and len(attack.rows) and not (attack.family.affected_connects or attack.family.stands_alone):
        server = traffic.server[attack.rows[0]]
        is_one_server = not traffic.inside[server] and (traffic.server[attack.rows] == server).all()
        if is_one_server and called.issuperset(_pairs(traffic, attack).tolist()):
            return C2.name
    return attack.family.recast(traffic, attack) if len(attack.rows) else None


def _by_family(traffic: Traffic, detections: Sequence[Detection]) -> list[Attack]:
    by_name: dict[str, list[Detection]] = {}
    for detection in detections:
        by_name.setdefault(detection.family, []).append(detection)
    return [
        attack for name, own in by_name.items() for attack in family_named(name, own[0].basis).attacks(traffic, own)
    ]


def _parts(attack: Attack, family: str | None) -> list[Detection]:
    """An attack as detections again, perhaps of another family."""
    if len(attack.detections) == 1:
        return [replace(attack.detections[0], family=family or attack.family.name, rows=attack.rows)]
    return [
        replace(each, family=family or each.family, rows=shared_rows(each.rows, attack.rows))
        for each in attack.detections
    ]


def _without_repeats(traffic: Traffic, detections: list[Detection]) -> list[Detection]:
    """A rule knows what a flow is, so a model's other name for the same flow makes no second finding."""
    kept = [each for each in detections if each.match]
    for detection in (each for each in detections if not each.match):
        # One connection can leak a login and bring a program; but a shell's stage is not also a download.
        is_step = family_named(detection.family).stands_alone
        rivals = (each for each in kept if each.match and each.family != detection.family)
        named = [
            each.rows[~_is_carried(traffic, each.family, detection.family, each.rows)]
            for each in rivals
            if not is_step or family_named(each.family).shows_compromise
        ]
        rows = detection.rows[~np.isin(detection.rows, np.concatenate(named))] if named else detection.rows
        if len(rows) or not len(detection.rows):
            kept.append(replace(detection, rows=rows))
    return kept


def _is_carried(traffic: Traffic, matched: str, scored: str, rows: np.ndarray) -> np.ndarray:
    """Whether what looks like a web attack is only what a beacon carries out, which must not hide the beacon."""
    is_outbound = traffic.inside[traffic.client[rows]] & ~traffic.inside[traffic.server[rows]]
    return is_outbound & ((matched, scored) == (WebAttack.name, C2.name))


def _absorb_strays(traffic: Traffic, attacks: list[Attack]) -> list[Attack]:
    """Fold an attack into a larger one between the same hosts at the same time, if it is tiny or on the same port."""
    attacks.sort(key=lambda attack: -len(attack.rows) * (SIDE_EFFECTS if attack.matches else 1))
    kept: list[Attack] = []
    by_subject: dict[int, list[tuple[Attack, int, int, int]]] = {}
    for attack in attacks:
        rows = attack.rows
        middle, port = rows[len(rows) // 2], commonest(traffic.port[rows])
        client, server = int(traffic.client[middle]), int(traffic.server[middle])
        nearby = by_subject.get(client, [])[:8] + by_subject.get(server, [])[:8]
        for larger, first, last, larger_port in () if attack.matches or attack.family.stands_alone else nearby:
            is_tail = port == larger_port and len(rows) < larger.family.tail_share * len(larger.rows)
            is_during = is_tail or first <= traffic.start[middle] <= last
            if (
                larger.family.name != attack.family.name
                and is_during
                and _explains(traffic, larger, attack, port == larger_port, client, server)
            ):
                larger.strays.append(rows)
                break
        else:
            kept.append(attack)
            span = int(traffic.start[rows].min()) - SLACK, int(traffic.end[rows].max()) + SLACK
            by_subject.setdefault(attack.subject, []).append((attack, *span, port))
    return kept


def _explains(traffic: Traffic, larger: Attack, attack: Attack, shares_port: bool, client: int, server: int) -> bool:
    if larger.family.is_aside:
        return False
    if larger.family.explains(traffic, larger, attack):
        return True
    if larger.family.stands_alone and attack.family.affected_connects:
        return False  # a download is followed by C2, often with the same server
    if _is_carried(traffic, larger.family.name, attack.family.name, attack.rows).any():
        return False
    is_fragment = (len(attack.rows) < STRAY_FLOWS or bool(larger.matches)) and not attack.family.affected_connects
    if not (shares_port or is_fragment or (larger.family.spans_ports and attack.family.spans_ports)):
        return False
    pairs, pair = _pairs(traffic, larger), client << 32 | server
    return bool(pairs[np.searchsorted(pairs, pair) % len(pairs)] == pair)
