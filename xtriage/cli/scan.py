from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from xtriage.cli.handover import Handover, IndicatorFile, StixFile, TimelineFile
from xtriage.cli.options import (
    AllowFile,
    Columns,
    Evidence,
    Force,
    Home,
    IntelFiles,
    ModelName,
    Password,
    RowsFormat,
    Timezone,
    reading,
)
from xtriage.cli.status import Status
from xtriage.errors import InputError
from xtriage.registry import ANOMALY_DETECTORS
from xtriage.wording import listing

if TYPE_CHECKING:
    from xtriage.cases.allowing import AllowList
    from xtriage.pipeline.each import EachResult
    from xtriage.results.scan import ScanResult, Severity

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
    intel: IntelFiles = None,
    baseline: Annotated[
        list[Path] | None,
        typer.Option(
            help="A clean capture of the same network. What differs from it becomes leads; with --model"
            f" {listing(list(ANOMALY_DETECTORS), conjunction='or')}, findings. May be repeated."
        ),
    ] = None,
    case: Annotated[str | None, typer.Option(help="A name for the stored case; with --each, a prefix.")] = None,
    indicators: IndicatorFile = None,
    stix: StixFile = None,
    timeline: TimelineFile = None,
    each: Annotated[bool, typer.Option("--each", help="Make a case of each file, and give one summary.")] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="With --each, files at once. Default: one a core.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="With --each, the address of a Dask cluster to use.")] = None,
    force: Force = False,
    home: Home = None,
    timezone: Timezone = None,
    column: Columns = None,
    password: Password = None,
) -> None:
    """Say what happened in the evidence, and store it as a case.

    Example: xtriage scan incident.pcap --fail-on high
    """
    from xtriage import api
    from xtriage.render.status import showing_progress

    if (jobs or scheduler) and not each:
        raise InputError(f"{'--jobs' if jobs else '--scheduler'}: is for scanning files apart; add --each")
    handover = Handover(indicators, stix, timeline, force, [*evidence, *(baseline or ()), *(intel or ()), allow])
    options: dict[str, Any] = {"model": model, "baseline": baseline or (), "case": case, "gating": bool(fail_on)}
    options |= {"intel": intel or (), **reading(home, timezone, column, password)}
    if each:
        with showing_progress():
            results = api.scan_each(evidence, allow=allow, jobs=jobs, scheduler=scheduler, **options)
        handover.write(*results.cases)
        _present_each(results, form, fail_on)
        return
    with showing_progress():
        allow_list = read_allowed(allow)
        result = api.scan(evidence, allow=allow_list, **options)
    handover.write(result)
    present(result, form, fail_on, allow_list)


def read_allowed(path: Path | None) -> AllowList | None:
    if path is None:
        return None
    from xtriage.cases.allowing import AllowList

    return AllowList.read(path)


def present(
    result: ScanResult, form: str, fail_on: Severity | None, allow_list: AllowList | None, **overlay: Any
) -> None:
    """Write a result, which `allow_list` and `overlay` have been applied to, and end as --fail-on says."""
    from xtriage import api
    from xtriage.render.data import print_json, write_rows
    from xtriage.render.status import say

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
        rows = api.flow_rows(
            result.case, reasons_as_text=form == "csv", allow=allow_list, selection=result.narrowed, **overlay
        )
        write_rows(rows, form)
    if fail_on:
        raise typer.Exit(_gate([result], fail_on))


def _present_each(results: EachResult, form: str, fail_on: Severity | None) -> None:
    from xtriage.render.each import print_each

    print_each(results, form)
    if fail_on and results.cases:
        raise typer.Exit(_gate(results.cases, fail_on) or (Status.INCOMPLETE if results.failures else Status.DONE))
    if results.failures:
        raise typer.Exit(Status.BAD_INPUT if all(each.bad_input for each in results.failures) else Status.FAILURE)


def _gate(results: list[ScanResult], fail_on: Severity) -> Status:
    from xtriage.results.scan import SEVERITIES

    grave = SEVERITIES[SEVERITIES.index(fail_on) :]
    if any(each.severity in grave and each.basis != "analyst" for result in results for each in result.findings):
        return Status.FINDING
    return Status.DONE if all(result.coverage.complete for result in results) else Status.INCOMPLETE
