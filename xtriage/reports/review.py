"""`review`: the verdicts that are likeliest to be wrong and, given labels, those that are."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from xtriage import progress
from xtriage.capture.options import ReadOptions
from xtriage.cases.allowing import AllowList
from xtriage.cases.case import VERDICTS, Case
from xtriage.cases.marks import Marks, read_marks
from xtriage.detectors.scoring import Scored
from xtriage.explain.shap import explained_output
from xtriage.flows.context import can_have_context
from xtriage.flows.table import FlowTable
from xtriage.home import Evidence
from xtriage.incidents.doubt import CONFIDENCE
from xtriage.model.model import Verdicts
from xtriage.results.scan import SCORED_BASES, Allowed
from xtriage.review.mistakes import Comparison, Mistake, errors_among, other_thresholds
from xtriage.review.queue import NO_SIGNAL, Doubt, Group, build_queue
from xtriage.review.ranking import Ranking, rank
from xtriage.review.related import related_flows

DEFAULT_TOP, DEFAULT_GROUPS = 100, 10


class Review(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.review/1"
    case: str
    evidence: list[Evidence]
    model: str
    threshold: float
    verdict: Literal["normal", "attack"]
    """That of the flows which were ranked."""
    ranked: int
    doubtful: int
    group_count: int
    queue: list[Doubt]
    groups: list[Group]
    allowed: Allowed | None = None
    labels: Comparison | None = None
    """None, as are the next two, without labels."""
    false_negatives: list[Mistake] | None = None
    false_positives: list[Mistake] | None = None


def review_case(
    stored: Case,
    *,
    labels: Path | str | None = None,
    top: int | None,
    groups: int,
    attacks: bool = False,
    allow: AllowList | Path | str | None,
    errors: int | None = None,
) -> Review:
    with progress.task("Reading the case"):
        table, verdicts, model = stored.table(events=True), stored.read(VERDICTS), stored.model
    is_attack, classes = verdicts["family"].is_not_null().to_numpy(), model.card.classes
    family = verdicts["family"].cast(pl.String).replace_strict(classes, range(len(classes)), default=0).to_numpy()
    scored = Scored(table, model, Verdicts(verdicts["score"].to_numpy(), is_attack, np.where(is_attack, family, -1)))
    # What a rule or a list matched is a fact, and the model's score says nothing of it.
    is_matched = is_attack & ~verdicts["basis"].cast(pl.String).is_in(SCORED_BASES).fill_null(True).to_numpy()
    findings, is_ranked, is_flagged = stored.summary.findings, (is_attack == attacks) & ~is_matched, verdicts["review"]
    if allowance := AllowList.read(allow).over(stored, table) if allow else None:
        findings, is_flagged = allowance.findings, allowance.verdicts["review"]
        is_ranked &= allowance.verdicts["allowed"].is_null().to_numpy()
    comparison, misses, false_alarms = _compared(scored, labels, stored.options, errors)

    rows = np.flatnonzero(is_ranked)
    leads = [] if attacks else stored.summary.leads
    is_doubted = scored.verdicts.score[rows] <= CONFIDENCE if attacks else is_flagged.to_numpy()[rows]
    ranking, length = rank(scored, findings, rows, attacks, leads), DEFAULT_TOP if top is None else top
    marks, related = read_marks(stored), dict[int, str]()
    if marks and not attacks and can_have_context(stored.columns):
        related = _pull_up_related(stored, table, marks, verdicts["finding"], ranking)
    queue = build_queue(scored, findings, ranking, is_doubted, length, groups, fill=bool(top))
    result = Review(
        case=stored.name,
        evidence=stored.manifest.evidence,
        model=model.card.name,
        threshold=model.card.threshold,
        verdict="attack" if attacks else "normal",
        ranked=len(rows),
        doubtful=queue.doubtful,
        group_count=queue.group_count,
        queue=queue.flows,
        groups=queue.groups,
        allowed=allowance.hidden if allowance else None,
        labels=comparison,
        false_negatives=misses,
        false_positives=false_alarms,
    )
    for doubt in {id(each): each for each in (*queue.flows, *(group.example for group in queue.groups))}.values():
        known = [related[doubt.flow]] if doubt.flow in related else []
        known += [f"it is a lead of the scan: {'; '.join(lead.why)}" for lead in leads if lead.flow == doubt.flow]
        if known:
            doubt.why = [*known, *(why for why in doubt.why if why != NO_SIGNAL)]
    matches = dict(verdicts.select(table.frame["flow"], "finding").filter(is_matched).rows())
    for mistake in (each for each in false_alarms or () if each.flow in matches):
        mistake.misled_by = stored.finding(matches[mistake.flow]).reasons
    if marks:
        _show_marks(result, marks, verdicts.select(table.frame["flow"], "finding").drop_nulls())
    return result


def _pull_up_related(
    case: Case, table: FlowTable, marks: Marks, findings: pl.Series, ranking: Ranking
) -> dict[int, str]:
    """Raise the priority of the flows that are related to a marked attack. Gives the reason for each."""
    marked = marks.columns(table.frame["flow"], findings)["mark"]
    related = related_flows(table, case.inside, marked.eq("attack").arg_true().to_numpy().astype(np.int64))
    related = related.filter(marked.is_null().gather(related["row"]))
    least = np.zeros(len(marked))
    least[related["row"].to_numpy()] = related["priority"].to_numpy()
    ranking.priority = 1 - (1 - ranking.priority) * (1 - least[ranking.rows])
    return dict(zip(table.frame["flow"].gather(related["row"]), related["why"], strict=True))


def _compared(
    scored: Scored, path: Path | str | None, options: ReadOptions, most: int | None
) -> tuple[Comparison, list[Mistake], list[Mistake]] | tuple[None, None, None]:
    if path is not None:
        from xtriage.training.label_files import read_labels

        labels, listed, unmatched, rest_is_normal = read_labels(scored.table, Path(path), options)
    elif "label" in scored.table.frame:
        labels = scored.table.frame["label"]
        listed, unmatched, rest_is_normal = labels.count(), 0, False
    else:
        return None, None, None
    with progress.task("Explaining the errors"):
        misses, false_negatives = errors_among(scored, labels, "attack", most)
        false_alarms, false_positives = errors_among(scored, labels, "normal", most)
    comparison = Comparison(
        source="label column" if path is None else str(path),
        listed=listed,
        unmatched=unmatched,
        rest_is_normal=rest_is_normal,
        unlabelled=labels.null_count(),
        evidence_unit=explained_output(scored.model),
        misses=misses,
        false_alarms=false_alarms,
        thresholds=other_thresholds(scored, labels),
    )
    return comparison, false_negatives, false_positives


def _show_marks(result: Review, marks: Marks, in_findings: pl.DataFrame) -> None:
    finding_of = dict(in_findings.filter(pl.col("finding").is_in(list(marks.of_findings))).rows())
    listed: list[Doubt | Mistake] = [*result.queue, *(group.example for group in result.groups)]
    for each in [*listed, *(result.false_negatives or ()), *(result.false_positives or ())]:
        each.mark = marks.on(each.flow, finding_of.get(each.flow))
    for group in result.groups:
        group.marked = sum(flow in marks.of_flows or flow in finding_of for flow in group.flows)
