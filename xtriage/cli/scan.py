from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from xtriage.cli.options import Evidence, ModelName, RowsFormat
from xtriage.cli.status import Status

FailOn = Annotated[
    Literal["low", "medium", "high"] | None,
    typer.Option(help="Exit with 1 if a finding is this severe, or with 4 if some evidence could not be read."),
]


def command(
    evidence: Evidence,
    model: ModelName = None,
    form: RowsFormat = "table",
    fail_on: FailOn = None,
    baseline: Annotated[
        list[Path] | None, typer.Option(help="A clean capture for --model kitsune to learn from. May be repeated.")
    ] = None,
    case: Annotated[str | None, typer.Option(help="A name for the stored case.")] = None,
) -> None:
    """Say what happened in the evidence, and store it as a case.

    Example: xtriage scan incident.pcap --fail-on high
    """
    from xtriage import api
    from xtriage.render.data import print_json, write_rows
    from xtriage.render.status import say, showing_progress
    from xtriage.triage.summary import SEVERITIES

    with showing_progress():
        result = api.scan(evidence, model=model, baseline=baseline or (), case=case, gating=fail_on is not None)
    if form == "table":
        from xtriage.render.scan import print_scan

        print_scan(result)
    elif form == "json":
        print_json(result)
    else:
        for problem in result.coverage.problems:
            say(problem)
        write_rows(api.flow_rows(result.case, reasons_as_text=form == "csv"), form)
    if fail_on:
        if any(finding.severity in SEVERITIES[SEVERITIES.index(fail_on) :] for finding in result.findings):
            raise typer.Exit(Status.FINDING)
        if not result.coverage.complete:
            raise typer.Exit(Status.INCOMPLETE)
