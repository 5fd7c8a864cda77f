"""What the families share that rules find: their matches say what happened, and often who did it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xtriage.detectors.detector import Detection, Match
from xtriage.families.common import components, crowd_text, ends, listed, numbered, unique, without_macs
from xtriage.families.family import UNKNOWN, Attack, Description, Family, Result
from xtriage.families.shared import is_shared_address
from xtriage.flows.addresses import as_address
from xtriage.flows.grouping import distinct
from xtriage.flows.traffic import Traffic
from xtriage.wording import listing, shortened

OUTCOMES = ("succeeded", "unknown", "failed")
"""Of several matches, the first of these is told."""

Roles = tuple[list[str], list[str]]
"""The attackers, and the affected hosts."""


class Matched(Family):
    technique: str
    stands_alone = True
    is_movable = False

    def roles(self, traffic: Traffic, rows: np.ndarray) -> Roles:
        """Where no match gives them."""
        clients, servers = ends(traffic, rows)
        return listed(traffic, clients), listed(traffic, servers)

    def attacks(self, traffic: Traffic, detections: Sequence[Detection]) -> list[Attack]:
        """One attacker's matches are one attack if they are of one rule, or have the same victims."""
        parts = [part for each in detections for part in self._occurrences(traffic, each)]
        roles = [self._roles_of(traffic, each) for each in parts]
        by_rule = [(*own[0], each.match.name if each.match else "") for each, own in zip(parts, roles, strict=True)]
        by_victim = [(*attackers, "", *affected) for attackers, affected in roles]
        groups: dict[int, list[Detection]] = {}
        for first, part in zip(components(numbered(by_rule)[0], numbered(by_victim)[0]), parts, strict=True):
            groups.setdefault(first, []).append(part)
        attacks = []
        for group in groups.values():
            rows = distinct(np.concatenate([each.rows for each in group])).astype(np.int64)
            subject = int(traffic.client[rows[0]]) if len(rows) else -1
            attacks.append(Attack(self, sorted(group, key=lambda each: not each.match), rows, subject))
        return attacks

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        roles = [self._roles_of(traffic, each) for each in attack.detections]
        attackers, affected = (unique(host for each in roles for host in each[role]) for role in (0, 1))
        description = described(self.title, attack.matches, attackers, affected)
        description.technique = description.technique or self.technique
        description.indicators = [
            host for host in attackers if as_address(host) and host not in affected and not is_shared_address(host)
        ]
        return description

    def _occurrences(self, traffic: Traffic, detection: Detection) -> list[Detection]:
        if (detection.match and detection.basis == "rule") or not len(detection.rows):
            return [detection]
        return [replace(detection, rows=each.rows) for each in super().attacks(traffic, [detection])]

    def _roles_of(self, traffic: Traffic, detection: Detection) -> Roles:
        attackers, affected = self.roles(traffic, detection.rows) if len(detection.rows) else ([], [])
        match = detection.match
        return (match.attackers or attackers, match.affected or affected) if match else (attackers, affected)


def described(title: str, matches: Sequence[Match], attackers: list[str], affected: list[str]) -> Description:
    """An attack as its matches tell it."""
    who = crowd_text(without_macs(attackers))
    users = unique(user for match in matches for user in match.users)
    summary = f"{title}  {who}" + (f" → {crowd_text(affected)}" if affected else "")
    summary += f", as {listing(list(map(shortened, users)), 2)}" if users else ""
    rules = unique(match.name for match in ranked(matches) if match.technique)
    summary += f" ({listing(rules, 2)})" if rules else ""
    technique = next((match.technique for match in ranked(matches) if match.technique), None)
    return Description(summary, technique, result_of(matches), attackers, affected, users=users)


def ranked(matches: Sequence[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: OUTCOMES.index(match.outcome))


def result_of(matches: Sequence[Match]) -> Result:
    best = ranked(matches)[0] if matches else None
    return (best.outcome, best.evidence) if best and best.outcome != "unknown" else UNKNOWN
