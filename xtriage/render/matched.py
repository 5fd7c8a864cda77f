"""What a rule, an indicator list or a mark rests on."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console

from xtriage.render.text import heading, plain_table, safe
from xtriage.results.scan import CitedEvent, Reason

TITLES = {"rule": "Rule", "intel": "Listed", "analyst": "Mark", "anomaly": "Feature"}


def print_matches(screen: Console, basis: str, reasons: Sequence[Reason], events: Sequence[CitedEvent]) -> None:
    if basis in TITLES:
        table = plain_table(TITLES[basis], "What was seen")
        for reason in reasons:
            table.add_row(safe(reason.feature), safe(reason.text))
        screen.print("", table)
    if events:
        screen.print(heading("Events", "the first of those that matched"))
        table = plain_table("When", ">Flow", "Kind", "Event")
        for event in events:
            table.add_row(f"{event.time:%H:%M:%S}", str(event.flow or ""), event.kind, safe(event.text))
        screen.print(table)
