from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from xtriage.cli.options import Evidence, ModelName, RowsFormat
from xtriage.cli.status import Status

if TYPE_CHECKING:
    from xtriage.api.scanning import ScanResult
    from xtriage.cases.allowing import AllowList
    from xtriage.triage.summary import Severity

AllowFile = Annotated[
    Path | None,
    typer.Option("--allow", help="Hide known scanners and monitors: a CSV of address or CIDR, port, family, reason."),
]
FailOn = Annotated[
    Literal["low", "medium", "high"] | None,
    typer.Option(help="Exit with 1 if a finding is this severe, or with 4 if some evidence could not be read."),
]


def command(
    evidence: Evidence,
    model: ModelName = None,
    form: RowsFormat = "table",
    fail_on: FailOn = None,
    allow: AllowFile = None,
    baseline: Annotated[
        list[Path] | None, typer.Option(help="A clean capture for --model kitsune to learn from. May be repeated.")
    ] = None,
    case: Annotated[str | None, typer.Option(help="A name for the stored case.")] = None,
) -> None:
    """Say what happened in the evidence, and store it as a case.

    Example: xtriage scan incident.pcap --fail-on high
    """
    from xtriage import api
    from xtriage.render.status import showing_progress

    with showing_progress():
        allow_list = read_allowed(allow)
        gating = fail_on is not None
        result = api.scan(evidence, model=model, baseline=baseline or (), case=case, gating=gating, allow=allow_list)
    present(result, form, fail_on, allow_list)


def read_allowed(path: Path | None) -> AllowList | None:
    if path is None:
        return None
    from xtriage.cases.allowing import AllowList

    return AllowList.read(path)


def present(result: ScanResult, form: str, fail_on: Severity | None, allow_list: AllowList | None) -> None:
    """Write a new or stored result, which `allow_list` has been applied to, and end as --fail-on says."""
    from xtriage import api
    from xtriage.render.data import print_json, write_rows
    from xtriage.render.status import say
    from xtriage.triage.summary import SEVERITIES

    if form == "table":
        from xtriage.render.scan import print_scan

        print_scan(result)
    elif form == "json":
        print_json(result)
    else:
        for problem in result.coverage.problems:
            say(problem)
        if result.allowed:
            from xtriage.render.marks import allowed_text

            say(allowed_text(result.allowed))
        write_rows(api.flow_rows(result.case, reasons_as_text=form == "csv", allow=allow_list), form)
    if fail_on:
        if any(finding.severity in SEVERITIES[SEVERITIES.index(fail_on) :] for finding in result.findings):
            raise typer.Exit(Status.FINDING)
        if not result.coverage.complete:
            raise typer.Exit(Status.INCOMPLETE)
