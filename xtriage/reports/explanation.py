"""`explain`: why a flow, or a finding, got its verdict."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from xtriage.cases.case import VERDICTS, Case, is_in_findings
from xtriage.cases.features import matrix_at
from xtriage.cases.marks import read_marks
from xtriage.cases.naming import conversations_at
from xtriage.errors import InputError
from xtriage.explain import local, local_fits
from xtriage.explain.distribution import has_distribution
from xtriage.explain.lime import Method, Neighbourhood
from xtriage.explain.near_miss import NearMiss, near_miss
from xtriage.explain.reasons import reasons_of
from xtriage.explain.shap import shap_values
from xtriage.flows.identity import identity_frame
from xtriage.flows.packet_line import PacketLine
from xtriage.home import Evidence
from xtriage.model.model import Model
from xtriage.model.store import load_model
from xtriage.registry import ANOMALY_DETECTORS
from xtriage.reports.matched import finding_sentences, match_sentence
from xtriage.results.scan import SCORED_BASES, Basis, CitedEvent, Finding, Mark, Reason
from xtriage.wording import counted

SAMPLED_FLOWS = 200


class Opinion(msgspec.Struct):
    model: str
    verdict: Literal["attack", "normal"]
    family: str | None
    score: float


class WholeFinding(msgspec.Struct):
    """A finding's flagged flows, or an even sample of them, taken together."""

    sampled: int
    flagged: int
    """How many of the sample the explaining model calls attacks."""
    scores: tuple[float, float]
    """The lowest and the highest."""
    shap: local.ShapPart
    """Means over the sample. Each value is the sample's middle one, and `shown` is their range."""


class Explanation(msgspec.Struct, kw_only=True):
    """For a finding, all but `finding` and `whole_finding` is of its most typical flow."""

    schema: str = "xtriage.explain/1"
    case: str
    evidence: list[Evidence]
    flow: int
    conversation: str
    identity: dict[str, Any]
    """As in a row of `scan --format jsonl`, from start to community_id."""
    label: str | None
    """A flow table's own label for the row."""
    model: str
    verdict: Literal["attack", "normal"]
    family: str | None
    basis: Basis | None = None
    """Of the finding. For a rule, list or mark, `reasons` are what it matched; `score` and `shap` stay the model's."""
    is_match: bool = False
    """Whether it is so explained."""
    score: float
    threshold: float
    first_opinion: Opinion | None
    """That of the case's model, if another was asked for."""
    false_alarm_rate: float | None
    """For a data-set model that judged real traffic, the share of benign flows that it is known to flag there."""
    summary: str = ""
    """For a ticket."""
    reasons: list[Reason]
    events: list[CitedEvent] = []
    """Those that a rule or a list matched: the finding's first, or those of them that are in this flow."""
    near_miss: NearMiss | None = None
    """For a normal verdict."""
    finding: Finding | None
    """The one that the flow is in."""
    mark: Mark | None = None
    """The analyst's, on the flow or else on its finding."""
    whole_finding: WholeFinding | None = None
    shap: local.ShapPart
    lime: local_fits.LimePart | None = None
    """None, as are the next four, for a model that holds no summaries of training data."""
    lemna: local_fits.LemnaPart | None = None
    """Only if it was asked for."""
    agreement: local_fits.Agreement | None = None
    path: list[local.Step] | None = None
    counterfactual: local.Counterfactual | None = None
    packets: list[PacketLine] | None = None


def explain_in(
    stored: Case,
    flow: int | None,
    finding: int | None = None,
    model: str | Path | None = None,
    packets: int = 0,
    lime: Method = "local",
    lemna: bool = False,
) -> Explanation:
    if (flow is None) == (finding is None):
        raise InputError(f"give either --flow or --finding; {_choices(stored)}")
    if packets:
        stored.require_packets()
    if model in ANOMALY_DETECTORS and stored.manifest.model != model:
        raise InputError(f"{model} learns from a capture; first run: xtriage scan EVIDENCE --model {model}")
    asked, marks = None if finding is None else stored.finding(finding), read_marks(stored)
    flow = (asked.example_flow if asked else flow) or 0
    row = stored.row_of(flow)
    judge = stored.model if model in (None, *ANOMALY_DETECTORS) else load_model(str(model))
    sample = _sample(stored, finding) if finding else np.empty(0, np.int64)
    rows = np.union1d(sample, [row]) if finding else np.array([row])
    matrix = matrix_at(stored, judge, rows)

    result = _of_flow(stored, judge, row, matrix[rows.searchsorted(row)], lime, lemna)
    result.finding = asked or result.finding
    if result.finding:
        result.finding.mark = marks.of_findings.get(result.finding.id)
    result.mark = marks.on(flow, result.finding.id if result.finding else None)
    if finding:
        result.whole_finding = _of_sample(judge, matrix[rows.searchsorted(sample)])
    result.summary = _finding_summary(result) if finding else _flow_summary(result)
    if result.finding and not result.first_opinion:
        _add_match(result, result.finding, is_whole=bool(asked))
    if packets:
        from xtriage.flows.packet_listing import packet_lines

        result.packets = packet_lines(stored.packets([flow]), min(packets, result.identity["packets"]))
    return result


