"""The words for a case's evidence: its name, its span of time, how much was read, and the files made from it."""

from __future__ import annotations

from datetime import datetime
from pathlib import PurePath
from typing import TYPE_CHECKING

from xtriage.capture.files import STDIN
from xtriage.render.text import console, safe
from xtriage.wording import counted, listing

if TYPE_CHECKING:
    from xtriage.cases.extraction import Extraction
    from xtriage.home import Evidence
    from xtriage.results.scan import Coverage, Summary

FEW_FILES = 3
NO_ZONE = "(zone unknown; give --timezone)"


def evidence_name(evidence: list[Evidence]) -> str:
    """A file's name. Many files of one folder, such as Zeek's hourly logs, are better known by the folder's."""
    folders = {PurePath(each.path).parent for each in evidence}
    if len(evidence) > FEW_FILES and len(folders) == 1 and (folder := folders.pop().name):
        return f"{len(evidence):,} files in {folder}"
    return listing(["standard input" if each.path == STDIN else PurePath(each.path).name for each in evidence], 1)


def span_text(first: datetime, last: datetime) -> str:
    until = f"{last:%H:%M}" if first.date() == last.date() else f"{last:%Y-%m-%d %H:%M}"
    return f"{first:%Y-%m-%d %H:%M} to {until} {first.tzname() or NO_ZONE}"


def scored_share(coverage: Coverage) -> str:
    """In per cent, and never rounded up to 100."""
    return "100" if coverage.scored == 1 else f"{min(coverage.scored * 100, 99.9):.1f}"


def coverage_warnings(result: Summary) -> list[str]:
    warnings = list(result.coverage.problems)
    if result.coverage.one_sided:
        warnings.append("One-sided: the evidence holds only one direction of its conversations.")
    if result.false_alarm_rate is not None:
        warnings.append(
            f"{result.model} is a data-set model: it flags {result.false_alarm_rate * 100:.1f} % of benign flows"
            " in real captures."
        )
    return warnings


def print_written(path: str, content: str, case: str, evidence: list[Evidence]) -> None:
    console().print(safe(f"Wrote {path}: {content}, from case {case} of {evidence_name(evidence)}"), soft_wrap=True)


def print_extraction(result: Extraction) -> None:
    content = f"{counted(result.packets, 'packet')} of {counted(result.flows, 'flow')}"
    print_written(result.path, content, result.case, result.evidence)


def print_source(case: str, evidence: list[Evidence]) -> None:
    console().print("\n" + safe(f"Case {case} of {evidence_name(evidence)}"), style="dim")
