"""The options that name labelled data."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

LabelledData = Annotated[
    list[Path],
    typer.Argument(help="Flow files with a label column, captures with --labels, or manifests.", readable=False),
]
LabelsFile = Annotated[
    Path | None,
    typer.Option("--labels", help="A CSV of label and flow, community_id or endpoints; or Suricata's eve.json."),
]
LabelColumn = Annotated[
    str | None, typer.Option("--label-column", help="The column of class names. Default: attack_cat, label or class.")
]
