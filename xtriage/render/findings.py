"""Incidents and their steps on the terminal, and the words for a finding that the report uses too."""

from __future__ import annotations

import re

from rich.console import Console
from rich.text import Text

from xtriage.render.lines import print_wrapped
from xtriage.render.marks import MARK_STYLE, mark_text
from xtriage.results.scan import SCORED_BASES, SEVERITIES, Coverage, Finding, Incident, ScanResult
from xtriage.wording import counted, listing

MOST_FINDINGS, MOST_INDICATORS, MOST_REASONS = 25, 6, 2
SEVERITY_STYLES = {"high": "bold red", "medium": "yellow", "low": "cyan"}


def basis_text(finding: Finding) -> str:
    return f"{finding.basis} {finding.score:.2f}" if finding.basis in SCORED_BASES else finding.basis


def outcome_text(finding: Finding) -> str:
    outcome = "outcome unknown" if finding.outcome == "unknown" else finding.outcome
    return f"{outcome}: {finding.outcome_evidence}" if finding.outcome_evidence else ""


def reason_texts(finding: Finding) -> list[str]:
    """Less the one that its outcome already quotes."""
    return [reason.text for reason in finding.reasons if reason.text and reason.text != finding.outcome_evidence]


def coverage_notes(coverage: Coverage) -> list[str]:
    unparsed = [counted(count, f"{protocol} message") for protocol, count in coverage.unparsed.items()]
    notes = {
        "Left out": listing(coverage.left_out, 3),
        "Could not be parsed": listing(unparsed),
        "Cannot be seen in this log": ", ".join(coverage.out_of_sight),
    }
    return [f"{heading}: {text}" for heading, text in notes.items() if text]


def print_incidents(screen: Console, result: ScanResult) -> set[int]:
    """Gives the findings that were shown."""
    by_id = {finding.id: finding for finding in result.findings}
    # What an analyst marked normal is in no incident, and comes last.
    loose = by_id.keys() - {number for incident in result.incidents for number in incident.findings}
    is_alone = all(incident.background for incident in result.incidents)
    shown, folded = set[int](), 0
    for incident in result.incidents:
        room = MOST_FINDINGS - len(shown)
        if incident.background and not (is_alone and len(incident.findings) <= MOST_FINDINGS // 5):
            count = counted(len(incident.findings), "finding")
            print_wrapped(screen, f"Background, {incident.severity}: {incident.summary} ({count})", "dim")
            screen.print()
            folded += len(incident.findings)
        elif room:
            steps = [by_id[number] for number in incident.findings]
            gravest = {each.id for each in sorted(steps, key=lambda each: -SEVERITIES.index(each.severity))[:room]}
            _print_sentence(screen, incident)
            _print_steps(screen, result, [each for each in steps if each.id in gravest])
            shown |= gravest
    if rest := sorted(loose)[: MOST_FINDINGS - len(shown)]:
        _print_steps(screen, result, [by_id[number] for number in rest])
        shown.update(rest)
    if hidden := len(by_id) - len(shown) - folded:
        print_wrapped(screen, f"and {counted(hidden, 'more finding')}; --format json lists them all")
        screen.print()
    return shown


def _print_sentence(screen: Console, incident: Incident) -> None:
    lead = Text.assemble((f"Incident {incident.id}, ", "bold"), (incident.severity, SEVERITY_STYLES[incident.severity]))
    print_wrapped(screen, incident.summary, "bold", lead.append(": "))
    screen.print()


def _print_steps(screen: Console, result: ScanResult, steps: list[Finding]) -> None:
    first, last = result.coverage.first, result.coverage.last
    clock = "%H:%M:%S" if first and last and first.date() == last.date() else "%m-%d %H:%M"
    times = [f"{step.first:{clock}}" if step.first else "" for step in steps]
    numbers, when = max(2, *(len(str(step.id)) for step in steps)), max(4, *map(len, times))
    heading = f"{'#':>{numbers}}  {'When':{when}}  Severity  "
    screen.print(heading + "Finding", style="bold", soft_wrap=True)
    for step, time in zip(steps, times, strict=True):
        lead = Text(f"{step.id:>{numbers}}  {time:{when}}  ").append(
            f"{step.severity:10}", SEVERITY_STYLES[step.severity]
        )
        print_wrapped(screen, step.summary, "bold", lead, basis_text(step))
        for line in filter(None, _details(step)):
            print_wrapped(screen, line, lead=" " * len(heading))
        if step.mark:
            print_wrapped(screen, mark_text(step.mark), MARK_STYLE, " " * len(heading))
    screen.print()


def _has_victims(finding: Finding) -> bool:
    if len(finding.affected) < 2:
        return False
    from xtriage.families import family_named

    return not family_named(finding.family).is_probing


def _details(finding: Finding) -> list[str]:
    why = "; ".join(reason_texts(finding)[:MOST_REASONS])
    # A part of the list would read as all that is safe to block.
    adds_indicators = not set(finding.indicators) <= set(re.split(r"[\s,\[\]]|:\d+(?![\w:\]])", finding.summary))
    return [
        f"affected: {listing(finding.affected, MOST_INDICATORS)}" if _has_victims(finding) else "",
        finding.detail,
        why and f"why: {why}",
        outcome_text(finding),
        f"indicators: {listing(finding.indicators, MOST_INDICATORS)}" if adds_indicators else "",
    ]
