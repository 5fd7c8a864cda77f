"""Signed weights on the terminal, as `explain` and `global` show them."""

from __future__ import annotations

from pathlib import PurePath

from rich.text import Text

from xtriage.cases.evidence import PIPED, Evidence
from xtriage.render.text import bar, safe
from xtriage.wording import listing

WIDTH = 100
"""Sentences are wrapped here even on a wider screen."""
FEW_FILES = 3
HALF_WIDTH = 7
DIRECTIONS = f"{'normal':>{HALF_WIDTH}}│attack"


def diverging_bar(value: float, largest: float) -> Text:
    """Left of the axis toward normal, and right of it toward attack."""
    drawn = bar(value, largest, HALF_WIDTH) if abs(value) * 2 * HALF_WIDTH > largest else Text()
    left, right = (drawn, Text()) if value < 0 else (Text(), drawn)
    return Text.assemble(" " * (HALF_WIDTH - len(left)), left, ("│", "dim"), right, no_wrap=True)


def signed(value: float, largest: float) -> str:
    decimals = 2 if largest >= 0.5 else 3 if largest >= 0.02 else 4
    return f"{value:+z.{decimals}f}"


def heading(title: str, detail: str) -> Text:
    return Text.assemble("\n", (safe(title), "bold"), "  ", safe(detail))


def evidence_name(evidence: list[Evidence]) -> str:
    """A file's name. Many files of one folder, such as Zeek's hourly logs, are better known by the folder's."""
    folders = {PurePath(each.path).parent for each in evidence}
    if len(evidence) > FEW_FILES and len(folders) == 1 and (folder := folders.pop().name):
        return f"{len(evidence):,} files in {folder}"
    return listing(["standard input" if each.path == PIPED else PurePath(each.path).name for each in evidence], 1)