def _add_match(result: Explanation, finding: Finding, is_whole: bool) -> None:
    """The case's verdict may not be the model's. A mark changes no verdict, so one flow of it is explained as ever."""
    result.basis, result.events = (
        finding.basis,
        [each for each in finding.events if is_whole or each.flow == result.flow],
    )
    if finding.basis in SCORED_BASES or (finding.basis == "analyst" and not is_whole):
        return
    opinion = f"Model {result.model} alone calls flow {result.flow} {'an attack' if result.family else 'normal'}"
    told = (
        f"{finding_sentences(finding)} {match_sentence(finding, 'it')}"
        if is_whole
        else match_sentence(finding, f"flow {result.flow} ({result.conversation})")
    )
    result.summary = f"{told} {opinion}, with a score of {result.score:.2f}."
    if finding.basis != "analyst":
        result.verdict, result.family = "attack", finding.family
    # Nothing that the model reads would change what was matched.
    result.reasons, result.near_miss, result.counterfactual, result.is_match = finding.reasons, None, None, True


def _of_flow(case: Case, model: Model, row: int, numbers: np.ndarray, lime: Method, lemna: bool) -> Explanation:
    table, stored = case.table(slice(row, row + 1)), case.read(VERDICTS, slice(row, row + 1)).row(0, named=True)
    card, identity = model.card, identity_frame(table).row(0, named=True)
    verdicts, shap = model.score(numbers[None]), shap_values(model, numbers[None])
    is_attack = bool(verdicts.attack[0])
    first = Opinion(case.manifest.model, "attack" if stored["family"] else "normal", stored["family"], stored["score"])
    result = Explanation(
        case=case.name,
        evidence=case.manifest.evidence,
        flow=identity.pop("flow"),
        conversation=conversations_at(case, [row])[0],
        identity=identity,
        label=table.frame["label"][0] if "label" in table.frame else None,
        model=card.name,
        verdict="attack" if is_attack else "normal",
        family=card.classes[verdicts.family[0]] if is_attack else None,
        score=float(verdicts.score[0]),
        threshold=card.threshold,
        first_opinion=None if model is case.model else first,
        false_alarm_rate=card.false_alarm_rate if card.dataset and table.kind == "capture" else None,
        reasons=reasons_of(model, numbers[None], shap.values, is_attack)[0],
        finding=case.finding(stored["finding"]) if stored["finding"] else None,
        shap=local.shap_part(model, numbers[None], shap),
    )
    if not is_attack:
        result.near_miss = near_miss(model, numbers, shap.values[0])
    if has_distribution(model):
        result.lime = local_fits.lime_part(model, numbers, lime)
        result.lemna = local_fits.lemna_part(model, numbers) if lemna else None
        result.agreement = local_fits.agreement(result.shap, result.lime)
    if Neighbourhood.is_in(model):
        result.path = local.decision_path(model, numbers)
        result.counterfactual = local.counterfactual(model, numbers)
    return result


def _of_sample(model: Model, matrix: np.ndarray) -> WholeFinding:
    verdicts = model.score(matrix)
    scores = float(verdicts.score.min()), float(verdicts.score.max())
    shap = local.shap_part(model, matrix, shap_values(model, matrix))
    return WholeFinding(len(matrix), int(verdicts.attack.sum()), scores, shap)


def _choices(case: Case) -> str:
    summary = case.summary
    example = f", such as --flow {summary.top_flows[0].flow}" if summary.top_flows else ""
    flows, findings = counted(summary.totals.flows, "flow"), counted(len(summary.findings), "finding")
    return f"case {case.name} has {flows}{example}, and {findings}"


def _sample(case: Case, finding: int) -> np.ndarray:
    rows = case.read(VERDICTS).select(is_in_findings([finding])).to_series().arg_true().to_numpy().astype(np.int64)
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), SAMPLED_FLOWS)).astype(int)]


def _flow_summary(result: Explanation) -> str:
    when = (
        f" at {start[:10]} {start[11:19]}{' UTC' * start.endswith('Z')}" if (start := result.identity["start"]) else ""
    )
    between = f" ({result.conversation})" if result.identity["src_ip"] else ""
    named = f" ({result.family})" if result.family != "attack" else ""
    verdict = f"an attack{named}" if result.verdict == "attack" else "normal"
    text = (
        f"Model {result.model} calls flow {result.flow}{between}{when} {verdict}, with a score of {result.score:.2f}."
    )
    if miss := result.near_miss:
        if miss.toward:
            nearest = f"It came nearest to {miss.nearest}" if miss.nearest else "Nearest to an attack"
            text += f" {nearest}: {'; '.join(reason.text for reason in miss.toward)}."
        if miss.lacking:
            text += f" What was lacking: {'; '.join(reason.text for reason in miss.lacking)}."
        return text
    return text + _chief(result.reasons)


def _finding_summary(result: Explanation) -> str:
    finding, whole = result.finding, result.whole_finding
    assert finding and whole
    text = finding_sentences(finding)
    if result.first_opinion:
        return f"{text} Model {result.model} flags {whole.flagged:,} of the {whole.sampled:,} that it was shown."
    return text + _chief(result.reasons)


def _chief(reasons: list[Reason]) -> str:
    return f" Chief reason{'s' * (len(reasons) > 1)}: {'; '.join(each.text for each in reasons)}." if reasons else ""
