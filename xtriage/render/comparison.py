"""Several audits on the terminal, side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.table import Table

from xtriage.render.audit import share_text
from xtriage.render.text import heading, plain_table, prose_console, safe
from xtriage.wording import listing

if TYPE_CHECKING:
    from xtriage.audit.comparison import Comparison, Side


def print_comparison(result: Comparison) -> None:
    screen, sides = prose_console(), result.detectors
    names, data = [side.audit.model for side in sides], [each.name for each in sides[0].audit.data]
    screen.print(safe(f"Audit of {listing(names)} on {listing(data, 3)}"), style="bold")
    screen.print(heading("Verdicts and surrogate trees", "fidelity is measured on fresh rows"), _trees(sides), sep="\n")
    screen.print(heading("Top features", "agreement is the share of the tree's that SHAP names too"))
    screen.print(_features(sides))
    if any(side.audit.probes for side in sides):
        screen.print(
            heading("Probes", "attacks caught, and the share of their flows flagged"), _probes(sides), sep="\n"
        )
    screen.print()
    if all(each.recall is None for side in sides for each in side.audit.data):
        screen.print("Each is probed with the flows that it flags itself. --labels gives all the same attack.")
    for side in sides:
        if why := side.audit.not_run.get("probes"):
            screen.print(safe(f"Not run: probes of {side.audit.model}, as {why}."), style="dim")
    screen.print("One --model alone gives its rules, shortcuts and drift.", style="dim")


def _trees(sides: list[Side]) -> Table:
    table = plain_table("Detector", ">Flagged", ">Recall", ">False alarms", ">Fidelity", ">Leaves", ">In full", "By")
    for side in sides:
        tree = side.audit.surrogate
        shares = [(each.flagged, each.recall, each.false_alarms) for each in side.audit.data]
        cells = ["\n".join(map(share_text, column)) for column in zip(*shares, strict=True)]
        figures = f"{tree.fidelity:.2f}", str(tree.leaves), f"{tree.full.fidelity:.2f}", tree.measure
        table.add_row(safe(side.audit.model), *cells, *figures)
    return table


def _features(sides: list[Side]) -> Table:
    table = plain_table("Detector", "Tree", "SHAP", ">Agreement", ">By group", "Rests most on")
    for side in sides:
        top, causes = side.top, [f"{safe(each.name)} {each.reliance:.2f}" for each in side.audit.rests_on[:3]]
        lists = ("\n".join(map(safe, names)) for names in (top.tree or ["no split"], top.shap))
        shares = share_text(top.same_features), share_text(top.same_groups)
        table.add_row(safe(side.audit.model), *lists, *shares, "\n".join(causes))
    return table


def _probes(sides: list[Side]) -> Table:
    probed = [side.audit for side in sides if side.audit.probes]
    table = plain_table("Attack", *(f">{safe(audit.model)}" for audit in probed))
    for probes in zip(*(audit.probes for audit in probed), strict=True):
        table.add_row(
            probes[0].change, *(f"{each.caught}/{each.attacks} {share_text(each.detected):>6}" for each in probes)
        )
    return table
