"""Addresses as text, and as the two int64 halves that kernels use."""

from __future__ import annotations

import socket

import numpy as np
import polars as pl

from xtriage.capture.packet import IPV4_HIGH


def address_texts(high: np.ndarray, low: np.ndarray) -> pl.Series:
    number = pl.col("low")
    dotted = pl.concat_str([number // (1 << shift) % 256 for shift in (24, 16, 8, 0)], separator=".")
    texts = pl.DataFrame({"low": low}).select(address=dotted).to_series()
    rows = np.flatnonzero(high != IPV4_HIGH)
    if len(rows):
        packed = np.column_stack([high[rows], low[rows]]).astype(">i8").tobytes()
        texts.scatter(
            rows, [socket.inet_ntop(socket.AF_INET6, packed[at : at + 16]) for at in range(0, len(packed), 16)]
        )
    return texts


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


def is_group_address(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Multicast, or what looks like an IPv4 broadcast address."""
    return np.where(high == IPV4_HIGH, (low >> 28 >= 14) | (low & 0xFF == 0xFF), high >> 56 == -1)


def is_internal(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """In a private, link-local or loopback range."""
    ipv4 = np.isin(low >> 24, (10, 127)) | (low >> 20 == 0xAC1) | np.isin(low >> 16, (0xC0A8, 0xA9FE))
    return np.where(high == IPV4_HIGH, ipv4, (high >> 57 & 0x7F == 0x7E) | (high >> 54 & 0x3FF == 0x3FA))


def _packed_ipv6(text: str | None) -> bytes:
    try:
        return socket.inet_pton(socket.AF_INET6, text or "")
    except (OSError, ValueError):
        return bytes(16)
