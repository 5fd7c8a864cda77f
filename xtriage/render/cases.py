"""The stored cases on the terminal."""

from __future__ import annotations

from rich.text import Text

from xtriage.cases.listing import CaseEntry, CaseList
from xtriage.cases.verification import Verification
from xtriage.flows.features.feature import show_quantity
from xtriage.render.data import print_json
from xtriage.render.evidence import evidence_name
from xtriage.render.findings import SEVERITY_STYLES
from xtriage.render.records import write_records
from xtriage.render.text import console, plain_table, safe
from xtriage.wording import counted

MOST_MEMBERS = 10


def print_cases(result: CaseList, form: str) -> None:
    if form == "json":
        print_json(result)
    elif form != "table":
        write_records(result.cases, form, CaseEntry)
    elif result.cases:
        _print_table(result)
    else:
        console().print("No case is stored yet. Make one with: xtriage scan EVIDENCE")


def _print_table(result: CaseList) -> None:
    screen, table = console(), plain_table("", "Case", "Scanned (UTC)", "Evidence", ">Flows", "Findings", ">Size")
    table.columns[1].no_wrap = max(len(entry.case) for entry in result.cases) < screen.width / 2
    for entry in result.cases:
        table.add_row(
            "*" * entry.current,
            Text(entry.case, "bold" * entry.current),
            f"{entry.created:%Y-%m-%d %H:%M}" if entry.created else "",
            safe(evidence_name(entry.evidence)) if entry.evidence else "",
            "" if entry.flows is None else f"{entry.flows:,}",
            _findings(entry),
            show_quantity(entry.bytes, "bytes"),
        )
    screen.print(table)
    for entry in result.cases:
        if entry.problem:
            screen.print(safe(entry.problem), style="yellow")
    size = show_quantity(sum(entry.bytes for entry in result.cases), "bytes")
    screen.print(safe(f"{counted(len(result.cases), 'case')}, {size}, in {result.folder}"), style="dim")


def _findings(entry: CaseEntry) -> Text:
    if entry.problem:
        return Text("unreadable", "yellow")
    return (
        Text(f"{entry.findings:,}, {entry.severity}", SEVERITY_STYLES[entry.severity]) if entry.severity else Text("0")
    )


def print_acted_on(result: CaseList, action: str, form: str) -> None:
    if form == "json":
        print_json(result)
        return
    for entry in result.cases:
        source = f" of {evidence_name(entry.evidence)}" if entry.evidence else ""
        console().print(safe(f"{action} case {entry.case}{source} ({show_quantity(entry.bytes, 'bytes')})"))


def print_verification(result: Verification) -> None:
    screen = console()
    if result.intact and result.unchecked:
        screen.print(f"Case {result.case} shows no damage, and its evidence is unchanged.", style="bold")
    elif result.intact:
        screen.print(f"Case {result.case} is intact, and its evidence is unchanged.", style="bold green")
    else:
        screen.print(f"Case {result.case} does not verify.", style="bold red")
    for evidence in result.evidence:
        name = "The evidence" if evidence.path == "-" else evidence.path
        screen.print(safe(f"{name} {evidence.fault or 'is unchanged'}"), soft_wrap=True)
        screen.print(safe(f"  scanned as SHA-256 {evidence.sha256}"), style="dim", soft_wrap=True)
        for member in evidence.members[:MOST_MEMBERS]:
            screen.print(safe(f"  held {member.name}, SHA-256 {member.sha256}"), style="dim", soft_wrap=True)
        if len(evidence.members) > MOST_MEMBERS:
            screen.print(
                f"  and {len(evidence.members) - MOST_MEMBERS:,} more; --format json lists them all", style="dim"
            )
    for line in (*result.damage, *result.unchecked):
        screen.print(safe(line), style="yellow", soft_wrap=True)
