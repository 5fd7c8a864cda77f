"""A review on the terminal, the real errors first and then the queue; and the same as rows."""

from __future__ import annotations

from typing import Any

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from xtriage.flows.features.feature import percent
from xtriage.render.evidence import evidence_name
from xtriage.render.marks import MARK_STYLE, allowed_text, mark_text
from xtriage.render.text import heading, plain_table, print_next, prose_console, safe
from xtriage.reports.review import Review
from xtriage.review.mistakes import Comparison, Errors, Mistake
from xtriage.review.queue import Doubt, Group
from xtriage.wording import counted, listing

ERRORS_SHOWN = 3
CAVEATS = {
    "normal": "a low priority does not mean clean: the model is often sure of what it misses",
    "attack": "a low priority does not confirm a verdict",
}
ROW_SCHEMA: dict[str, Any] = {
    "kind": pl.String, "flow": pl.UInt32, "conversation": pl.String, "score": pl.Float64, "priority": pl.Float64,
    "group": pl.UInt32, "label": pl.String, "for_attack": pl.Float64, "for_normal": pl.Float64,
    "why": pl.List(pl.String), "mark": pl.String, "note": pl.String,
}  # fmt: skip


def print_review(result: Review) -> None:
    screen = prose_console()
    screen.print(Text.assemble((safe(evidence_name(result.evidence)), "bold"), "   ", _answer(result)))
    if result.allowed:
        screen.print(safe(allowed_text(result.allowed)), style="yellow")
    if labels := result.labels:
        screen.print(safe(_label_source(labels)), style="yellow" if labels.unmatched else "dim")
        _print_errors(screen, labels.misses, result.false_negatives or [], "Missed", "misses", "attack")
        _print_errors(
            screen, labels.false_alarms, result.false_positives or [], "False alarms", "false alarms", "normal"
        )
        if labels.misses.count or labels.false_alarms.count:
            screen.print(f"\nThe evidence each way is the sum of its SHAP values: {labels.evidence_unit}.", style="dim")
            screen.print(heading("Another threshold", "what it would catch and cost"))
            screen.print(_thresholds(labels))
        screen.print(heading("Without the labels", _doubt(result)))
    if doubtful := [group for group in result.groups if group.doubtful]:
        screen.line(0 if labels else 1)
        screen.print(groups_table(doubtful))
    if (more := result.group_count - len(result.groups)) > 0:
        screen.print(f"and {counted(more, 'more group')}; see --groups")
    if others := result.groups[len(doubtful) :]:
        screen.print(heading("Next in rank" if doubtful else "First in rank", CAVEATS[result.verdict]))
        screen.print(groups_table(others, with_reasons=not doubtful))
    screen.print("\n" + safe(f"Model {result.model}, case {result.case}"), style="dim")
    if result.groups:
        interactive = f"xtriage review --case {result.case} --interactive" + " --attacks" * (result.verdict == "attack")
        print_next(f"xtriage explain --flow {result.groups[0].example.flow} --case {result.case}", interactive)


def groups_table(groups: list[Group], with_reasons: bool = True) -> Table:
    table = plain_table(
        ">#", ">Flows", ">Example", ">Score", ">Priority", "Group" + ", and why its example is here" * with_reasons
    )
    for group in groups:
        example, description = group.example, Text(safe(group.title), "bold" * with_reasons)
        description.append("".join("\n" + safe(reason) for reason in example.why if with_reasons), "not bold")
        if group.marked:
            share = f"{group.marked:,} of {group.count:,} marked"
            whole = example.mark and group.marked == group.count
            description.append("\n" + safe(mark_text(example.mark) if whole and example.mark else share), MARK_STYLE)
        figures = (f"{example.score:.2f}", f"{example.priority:.2f}")
        table.add_row(str(group.id), f"{group.count:,}", str(example.flow), *figures, description)
    return table


