"""Where things go in the report's charts. Places are percentages of a chart's width or height."""

from __future__ import annotations

import math
from datetime import datetime, timedelta
from typing import NamedTuple

from xtriage.cases.host import is_cut_short
from xtriage.explain.local import Contribution, ShapPart
from xtriage.families import family_named
from xtriage.families.common import without_macs
from xtriage.reports.report import Activity
from xtriage.results.scan import EPOCH, SEVERITIES, Finding, Incident
from xtriage.wording import counted

TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
MOST_TICKS, MOST_LANES, MOST_ARROWS, MOST_CAUSES = 6, 6, 12, 5
MOST_STEPS, FEW_STEPS = 20, 3
NEGLIGIBLE = 0.01


class Arrow(NamedTuple):
    finding: Finding
    source: float
    target: float


class Bar(NamedTuple):
    lead: Contribution
    related: int
    contribution: float
    length: float


def place(activity: Activity, moment: datetime) -> float:
    span = activity.last - activity.first
    return round(100 * ((moment - activity.first) / span), 2) if span else 0


def ticks(activity: Activity) -> list[tuple[float, str]]:
    least = (activity.last - activity.first).total_seconds() / MOST_TICKS
    seconds = next((step for step in TICK_SECONDS if step >= least), math.ceil(least / 86400) * 86400)
    step, is_one_day = timedelta(seconds=seconds), activity.first.date() == activity.last.date()
    clock = "%H:%M:%S" if seconds < 60 else "%H:%M" if is_one_day else "%m-%d %H:%M" if seconds < 86400 else "%Y-%m-%d"
    epoch = EPOCH.replace(tzinfo=activity.first.tzinfo)
    moments = (
        epoch + n * step for n in range(-((epoch - activity.first) // step), (activity.last - epoch) // step + 1)
    )
    return [(place(activity, moment), f"{moment:{clock}}") for moment in moments]


def heights(counts: list[int]) -> list[float]:
    """By the square root, so that a beacon is still seen beside a flood."""
    most = max(counts) or 1
    return [round(max(100 * math.sqrt(count / most), 4), 1) if count else 0 for count in counts]


def sequence(findings: list[Finding]) -> tuple[dict[str, float], list[Arrow]]:
    """A lane for each party and an arrow for each finding, in order of time: as many of the gravest as fit."""
    drawn: list[Finding] = []
    for finding in findings[: 4 * MOST_ARROWS]:
        if finding.first and len({party for each in (*drawn, finding) for party in _parties(each)}) <= MOST_LANES:
            drawn.append(finding)
    drawn = sorted(drawn[:MOST_ARROWS], key=lambda finding: finding.first or EPOCH)
    parties = dict.fromkeys(party for finding in drawn for party in _parties(finding))
    lanes = {party: round(100 * (position + 0.5) / len(parties), 2) for position, party in enumerate(parties)}
    return lanes, [Arrow(finding, *(lanes[party] for party in _parties(finding))) for finding in drawn]


def crowd(addresses: list[str], noun: str) -> str:
    return counted(len(addresses), noun) + " or more" * is_cut_short(addresses)


def _parties(finding: Finding) -> tuple[str, str]:
    """Who connected, and to whom."""

    def named(addresses: list[str], noun: str) -> str:
        addresses = without_macs(addresses)
        return addresses[0] if len(addresses) == 1 else f"{crowd(addresses, noun)} (#{finding.id})"

    if family_named(finding.family, finding.basis).affected_connects and not finding.inbound:
        known = named(finding.attackers, "host") if finding.attackers else named(finding.indicators, "domain")
        return named(
            finding.affected, "host"
        ), known if finding.attackers or finding.indicators else f"other sites (#{finding.id})"
    near_end = named(finding.attackers, "host") if finding.attackers else named(finding.relays, "relay")
    return near_end, named(finding.affected, "host")


def bars(shap: ShapPart) -> list[Bar]:
    causes, by_name = shap.causes[:MOST_CAUSES], {each.feature: each for each in shap.contributions}
    largest = max((abs(cause.contribution) for cause in causes), default=0) or 1
    return [
        Bar(
            by_name[each.features[0]], len(each.features) - 1, each.contribution, 100 * abs(each.contribution) / largest
        )
        for each in causes
        if abs(each.contribution) >= NEGLIGIBLE * largest
    ]


def steps(incident: Incident, findings: list[Finding]) -> list[Finding]:
    """As many of its gravest as fit, in order of time."""
    places = {number: place for place, number in enumerate(incident.findings)}
    own = sorted((each for each in findings if each.id in places), key=lambda each: -SEVERITIES.index(each.severity))
    return sorted(own[: FEW_STEPS if incident.background else MOST_STEPS], key=lambda each: places[each.id])
