"""A scan as a timeline, in the columns that Timesketch imports."""

from __future__ import annotations

from datetime import datetime, timedelta

import msgspec

from xtriage.errors import InputError
from xtriage.results.scan import EPOCH, Finding, ScanResult
from xtriage.wording import listing


class Step(msgspec.Struct, kw_only=True):
    message: str
    datetime: str
    """ISO 8601, with its offset."""
    timestamp: int
    """Microseconds since 1970."""
    timestamp_desc: str
    data_type: str
    case: str
    incident: int | None
    finding: int
    family: str
    basis: str
    severity: str
    outcome: str
    technique: str | None
    attackers: str
    affected: str
    flow: int | None
    urls: str
    """Whole, and apart by spaces. The message may shorten one."""


def steps_of(*results: ScanResult) -> list[Step]:
    """The start and end of each finding, and each event that it cites, in order of time."""
    steps = []
    for result in results:
        if result.coverage.first and not result.coverage.first.tzinfo:
            raise InputError(
                f"case {result.case}: a timeline needs a time zone, and its log names none; scan it with --timezone"
            )
        incident_of = {number: incident.id for incident in result.incidents for number in incident.findings}
        for finding in result.findings:
            if finding.first and finding.last and not finding.is_dismissed:
                told = "; ".join(filter(None, (finding.summary.replace("  ", ": ", 1), finding.detail)))
                moments = [(finding.first, "Start Time", "finding", told, finding.example_flow)]
                moments += [(finding.last, "End Time", "finding", told, finding.example_flow)] * (
                    finding.last > finding.first
                )
                moments += [
                    (each.time, "Event Time", each.kind, f"{each.kind}: {each.text}", each.flow)
                    for each in finding.events
                ]
                steps += [_step(result.case, incident_of.get(finding.id), finding, *each) for each in moments]
    return sorted(steps, key=lambda step: step.timestamp)


def _step(
    case: str,
    incident: int | None,
    finding: Finding,
    time: datetime,
    meaning: str,
    kind: str,
    text: str,
    flow: int | None,
) -> Step:
    return Step(
        message=text,
        datetime=time.isoformat(timespec="microseconds"),
        timestamp=(time - EPOCH) // timedelta(microseconds=1),
        timestamp_desc=meaning,
        data_type=f"xtriage:{kind}",
        case=case,
        incident=incident,
        finding=finding.id,
        family=finding.family,
        basis=finding.basis,
        severity=finding.severity,
        outcome=finding.outcome,
        technique=finding.technique,
        attackers=listing(finding.attackers),
        affected=listing(finding.affected),
        flow=flow,
        urls=" ".join(finding.urls),
    )
