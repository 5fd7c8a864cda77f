"""The far side of flows that a victim makes: how they are linked, named, and what of it is safe to act on."""

from __future__ import annotations

from itertools import compress
from typing import NamedTuple

import numpy as np

from xtriage.families.common import commonest, components, listed, numbered, partners, unique
from xtriage.families.shared import RE_HOST_NAME, is_safe_host, is_shared_address, is_shared_name
from xtriage.flows.addresses import as_address
from xtriage.flows.grouping import distinct, pair_ids
from xtriage.flows.ports import DNS_PORT
from xtriage.flows.records import Records
from xtriage.flows.traffic import Traffic
from xtriage.flows.wording import endpoint
from xtriage.protocols.file_types import PROGRAMS
from xtriage.protocols.payload_contents import COMMAND, MINING, OUTPUT, PROMPT, STAGE
from xtriage.protocols.payloads import PAYLOADS
from xtriage.wording import counted, listing, shortened

FEW_ADDRESSES, FEW_NAMES = 2, 4
"""A host with more far ends than this is working through a list, and they are one finding."""
MOST_URLS = 10


class FarSide(NamedTuple):
    text: str
    """Such as "sync.example:443 and 2 more servers"."""
    main_rows: np.ndarray
    """Those of the far end that the text names."""
    attackers: list[str]
    affected: list[str]
    relays: list[str]
    indicators: list[str]


def is_inbound(traffic: Traffic, rows: np.ndarray) -> np.ndarray:
    """From outside to one of the site's own hosts, which is then the victim whichever end connected."""
    return traffic.inside[traffic.server[rows]] & ~traffic.inside[traffic.client[rows]]


def is_taken_over(traffic: Traffic, rows: np.ndarray) -> np.ndarray:
    """Whether the server is the one that obeys, as in a bind shell: it is sent a program or commands, or it prompts."""
    turns = traffic.events(PAYLOADS, rows)
    obeying = turns.where(
        (kind in PROGRAMS or content in (COMMAND, STAGE)) if from_client else content in (PROMPT, OUTPUT)
        for from_client, kind, content in turns.rows("from_client", "file_type", "content")
    )
    return np.isin(rows, obeying.row) if len(obeying) else np.zeros(len(rows), bool)


class _Ends(NamedTuple):
    """For each row. A name that the row lacks is empty."""

    victim: np.ndarray
    other: np.ndarray
    relayed: np.ndarray
    name: list[str]
    claimed: list[str]


def _ends(traffic: Traffic, rows: np.ndarray, turned: np.ndarray) -> _Ends:
    """The names in a turned row are the victim's own."""
    client, server, far = traffic.client[rows], traffic.server[rows], traffic.far_of(rows)
    name, claimed = (
        ["" if is_turned else text or "" for text, is_turned in zip(far[column], turned.tolist(), strict=True)]
        for column in ("name", "claimed")
    )
    hosts = np.where(turned, server, client), np.where(turned, client, server)
    return _Ends(*hosts, traffic.relayed[rows] & ~turned, name, claimed)


def _is_popular(name: str) -> bool:
    return "." in name and not as_address(name) and is_shared_name(name)


def linked(traffic: Traffic, rows: np.ndarray, turned: np.ndarray) -> np.ndarray:
    """For each row, the first that has the same far end: a server, or a name on many addresses, for any victim."""
    victim, other, relayed, tied, claims = _ends(traffic, rows, turned)
    has_name, has_claim = (np.fromiter(map(bool, texts), bool) for texts in (tied, claims))
    (name, names), claim = numbered(tied), numbered(claims)[0]
    is_popular = np.array([bool(text) and _is_popular(text) for text in names])[name]
    hosts = distinct(other)
    is_cdn = np.isin(other, hosts[[is_shared_address(text) for text in traffic.addresses(hosts)]])
    # What is shared, or only claimed, links one victim's flows and no other's.
    own = victim.astype(np.int64) + 1
    by_name = np.where(has_name, pair_ids(name, own * is_popular), -1)
    by_claim = np.where(has_claim, pair_ids(claim, own), -1)
    is_front = relayed | (is_cdn & has_name)
    by_address = np.where(is_front, -1, pair_ids(other, own * (is_cdn | is_popular)))
    group = components(by_name, by_claim, by_address)
    is_named = np.bincount(group, has_name)[group] > 0
    # A mining pool is no fallback for a C2 server.
    turns = traffic.events(PAYLOADS, rows)
    is_mining = np.isin(rows, turns.where(content == MINING for content in turns["content"]).row)
    kind = pair_ids(victim, is_named + 2 * (np.bincount(group, is_mining)[group] > 0))
    is_listed = partners(kind, group) > np.where(is_named, FEW_NAMES, FEW_ADDRESSES)
    return components(group, np.where(is_listed, kind, -1))


