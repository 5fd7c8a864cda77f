"""Terminal output. Text from evidence is never markup or an escape sequence here."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from xtriage.render.table import FittedTable

UNSAFE_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")
"""Unicode's controls, marks that reorder or hide text, surrogates and line breaks."""
RE_TRAILING = re.compile(r"(?<! ) (?: |\x1b\[[\d;]*m)*+(?=\n)")
PIPE_WIDTH = 120
PROSE_WIDTH = 100
"""Sentences are wrapped here even on a wider screen."""


class _Trimmed:
    """A standard stream, without the spaces that rich pads each line with."""

    def __init__(self, stream: str) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(getattr(sys, self._stream), name)

    def write(self, text: str) -> int:
        return getattr(sys, self._stream).write(trimmed(text))


def trimmed(text: str) -> str:
    return RE_TRAILING.sub(lambda match: match[0].replace(" ", ""), text)


def safe(text: object) -> str:
    """Spell out the characters that a terminal would act on, or not show."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(ascii(each)[1:-1] if unicodedata.category(each) in UNSAFE_CATEGORIES else each for each in text)


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup: style with `Text`, and pass anything from a file through `safe`."""
    file: Any = _Trimmed("stderr" if stderr else "stdout")
    screen = Console(file=file, markup=False, highlight=False, emoji=False)
    if not file.isatty() and "COLUMNS" not in os.environ and screen.width == 80:
        screen.width = PIPE_WIDTH
    return screen


def prose_console() -> Console:
    screen = console()
    screen.width = min(screen.width, PROSE_WIDTH)
    return screen


def heading(title: str, detail: str) -> Text:
    return Text.assemble("\n", (safe(title), "bold"), "  ", safe(detail))


def plain_table(*headings: str) -> Table:
    """A table without rules. A heading that starts with > is aligned right."""
    table = FittedTable(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading.lstrip(">"), justify="right" if heading[:1] == ">" else "left", overflow="fold")
    return table


def bar(value: float, largest: float, width: int = 10) -> Text:
    """A bar that is red toward attack and green toward normal."""
    cells = round(width * abs(value) / largest) if largest else 0
    return Text("█" * cells or "▏", style="red" if value > 0 else "green")


def print_next(*commands: str) -> None:
    """Suggested commands, a line each and never wrapped, so that they can be pasted."""
    for place, command in enumerate(commands):
        console().print(("      " if place else "Next: ") + safe(command), soft_wrap=True)


def elided(text: str, most: int) -> str:
    """Without its middle, as the end holds a name's domain."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"
