"""What a model learned from marks."""

from __future__ import annotations

import shlex

from xtriage.render.text import heading, plain_table, print_next, prose_console, safe
from xtriage.training.from_case import Adaptation
from xtriage.wording import counted

RULES_SHOWN = 6


def print_adaptation(result: Adaptation) -> None:
    screen = prose_console()
    rules = sum(len(lesson.rules) for lesson in result.lessons)
    learned = f"with {counted(rules, 'rule')} from" if rules else "adapted to"
    screen.print(safe(f"Wrote {result.path}: {result.base} {learned} your marks"), style="bold")
    for lesson in result.lessons:
        wrong = f"wrong on {lesson.wrong_before:,} of {counted(lesson.marked, 'marked flow')}"
        screen.print(heading(f"Case {lesson.case}", f"{wrong}, now on {lesson.wrong_after:,}"))
        if lesson.wrong_after and rules:
            screen.print("No rule tells those from flows with the opposite mark, or with none.", style="yellow")
        screen.print(
            f"Of the unmarked flows, {lesson.unmarked_to_attack:,} become attacks"
            f" and {lesson.unmarked_to_normal:,} normal."
        )
        table = plain_table("Verdict", ">Marks", "When all of these hold")
        for rule in sorted(lesson.rules, key=lambda rule: -rule.marks)[:RULES_SHOWN]:
            table.add_row(safe(rule.family or rule.verdict), f"{rule.marks:,}", safe("; ".join(rule.conditions)))
        if lesson.rules:
            screen.print(table)
        if len(lesson.rules) > RULES_SHOWN:
            screen.print(f"and {len(lesson.rules) - RULES_SHOWN} more; --format json lists them all")
    if rules:
        screen.print("\nA rule holds for any host. To exempt just one, use an allow-list.")
    print_next(f"xtriage scan EVIDENCE --model {shlex.quote(result.path)}")
