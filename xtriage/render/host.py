"""A host on the terminal: who it is, its part in the findings, then its timeline."""

from __future__ import annotations

from rich.table import Table
from rich.text import Text

from xtriage.cases.host import HostName, HostProfile, Mac, User
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.wording import endpoint
from xtriage.incidents.timeline import Event
from xtriage.render.data import print_json
from xtriage.render.evidence import print_source, span_text
from xtriage.render.findings import MOST_FINDINGS, SEVERITY_STYLES
from xtriage.render.marks import MARK_STYLE, mark_text
from xtriage.render.records import write_records
from xtriage.render.text import console, elided, plain_table, safe
from xtriage.wording import counted, listing

LONGEST_DETAIL, LONGEST_NAME, CUT_NAME = 120, 72, 44
SOURCES = {
    "nbns": "NetBIOS",
    "netbios": "NetBIOS",
    "mdns": "mDNS",
    "kerberos": "Kerberos",
    "client": "claimed by a client",
}
NAMED = {"dns": "({})", "proxy": "(a proxy, for {})", "claimed": "(claims {})"}


def print_host(result: HostProfile, form: str) -> None:
    if form == "json":
        print_json(result)
    elif form != "table":
        write_records(result.timeline, form, Event)
    else:
        _print_profile(result)


def _print_profile(result: HostProfile) -> None:
    screen = console()
    screen.print(Text.assemble((safe(result.address), "bold"), "   ", span_text(result.first, result.last)))
    screen.print(_identity(result))
    screen.print()
    if result.findings:
        screen.print(_parts(result))
    else:
        screen.print("It is in no finding.")
    if result.timeline:
        screen.print("", _timeline(result))
    if result.omitted:
        screen.print(f"Left out: {counted(result.omitted, 'lesser line')}. --top N shows more, and --format csv all.")
    if result.note:
        screen.print(safe(result.note), style="yellow", soft_wrap=True)
    print_source(result.case, result.evidence)


def _identity(result: HostProfile) -> Table:
    totals = result.totals
    facts = {
        "Names": listing(_names(result.names), 4),
        "Users": listing(list(map(_user, result.users)), 5),
        "Refused users": listing([user.name for user in result.refused_users], 5),
        "MAC": listing([_mac(mac) for mac in result.macs], 3),
        "Answers on": listing([f"{service.port}/{service.protocol}" for service in result.services]),
        "Traffic": f"{counted(totals.flows, 'flow')} with {counted(totals.peers, 'host')}, {totals.attack:,} flagged;"
        f" {show_quantity(totals.sent, 'bytes')} sent, {show_quantity(totals.received, 'bytes')} received",
    }
    table = plain_table("", "")
    table.show_header = False
    for label, text in facts.items():
        if text:
            table.add_row(Text(label, "dim"), safe(text))
    return table


def _sources(sources: list[str]) -> str:
    return ", ".join(SOURCES.get(source, source.upper()) for source in sources)


def _names(names: list[HostName]) -> list[str]:
    by_name: dict[str, list[HostName]] = {}
    for name in names:
        by_name.setdefault(name.name.lower(), []).append(name)
    return [
        f"{elided(same[0].name, LONGEST_NAME)} ({_sources([name.source for name in same])})"
        for same in by_name.values()
    ]


def _user(user: User) -> str:
    domain = f"{user.domain}\\" if user.domain else ""
    doubt = "" if user.logins else "; result not seen"
    return f"{elided(domain + user.name, LONGEST_NAME)} ({_sources(user.sources)}{doubt})"


def _mac(mac: Mac) -> str:
    others = counted(mac.shared_with, "more address", "more addresses")
    return mac.address + (f" (also that of {others}, so perhaps a router's)" if mac.shared_with else "")


def _parts(result: HostProfile) -> Table:
    table = plain_table(">#", "Severity", "Role", ">Flows", "Finding")
    for part in result.findings[:MOST_FINDINGS]:
        severity = Text(part.severity, SEVERITY_STYLES[part.severity])
        description = Text.assemble(
            safe(part.summary), ("\n" + safe(mark_text(part.mark)), MARK_STYLE) if part.mark else ""
        )
        table.add_row(str(part.finding), severity, part.role, f"{part.flows:,}", description)
    if len(result.findings) > table.row_count:
        table.add_row("", "", "", "", f"and {len(result.findings) - table.row_count:,} more")
    return table


def _timeline(result: HostProfile) -> Table:
    table = plain_table("When", ">Flow", "Verdict", ">Sent", ">Received", "What")
    clock = "%H:%M:%S" if result.first.date() == result.last.date() else "%m-%d %H:%M:%S"
    for column in table.columns[:-1]:
        column.no_wrap = True
    for event in result.timeline:
        sizes = ("" if size is None else show_quantity(size, "bytes") for size in (event.sent, event.received))
        what = Text(safe(event_text(event)), "bold" if event.finding else "")
        if event.count > 1:
            what.append(f"  ×{event.count:,} to {event.last:{clock}}", "not bold dim")
        table.add_row(f"{event.first:{clock}}", str(event.flow), _verdict(event), *sizes, what)
    return table


def _verdict(event: Event) -> Text:
    if event.family:
        text = Text(safe(event.family) + (f" #{event.finding}" if event.finding else ""), "red")
    else:
        text = Text("doubtful", "yellow") if event.review else Text("normal", "dim")
    return text.append(safe(f", marked {event.mark}") if event.mark else "", MARK_STYLE)


def event_text(event: Event) -> str:
    """The address always stands first, as a name may be only the client's claim."""
    detail = elided(event.detail or "", LONGEST_DETAIL)
    name = event.name if len(event.name or "") <= LONGEST_NAME else elided(event.name or "", CUT_NAME)
    peer = event.peer or counted(event.peers, "host")
    if event.kind == "lookup":
        return f"looks up {name} at {peer}" + (f": {detail}" if detail else "")
    if event.direction == "in":
        where = f"← {peer}" + (
            f", {event.ports:,} ports" if event.ports > 1 else f" to port {event.port}" if event.port else ""
        )
    else:
        where = f"→ {peer}, {event.ports:,} ports" if event.ports > 1 else f"→ {endpoint(peer, event.port)}"
    named = NAMED[event.name_source].format(name) if event.name_source else None
    protocol = None if event.protocol == "tcp" else event.protocol
    return " ".join(filter(None, (where, protocol, named, event.action, detail))) + (
        f": {event.result}" if event.result else ""
    )
