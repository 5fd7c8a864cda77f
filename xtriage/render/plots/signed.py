"""Horizontal bars that push toward attack or toward normal."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from xtriage.render.plots.figure import ATTACK_COLOUR, NORMAL_COLOUR
from xtriage.render.text import safe

LONGEST_NAME = 64


def signed_bars(axes: Axes, names: list[str], sizes: np.ndarray, starts: np.ndarray | None = None) -> None:
    """The first is at the top. Each begins at 0, or at its entry in `starts`."""
    colours = [ATTACK_COLOUR if size > 0 else NORMAL_COLOUR for size in sizes]
    bars = axes.barh(range(len(sizes)), sizes, left=starts, color=colours)
    axes.bar_label(bars, [f"{size:+z.{2 if abs(size) >= 1 else 3}f}" for size in sizes], padding=3, fontsize=8)
    name_rows(axes, names)
    axes.locator_params("x", nbins=5)
    axes.use_sticky_edges = False
    axes.margins(x=0.22, y=0.03)
    if starts is None:
        axes.axvline(0, color="black", linewidth=0.8)


def name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), [safe(name)[:LONGEST_NAME] for name in names])
    axes.yaxis.set_inverted(True)
