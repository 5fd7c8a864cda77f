"""Transferred files, on the terminal and as data."""

from __future__ import annotations

from collections import Counter

from rich.console import Console
from rich.text import Text

from xtriage.cases.files import FileList
from xtriage.flows.transfers import File
from xtriage.protocols import file_types
from xtriage.render.data import print_json
from xtriage.render.evidence import NO_ZONE, print_source
from xtriage.render.records import write_records
from xtriage.render.text import console, print_next, safe
from xtriage.wording import counted, listing, shortened

RUNNABLE = file_types.PROGRAMS | file_types.SCRIPTS | file_types.SERVER_SCRIPTS | file_types.JAVA | file_types.SECRETS
CONTAINERS = file_types.OFFICE_DOCUMENTS | file_types.ARCHIVES | {"PDF", "Flash"}
INDENT = " " * 10


def print_files(result: FileList, form: str, most: int) -> None:
    if form == "json":
        print_json(result)
    elif form != "table":
        write_records(result.files, form, File)
    else:
        _print_table(result, most)


def _rank(file: File) -> int:
    """What a responder would look at first. Most of what the web transfers is parts of pages."""
    if file.type in RUNNABLE:
        return 0
    if file.type in CONTAINERS or file.protocol != "http":
        return 1
    return 3 if file.type in file_types.PAGE_PARTS or not file.bytes else 2


def _print_table(result: FileList, most: int) -> None:
    screen, files = console(), result.files
    ranked = sorted(files, key=_rank)
    days = {file.time[:10] for file in files}
    if files:
        heading = f"{counted(len(files), 'file')}, {sum(file.complete for file in files):,} whole"
        zone = "in UTC" if files[0].time.endswith("Z") else NO_ZONE
        screen.print(f"{heading}   {min(days) + ', ' if len(days) == 1 else ''}times {zone}", style="bold")
    else:
        screen.print("No files were found. Encrypted connections, such as HTTPS, cannot be read.", style="bold")
    for file in ranked[:most]:
        _print_file(screen, file, len(days) > 1)
    if rest := ranked[most:]:
        kinds = [f"{count:,} {kind}" for kind, count in Counter(file.type or "empty" for file in rest).most_common()]
        screen.print(f"\nand {len(rest):,} more ({listing(kinds, 4)}); --top N shows more, and --format csv all.")
    if result.unparsed:
        counts = ", ".join(f"{count:,} {protocol}" for protocol, count in result.unparsed.items())
        screen.print(f"\nStretches that could not be parsed, and may hold more: {counts}", style="yellow")
    if result.saved_in:
        saved = counted(len({file.sha256 for file in files if file.bytes}), "file")
        screen.print(f"\nSaved {saved} in {safe(result.saved_in)}, each under its SHA-256.", soft_wrap=True)
    print_source(result.case, result.evidence)
    if files and not result.saved_in:
        print_next(f"xtriage files --flow {ranked[0].flow} --save files --case {result.case}")


def _print_file(screen: Console, file: File, with_date: bool) -> None:
    when = file.time[0 if with_date else 11 : 19].replace("T", " ")
    kind = Text(file.type or "unknown type", style="bold red" if file.type in RUNNABLE else "bold")
    name = safe(shortened(file.name or "(no name)"))
    screen.print(Text.assemble("\n", when, "  ", kind, f", {counted(file.bytes, 'byte')}: {name}"))
    place = f", {safe(shortened(file.location, 120))}" if file.location and file.location != file.name else ""
    route = f"flow {file.flow}, {file.sender} → {file.receiver} by {file.protocol.upper()}{place}"
    screen.print(INDENT + route, soft_wrap=True)
    if file.bytes:
        screen.print(INDENT + file.sha256, style="dim", soft_wrap=True)
    if file.problem:
        screen.print(f"{INDENT}not whole: {file.problem}", style="yellow", soft_wrap=True)
