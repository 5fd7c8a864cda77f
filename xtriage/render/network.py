"""The network's hosts, a line each."""

from __future__ import annotations

from rich.text import Text

from xtriage.cases.network import HostEntry, HostList
from xtriage.render.data import print_json
from xtriage.render.evidence import print_source
from xtriage.render.records import write_records
from xtriage.render.text import console, plain_table, print_next, safe
from xtriage.wording import counted, listing


def print_hosts(result: HostList, form: str) -> None:
    if form == "json":
        print_json(result)
    elif form != "table":
        write_records(result.hosts, form, HostEntry)
    else:
        _print_table(result)


def _print_table(result: HostList) -> None:
    screen = console()
    screen.print(f"{counted(result.inside, 'host')} inside, {result.outside:,} outside", style="bold")
    columns: dict[str, list[str]] = {
        "Address": [host.address + " (outside)" * (not host.inside) for host in result.hosts],
        "Name": [listing(host.names[:1]) for host in result.hosts],
        "Users": [listing(host.users, 2) for host in result.hosts],
        "Findings": [listing(host.findings, 4) for host in result.hosts],
        ">Flows": [f"{host.flows:,}" for host in result.hosts],
        "MAC": [listing(host.macs, 1) for host in result.hosts],
        "Answers on": [listing(host.services, 4) for host in result.hosts],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    table = plain_table(*columns)
    for host, cells in zip(result.hosts, zip(*columns.values(), strict=True), strict=True):
        table.add_row(*(Text(safe(cell), "bold" if host.findings else "") for cell in cells))
    screen.print("", table)
    if result.omitted:
        screen.print(f"and {result.omitted:,} more; --top N shows more, and --format csv all.")
    if result.note:
        screen.print(safe(result.note), style="yellow", soft_wrap=True)
    print_source(result.case, result.evidence)
    print_next(*(f"xtriage host {host.address} --case {result.case}" for host in result.hosts[:1]))
