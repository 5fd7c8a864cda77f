"""`xtriage mark`."""

from __future__ import annotations

import re
from typing import Annotated, Literal

import typer

from xtriage.cli.options import CaseName, DocumentFormat
from xtriage.errors import InputError

RE_FLOWS = re.compile(r"\s*(\d{1,10})(?:-(\d{1,10}))?\s*", re.ASCII)
MOST_FLOWS = 1_000_000


def command(
    verdict: Annotated[
        Literal["attack", "normal", "unsure", "clear"],
        typer.Argument(help="Your verdict; clear withdraws an earlier one.", case_sensitive=False),
    ],
    flow: Annotated[list[str] | None, typer.Option(help="Flow numbers, as 42 or 42,50-60. May be repeated.")] = None,
    finding: Annotated[int | None, typer.Option(help="A finding's number. The mark covers all its flows.")] = None,
    family: Annotated[str | None, typer.Option(help="The kind of attack, for train --from-case to learn.")] = None,
    note: Annotated[str, typer.Option(help="Why.")] = "",
    analyst: Annotated[str | None, typer.Option(help="Your name. Default: your login.")] = None,
    case: CaseName = None,
    form: DocumentFormat = "table",
) -> None:
    """Record your own verdict on flows or a finding, beside the model's.

    Example: xtriage mark normal --finding 3 --note "the weekly vulnerability scan"
    """
    from xtriage import api
    from xtriage.render.data import print_json
    from xtriage.render.marks import print_marking
    from xtriage.render.status import showing_progress

    flows = _numbers(flow or [])
    with showing_progress():
        result = api.mark(verdict, flows=flows, finding=finding, family=family, note=note, analyst=analyst, case=case)
    (print_json if form == "json" else print_marking)(result)


def _numbers(lists: list[str]) -> list[int]:
    numbers: list[int] = []
    for part in (part for text in lists for part in text.split(",")):
        if not (match := RE_FLOWS.fullmatch(part)) or not (run := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise InputError(f'--flow: "{part}" is not a number, or a range such as 50-60')
        if len(numbers) + len(run) > MOST_FLOWS:
            raise InputError(f"--flow: one mark covers {MOST_FLOWS:,} flows at most")
        numbers += run
    return numbers
