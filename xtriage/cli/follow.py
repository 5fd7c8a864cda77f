"""`xtriage follow`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from xtriage.cli.options import CaseName, Force, MovedEvidence, Password, RowsFormat
from xtriage.errors import InputError


def command(
    flow: Annotated[int, typer.Option(help="The flow's number.")],
    as_hex: Annotated[bool, typer.Option("--hex", help="Show text in hex too, as other bytes are shown.")] = False,
    raw: Annotated[
        Literal["client", "server"] | None,
        typer.Option(help="Write only this side's bytes, exactly as they were sent."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file for --raw. Default: standard output.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="The most MiB to show; 0 for all. --raw has no limit.")] = 16,
    case: CaseName = None,
    evidence: MovedEvidence = None,
    form: RowsFormat = "table",
    force: Force = False,
    password: Password = None,
) -> None:
    """Show what the two sides of a flow said, passwords included.

    Example: xtriage follow --flow 42
    """
    from xtriage import api
    from xtriage.output import atomic_output
    from xtriage.render.status import showing_progress

    where: dict[str, Any] = {"case": case, "evidence": evidence or (), "password": password}
    if raw is None:
        if output:
            raise InputError("--output is for --raw; add --raw client or --raw server")
        with showing_progress():
            result = api.follow(flow, limit=limit << 20 or None, **where)
        from xtriage.render.follow import print_dialogue  # late, so that the hashing starts early

        print_dialogue(result, form, as_hex)
    elif as_hex or form != "table":
        raise InputError("--raw writes plain bytes, so it takes no --hex or --format")
    elif output:
        with showing_progress(), atomic_output(output, evidence or (), force=force) as draft, draft.open("wb") as file:
            api.follow_raw(flow, raw, file, **where)
    elif sys.stdout.isatty():
        raise InputError("--raw would send the attacker's bytes to your terminal; add -o FILE, or a pipe")
    else:
        with showing_progress():
            api.follow_raw(flow, raw, sys.stdout.buffer, **where)
