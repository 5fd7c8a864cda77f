"""Addresses as text, and as the two int64 halves that kernels use."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import polars as pl

from xtriage.capture.packet import IPV4_HIGH

INTERNAL = (
    "0.0.0.0/32", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
    "192.168.0.0/16", "::1/128", "fc00::/7", "fe80::/10", "fec0::/10",
)  # fmt: skip
"""The documentation and benchmarking ranges are left out, as they stand for the internet in labs and examples."""


def address_halves(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Text that is no IP address, such as a MAC address in a flow log, becomes 0 and 0."""
    number = (
        texts.str.split_exact(".", 3)
        .struct.unnest()
        .cast(pl.Int64, strict=False)
        .select(sum((pl.nth(index) * (1 << 24 - 8 * index) for index in range(3)), pl.nth(3)))
        .to_series()
    )
    low = number.fill_null(0).to_numpy(writable=True)
    high = np.full(len(texts), IPV4_HIGH, np.int64)
    rows = number.is_null().arg_true().to_numpy()
    halves = np.frombuffer(b"".join(map(_packed_ipv6, texts.gather(rows))), ">i8").reshape(-1, 2)
    high[rows], low[rows] = halves[:, 0], halves[:, 1]
    return high, low


def is_internal(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """In a range that the special-purpose registries keep for use within a site."""
    return in_networks(high, low, INTERNAL)


def in_networks(high: np.ndarray, low: np.ndarray, networks: Iterable[str]) -> np.ndarray:
    found = np.zeros(len(high), bool)
    parsed = [ipaddress.ip_network(text, strict=False) for text in networks]
    for version, rows in ((4, np.flatnonzero(high == IPV4_HIGH)), (6, np.flatnonzero(high != IPV4_HIGH))):
        own_high, own_low, matches = high[rows], low[rows], np.zeros(len(rows), bool)
        for network in (each for each in parsed if each.version == version and len(rows)):
            (first_high, first_low), (mask_high, mask_low) = map(halves_of, (network.network_address, network.netmask))
            matches |= (own_low & mask_low == first_low) & (version == 4 or own_high & mask_high == first_high)
        found[rows] = matches
    return found


@lru_cache(1 << 14)
def as_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def halves_of(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> tuple[int, int]:
    if address.version == 4:
        return IPV4_HIGH, int(address)
    return int.from_bytes(address.packed[:8], signed=True), int.from_bytes(address.packed[8:], signed=True)


def _packed_ipv6(text: str | None) -> bytes:
    try:
        return socket.inet_pton(socket.AF_INET6, text or "")
    except (OSError, ValueError):
        return bytes(16)
