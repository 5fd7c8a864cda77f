"""`xtriage cases`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xtriage.cli.command import Command, Group
from xtriage.cli.handover import Handover, IndicatorFile, StixFile, TimelineFile
from xtriage.cli.options import AllowFile, CaseName, DocumentFormat, Force, IntelFiles, Password, RowsFormat
from xtriage.cli.scan import FailOn, present, read_allowed
from xtriage.cli.status import Status

if TYPE_CHECKING:
    from xtriage.detectors.intel.lists import Intel

command = typer.Typer(cls=Group, rich_markup_mode=None)

Name = Annotated[str | None, typer.Argument(help="The case. Default: XTRIAGE_CASE, else the newest from this folder.")]


@command.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, form: RowsFormat = "table") -> None:
    """List, show, select, verify and remove stored cases.

    Example: xtriage cases show --host 10.0.0.0/24 --min-score 0.9
    """
    if context.invoked_subcommand is None:
        list_cases(form)
    elif form != "table":
        context.default_map = {context.invoked_subcommand: {"form": form}}


@command.command("list")
def list_cases(form: RowsFormat = "table") -> None:
    """List the stored cases, newest first, with their sizes.

    Example: xtriage cases list --format json
    """
    from xtriage import api
    from xtriage.render.cases import print_cases

    print_cases(api.cases(), form)


@command.command(cls=Command)
def show(
    name: Name = None,
    case: CaseName = None,
    host: Annotated[list[str] | None, typer.Option(help="An address or CIDR network. May be repeated.")] = None,
    port: Annotated[list[int] | None, typer.Option(min=0, max=65535, help="A port. May be repeated.")] = None,
    since: Annotated[str | None, typer.Option(help="A time in UTC: 09:46, or 2026-03-02T09:46:05.")] = None,
    until: Annotated[str | None, typer.Option(help="A time, as for --since.")] = None,
    family: Annotated[list[str] | None, typer.Option(help="Such as scan, c2 or normal. May be repeated.")] = None,
    min_score: Annotated[float | None, typer.Option(min=0, max=1, help="The lowest score to keep.")] = None,
    allow: AllowFile = None,
    intel: IntelFiles = None,
    password: Password = None,
    fail_on: FailOn = None,
    indicators: IndicatorFile = None,
    stix: StixFile = None,
    timeline: TimelineFile = None,
    force: Force = False,
    form: RowsFormat = "table",
) -> None:
    """Show a stored case again, whole or narrowed, without a new scan.

    Example: xtriage cases show --host 10.0.0.5 --port 22 --since 09:20 --format csv
    """
    from xtriage import api
    from xtriage.render.status import showing_progress

    handover = Handover(indicators, stix, timeline, force, [*(intel or ()), allow])
    with showing_progress():
        allow_list, lists = read_allowed(allow), _read_intel(intel)
        result = api.show_case(
            name or case,
            hosts=host or (),
            ports=port or (),
            since=since,
            until=until,
            families=family or (),
            min_score=min_score,
            allow=allow_list,
            intel=lists or (),
            password=password,
        )
    handover.write(result)
    present(result, form, fail_on, allow_list, intel=lists or (), password=password)


def _read_intel(paths: list[Path] | None) -> Intel | None:
    if not paths:
        return None
    from xtriage.detectors.intel.lists import Intel

    return Intel.read(paths)


@command.command()
def select(name: Annotated[str, typer.Argument(help="The case.")], form: DocumentFormat = "table") -> None:
    """Make a case the one that commands use, until the next scan.

    Example: xtriage cases select ticket-4711
    """
    from xtriage import api
    from xtriage.render.cases import print_acted_on
    from xtriage.render.status import showing_progress

    with showing_progress():
        result = api.select_case(name)
    print_acted_on(result, "Selected", form)


@command.command()
def verify(name: Name = None, case: CaseName = None, form: DocumentFormat = "table") -> None:
    """Hash a case's evidence again, and check the case itself. Exits with 2 if anything differs.

    Example: xtriage cases verify ticket-4711
    """
    from xtriage import api
    from xtriage.render.cases import print_verification
    from xtriage.render.data import print_json
    from xtriage.render.status import showing_progress

    with showing_progress():
        result = api.verify_case(name or case)
    (print_json if form == "json" else print_verification)(result)
    if not result.intact:
        raise typer.Exit(Status.BAD_INPUT)


@command.command()
def remove(
    names: Annotated[list[str], typer.Argument(help="The cases.")],
    force: Annotated[bool, typer.Option("--force", help="Remove a case even if it has marks.")] = False,
    form: DocumentFormat = "table",
) -> None:
    """Delete cases. The evidence is not touched.

    Example: xtriage cases remove ticket-4711
    """
    from xtriage import api
    from xtriage.render.cases import print_acted_on

    print_acted_on(api.remove_cases(names, force=force), "Removed", form)
