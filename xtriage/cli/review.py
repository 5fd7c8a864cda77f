"""`xtriage review`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from xtriage.cli.labelled import LabelsFile
from xtriage.cli.options import AllowFile, CaseName, RowsFormat
from xtriage.errors import InputError

GROUPS_STEPPED = 200


def command(
    labels: LabelsFile = None,
    top: Annotated[
        int | None, typer.Option(help="Queue exactly this many flows. Default: the doubtful ones, up to 100.", min=0)
    ] = None,
    groups: Annotated[int | None, typer.Option(help="How many groups to show. Default: 10.", min=1)] = None,
    attacks: Annotated[bool, typer.Option("--attacks", help="Rank the attack verdicts, for false alarms.")] = False,
    interactive: Annotated[bool, typer.Option("--interactive", "-i", help="Step through and mark by key.")] = False,
    allow: AllowFile = None,
    case: CaseName = None,
    form: RowsFormat = "table",
) -> None:
    """Find what the model missed: rank its doubtful verdicts or, given labels, explain its errors.

    Example: xtriage review --labels eve.json
    """
    if interactive and (form != "table" or not (sys.stdin.isatty() and sys.stdout.isatty())):
        raise InputError("--interactive needs a terminal, and no --format; in a script, use xtriage mark")
    from xtriage import api
    from xtriage.render.data import print_json, write_rows
    from xtriage.render.review import ERRORS_SHOWN, print_review, review_rows
    from xtriage.render.status import showing_progress
    from xtriage.reports.review import DEFAULT_GROUPS

    groups = groups or (GROUPS_STEPPED if interactive else DEFAULT_GROUPS)
    errors = ERRORS_SHOWN if form == "table" else None
    with showing_progress():
        result = api.review(
            case=case, labels=labels, top=top, groups=groups, attacks=attacks, allow=allow, errors=errors
        )
    if interactive and result.groups:
        from xtriage.cli.stepping import step_through

        result.groups = [group for group in result.groups if group.doubtful or group.id <= DEFAULT_GROUPS]
        step_through(result)
    elif form == "table":
        print_review(result)
    elif form == "json":
        print_json(result)
    else:
        write_rows([review_rows(result, why_as_text=form == "csv")], form)
