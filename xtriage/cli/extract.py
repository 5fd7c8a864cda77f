"""`xtriage extract`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from xtriage.cli.options import CaseName, DocumentFormat, Force, MovedEvidence, Password


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .pcap or .pcapng file to write.")],
    flow: Annotated[list[int] | None, typer.Option(help="A flow's number. May be repeated.")] = None,
    finding: Annotated[list[int] | None, typer.Option(help="A finding's number. May be repeated.")] = None,
    case: CaseName = None,
    evidence: MovedEvidence = None,
    form: DocumentFormat = "table",
    force: Force = False,
    password: Password = None,
) -> None:
    """Write the packets of a flow or a finding as a capture of their own.

    Example: xtriage extract --finding 1 -o beacon.pcap
    """
    from xtriage import api
    from xtriage.render.status import showing_progress

    with showing_progress():
        result = api.extract(
            output,
            flows=flow or (),
            findings=finding or (),
            case=case,
            evidence=evidence or (),
            force=force,
            password=password,
        )
    from xtriage.render.data import print_json  # late, so that the hashing starts early
    from xtriage.render.evidence import print_extraction

    (print_json if form == "json" else print_extraction)(result)
