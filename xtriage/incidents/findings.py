"""Detections to findings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.detectors.detector import Detection
from xtriage.detectors.scoring import Scored
from xtriage.detectors.second_pass import SERVER
from xtriage.explain.reasons import reasons_of
from xtriage.explain.shap import shap_values
from xtriage.families import family_named
from xtriage.families.common import shared_rows, unique
from xtriage.families.family import UNKNOWN, Attack, Description
from xtriage.families.grouping import group_attacks
from xtriage.families.matched import Matched, described, ranked, result_of
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.filters import wireshark_filter
from xtriage.flows.table import FlowTable
from xtriage.flows.traffic import Traffic
from xtriage.incidents.citing import cited_events, cited_times
from xtriage.results.scan import SEVERITIES, Finding, Reason, moment
from xtriage.wording import counted

SAMPLED_FLOWS, SAMPLED_IN_ALL = 16, 4096
MOST_MATCHES = 5
SHELL_WITHIN = 120 * SECOND

Example = tuple[int | None, list[Reason]]
"""An attack's most typical row, and the reasons for its verdict."""
Found = list[tuple[Finding, Attack]]


def findings_of(table: FlowTable, traffic: Traffic | None, detections: Sequence[Detection], first_id: int = 1) -> Found:
    """Gravest first, and numbered so. `traffic` is None for a table without addresses and times."""
    attacks = group_attacks(traffic, detections) if detections else []
    descriptions = [_describe(traffic, attack) for attack in attacks]
    if traffic:
        _credit_entries(traffic, attacks, descriptions)
    examples = _examples(attacks)
    found = [
        (_finding(table, traffic, attack, description, examples[id(attack)]), attack)
        for attack, description in zip(attacks, descriptions, strict=True)
    ]
    for (finding, _), events in zip(found, cited_events(table, [each.detections for each in attacks]), strict=True):
        finding.events = events
    last_row = len(table.frame)
    found.sort(key=lambda pair: (-SEVERITIES.index(pair[0].severity), pair[1].rows.min(initial=last_row)))
    for number, (finding, _) in enumerate(found, first_id):
        finding.id = number
    spare_victims([finding for finding, _ in found])
    return found


def numbers_of(found: Found, rows: int) -> np.ndarray:
    numbers = np.zeros(rows, np.uint32)
    for finding, attack in reversed(found):
        numbers[attack.all_rows] = finding.id
    return numbers


def other_findings(found: Found, numbers: np.ndarray) -> pl.Series:
    """For each row, the findings that it is in besides its gravest; null for nearly all."""
    others: dict[int, list[int]] = {}
    for finding, attack in found:
        rows = attack.all_rows
        for row in rows[numbers[rows] != finding.id].tolist():
            others.setdefault(row, []).append(finding.id)
    places = np.zeros(len(numbers), np.uint32)
    places[list(others)] = np.arange(1, len(others) + 1)
    return pl.Series([None, *others.values()], dtype=pl.List(pl.UInt32)).gather(places)


def victims_of(finding: Finding) -> list[str]:
    """The hosts that it shows to be in an attacker's hands."""
    return finding.affected if family_named(finding.family, finding.basis).takes_over(finding) else []


def spare_victims(findings: Sequence[Finding]) -> None:
    """A host that was taken over is a victim, even where it goes on to attack others."""
    if victims := {host for finding in findings for host in victims_of(finding)}:
        for finding in findings:
            finding.indicators = [each for each in finding.indicators if each not in victims]


def _describe(traffic: Traffic | None, attack: Attack) -> Description:
    family, matches = attack.family, attack.matches
    if traffic and isinstance(family, Matched):
        return family.describe(traffic, attack)
    attackers = unique(host for match in matches for host in match.attackers)
    affected = unique(host for match in matches for host in match.affected)
    if not (traffic and len(attack.rows)):
        if attackers or affected:
            return described(family.title, matches, attackers, affected)
        events = sum(len(cited) for each in attack.detections for cited in each.events.values())
        size = counted(len(attack.rows), "flow") if len(attack.rows) else counted(events, "event")
        return Description(f"{family.title}  {size}", None, UNKNOWN, [], [])
    description = family.describe(traffic, attack)
    if traffic.optional("denied")[attack.rows].all():
        description.result = "failed", "the firewall denied every attempt"
    elif not (family.is_probing or traffic["is_sized"][attack.rows].any()):
        description.result = "unknown", "the log has no sizes to show what was exchanged"
    if matches:
        description.technique = next(filter(None, (each.technique for each in ranked(matches))), description.technique)
        description.users = unique([*description.users, *(user for match in matches for user in match.users)])
        if description.result[0] == "unknown" and (result := result_of(matches)) != UNKNOWN:
            description.result = result
    return description


