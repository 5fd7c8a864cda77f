"""What fell short of a finding: the best flow of each relationship, with its reasons."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xtriage.detectors.detector import Detection
from xtriage.detectors.scoring import Scored
from xtriage.explain.reasons import reasons_of
from xtriage.explain.shap import shap_values
from xtriage.families.carried import content_text, exchanges_of, path_text
from xtriage.families.common import RUNNABLE, bytes_each_way
from xtriage.families.exfiltration import MAIL_PORTS
from xtriage.families.shared import is_well_known_site
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.grouping import distinct, number_pairs, text_ids
from xtriage.flows.traffic import Traffic
from xtriage.flows.wording import conversation
from xtriage.incidents.facts import largest
from xtriage.incidents.findings import victims_of
from xtriage.protocols.http import HTTP
from xtriage.results.scan import Finding, Lead, moment

MOST_LEADS, CANDIDATES = 5, 100_000
LEAST_SCORE = 0.002
"""Below this a flow is plainly normal."""
LEAST_UPLOAD, LEAST_MAIL, OF_EACH_KIND = 1_000_000, 500, 2


def leads_of(
    scored: Scored,
    traffic: Traffic | None,
    findings: Sequence[Finding],
    is_attack: np.ndarray,
    weak: Sequence[Detection],
) -> list[Lead]:
    """`weak` are matches that fall short of a finding. One lifts a flow halfway from its score to the threshold."""
    score = scored.verdicts.score
    # Every host broadcasts, and with no server to judge, a broadcast's score says nothing.
    to_group = scored.table.frame.get_column("to_group", default=None)
    is_chatter = False if to_group is None else to_group.cast(bool).fill_null(False).to_numpy()
    standing, seen = np.where(is_attack | is_chatter, -1, score), dict[int, list[str]]()
    for detection in weak:
        if detection.match and len(own := detection.rows[~is_attack[detection.rows]]):
            row = int(own[score[own].argmax()])
            standing[row] = (max(standing[row], score[row]) + scored.model.card.threshold) / 2
            seen.setdefault(row, []).append(f"{detection.match.name}: {detection.match.evidence}")
    rows = largest(standing, LEAST_SCORE, CANDIDATES if traffic else MOST_LEADS)
    taken: dict[str, list[Finding]] = {}
    for finding in findings:
        for host in victims_of(finding):
            taken.setdefault(host, []).append(finding)
    deeds = _deeds(traffic, list(taken), is_attack) if traffic and taken else {}
    rows = np.concatenate([np.array(list(deeds), np.int64), rows])
    if not len(rows):
        return []
    if traffic:
        names = traffic.far["name"].gather(rows)
        far_end = np.where(names.is_null().to_numpy(), traffic.server[rows], -1 - text_ids(names.fill_null(""))[0])
        rows = rows[number_pairs(traffic.client[rows], far_end)[1][:MOST_LEADS]]
    matrix = scored.matrix(rows)
    reasons = reasons_of(scored.model, matrix, shap_values(scored.model, matrix).values)
    leads = []
    for row, own in zip(rows.tolist(), reasons, strict=True):
        why = seen.get(row, []) + [reason.text for reason in own if score[row] >= LEAST_SCORE]
        if traffic:
            why = _circumstances(traffic, row, taken, deeds.get(row)) + why
        flow = scored.table.frame["flow"][row]
        leads.append(
            Lead(
                flow,
                round(float(score[row]), 6),
                why,
                conversation(scored.table, row, traffic.far if traffic else None),
            )
        )
    return leads


def _deeds(traffic: Traffic, victims: list[str], is_attack: np.ndarray) -> dict[int, str]:
    """By row, what hosts in an attacker's hands sent out or fetched, whatever the model makes of it."""
    rows = traffic.rows_from(traffic.table.hosts.is_in(victims).arg_true().to_numpy())
    rows = rows[(~traffic.inside[traffic.server[rows]] | traffic.relayed[rows]) & ~is_attack[rows]]
    sent = traffic.sent[rows] * (traffic.sent[rows] > traffic.received[rows])
    uploads = rows[largest(sent, LEAST_UPLOAD, OF_EACH_KIND)].tolist()
    deeds = {row: f"{show_quantity(traffic.sent[row], 'bytes')} sent" for row in uploads}
    requests = traffic.events(HTTP, rows)
    served = exchanges_of(requests.where(kind in RUNNABLE for kind in requests["response_type"]))
    programs = [each for each in served if each.is_served and not _is_update(traffic, each.row)]
    for each in programs[:OF_EACH_KIND]:
        deeds[each.row] = f"downloaded {path_text(each.uri)}: {content_text(each.kind, each.size)}"
    mailed = rows[np.isin(traffic.port[rows], MAIL_PORTS) & traffic.is_served[rows]]
    for row in mailed[largest(traffic.sent[mailed], LEAST_MAIL, 1)].tolist():
        deeds[row] = f"sent out {show_quantity(traffic.sent[row], 'bytes')} to a mail server"
    return deeds


def _is_update(traffic: Traffic, row: int) -> bool:
    name = traffic.far["name"][row]
    return bool(name) and is_well_known_site(name)


def _circumstances(traffic: Traffic, row: int, taken: dict[str, list[Finding]], deed: str | None) -> list[str]:
    facts = [deed] if deed else []
    start = moment(traffic.start[row], traffic.table.intake.zoneless)
    (client,) = traffic.addresses(traffic.client[row : row + 1])
    delays = [((start - each.first).total_seconds(), each.id) for each in taken.get(client, ()) if each.first]
    if delays:
        delay, number = min(delays, key=lambda pair: (pair[0] < 0, abs(pair[0])))
        facts.append(f"{show_quantity(round(abs(delay)), 's')} {'before' if delay < 0 else 'after'} finding {number}")
        if not deed and traffic["is_sized"][row] and not traffic.is_one_sided:
            facts.append(bytes_each_way(traffic, np.array([row])) if traffic.answered[row] else "not answered")
    if deed and len(distinct(traffic.client[traffic.rows_to(traffic.server[row])])) == 1:
        facts.append("no other host goes there")
    return facts
