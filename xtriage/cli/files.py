"""`xtriage files`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from xtriage.cli.options import CaseName, MovedEvidence, Password, RowsFormat


def command(
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each file into this folder, named by its SHA-256.")
    ] = None,
    flow: Annotated[list[int] | None, typer.Option(help="Only this flow's. May be repeated.")] = None,
    finding: Annotated[list[int] | None, typer.Option(help="Only this finding's. May be repeated.")] = None,
    match: Annotated[
        str | None, typer.Option(help="Only those with this text in their name, place, type, hash or hosts.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="The most to list in a table. Other formats list all.")] = 30,
    case: CaseName = None,
    evidence: MovedEvidence = None,
    form: RowsFormat = "table",
    password: Password = None,
) -> None:
    """List the files that HTTP, SMB, FTP, mail and TFTP transferred, with their true types and hashes.

    Example: xtriage files --match program --save extracted
    """
    from xtriage import api
    from xtriage.render.status import showing_progress

    with showing_progress():
        result = api.files(
            case=case,
            flows=flow or (),
            findings=finding or (),
            match=match,
            save=save,
            evidence=evidence or (),
            password=password,
        )
    from xtriage.render.files import print_files  # late, so that the hashing starts early

    print_files(result, form, top)
