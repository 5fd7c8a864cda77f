"""Exploits and probing of a web application."""

from __future__ import annotations

import re
from urllib.parse import unquote

import numpy as np

from xtriage.capture.packet import SECOND
from xtriage.families.common import bytes_each_way, direct, ends, service_key, unique
from xtriage.families.family import EASED, Attack, Description, Family, Key, Manual, Phrase, Result
from xtriage.families.shared import is_safe_host
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.records import Records
from xtriage.flows.traffic import Traffic
from xtriage.flows.wording import endpoint
from xtriage.protocols.http import HTTP

CALLBACK_WITHIN = 30 * SECOND
REQUESTS_READ = 500
RE_HOST = re.compile(r"[a-z0-9][a-z0-9.-]{5,252}")
RE_OWN_HEADER = re.compile(r"(?im)^(host|referer|origin|via): [\w.:/-]*")
"""These name hosts in any request."""


class WebAttack(Family):
    name, title = "web-attack", "Web attack"
    manual = Manual(
        "Client and port, or service if it has over 8 attackers",
        "The servers",
        "The clients, and a host that the server was made to call",
        "T1190",
        "The server then called the attacker or a host named in a request, or a shell on it followed",
        "Every response was a 4xx",
    )
    did = Phrase("exploited a web application on {}", "attacked a web application on {}")
    suffered = Phrase("was exploited over the web by {}", "was attacked over the web by {}")
    gives_entry = awaits_shell = True
    stretch = EASED

    def key(self, traffic: Traffic, rows: np.ndarray) -> Key:
        return service_key(traffic, rows)

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        rows = attack.rows
        requests = traffic.events(HTTP, rows)
        description = direct(traffic, attack, self.title, "T1190", _result(traffic, rows, requests))
        if (relayed := np.isin(traffic.server[rows], traffic.proxies)).all():
            targets = unique(traffic.far_of(rows[relayed]).known("name"))
            description.relays, description.affected = description.affected, targets
            description.summary += f", a proxy, for {targets[0]}" if targets else ""
        elif callback := _callback(traffic, rows, requests):
            row, called, delay = callback
            far_end = endpoint(called, int(traffic.port[row]))
            evidence = f"the server called {far_end} {show_quantity(delay, 's')} later (flow {traffic.flow[row]})"
            description.result = "succeeded", evidence
            is_outside = not traffic.inside[traffic.server[row]]
            if is_outside and called not in description.indicators and is_safe_host(called):
                description.indicators.append(called)
        return description


def _callback(traffic: Traffic, rows: np.ndarray, requests: Records) -> tuple[int, str, float] | None:
    """The server's first flow, soon after a request, to a new host that attacked it or that a request names."""
    clients, servers = ends(traffic, rows)
    outbound = traffic.rows_from(servers)
    outbound = outbound[~np.isin(traffic.server[outbound], servers)]
    if not len(outbound):
        return None
    times = np.sort(requests.series("time").to_numpy() if len(requests) else traffic.start[rows])
    start = traffic.start[outbound]
    delay = start - times[np.searchsorted(times, start, "right") - 1]
    is_new = ~np.isin(traffic.server[outbound], traffic.server[outbound[start < times[0]]])
    soon = np.flatnonzero(is_new & (delay >= 0) & (delay <= CALLBACK_WITHIN) & ~traffic.unasked[outbound])
    soon = soon[~traffic.is_icmp[outbound[soon]]][:REQUESTS_READ]
    if not len(soon):
        return None
    named, attackers = _named_hosts(requests), set(traffic.addresses(clients))
    addresses = traffic.addresses(traffic.server[outbound[soon]])
    for place, address, name in zip(soon, addresses, traffic.far_of(outbound[soon])["name"], strict=True):
        if name in named or address in named or address in attackers:
            return int(outbound[place]), name if name in named else address, delay[place] / SECOND
    return None


def _named_hosts(requests: Records) -> set[str]:
    named: set[str] = set()
    for uri, head, body in requests.take(slice(-REQUESTS_READ, None)).rows("uri", "request_headers", "request_body"):
        text = f"{uri} {RE_OWN_HEADER.sub('', head or '')} {(body or b'').decode('latin-1')}"
        named.update(RE_HOST.findall(unquote(unquote(text)).lower()))
    return named


def _result(traffic: Traffic, rows: np.ndarray, requests: Records) -> Result:
    statuses = np.array(requests.known("status"))
    if not len(statuses):
        return "unknown", bytes_each_way(traffic, rows)
    refused = np.count_nonzero(statuses // 100 == 4)
    evidence = f"{refused:,} of {len(statuses):,} responses were refusals (4xx)"
    if not refused:
        evidence = f"none of {len(statuses):,} responses was a refusal (4xx)"
    if len(statuses) == 1:
        evidence = f"the server answered {statuses[0]}"
    return "failed" if refused == len(statuses) else "unknown", evidence
