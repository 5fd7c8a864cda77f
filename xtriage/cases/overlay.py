"""A stored case with the findings that the analyst's marks and indicator lists add. The case never changes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from xtriage.cases.case import FLOWS, VERDICTS, Case
from xtriage.cases.file_hashes import CarriedFiles
from xtriage.cases.marks import read_marks
from xtriage.results.intel import IntelUse
from xtriage.results.scan import Mark, Summary

if TYPE_CHECKING:
    from xtriage.detectors.detector import Detection
    from xtriage.detectors.intel.lists import Intel
    from xtriage.flows.table import FlowTable

UNNAMED_FAMILY = "attack"


@dataclass(kw_only=True)
class _Overlaid(Case):
    told: Summary
    verdicts: pl.DataFrame
    lists: list[IntelUse]

    @property
    def summary(self) -> Summary:
        return self.told

    @property
    def intel(self) -> list[IntelUse]:
        return self.lists

    def read(self, part: str, rows: slice | None = None, columns: list[str] | None = None) -> pl.DataFrame:
        if part != VERDICTS:
            return super().read(part, rows, columns)
        return self.verdicts[rows or slice(None)].select(columns or pl.all())


def overlaid(case: Case, intel: Intel | None = None) -> Case:
    """The marks' findings are numbered after the scan's, and the lists' after those."""
    if isinstance(case, _Overlaid):
        return case
    marked = _marked_attacks(case)
    if not marked and not intel:
        return case
    from xtriage.detectors.detector import Detection, Match

    table, files = case.table(events=True), CarriedFiles(case.sources)
    result = _Overlaid(case.folder, case.password, told=case.summary, verdicts=case.read(VERDICTS), lists=case.intel)
    if marked:
        detections = [
            Detection(
                "analyst",
                mark.family or UNNAMED_FAMILY,
                rows,
                match=Match(f"marked by {mark.analyst}", mark.note or f"marked as an attack by {mark.analyst}"),
            )
            for mark, rows in marked
        ]
        _add(result, table, detections, files)
    if intel:
        from xtriage.detectors.intel.matching import IntelDetector

        _add(result, table, IntelDetector(intel, files.hashes).detect(table).detections, files)
        result.lists = [*result.lists, *intel.uses]
    return result


def _marked_attacks(case: Case) -> list[tuple[Mark, np.ndarray]]:
    """Each mark with its rows. A mark that only confirms the finding which a flow is in makes no second one."""
    marks = read_marks(case)
    attacks = [mark for mark in marks.listed() if mark.verdict == "attack" and mark.flows]
    if not attacks:
        return []
    numbers, verdicts = case.read(FLOWS, columns=["flow"]).to_series(), case.read(VERDICTS)
    dismissed = [number for number, mark in marks.of_findings.items() if mark.verdict == "normal"]
    found = []
    for mark in attacks:
        rows = numbers.search_sorted(pl.Series(sorted(mark.flows), dtype=pl.UInt32))
        is_new = pl.col("finding").is_null() | pl.col("finding").is_in(dismissed)
        is_new |= pl.col("family").cast(pl.String) != mark.family if mark.family else False
        if len(rows := rows.filter(verdicts[rows].select(is_new).to_series())):
            found.append((mark, rows.to_numpy().astype(np.int64)))
    return found


def _add(case: _Overlaid, table: FlowTable, detections: list[Detection], files: CarriedFiles) -> None:
    """A flow keeps a finding that it has. A list flags a flow, but a mark changes no verdict."""
    from xtriage.incidents.added import add_findings
    from xtriage.incidents.doubt import worth_a_look

    if not detections:
        return
    basis = detections[0].basis
    summary, numbers = add_findings(case.told, table, detections)
    files.add_hashes(summary.findings[len(case.told.findings) :], table)
    added, finding = pl.lit(pl.Series(numbers).replace(0, None)), pl.col("finding")
    family = pl.col("family").cast(pl.String)
    is_first = added.is_not_null() & (finding.is_null() | (family.is_null() & (basis != "analyst")))
    other = pl.when(is_first).then(finding).otherwise(added)
    case.verdicts = case.verdicts.with_columns(
        family=pl.when(is_first & (basis != "analyst")).then(pl.lit(detections[0].family)).otherwise(family),
        basis=pl.when(is_first).then(pl.lit(basis)).otherwise(pl.col("basis").cast(pl.String)),
        finding=pl.when(is_first).then(added).otherwise(finding),
        also_in=pl.when(other.is_null())
        .then("also_in")
        .otherwise(pl.concat_list(pl.col("also_in").fill_null([]), other)),
    )
    if basis != "analyst":  # as a scan with this list would have it
        is_attack = case.verdicts["family"].is_not_null().to_numpy()
        review = worth_a_look(table, case.verdicts["score"].to_numpy(), is_attack, summary.findings)
        case.verdicts = case.verdicts.with_columns(review=review)
    counts = {"attack": case.verdicts["family"].count(), "review": int(case.verdicts["review"].sum())}
    summary.totals = msgspec.structs.replace(summary.totals, **counts)
    summary.families = list(dict.fromkeys([*summary.families, *(each.family for each in detections)]))
    flagged = set(table.frame["flow"].filter(numbers > 0)) if basis != "analyst" else set()
    summary.top_flows = [each for each in summary.top_flows if each.family or each.flow not in flagged]
    case.told = summary
