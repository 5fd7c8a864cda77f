"""Many scans as one summary: a line a file, the gravest first."""

from __future__ import annotations

from pathlib import PurePath

import msgspec
from rich.text import Text

from xtriage.pipeline.each import EachResult
from xtriage.render.data import print_json
from xtriage.render.evidence import coverage_warnings
from xtriage.render.findings import SEVERITY_STYLES
from xtriage.render.records import write_records
from xtriage.render.status import say
from xtriage.render.text import console, plain_table, print_next, safe
from xtriage.results.scan import SEVERITIES, ScanResult, Severity
from xtriage.wording import counted, listing

MOST_LINES, FINDINGS_A_LINE = 50, 3


class FileRow(msgspec.Struct):
    path: str
    case: str | None = None
    flows: int | None = None
    attack: int | None = None
    review: int | None = None
    findings: int | None = None
    severity: Severity | None = None
    summary: str | None = None
    """Of the gravest finding."""
    complete: bool = False
    error: str | None = None


def print_each(result: EachResult, form: str) -> None:
    if form == "table":
        _print_table(result)
    elif form == "json":
        print_json(result)
    else:
        failed = [FileRow(failure.path, error=failure.error) for failure in result.failures]
        write_records([*map(_row, result.cases), *failed], form, FileRow)
    if result.left_out:
        say(f"Left out: {listing(result.left_out, 3)}")
    for failure in result.failures:
        say(f"xtriage: {failure.path}: {failure.error}")


def _row(scan: ScanResult) -> FileRow:
    totals, gravest = scan.totals, scan.findings[0] if scan.findings else None
    counts = totals.flows, totals.attack, totals.review, len(scan.findings)
    severity, summary = (gravest.severity, gravest.summary) if gravest else (None, None)
    return FileRow(scan.evidence[0].path, scan.case, *counts, severity, summary, scan.coverage.complete)


def _print_table(result: EachResult) -> None:
    screen, scans = console(), result.cases
    flagged = sum(bool(scan.findings) for scan in scans)
    counts = [f"{flagged:,} with findings", f"{len(scans) - flagged:,} with nothing found"]
    counts += [f"{len(result.failures):,} not scanned"] * bool(result.failures)
    screen.print(Text.assemble((counted(len(scans) + len(result.failures), "file"), "bold"), "   ", "   ".join(counts)))
    if not scans:
        return
    ranked = sorted(scans, key=lambda scan: -SEVERITIES.index(scan.findings[0].severity) if scan.findings else 1)
    table = plain_table("File and case", ">Flows", "Findings")
    for scan in ranked[:MOST_LINES]:
        names = Text.assemble(safe(PurePath(scan.evidence[0].path).name), "\n", (scan.case, "dim"))
        table.add_row(names, f"{scan.totals.flows:,}", _findings(scan))
    screen.print()
    screen.print(table)
    if len(ranked) > MOST_LINES:
        screen.print(f"and {counted(len(ranked) - MOST_LINES, 'more file')}; --format csv lists them all")
    screen.print()
    print_next(f"xtriage cases show --case {ranked[0].case}")


def _findings(scan: ScanResult) -> Text:
    lines = [
        Text.assemble((f"{finding.severity:7}", SEVERITY_STYLES[finding.severity]), safe(finding.summary))
        for finding in scan.findings[:FINDINGS_A_LINE]
    ] or [Text("nothing found", "dim")]
    if len(scan.findings) > FINDINGS_A_LINE:
        lines.append(Text(f"and {len(scan.findings) - FINDINGS_A_LINE:,} more"))
    if scan.allowed and scan.allowed.findings:
        lines.append(Text(f"the allow-list hid {scan.allowed.findings:,}", "yellow"))
    return Text("\n").join([*lines, *(Text(safe(warning), "yellow") for warning in coverage_warnings(scan)[:2])])