def _credit_entries(traffic: Traffic, attacks: list[Attack], descriptions: list[Description]) -> None:
    """An attempt to get in worked if a shell on the same host began just after it."""
    told = [pair for pair in zip(attacks, descriptions, strict=True) if len(pair[0].rows)]
    shells: dict[str, list[int]] = {}
    for attack, description in told:
        for host in description.affected if attack.family.proves_entry and description.result[0] == "succeeded" else ():
            shells.setdefault(host, []).append(attack.rows[traffic.start[attack.rows].argmin()])
    for attack, description in told if shells else ():
        if attack.family.awaits_shell and description.result[0] != "succeeded":
            first, last = traffic.start[attack.rows].min(), traffic.end[attack.rows].max()
            for row in (row for host in description.affected for row in shells.get(host, ())):
                if first <= traffic.start[row] <= last + SHELL_WITHIN:
                    delay = show_quantity((traffic.start[row] - first) / SECOND, "s")
                    description.result = (
                        "succeeded",
                        f"a shell followed {delay} after it began (flow {traffic.flow[row]})",
                    )
                    break


def _examples(attacks: list[Attack]) -> dict[int, Example]:
    """By the id of each attack."""
    examples: dict[int, Example] = {}
    by_model: dict[int, tuple[Scored, list[Attack]]] = {}
    for attack in attacks:
        leading = attack.detections[0]
        if leading.scored and len(attack.rows):
            by_model.setdefault(id(leading.scored), (leading.scored, []))[1].append(attack)
            continue
        said = unique((match.name, match.evidence) for match in ranked(attack.matches))[:MOST_MATCHES]
        reasons = [Reason(name, None, 0.0, evidence) for name, evidence in said]
        examples[id(attack)] = attack.rows[0] if len(attack.rows) else None, leading.reasons or reasons
    for scored, theirs in by_model.values():
        examples.update(zip(map(id, theirs), _typical_flows(scored, theirs), strict=True))
    return examples


def _typical_flows(scored: Scored, attacks: list[Attack]) -> list[Example]:
    """For each attack, the sampled row whose contributions are nearest the sample's mean."""
    size = min(max(SAMPLED_IN_ALL // len(attacks), 1), SAMPLED_FLOWS)
    # That its server is in a finding is no reason for that same finding.
    frame, samples = scored.table.frame, []
    is_circular = frame[SERVER].to_numpy() == 1 if SERVER in frame else np.zeros(len(frame), bool)
    for attack in attacks:
        own = attack.rows if len(attack.detections) == 1 else shared_rows(attack.rows, attack.detections[0].rows)
        own = own if is_circular[own].all() else own[~is_circular[own]]
        step = -(-len(own) // size)
        samples.append(own[step // 2 if size == 1 else 0 :: step])
    rows = np.concatenate(samples)
    matrix = scored.matrix(rows)
    contributions = shap_values(scored.model, matrix).values
    typical, start = [], 0
    for sample in samples:
        shares = contributions[start : start + len(sample)]
        typical.append(start + (np.abs(shares - shares.mean(axis=0)).sum(axis=1).argmin() if len(sample) > 1 else 0))
        start += len(sample)
    return list(zip(rows[typical], reasons_of(scored.model, matrix[typical], contributions[typical]), strict=True))


def _finding(table: FlowTable, traffic: Traffic | None, attack: Attack, told: Description, example: Example) -> Finding:
    rows, family, leading, (row, reasons) = attack.all_rows, attack.family, attack.detections[0], example
    times, display_filter = cited_times(table, attack.detections), None
    if traffic and len(rows):
        # A long session may have begun hours before the events that matched.
        times = times if times and leading.match else [traffic.start[rows], traffic.end[rows]]
        display_filter = wireshark_filter(traffic, rows, attack.subject, told.domains)
    filters = unique(filter(None, [display_filter, *(match.filter for match in attack.matches)]))[:MOST_MATCHES]
    score, is_weak = _score(attack)
    seen = [match.evidence for match in ranked(attack.matches)[:1] if leading.scored]
    seen = [] if family.affected_connects and told.detail else seen  # it would say the same again
    return Finding(
        id=0,
        family=family.name,
        basis=leading.basis,
        severity=family.severity(told.result[0], is_weak),
        score=round(score, 6),
        summary=told.summary,
        first=moment(min(each.min() for each in times), table.intake.zoneless) if times else None,
        last=moment(max(each.max() for each in times), table.intake.zoneless) if times else None,
        attackers=told.attackers,
        affected=told.affected,
        relays=told.relays,
        indicators=told.indicators,
        outcome=told.result[0],
        outcome_evidence=told.result[1],
        flows=len(rows),
        example_flow=None if row is None else table.frame["flow"][int(row)],
        technique=told.technique,
        filter=" || ".join(f"({each})" for each in filters) if len(filters) > 1 else next(iter(filters), None),
        reasons=reasons,
        detail="; ".join(filter(None, (told.detail, *seen))),
        inbound=told.inbound,
        users=told.users,
        urls=told.urls,
        files=told.files,
    )


def _score(attack: Attack) -> tuple[float, bool]:
    """The mean score of its flows, and whether nothing but a score near the threshold speaks for it."""
    if not (scored := attack.detections[0].scored) or not len(attack.rows):
        return 1.0, False
    score, threshold = float(scored.verdicts.score[attack.all_rows].mean(dtype=float)), scored.model.card.threshold
    return score, score < threshold + (1 - threshold) / 3 and not attack.matches
