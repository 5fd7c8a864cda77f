"""Once a host or a server is in a finding, less evidence about it is enough. The model reads that as two features."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.flows.features.relationship import SECOND_PASS
from xtriage.flows.grouping import Groups, pair_ids, text_ids
from xtriage.flows.ports import DNS_PORT
from xtriage.flows.table import FlowTable
from xtriage.model.model import Model, Verdicts
from xtriage.protocols.file_types import ARCHIVES, JAVA, OFFICE_DOCUMENTS, PROGRAMS, SCRIPTS
from xtriage.protocols.http import HTTP

HOST, SERVER = (feature.name for feature in SECOND_PASS)
TOGETHER = 900 * SECOND
"""A busy host goes to thousands of servers in a day, and only those that it met around the infection are suspect."""
MANY_PAGES = 6
NO_PAGE = sorted(PROGRAMS | SCRIPTS | OFFICE_DOCUMENTS | ARCHIVES | JAVA | {"Flash", "random", "binary", "base64"})
MARKS_HOST, MARKS_SERVER = "second_pass_hosts", "second_pass_servers"
"""The model's arrays that say, for each class, whether a flow of it marks its client, and its server."""


def needs_second_pass(table: FlowTable, model: Model) -> bool:
    return MARKS_HOST in model.arrays and HOST not in table.frame and {"src", "dst"} <= set(table.frame.columns)


def before_first_pass(table: FlowTable) -> FlowTable:
    return replace(table, frame=table.frame.with_columns(**{HOST: False, SERVER: False}))


def after_first_pass(table: FlowTable, model: Model, verdicts: Verdicts) -> tuple[FlowTable, np.ndarray]:
    """The table with the two features, and the rows to score again.

    Only unflagged flows get them, so that no finding is ever its own evidence.
    """
    marks_host, marks_server = (
        np.append(np.resize(model.arrays[name], len(model.card.classes)).astype(bool), False)[verdicts.family]
        for name in (MARKS_HOST, MARKS_SERVER)
    )
    if not marks_host.any():
        return table, np.empty(0, np.int64)
    frame = table.frame
    client, server, port = (frame[name].fill_null(0).to_numpy() for name in ("src", "dst", "dst_port"))
    is_open = ~verdicts.attack & (port != DNS_PORT)
    # A server that is inside has other duties on its other ports, and one on a usual port may host other names.
    is_outside, is_odd = (_is_set(frame, name) for name in ("outbound", "far_odd_port"))
    service = np.where(is_outside, -1, port.astype(np.int64))
    # One caller from outside says nothing of the other visitors to the site's own server.
    addresses = pair_ids(server, np.where(_is_set(frame, "inbound"), client.astype(np.int64) + 1 << 16 | port, service))
    servers = pair_ids(addresses, text_ids(frame["name"])[0]) if "name" in frame else addresses
    marks_server &= port != DNS_PORT
    is_whole = marks_server & is_odd & _is_set(frame, "odd_port")  # not a proxy's port
    of_server = is_open & (
        np.isin(servers, servers[marks_server]) | np.isin(addresses, addresses[is_whole & is_outside])
    )
    of_host = is_open & np.isin(client, client[marks_host])
    rows = np.flatnonzero(of_host | marks_host)
    start = frame["start"].fill_null(0).to_numpy()[rows]
    of_host[rows] &= _began_together(client[rows], servers[rows], start, marks_host[rows])
    of_host[of_host] = ~_is_browsing(table, np.flatnonzero(of_host))
    frame = frame.with_columns(pl.Series(HOST, of_host), pl.Series(SERVER, of_server))
    return replace(table, frame=frame), np.flatnonzero(of_host | of_server)


def _is_set(frame: pl.DataFrame, feature: str) -> np.ndarray:
    return frame[feature].to_numpy() == 1 if feature in frame else np.zeros(len(frame), bool)


def _is_browsing(table: FlowTable, rows: np.ndarray) -> np.ndarray:
    """Whether each flow's client only read many pages of its server. An infected host's user goes on doing that."""
    if not len(rows) or not len(table.events.get(HTTP, ())):
        return np.zeros(len(rows), bool)
    flows = table.frame.select("flow", "src", "dst")[rows]
    requests = table.events[HTTP].select("flow", "method", "uri", "response_type").join(flows, on="flow")
    is_reading = (pl.col("method") == "GET") & ~pl.col("response_type").is_in(NO_PAGE).fill_null(False)
    paths = pl.col("uri").str.replace(r"\?.*", "").n_unique()
    sites = requests.group_by("src", "dst").agg(browsed=is_reading.all() & (paths >= MANY_PAGES))
    return (
        flows.join(sites, on=["src", "dst"], how="left", maintain_order="left")["browsed"].fill_null(False).to_numpy()
    )


def _began_together(client: np.ndarray, server: np.ndarray, start: np.ndarray, is_marked: np.ndarray) -> np.ndarray:
    """Whether each flow's client first went to its server about when it first went to a marked one."""
    contacts = pair_ids(client, server)
    first = np.full(contacts.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(first, contacts, start)
    order = np.argsort(first[contacts], kind="stable")
    is_near = np.empty(len(order), bool)
    is_near[order] = Groups(client[order], first[contacts][order]).total(2 * TOGETHER, is_marked[order]) > 0
    return is_near
