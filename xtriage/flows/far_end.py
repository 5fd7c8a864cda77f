"""Whom each flow is really with. A client can write any name, so only DNS or a proxy request ties one to a server."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.flows.inside import inside_hosts
from xtriage.flows.ports import DNS_PORT
from xtriage.flows.table import FlowTable
from xtriage.protocols.dns import DNS
from xtriage.protocols.hosts import IS_RESOLVED, NAMES
from xtriage.protocols.http import HTTP
from xtriage.protocols.socks import SOCKS

RE_CONNECT = r"^(?<name>\[[^\]]+\]|[^:/]+):(?<port>\d{1,5})$"
RE_ABSOLUTE = r"^(?i)(?<scheme>https?|ftp)://(?:[^/@]*@)?(?<name>\[[^\]]+\]|[^:/?#]+)(?::(?<port>\d{1,5}))?"
SCHEME_PORTS = {"http": 80, "https": 443, "ftp": 21}
PROXIED_NAMES = 3
"""An outside server is a proxy only if it is asked for this many hosts, as malware can word any request that way."""


def far_ends(table: FlowTable, inside: np.ndarray | None = None) -> pl.DataFrame:
    """A row for each flow. `inside` is `inside_hosts(table)`, if that is at hand.

    name: what a DNS answer tied to dst, or the host (perhaps an address) that a proxy was asked for; else null.
    port: the port that a proxy was asked for; else dst_port.
    relayed: whether dst is a proxy.
    claimed: a name that only the flow's own Host header or TLS hello gives; else null.
    """
    frame = table.frame
    nothing = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    name, claimed, port = nothing.clone(), nothing.clone(), frame["dst_port"].clone()
    relayed = np.zeros(len(frame), bool)
    if "name" in frame and len(named := _named(table)):
        name.scatter(named["row"], named.select(pl.when("tied").then("name")).to_series())
        claimed.scatter(named["row"], named.select(pl.when(~pl.col("tied")).then("name")).to_series())
    if len(asked := _asked_of_proxies(table, inside)):
        name.scatter(asked["row"], asked["name"])
        claimed.scatter(asked["row"], None)
        port.scatter(asked["row"], asked["port"])
        relayed[asked["row"].to_numpy()] = True
    return pl.DataFrame({"name": name, "port": port, "relayed": relayed, "claimed": claimed})


def _plain(name: pl.Expr) -> pl.Expr:
    return name.str.to_lowercase().str.strip_chars("[]").str.strip_suffix(".")


def _named(table: FlowTable) -> pl.DataFrame:
    """row, name and tied, for the flows that have a server's name."""
    named = table.frame.select("flow", "dst", "dst_port", "name").with_row_index("row").drop_nulls(["name", "dst"])
    # A DNS flow's name is its question.
    named = named.filter(pl.col("dst_port").ne_missing(DNS_PORT)).with_columns(_plain(pl.col("name")))
    named = named.join(table.events.get(DNS, DNS.empty()).select("flow"), on="flow", how="anti")
    named = named.filter(pl.col("name") != table.addresses(named["dst"]))
    answers = table.events.get(NAMES, NAMES.empty()).filter(IS_RESOLVED)
    ties = answers.select(_plain(pl.col("name")), dst="host", tied=True).unique()
    named = named.join(ties, on=["dst", "name"], how="left")
    return named.select("row", "name", pl.col("tied").fill_null(False)).sort("row")


def _asked_over_http(table: FlowTable) -> pl.DataFrame:
    uri = pl.col("uri")
    requests = table.events.get(HTTP, HTTP.empty()).select("flow", "uri").filter(~uri.str.starts_with("/"))
    if requests.is_empty():
        return requests
    connect, absolute = (uri.str.extract_groups(pattern).struct for pattern in (RE_CONNECT, RE_ABSOLUTE))
    usual_port = absolute["scheme"].str.to_lowercase().replace_strict(SCHEME_PORTS, default=None)
    return requests.select(
        "flow",
        name=_plain(pl.coalesce(connect["name"], absolute["name"])),
        port=pl.coalesce(connect["port"], absolute["port"]).cast(pl.UInt16, strict=False).fill_null(usual_port),
    ).drop_nulls()


def _asked_over_socks(table: FlowTable) -> pl.DataFrame:
    requests = table.events.get(SOCKS, SOCKS.empty())
    return (
        requests.filter("from_client").select("flow", name=_plain(pl.col("host")), port="port")
        if len(requests)
        else requests
    )


def _asked_of_proxies(table: FlowTable, inside: np.ndarray | None) -> pl.DataFrame:
    """row, name and port of the first request of each flow to a proxy."""
    parts = list(filter(len, (_asked_over_socks(table), _asked_over_http(table))))
    if not parts:
        return pl.DataFrame()
    asked = pl.concat(parts, how="vertical_relaxed")
    flows = table.frame.select("flow", "src", "dst").with_row_index("row").drop_nulls()
    asked = asked.join(flows, on="flow", maintain_order="left")
    asked = asked.filter(pl.col("name") != table.addresses(asked["dst"]))
    inside = inside_hosts(table) if inside is None else inside
    is_from_inside, is_to_inside = (pl.Series(inside[asked[end].to_numpy()]) for end in ("src", "dst"))
    serves_many = pl.col("name").n_unique().over("dst") >= PROXIED_NAMES
    # An outsider that asks one of our servers for another host is only testing for an open proxy.
    asked = asked.filter(pl.when(is_to_inside).then(is_from_inside).otherwise(serves_many))
    return asked.unique("row", keep="first").select("row", "name", pl.col("port").cast(pl.UInt16)).sort("row")
