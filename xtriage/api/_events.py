"""`xtriage events`."""

from __future__ import annotations

from collections.abc import Sequence

from xtriage.api._reading import as_texts
from xtriage.cases.events import EventList, list_events
from xtriage.cases.store import open_case


def events(
    kind: str,
    *,
    case: str | None = None,
    flows: Sequence[int] = (),
    hosts: Sequence[str] = (),
    match: str | None = None,
    limit: int | None = None,
) -> EventList:
    """A case's events of one kind, such as "dns". `match` is text that any column holds, in any letter case."""
    return list_events(open_case(case), kind, flows, as_texts(hosts), match, limit)