def review_rows(result: Review, why_as_text: bool) -> pl.DataFrame:
    """A row for each error, and then for each flow of the queue."""

    def row(kind: str, each: Doubt | Mistake) -> dict[str, object]:
        own = {name: getattr(each, name, None) for name in ROW_SCHEMA}
        why = each.why if isinstance(each, Doubt) else [reason.text for reason in each.misled_by]
        mark = {"mark": each.mark.verdict, "note": each.mark.note or None} if each.mark else {}
        return own | {"kind": kind, "why": why} | mark

    rows = [row("false negative", each) for each in result.false_negatives or ()]
    rows += [row("false positive", each) for each in result.false_positives or ()]
    frame = pl.DataFrame(rows + [row("queue", each) for each in result.queue], ROW_SCHEMA)
    return frame.with_columns(pl.col("why").list.join("; ")) if why_as_text else frame


def _answer(result: Review) -> str:
    if not result.labels:
        return _doubt(result)
    misses, alarms = result.labels.misses, result.labels.false_alarms
    missed = f"{misses.count:,} of {counted(misses.of, 'attack flow')} missed"
    return f"{missed}   {alarms.count:,} of {counted(alarms.of, 'normal flow')} flagged"


def _doubt(result: Review) -> str:
    ranked = counted(result.ranked, f"{result.verdict} verdict")
    if not result.ranked:
        return f"there is no {result.verdict} verdict to review"
    if not result.doubtful:
        return f"{ranked} ranked, the likeliest to be wrong first"
    return f"{result.doubtful:,} of {ranked} in doubt   {counted(result.group_count, 'group')}"


def _label_source(labels: Comparison) -> str:
    parts = [f"{counted(labels.listed, 'label')} from {'the ' * (labels.source == 'label column')}{labels.source}"]
    parts += [f"{labels.unmatched:,} matching no flow"] if labels.unmatched else []
    parts += ["the other flows count as normal"] if labels.rest_is_normal else []
    parts += [f"{counted(labels.unlabelled, 'flow')} without one"] if labels.unlabelled else []
    return "; ".join(parts)


def _print_errors(screen: Console, errors: Errors, listed: list[Mistake], title: str, noun: str, side: str) -> None:
    if not errors.count:
        return
    kinds = listing([f"{count:,} {label}" for label, count in errors.by_label.items()], 3)
    screen.print(heading(title, kinds))
    others = "rightly flagged flows" if side == "attack" else "rightly passed flows"
    for cause in errors.causes:
        shares = f"{percent(cause.share)} of the {noun}, {percent(cause.share_elsewhere)} of the {others}"
        screen.print(safe(f"  {cause.condition}: {shares}"))
    table = plain_table(">Flow", ">Score", ">For attack", ">For normal", "Label, and what misled the model")
    for mistake in listed:
        between = "" if mistake.conversation.startswith("row ") else f"  {mistake.conversation}"
        description = Text(safe(mistake.label + between), "bold")
        lines = (
            "\n" + safe(reason.text) + f" ({reason.contribution:+.2f})" * bool(reason.contribution)
            for reason in mistake.misled_by[:2]
        )
        description.append("".join(lines), "not bold")
        if mistake.mark:
            description.append("\n" + safe(mark_text(mistake.mark)), MARK_STYLE)
        figures = (f"{figure:.2f}" for figure in (mistake.score, mistake.for_attack, mistake.for_normal))
        table.add_row(str(mistake.flow), *figures, description)
    screen.print(table)
    if errors.count > len(listed):
        screen.print(f"and {errors.count - len(listed):,} more; --format json or csv lists them all")


def _thresholds(labels: Comparison) -> Table:
    table = plain_table(">Threshold", ">Caught", "", ">Missed", ">False alarms", "")
    now = next(each for each in labels.thresholds if each.is_current)
    for each in labels.thresholds:
        gained, cost = each.caught - now.caught, each.false_alarms - now.false_alarms
        table.add_row(
            f"{'now ' * each.is_current}{each.threshold:.2f}",
            f"{each.caught:,}",
            f"{gained:+,}" if gained else "",
            f"{each.missed:,}",
            f"{each.false_alarms:,}",
            f"{cost:+,}" if cost else "",
            style="bold" if each.is_current else "",
        )
    return table
