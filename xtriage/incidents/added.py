"""Findings that are added to a stored scan: an analyst's marks, and the matches of an indicator list."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import msgspec
import numpy as np

from xtriage.detectors.detector import Detection
from xtriage.flows.context import can_have_context
from xtriage.flows.table import FlowTable
from xtriage.flows.traffic import Traffic
from xtriage.incidents.findings import findings_of, numbers_of, spare_victims
from xtriage.incidents.linking import link
from xtriage.incidents.parties import parties_of
from xtriage.results.scan import Summary

Told = TypeVar("Told", bound=Summary)


def add_findings(summary: Told, table: FlowTable, detections: Sequence[Detection]) -> tuple[Told, np.ndarray]:
    """A copy with their findings, numbered after its own; and each row's added finding (0 if none)."""
    traffic = Traffic(table) if can_have_context(table.frame.columns) else None
    found = findings_of(table, traffic, detections, max((each.id for each in summary.findings), default=0) + 1)
    findings = [*map(msgspec.structs.replace, summary.findings), *(finding for finding, _ in found)]
    spare_victims(findings)
    numbers, hosts = numbers_of(found, len(table.frame)), parties_of(traffic, findings) if traffic else []
    in_findings = set(table.frame["flow"].filter(numbers > 0))
    leads = [lead for lead in summary.leads if lead.flow not in in_findings]
    changes: dict[str, object] = {
        "findings": findings,
        "hosts": hosts,
        "incidents": link(findings, hosts),
        "leads": leads,
    }
    changes["facts"] = [fact for fact in summary.facts if fact.flow not in in_findings]
    return msgspec.structs.replace(summary, **changes), numbers
