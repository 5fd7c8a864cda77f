"""An audit on the terminal: the conclusions, then the evidence for each."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from xtriage.audit.results import Node
from xtriage.flows.features.feature import percent
from xtriage.render.text import bar, heading, plain_table, prose_console, safe
from xtriage.wording import counted, listing

if TYPE_CHECKING:
    from xtriage.audit.audit import Audit

MOST_DRIFTED, MOST_FAMILIES = 6, 7


def print_audit(result: Audit) -> None:
    screen = prose_console()
    screen.print(_header(result), "", _conclusions(result), sep="\n")
    for section in (_shortcuts, _probes, _drift, _surrogate, _agreement):
        for part in section(result):
            screen.print(part)
    if result.not_run:
        screen.print()
    for name, why in result.not_run.items():
        screen.print(safe(f"Not run: {name}, as {why}."), style="dim")


def _header(result: Audit) -> Text:
    sets = [
        f"{data.name} ({counted(data.rows, 'row')}"
        + (f", {percent(data.flagged)} flagged" if data.flagged is not None else "")
        + (f"; {data.audited:,} sampled)" if data.audited < data.rows else ")")
        for data in result.data
    ]
    evidence = f"   {PurePath(result.evidence[0].path).name}" if result.evidence else ""
    return Text.assemble((safe(f"Audit of {result.model}"), "bold"), safe(f" on {', '.join(sets)}{evidence}"))


def _conclusions(result: Audit) -> Table:
    table = Table.grid(padding=(0, 1))
    for place, sentence in enumerate(result.conclusions):
        table.add_row("•", Text(safe(sentence), "bold" if place == 0 else ""))
    return table


def share_text(share: float | None) -> str:
    return "" if share is None else percent(share)


def _shortcuts(result: Audit) -> Iterator[RenderableType]:
    through = ", measured on the full surrogate" if result.through_surrogate else ""
    if result.rests_on:
        yield heading("What it rests on", f"reliance is 1 if shuffling leaves its output to chance{through}")
        table = plain_table("Cause", ">Reliance", "", "Features")
        for each in result.rests_on:
            names = listing(each.features, 3 if len(each.features) == 3 else 2)
            table.add_row(safe(each.name), f"{each.reliance:.2f}", bar(each.reliance, 1), safe(names))
        yield table
    if result.shortcuts:
        yield heading("Shortcuts", "alerts lost: with the feature set to its ordinary value")
        table = plain_table("Feature", ">Reliance", ">Alerts lost", "Why")
        for shortcut in result.shortcuts:
            figures = f"{shortcut.reliance:.2f}", share_text(shortcut.alerts_lost)
            table.add_row(safe(shortcut.feature), *figures, safe(shortcut.why))
        yield table
    named = {shortcut.feature for shortcut in result.shortcuts}
    if cleared := [f"{kind.name} {kind.reliance:.2f}" for kind in result.test_bed if named.isdisjoint(kind.features)]:
        yield Text(f"It hardly rests on these marks of a test bed: {', '.join(cleared)}", "dim")


def _probes(result: Audit) -> Iterator[RenderableType]:
    if not result.probes:
        return
    yield heading("Probes", "the share of the attack's flows flagged, with the attack rewritten in memory")
    recorded = result.probes[0].by_family
    fall = {
        name: share - min(probe.by_family.get(name, 0) for probe in result.probes) for name, share in recorded.items()
    }
    families = sorted(sorted(fall, key=lambda name: -fall[name])[:MOST_FAMILIES]) if len(fall) > 1 else []
    table = plain_table(
        "Attack", ">Changed", ">Caught", ">All" if families else ">Flagged", *(f">{safe(name)}" for name in families)
    )
    is_tight = len(families) > 4
    table.columns[0].no_wrap = True
    for probe in result.probes:
        shares = [probe.detected, *(probe.by_family.get(name, 0) for name in families)]
        changed = percent(probe.packets_changed) if probe.kind != "none" else ""
        change = probe.change.replace("slowed to ", "").replace("by up to", "≤") if is_tight else probe.change
        table.add_row(change, changed, f"{probe.caught}/{probe.attacks}", *map(percent, shares))
    yield table


def _drift(result: Audit) -> Iterator[RenderableType]:
    if not result.drift:
        return
    more = f"; {MOST_DRIFTED} of {len(result.drift)} features" if len(result.drift) > MOST_DRIFTED else ""
    yield heading("Drift", f"rows outside the training range, and the shift in distribution from 0 to 1{more}")
    table = plain_table("Feature", ">Outside", ">Shift", "In training", "Here")
    for drift in result.drift[:MOST_DRIFTED]:
        table.add_row(
            safe(drift.feature), percent(drift.outside), f"{drift.shift:.2f}", safe(drift.trained), safe(drift.here)
        )
    yield table


def _surrogate(result: Audit) -> Iterator[RenderableType]:
    tree, full = result.surrogate, result.surrogate.full
    yield heading("Surrogate tree", f"of its {tree.imitates}; the top {counted(tree.branches, 'branch', 'branches')}")
    yield Text(
        f"{counted(tree.leaves, 'leaf', 'leaves')}, fidelity {tree.fidelity:.3f}"
        f" ({tree.measure} on {tree.held_out:,} fresh rows),"
        f" stability {tree.stability:.3f} over {tree.runs} runs."
        f" In full: {counted(full.leaves, 'leaf', 'leaves')}, fidelity {full.fidelity:.3f}."
    )
    yield from _rules(tree.nodes, tree.nodes[0], 1)
    if full.nodes:
        yield heading("The full tree", f"depth {full.depth}")
        yield from _rules(full.nodes, full.nodes[0], 1)


def _rules(nodes: list[Node], node: Node, depth: int) -> Iterator[Text]:
    """As if and else. The larger subtree goes last, where it needs no indent."""
    indent, word = "  " * depth, "if"
    while node.children and node.tests:
        (test, first), (_, rest) = sorted(
            zip(node.tests, (nodes[child] for child in node.children), strict=True),
            key=lambda pair: (_size(nodes, pair[1]), pair[1].share),
        )
        line = Text(safe(f"{indent}{word} {test}"))
        yield line if first.children else line + _outcome(first)
        if first.children:
            yield from _rules(nodes, first, depth + 1)
        node, word = rest, "else if"
    yield Text(indent + ("always" if word == "if" else "else")) + _outcome(node)


def _size(nodes: list[Node], node: Node) -> int:
    return 1 + sum(_size(nodes, nodes[child]) for child in node.children or ())


def _outcome(leaf: Node) -> Text:
    return Text.assemble(
        " → ", (str(leaf.outcome), "red" if leaf.is_alert else "green"), (f"  {percent(leaf.share)}", "dim")
    )


def _agreement(result: Audit) -> Iterator[RenderableType]:
    if not result.agreement:
        return
    yield heading("Agreement", "each top branch's features among SHAP's top ten for the rows that take it")
    table = plain_table(">Branch", "Says", ">Rows", ">Shared", "Not among SHAP's", "SHAP's first")
    for each in result.agreement:
        others = [name for name in each.features if name not in each.shap_top]
        listed = ", ".join(others[:2]) + (f" +{len(others) - 2}" if len(others) > 2 else "")
        figures = percent(each.share), f"{each.shared} of {len(each.features)}"
        table.add_row(str(each.branch), each.outcome, *figures, safe(listed), safe("".join(each.shap_top[:1])))
    yield table
