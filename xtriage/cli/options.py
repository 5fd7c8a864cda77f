"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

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
    str | None, typer.Option("--case", help="The stored case to use. Default: XTRIAGE_CASE, else the newest.")
]
PlotFolder = Annotated[Path | None, typer.Option("--plots", help="Draw the plots into this folder.")]