def far_side(traffic: Traffic, rows: np.ndarray, turned: np.ndarray) -> FarSide:
    victim, other, relayed, names, claims = _ends(traffic, rows, turned)
    hosts = distinct(other)
    address_of = dict(zip(hosts.tolist(), traffic.addresses(hosts), strict=True))
    # The main far end is the one that answered most often.
    ids, texts = numbered([name or address_of[host] for name, host in zip(names, other.tolist(), strict=True)])
    weights = np.bincount(ids, 1 + len(rows) * traffic.is_served[rows])
    main, ranked = ids == weights.argmax(), [texts[each] for each in np.argsort(-weights, kind="stable").tolist()]
    claimed = unique(filter(None, compress(claims, main.tolist())))
    ports = traffic.far_port[rows[main]]
    port = commonest(ports)
    text = endpoint(ranked[0], port) + f" and {counted(len(ranked) - 1, 'more server')}" * (len(ranked) > 1)
    if len(ranked) == 1 and not turned.any() and (other_ports := sorted(set(ports.tolist()) - {0, port})):
        text += f" (also port{'s' * (len(other_ports) > 1)} {listing(other_ports, 2)})"
    text += f" (claimed name: {listing(list(map(shortened, claimed)), 1)})" if claimed else ""

    servers = distinct(other[~relayed])
    tied = unique(filter(None, names))
    safe = set(filter(is_safe_host, tied))
    named = {host for host, name in zip(other.tolist(), names, strict=True) if name}
    shared = _serving_others(traffic, rows, servers, named, set(tied))
    # Blocking a popular site's address would cut off as much as blocking its name.
    shared.update(host for host, name in zip(other.tolist(), names, strict=True) if name and _is_popular(name))
    own = (address_of[host] for host in servers.tolist() if host not in shared)
    addresses = [address for address in own if not is_shared_address(address)]
    place = {name: position for position, name in enumerate(ranked)}
    indicators = sorted([*safe, *addresses], key=lambda each: (place.get(each, len(place)), each))
    affected = listed(traffic, distinct(victim))
    attackers = unique([*listed(traffic, servers), *filter(as_address, tied)])
    return FarSide(text, rows[main], attackers, affected, listed(traffic, distinct(other[relayed])), indicators)


def _serving_others(
    traffic: Traffic, rows: np.ndarray, servers: np.ndarray, named: set[int], names: set[str]
) -> set[int]:
    """The proxies, the resolvers among these servers, and the `named` ones that DNS gives to other sites too."""
    shared, others = set(traffic.proxies.tolist()), traffic.rows_to(servers)
    others = others[~np.isin(others, rows)]
    hosts = traffic.server[others]
    shared.update(hosts[traffic.answered[others] & (traffic.port[others] == DNS_PORT)].tolist())
    if named:
        sites = zip(hosts.tolist(), traffic.far_of(others)["name"], strict=True)
        shared.update(host for host, name in sites if name and name not in names and host in named)
    return shared


def urls_of(traffic: Traffic, requests: Records, is_file: bool = False) -> list[str]:
    """The URLs of these requests. A file's has its query, and the server's address for a name that is only claimed."""
    urls, requests = [], requests.take(slice(20 * MOST_URLS))
    far_ends = traffic.far_of(requests.row).rows("name", "port", "claimed")
    servers = traffic.addresses(traffic.server[requests.row])
    for uri, (name, port, claimed), address in unique(zip(requests["uri"], far_ends, servers, strict=True)):
        if uri is None:
            continue
        if uri.lower().startswith("http://"):
            uri = "/" + uri[len("http://") :].partition("/")[2]
        path = uri if is_file else uri.partition("?")[0]
        is_safe = is_safe_host(name or address) and (is_file or not claimed)
        # On a shared site only the path is the attacker's.
        is_specific = name and RE_HOST_NAME.fullmatch(name) and len(path) > 1 and (is_file or path == uri)
        if path.startswith("/") and path.isprintable() and " " not in path and (is_safe or is_specific):
            urls.append(f"http://{endpoint(name or address, port).removesuffix(':80')}{path}")
    return unique(urls)[:MOST_URLS]
