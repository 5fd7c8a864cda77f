"""Counts of flows, ports and hosts around each flow."""

from __future__ import annotations

import numpy as np

from xtriage.capture.packet import ACK, IPV4_HIGH, SECOND, SYN
from xtriage.flows.context.view import DAY, HOUR, MINUTE, View
from xtriage.flows.grouping import Groups, pair_ids, ratio
from xtriage.flows.ports import DNS_PORT, LEAST_LOGIN_BYTES, LOGIN_SERVICES, PORT_RANKS, SERVICE, SSH_PORTS, WEB_PORTS

Columns = dict[str, np.ndarray]

UNANSWERED_BYTES = 100
LARGEST_REQUEST = 8192
HELD_SECONDS = 5
HELD_BYTES = 3000
"""A connection is held if it stays open while its client sends next to nothing."""
MOST_LOGIN_BYTES = 16_000
REFUSAL_SECONDS = 1
"""Most servers wait at least this long before they refuse a password, and not at all to accept a key."""
LONG_QUERY, REVERSE_QUERIES = 90, (90, 101, 113, 129)
"""The name of an IPv6 address is long too, but its query has one of these sizes: plain, with EDNS, and with cookies."""
IS_LOGIN_PORT, IS_WEB_PORT = (np.isin(np.arange(1 << 16), list(ports)) for ports in (LOGIN_SERVICES, WEB_PORTS))
IS_ODD_PORT = (PORT_RANKS != SERVICE) & (np.arange(1 << 16) > 0)


def of_flow(view: View) -> Columns:
    return {
        "failed": view.failed,
        "unasked": view.unasked,
        "to_group": view.to_group,
        "to_self": view.client == view.server,
        "login_port": IS_LOGIN_PORT[view.port],
        "ssh_port": np.isin(view.port, SSH_PORTS),
        "web_port": IS_WEB_PORT[view.port],
        "dns_port": view.port == DNS_PORT,
        "odd_port": IS_ODD_PORT[view.port],
    }


def of_service(view: View) -> Columns:
    """One client, one server, one port."""
    services = view.services
    per_minute, hourly = services.total(MINUTE), services.total(HOUR)
    sizes = np.minimum(view.sent, LARGEST_REQUEST).astype(np.int32)
    columns = {
        "service_flows_minute": per_minute,
        "service_flows_hour": hourly,
        "service_burst_share": per_minute / hourly,
        "service_sizes_minute": services.distinct(MINUTE, sizes),
        "service_failed_share": services.total(HOUR, view.failed) / hourly,
        "service_sent_mean": services.total(HOUR, view.sent) / hourly,
        "service_received_mean": services.total(HOUR, view.received) / hourly,
        "service_long_queries": _long_queries(view),
    }
    if "duration" in view.frame:
        stays = view["duration"] >= HELD_SECONDS
        if view.knows_flags:
            stays |= view.is_unclosed() & (view["dst_packets"] > 0) & (view.received < UNANSWERED_BYTES)
        held = (
            view.is_tcp
            & stays
            & ~(view.failed & (view["dst_packets"] == 0))
            & (view.sent < HELD_BYTES)
            & ((view["src_packets"] + view["dst_packets"] > 2) | (view.sent > 0))  # a log may count no packets
        )
        columns["service_held_minute"] = services.total(MINUTE, held)
    return columns


def of_logins(view: View) -> Columns:
    """A flow is no attempt if a side that was seen sent too little to reach a password, or more than guesses take."""
    least = LEAST_LOGIN_BYTES[view.port]
    is_short = ((view.sent < least) & ~view.unasked) | ((view.received < least) & (view["dst_packets"] > 0))
    is_unlike = view.is_sized & (is_short | (np.maximum(view.sent, view.received) > MOST_LOGIN_BYTES))
    is_brief = view.stated("duration") < REFUSAL_SECONDS
    return {"unlike_login": is_unlike, "service_waits_hour": view.services.total(HOUR, ~(is_brief | is_unlike))}


def _long_queries(view: View) -> np.ndarray:
    """For a flow of long DNS queries, how many its service had in an hour."""
    queries = view.stated("src_packets")
    size = view.sent / np.maximum(queries, 1)
    is_long = (view.port == DNS_PORT) & (size >= LONG_QUERY)
    is_long[is_long] = ~np.isin(size[is_long], REVERSE_QUERIES)
    return view.services.total(HOUR, np.where(is_long, queries, 0)) * is_long if is_long.any() else is_long


def of_pair(view: View) -> Columns:
    """One client and one server."""
    pairs, ports = Groups(view.pair_ids, view.time), view.port.astype(np.int32)
    return {
        "pair_ports_minute": pairs.distinct(MINUTE, ports),
        "pair_failed_ports_minute": pairs.distinct(MINUTE, ports, view.failed),
        "pair_failed_ports_hour": pairs.distinct(HOUR, ports, view.failed),
        "pair_failed_service_ports": pairs.distinct(DAY, ports, view.failed & (PORT_RANKS[ports] == SERVICE)),
        "pair_failed_share": pairs.total(HOUR, view.failed) / pairs.total(HOUR),
    }


def of_sweep(view: View) -> Columns:
    """One client and one port, on any server."""
    sweeps = Groups(pair_ids(view.client, view.service_port), view.time)
    subnets = pair_ids(view.high, np.where(view.high == IPV4_HIGH, view.low >> 8, 0))
    nearby = Groups(pair_ids(sweeps.ids, subnets[view.server]), view.time)
    server = view.server.astype(np.int32)
    tried = ~view.unasked  # the target of a reflection flood has tried nobody
    is_guessed = ~view.is_resolved[server]  # a scanner does not get its addresses from DNS
    failed = sweeps.distinct(HOUR, server, view.failed & tried & is_guessed)
    return {
        "port_targets_minute": sweeps.distinct(MINUTE, server, tried),
        "port_failed_targets_hour": failed,
        "port_failed_target_share": ratio(failed, sweeps.distinct(HOUR, server, tried)),
        "subnet_targets_hour": nearby.distinct(HOUR, server, is_guessed),
        "subnet_failed_targets_hour": nearby.distinct(HOUR, server, view.failed & is_guessed),
    }


def of_target(view: View) -> Columns:
    """One server, from any client."""
    targets = Groups(view.server, view.time)
    listeners = Groups(pair_ids(view.server, view.service_port), view.time)
    client = view.client.astype(np.int32)
    per_minute = listeners.total(MINUTE)
    columns = {
        "target_flows_second": targets.total(SECOND),
        "target_sources_second": targets.distinct(SECOND, client),
        "target_failed_sources_minute": targets.distinct(MINUTE, client, view.failed),
        "listener_flows_minute": per_minute,
        "listener_failed_share": listeners.total(MINUTE, view.failed) / per_minute,
        "listener_clients": listeners.distinct(DAY, client, ~view.failed),
    }
    if view.knows_flags:
        is_half_open = (view["dst_flags"] & SYN > 0) & (view["src_flags"] & (SYN | ACK) == SYN)
        columns["listener_half_open_minute"] = listeners.total(MINUTE, is_half_open)
    return columns


def of_source(view: View) -> Columns:
    """One client, to any server."""
    sources = Groups(view.client, view.time)
    server = view.server.astype(np.int32)
    return {
        "source_replies_second": sources.distinct(SECOND, server, view.unasked) * view.unasked,
        "source_odd_peers": sources.distinct(HOUR, server, IS_ODD_PORT[view.port] & ~view.to_group),
    }
