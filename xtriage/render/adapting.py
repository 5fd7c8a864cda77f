"""What a model learned from marks."""

from __future__ import annotations

import shlex

from xtriage.api.adapting import Adaptation
from xtriage.render.marks import counted
from xtriage.render.text import console, plain_table, safe
from xtriage.render.weights import WIDTH, heading


def print_adaptation(result: Adaptation) -> None:
    screen = console()
    screen.width = min(screen.width, WIDTH)
    rules = counted(sum(len(lesson.rules) for lesson in result.lessons), "rule")
    screen.print(safe(f"Wrote {result.path}: {result.base} with {rules} from your marks"), style="bold")
    for lesson in result.lessons:
        wrong = f"wrong on {lesson.wrong_before:,} of {counted(lesson.marked, 'marked flow')}"
        screen.print(heading(f"Case {lesson.case}", f"{wrong}, now on {lesson.wrong_after:,}"))
        if lesson.wrong_after:
            screen.print("Flows with opposite marks are too alike for a rule to tell them apart.", style="yellow")
        screen.print(
            f"Of the unmarked flows, {lesson.unmarked_to_attack:,} become attacks"
            f" and {lesson.unmarked_to_normal:,} normal."
        )
        table = plain_table("Verdict", ">Marks", "When all of these hold")
        for rule in lesson.rules:
            table.add_row(safe(rule.family or rule.verdict), f"{rule.marks:,}", safe("; ".join(rule.conditions)))
        if lesson.rules:
            screen.print(table)
    screen.print("\n" + safe(f"Next: xtriage scan EVIDENCE --model {shlex.quote(result.path)}"), style="dim")
