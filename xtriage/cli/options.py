"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from xtriage.errors import InputError

if TYPE_CHECKING:
    from xtriage.api._reading import Reading

Evidence = Annotated[
    list[Path],
    typer.Argument(help="Captures or flow files, folders of them, or - for standard input.", readable=False),
]
DocumentFormat = Annotated[Literal["table", "json"], typer.Option("--format", help="How to write the result.")]
RowsFormat = Annotated[
    Literal["table", "json", "csv", "jsonl"], typer.Option("--format", help="How to write the result.")
]
ModelName = Annotated[str | None, typer.Option("--model", help="A bundled model's name, or a model file.")]
CaseName = Annotated[
    str | None,
    typer.Option("--case", help="The stored case to use. Default: XTRIAGE_CASE, else the newest from this folder."),
]
PlotFolder = Annotated[Path | None, typer.Option("--plots", help="Draw the plots into this folder.")]
MovedEvidence = Annotated[
    list[Path] | None,
    typer.Option("--evidence", help="Where the evidence is now, if it has moved: a file or a folder."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that xtriage did not write, or that was edited.")]
AllowFile = Annotated[
    Path | None,
    typer.Option("--allow", help="Hide known scanners and monitors: a CSV of address or CIDR, port, family, reason."),
]
IntelFiles = Annotated[
    list[Path] | None,
    typer.Option("--intel", help="Look for these indicators: a plain list, CSV, STIX or MISP. May be repeated."),
]
Home = Annotated[
    list[str] | None,
    typer.Option("--home", metavar="CIDR", help="A network that is inside. May be repeated. Default: worked out."),
]
Timezone = Annotated[
    str | None,
    typer.Option("--timezone", metavar="ZONE", help="Of a log whose times name none, such as Europe/Berlin."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="NAME=HEADING", help="A table's heading for one of xtriage's columns. May be repeated."
    ),
]
Password = Annotated[
    str | None, typer.Option("--password", envvar="XTRIAGE_PASSWORD", help="Of zipped evidence. It is never stored.")
]


def reading(home: list[str] | None, timezone: str | None, columns: list[str] | None, password: str | None) -> Reading:
    """The API's arguments for these options."""
    headings: dict[str, str] = {}
    for pair in columns or ():
        name, _, heading = map(str.strip, pair.partition("="))
        if not name or not heading or headings.setdefault(name, heading) != heading:
            raise InputError(f'--column {pair}: give each name one heading, as in --column src_ip="Source Address"')
    return {"home": home or (), "timezone": timezone, "columns": headings, "password": password}
