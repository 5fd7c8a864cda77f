"""`xtriage report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from xtriage.cli.options import AllowFile, CaseName, DocumentFormat, Force, IntelFiles, Password
from xtriage.errors import InputError


def command(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The HTML file to write.")] = None,
    case: CaseName = None,
    allow: AllowFile = None,
    intel: IntelFiles = None,
    password: Password = None,
    form: DocumentFormat = "table",
    force: Force = False,
) -> None:
    """Write a case as one web page that loads nothing from outside, to send on or to print.

    Example: xtriage report -o incident.html
    """
    from xtriage import api
    from xtriage.output import check_output
    from xtriage.render.data import print_json
    from xtriage.render.evidence import print_written
    from xtriage.render.report import write_report
    from xtriage.render.status import showing_progress
    from xtriage.wording import counted

    if output:
        check_output(output, filter(None, [allow, *(intel or ())]), force=force)
    elif form != "json":
        raise InputError("name the page to write with -o, such as -o incident.html")
    with showing_progress():
        result = api.report(case, allow=allow, intel=intel or (), password=password)
    if output:
        write_report(result, output, force=force)
    if form == "json":
        print_json(result)
    else:
        content = f"a report of {counted(len(result.scan.findings), 'finding')}"
        print_written(str(output), content, result.case, result.evidence)
