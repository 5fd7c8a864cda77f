"""Signed weights on the terminal, as `explain` and `global` show them."""

from __future__ import annotations

from rich.text import Text

from xtriage.render.text import bar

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
