"""The review queue: the verdicts that are likeliest to be wrong, one by one and in groups, and why each is there."""

from __future__ import annotations

from dataclasses import dataclass

import msgspec
import numpy as np

from xtriage.detectors.scoring import Scored
from xtriage.explain.lime import Neighbourhood, lime_weights
from xtriage.explain.wording import label_of
from xtriage.flows.context import can_have_context
from xtriage.flows.features.catalogue import feature_named
from xtriage.flows.wording import conversation
from xtriage.incidents.doubt import CONFIDENCE, is_unsure, role_at_ends
from xtriage.incidents.facts import largest
from xtriage.model.anomaly import AnomalyEstimator
from xtriage.results.scan import Finding, Mark
from xtriage.review.likeness import group_alike
from xtriage.review.ranking import LEAD, SECOND, Ranking, unusual_values
from xtriage.wording import listing

LEAST_PRIORITY = 0.2
NEXT_IN_RANK = 5_000
LEAST_LIME_LEAD = 0.05
LEAST_UNUSUAL, UNUSUAL_NAMED = 3, 2
DECIMALS = 6
NO_SIGNAL = "no one signal is strong; together they rank it next"


class Doubt(msgspec.Struct):
    flow: int
    conversation: str
    score: float
    """The model's probability of attack."""
    priority: float
    """The estimated chance that the model's verdict is wrong."""
    why: list[str]
    group: int
    mark: Mark | None = None


class Group(msgspec.Struct):
    id: int
    title: str
    count: int
    doubtful: bool
    """False for one that is only next in rank."""
    example: Doubt
    """Its flow of the highest priority."""
    flows: list[int]
    marked: int = 0


@dataclass
class Queue:
    doubtful: int
    """How many flows are in doubt, whether listed or not."""
    group_count: int
    """Of those flows."""
    flows: list[Doubt]
    groups: list[Group]


def build_queue(
    scored: Scored, findings: list[Finding], ranking: Ranking, is_flagged: np.ndarray, top: int, groups: int, fill: bool
) -> Queue:
    """The first `top` of the flows in doubt: those of a high priority, and those that `is_flagged` names.

    With `fill`, the next flows in rank make up that number. They always make up the number of `groups`.
    """
    priority, numbers = ranking.priority, scored.table.frame["flow"].to_numpy()[ranking.rows]
    # Every scan has leads, but once a host is affected they are where the rest of the incident is likeliest to be.
    is_lead = (ranking.signals[LEAD] > 0) & any(finding.affected for finding in findings)
    is_doubtful = is_flagged | is_lead | (priority >= LEAST_PRIORITY)
    doubtful = np.flatnonzero(is_doubtful)
    doubtful = doubtful[np.argsort(-priority[doubtful], kind="stable")]
    queued = largest(priority, 0, top) if fill else doubtful[:top]
    rest = largest(np.where(is_doubtful, -1, priority), 0, max(NEXT_IN_RANK, top))

    group_of = np.zeros(len(priority), np.int64)
    members: list[tuple[str, np.ndarray]] = []
    for places in (doubtful, rest):
        if len(places) and (len(members) < groups or not group_of[queued].all()):
            likeness = group_alike(scored, ranking.rows[places], bool(scored.verdicts.attack[ranking.rows[0]]))
            group_of[places] = likeness.groups + group_of.max() + 1
            wanted = range(min(groups - len(members), likeness.groups.max() + 1))
            order, edges = np.argsort(likeness.groups, kind="stable"), np.bincount(likeness.groups + 1).cumsum()
            for own in (order[edges[at] : edges[at + 1]] for at in wanted):
                members.append((likeness.title(own), places[own]))

    shown = np.union1d(queued, [places[0] for _, places in members]).astype(int)
    rows = ranking.rows[shown]
    far = scored.traffic.far if can_have_context(scored.table.frame.columns) else None
    doubts = {
        place: Doubt(
            int(numbers[place]),
            conversation(scored.table, row, far),
            round(float(scored.verdicts.score[row]), DECIMALS),
            round(float(priority[place]), DECIMALS),
            why,
            int(group_of[place]),
        )
        for place, row, why in zip(shown.tolist(), rows, _why(scored, findings, rows) if len(rows) else (), strict=True)
    }
    listed = [
        Group(number, title, len(own), bool(is_doubtful[own[0]]), doubts[own[0]], np.sort(numbers[own]).tolist())
        for number, (title, own) in enumerate(members, 1)
    ]
    return Queue(len(doubtful), int(group_of[doubtful].max(initial=0)), [doubts[place] for place in queued], listed)


def _why(scored: Scored, findings: list[Finding], rows: np.ndarray) -> list[list[str]]:
    model, matrix, score = scored.model, scored.matrix(rows), scored.verdicts.score[rows]
    attacks = bool(scored.verdicts.attack[rows[0]])
    own, other = ("attack", "normal") if attacks else ("normal", "attack")
    is_chance = not isinstance(model.detector, AnomalyEstimator)
    why = [[] for _ in rows] if attacks else _host_links(scored, findings, rows)
    for place in np.flatnonzero(score <= CONFIDENCE if attacks else is_unsure(score)):
        if is_chance and (attacks or score[place] <= 0.5):
            why[place].append(f"the model is only {abs(score[place] - (not attacks)) * 100:.0f} % sure of {own}")
        else:
            why[place].append(f"it scores {score[place]:.2f}, and the threshold is {model.card.threshold:.2f}")
    if SECOND in model.estimators:
        second = model.estimators[SECOND].beyond_first(matrix)
        for place in np.flatnonzero((second > 0.5) != attacks):
            why[place].append(f"a second model says {other} (score {second[place]:.2f})")
    if Neighbourhood.is_in(model):
        weights = lime_weights(model, matrix).weights * (-1 if attacks else 1)
        against, backing = weights.clip(0).sum(axis=1), abs(weights.clip(max=0).sum(axis=1))
        for place in np.flatnonzero(against - backing >= LEAST_LIME_LEAD):
            why[place].append(f"LIME's weights point to {other}, {against[place]:.2f} against {backing[place]:.2f}")
    unusual = unusual_values(model, matrix)
    for place in () if attacks else np.flatnonzero(unusual.sum(axis=1) >= LEAST_UNUSUAL):
        values = [_value(scored, feature, matrix[place, feature]) for feature in unusual[place].nonzero()[0].tolist()]
        why[place].append(f"unlike benign training flows: {listing(values, UNUSUAL_NAMED)}")
    return [reasons or [NO_SIGNAL] for reasons in why]


def _value(scored: Scored, feature: int, number: float) -> str:
    name = scored.model.card.features[feature]
    return f"{label_of(scored.model, name)} {feature_named(name).show(scored.model.value(name, number))}"


def _host_links(scored: Scored, findings: list[Finding], rows: np.ndarray) -> list[list[str]]:
    attackers, affected = (role_at_ends(scored.table, findings, role)[:, rows].T for role in ("attackers", "affected"))
    family = {finding.id: finding.family for finding in findings}

    def link(attacker: list[int], victim: list[int]) -> list[str]:
        if not (number := attacker[0] or attacker[1]):
            return []
        finding = f"finding {number} ({family[number]})"
        if victim[bool(attacker[0])]:
            return [f"it joins the attacker of {finding} and an affected host"]
        return [f"it involves the attacker of {finding}"]

    return list(map(link, attackers.tolist(), affected.tolist()))
