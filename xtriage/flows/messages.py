"""The events read from packets, as tables tied to flows and hosts."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from xtriage.flows.meter import Metered
from xtriage.flows.table import Intake
from xtriage.memory import release_freed
from xtriage.protocols import KINDS, PROTOCOLS
from xtriage.protocols.columns import address_texts, where
from xtriage.protocols.dns import DNS, IS_DNS_QUERY
from xtriage.protocols.events import Events
from xtriage.protocols.hosts import IS_RESOLVED, MACS, NAMES
from xtriage.protocols.http import HTTP
from xtriage.protocols.logged_files import FILES
from xtriage.protocols.reading import EventReader
from xtriage.protocols.tls import TLS


class Messages:
    def __init__(self) -> None:
        self._reader = EventReader(PROTOCOLS)

    def observe(self, metered: Metered) -> None:
        self._reader.observe(metered.batch, metered.flow, metered.side, metered.flow_count)

    def close(self) -> None:
        """After the last packet. The events become tables on another core, while the flows do on this one."""
        pool = ThreadPoolExecutor(1)
        self._tables = pool.submit(self._reader.finish)
        pool.shutdown(wait=False)

    def finish(
        self, frame: pl.DataFrame, order: np.ndarray, initiator: np.ndarray, halves: pl.DataFrame, intake: Intake
    ) -> tuple[pl.DataFrame, Events]:
        """The flows with their names, and the events. Row i is metered flow order[i], begun by side initiator[i]."""
        rows = np.empty(len(order), np.uint32)
        rows[order] = np.arange(len(order))
        flows = frame.select("flow", "src", "dst", initiator=pl.Series(initiator))
        events = {kind: kind.empty() for kind in KINDS.values() if kind not in (MACS, FILES)}
        tables = self._tables.result()
        for kind in list(tables):
            found = _placed(tables.pop(kind), pl.Series(rows), flows, halves)
            events[kind] = _host_names(found, halves) if kind == NAMES else _by_time(kind.typed(found))
        for protocol in PROTOCOLS:
            if protocol.finish and len(events[protocol.kinds[0]]):
                events |= protocol.finish(events, frame, address_texts(*(half.to_numpy() for half in halves)))
        intake.unparsed = {name: int(count) for name, count in sorted(self._reader.out.unparsed.items()) if count}
        release_freed()
        return frame.with_columns(flow_names(frame, events)), events


def _by_time(found: pl.DataFrame) -> pl.DataFrame:
    return found.sort("time", "flow", maintain_order=True)


def _placed(found: pl.DataFrame, rows: pl.Series, flows: pl.DataFrame, halves: pl.DataFrame) -> pl.DataFrame:
    """With the flow's number, and what follows from a `side` or a `responder_side`."""
    own = flows.select(pl.all().gather(rows.gather(found["flow"])))
    found = found.with_columns(own["flow"])
    if "side" in found:
        from_client = found["side"] == own["initiator"]
        found = found.with_columns(from_client=from_client, sender=own["src"].zip_with(from_client, own["dst"]))
    if "responder_side" in found:
        hosts = own["src"].zip_with((found["responder_side"] == own["initiator"]).fill_null(False), own["dst"])
        distinct, places = np.unique(hosts.to_numpy(), return_inverse=True)
        texts = address_texts(halves["high"].to_numpy()[distinct], halves["low"].to_numpy()[distinct])
        found = found.with_columns(
            responder=texts.gather(where(found["responder_side"].is_not_null().to_numpy(), places))
        )
    return found


def _host_names(found: pl.DataFrame, halves: pl.DataFrame) -> pl.DataFrame:
    """A name is of the host with the address in `high` and `low`, or else of the sender. Only DNS's are repeated."""
    found = found.drop("host", strict=False).join(halves.with_row_index("host"), on=["high", "low"], how="left")
    if "sender" in found:
        found = found.with_columns(host=pl.when(pl.col("high").is_null()).then("sender").otherwise("host"))
    names = NAMES.typed(found).drop_nulls().filter(pl.col("name") != "").sort("time", "host", "name", "source")
    return names.filter(IS_RESOLVED | pl.struct("host", "name", "source").is_first_distinct())


def flow_names(frame: pl.DataFrame, events: Events) -> pl.Series:
    """Each flow's own name if it has one, else the last name that resolved to its responder before it began."""
    events = {kind: kind.empty() for kind in (HTTP, TLS, DNS, NAMES)} | events
    claims = [
        events[HTTP].select("flow", name="host").drop_nulls().unique("flow", keep="first"),
        events[TLS].select("flow", name="server_name"),
    ]
    own = pl.concat(claims).with_columns(pl.col("name").str.replace(r":\d+$", ""))
    own = pl.concat([own, events[DNS].filter(IS_DNS_QUERY).select("flow", "name")])
    own = own.filter(pl.col("name") != "").unique("flow", keep="first")
    result = pl.repeat(None, len(frame), dtype=pl.String, eager=True).alias("name")
    resolved = events[NAMES].filter(IS_RESOLVED)
    if len(resolved):
        result = frame.select("start", "dst").join_asof(
            resolved, left_on="start", right_on="time", by_left="dst", by_right="host", check_sortedness=False
        )["name"]
    own = own.join(frame.select("flow").with_row_index("row"), on="flow")
    return result.scatter(own["row"], own["name"]) if len(own) else result
