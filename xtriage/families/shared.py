"""Names and addresses that many sites share, by MISP's warning lists and the public suffix list.

Blocking one of them would cut off more than the attacker. The lists are read only once there is a finding.
"""

from __future__ import annotations

import re
import socket
from bisect import bisect
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

import msgspec
import polars as pl

from xtriage.flows.addresses import as_address
from xtriage.flows.domains import RE_LOCAL, registered_domain, registered_domains

VENDORS, ADDRESS_SERVICES, OPEN_TO_ALL = ("microsoft", "google"), ("whats-my-ip",), ("url-shortener", "lots-project")
POPULAR = ("tranco10k", "majestic_million", *VENDORS, *ADDRESS_SERVICES, *OPEN_TO_ALL)
PROVIDERS = ("dynamic-dns",)
NETWORKS = (
    "akamai", "apple", "cloudflare", "fastly", "google-gmail-sending-ips", "microsoft-office365-ip", "stackpath",
    "wikimedia", "zscaler",
)  # fmt: skip
EXAMPLES = ("example.com", "example.net", "example.org")
"""They rank as popular, but stand for any domain in labs and exercises."""
ECH_COVER = "cloudflare-ech.com"
PUBLIC_RESOLVERS = frozenset(
    {"1.0.0.1", "1.1.1.1", "8.8.4.4", "8.8.8.8", "9.9.9.9", "208.67.220.220", "208.67.222.222"}
)
RE_HOST_NAME = re.compile(r"(?=.{4,253}\Z)([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,61}[a-z0-9]")


class _WarningList(msgspec.Struct):
    entries: list[str] = msgspec.field(name="list")


def _entries(names: tuple[str, ...]) -> list[str]:
    # The package's own loader parses all of its 70 MB.
    package = find_spec("pymispwarninglists")
    assert package and package.origin
    folder = Path(package.origin).parent / "data/misp-warninglists/lists"
    lists = (msgspec.json.decode((folder / name / "list.json").read_bytes(), type=_WarningList) for name in names)
    return [entry for each in lists for entry in each.entries]


@cache
def _domains(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset("\n".join(["", *_entries(names)]).replace("\n.", "\n").split())


@cache
def _ranges(version: int) -> tuple[list[int], list[int]]:
    """The first address of each shared network, in order, and the furthest that it or an earlier one reaches."""
    family, bits = (socket.AF_INET, 32) if version == 4 else (socket.AF_INET6, 128)
    spans = []
    for address, _, length in (
        entry.partition("/") for entry in _entries(NETWORKS) if (":" in entry) == (version == 6)
    ):
        number, spare = int.from_bytes(socket.inet_pton(family, address)), (1 << bits - int(length or bits)) - 1
        spans.append((number & ~spare, number | spare))
    firsts, lasts = zip(*sorted(spans), strict=True)
    return list(firsts), list(accumulate(lasts, max))


def owned_domains(names: pl.Series) -> pl.Series:
    """The domain that one owner holds: as registered, or one label below a dynamic-DNS provider's."""
    domains = registered_domains(names)
    providers = _domains(PROVIDERS).intersection(domains.unique()) if len(domains) else ()
    if not providers:
        return domains
    depth = pl.col("domain").str.count_matches(".", literal=True) + 2
    tenant = pl.col("name").str.split(".").list.tail(depth).list.join(".")
    owned = pl.when(pl.col("domain").is_in(list(providers))).then(tenant).otherwise("domain")
    return pl.DataFrame({"name": names, "domain": domains}).select(domain=owned).to_series()


@lru_cache(1 << 14)
def is_shared_name(name: str) -> bool:
    """A popular site's, a provider's own, or a public suffix."""
    domain = registered_domain(name)
    if domain is None or domain == ECH_COVER:
        return True
    if domain in _domains(PROVIDERS):
        return name.removeprefix("www.") == domain
    return domain not in EXAMPLES and not _domains(POPULAR).isdisjoint((name, domain))


@lru_cache(1 << 14)
def is_well_known_site(name: str) -> bool:
    """A popular site's own pages, on which a stranger can publish nothing."""
    domain = registered_domain(name)
    if not domain or domain in _domains(PROVIDERS) or not is_shared_name(name):
        return False
    labels = name.split(".")
    if not _domains(OPEN_TO_ALL).isdisjoint(".".join(labels[start:]) for start in range(len(labels))):
        return False
    return name.removeprefix("www.") == domain or domain in _domains(VENDORS)


def is_address_service(name: str) -> bool:
    """A site that tells a client its public address."""
    return bool(name) and name.removeprefix("www.") in _domains(ADDRESS_SERVICES)


def is_safe_name(name: str) -> bool:
    """A valid host name on the internet that is one owner's alone."""
    return bool(RE_HOST_NAME.fullmatch(name)) and not re.search(RE_LOCAL, name) and not is_shared_name(name)


@lru_cache(1 << 14)
def is_shared_address(text: str) -> bool:
    """A CDN's, a cloud proxy's or a public resolver's, or no single host's at all."""
    address = as_address(text)
    if not address or address.is_multicast or address.is_unspecified or address.is_loopback or address.is_reserved:
        return True
    firsts, lasts = _ranges(address.version)
    place = bisect(firsts, int(address)) - 1
    return text in PUBLIC_RESOLVERS or (place >= 0 and int(address) <= lasts[place])


def is_safe_host(text: str) -> bool:
    """Whether blocking this name or address would cut off its owner alone."""
    return not is_shared_address(text) if as_address(text) else is_safe_name(text)
