"""`cases show`: a stored scan again, whole or narrowed."""

from __future__ import annotations

from datetime import UTC
from typing import TYPE_CHECKING, Literal

import msgspec
import polars as pl

from xtriage.cases.case import FLOWS, VERDICTS, Case, findings_of_rows, packets_in
from xtriage.cases.marks import read_marks
from xtriage.cases.naming import conversations_at
from xtriage.cases.selection import holds, matches
from xtriage.results.scan import SCORED_BASES, Finding, Narrowing, ScanResult, Selection, TopFlow, Totals

if TYPE_CHECKING:
    from xtriage.cases.allowing import AllowList

TOP_FLOWS = 10


def scan_result(stored: Case, allow: AllowList | None = None) -> ScanResult:
    """What `scan` said, with the marks and an allow-list laid over it."""
    result = ScanResult(case=stored.name, evidence=stored.manifest.evidence, **msgspec.structs.asdict(stored.summary))
    result.intel, marks = stored.intel, read_marks(stored)
    finding_of = _findings_of_top_flows(stored) if marks or allow else {}
    if marks:
        result.marks = marks.listed()
        for finding in result.findings:
            finding.mark = marks.of_findings.get(finding.id)
        for flow in result.top_flows:
            flow.mark = marks.on(flow.flow, finding_of[flow.flow])
    if allow:
        allowance = allow.over(stored)
        result.findings, result.allowed = allowance.findings, allowance.hidden
        result.totals = msgspec.structs.replace(result.totals, review=result.totals.review - allowance.hidden.review)
        shown = {None, *(finding.id for finding in result.findings)}
        result.top_flows = [flow for flow in result.top_flows if finding_of[flow.flow] in shown]
        result.leads = [
            lead for lead in result.leads if allowance.verdicts["allowed"][stored.row_of(lead.flow)] is None
        ]
    if marks or allow or not result.incidents:
        _link(result)
    return result


def _link(result: ScanResult) -> None:
    from xtriage.incidents.linking import link  # an unchanged case is shown without it

    result.incidents = link(result.findings, result.hosts)


def _findings_of_top_flows(case: Case) -> dict[int, int | None]:
    flows = [flow.flow for flow in case.summary.top_flows]
    rows = case.read(FLOWS, columns=["flow"]).to_series().search_sorted(pl.Series(flows, dtype=pl.UInt32))
    return dict(zip(flows, case.read(VERDICTS, columns=["finding"]).to_series().gather(rows), strict=True))


def narrowed(stored: Case, selection: Selection, allow_list: AllowList | None) -> ScanResult:
    whole = scan_result(stored, allow_list)
    if selection == Selection():
        return whole
    core = stored.core()
    if allow_list:
        core = core.with_columns(allow_list.over(stored).verdicts)
    flows = core.with_row_index("row").filter(matches(stored, selection))
    findings = {*findings_of_rows(flows).unique(), *_without_flows(whole, selection)}
    packets = None if whole.totals.packets is None else packets_in(flows)
    result = msgspec.structs.replace(whole)
    result.narrowed = Narrowing(
        **msgspec.structs.asdict(selection), of_flows=len(core), of_findings=len(whole.findings)
    )
    result.totals = Totals(packets, len(flows), flows["family"].count(), int(flows["review"].sum()), {})
    result.findings = [finding for finding in whole.findings if finding.id in findings]
    _link(result)
    result.leads = [lead for lead in whole.leads if lead.flow in flows["flow"]]
    result.facts = [fact for fact in whole.facts if fact.flow in flows["flow"]]
    result.marks = [
        mark
        for mark in whole.marks
        if (mark.finding in findings if mark.finding else flows["flow"].is_in(mark.flows).any())
    ]
    result.top_flows = _top_flows(stored, flows.filter(pl.col("allowed").is_null()) if allow_list else flows)
    result.narrowed = stored.zoned(result.narrowed)
    return result


def _without_flows(scan: ScanResult, selection: Selection) -> list[int]:
    """The selected findings that rest on events alone. They have no port, and a score of 1."""

    def is_selected(finding: Finding) -> bool:
        addresses = pl.Series([*finding.attackers, *finding.affected, *finding.relays], dtype=pl.String)
        first, last = (each and each.replace(tzinfo=UTC) for each in (finding.first, finding.last))
        return (
            (not selection.hosts or any(holds(addresses, host) for host in selection.hosts))
            and (not selection.families or finding.family.lower() in map(str.lower, selection.families))
            and not (selection.since and last and last < selection.since)
            and not (selection.until and first and first > selection.until)
        )

    return [each.id for each in scan.findings if not each.flows and not selection.ports and is_selected(each)]


def _top_flows(case: Case, flows: pl.DataFrame) -> list[TopFlow]:
    """The highest score of each finding, then the highest of all the rest."""
    from xtriage.explain.reasons import reasons_of
    from xtriage.explain.shap import shap_values

    flows = flows.filter(pl.col("family").is_null() | pl.col("basis").cast(pl.String).is_in(SCORED_BASES))
    in_order = flows.select("row", "flow", "score", "family", "review", "finding").sort(
        "score", descending=True, maintain_order=True
    )
    leaders = in_order.drop_nulls("finding").unique("finding", keep="first").sort("finding")
    chosen = pl.concat(
        [leaders[:TOP_FLOWS], in_order.filter(pl.col("finding").is_null())[:TOP_FLOWS], in_order[:TOP_FLOWS]]
    )
    marks, top_flows = read_marks(case), []
    chosen = chosen.unique(maintain_order=True)[:TOP_FLOWS]
    talks = conversations_at(case, chosen["row"].to_list())
    for (row, flow, score, family, review, finding), talk in zip(chosen.rows(), talks, strict=True):
        table = case.table(slice(row, row + 1))
        matrix = case.model.matrix(table)
        reasons = reasons_of(case.model, matrix, shap_values(case.model, matrix).values, bool(family or review))[0]
        verdict: Literal["attack", "normal"] = "attack" if family else "normal"
        top_flows.append(TopFlow(flow, talk, verdict, family, round(score, 6), reasons, marks.on(flow, finding)))
    return top_flows
