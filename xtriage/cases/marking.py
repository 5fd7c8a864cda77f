"""`mark`: an analyst's verdict on flows or a finding, kept beside the model's."""

from __future__ import annotations

import getpass
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import get_args

import msgspec

from xtriage.cases.case import FLOWS, VERDICTS, Case, is_in_findings
from xtriage.cases.marks import append_mark
from xtriage.errors import InputError
from xtriage.families import FAMILIES
from xtriage.home import Evidence
from xtriage.results.scan import Mark, MarkVerdict

LONGEST_NOTE = 10_000


class Marking(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.mark/1"
    case: str
    evidence: list[Evidence]
    mark: Mark
    flows: int
    """How many it covers."""
    flagged: int
    """How many of those the scan called attacks."""


def mark_in(
    stored: Case,
    verdict: MarkVerdict,
    flows: Sequence[int],
    finding: int | None,
    family: str | None,
    note: str,
    analyst: str | None,
) -> Marking:
    if verdict not in get_args(MarkVerdict):
        raise InputError(f"{verdict}: a verdict is one of {', '.join(get_args(MarkVerdict))}")
    if bool(flows) == (finding is not None):
        raise InputError("give either --flow or --finding")
    if len(note) > LONGEST_NOTE:
        raise InputError(f"--note: the limit is {LONGEST_NOTE:,} characters")
    if family and verdict != "attack":
        raise InputError("--family goes only with the verdict attack")
    families = {name.lower(): name for name in (*stored.summary.families, *FAMILIES)}
    if family and family.lower() not in families:
        raise InputError(f"--family {family}: the families are {', '.join(families.values())}")
    if finding is not None and stored.finding(finding).basis == "analyst":
        # Its number may change with the marks that make it, so the mark goes on its flows.
        is_its = stored.read(VERDICTS).select(is_in_findings([finding])).to_series()
        finding, flows = None, stored.read(FLOWS, columns=["flow"]).to_series().filter(is_its).to_list()
    flows = sorted(set(flows))
    covered = len(flows) if finding is None else stored.finding(finding).flows
    flagged = _count_flagged(stored, flows) if flows else covered
    made = Mark(
        verdict=verdict,
        family=families[family.lower()] if family else None,
        note=_as_text(note),
        analyst=_as_text(analyst or _user()),
        time=datetime.now(UTC),
        finding=finding,
        flows=flows,
    )
    append_mark(stored, made)
    return Marking(case=stored.name, evidence=stored.manifest.evidence, mark=made, flows=covered, flagged=flagged)


def _count_flagged(case: Case, flows: list[int]) -> int:
    """Refuses a flow that the case does not have."""
    for flow in (flows[0], flows[-1]):
        case.row_of(flow)
    numbers = case.read(FLOWS, columns=["flow"]).to_series()
    is_marked = numbers.is_in(flows)
    if is_marked.sum() < len(flows):
        case.row_of(min(set(flows) - set(numbers.filter(is_marked))))
    return case.read(VERDICTS, columns=["family"]).to_series().filter(is_marked).count()


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have no name
        return "unknown"


def _as_text(text: str) -> str:
    """A command line may hold bytes that are not text, which JSON cannot."""
    return text.encode(errors="backslashreplace").decode()
