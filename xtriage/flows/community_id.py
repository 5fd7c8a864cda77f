"""Community ID version 1, with seed 0: the flow hash that Zeek, Suricata and Wireshark share.

hashlib would cost a Python call for each flow, so the one block of SHA-1 that an ID needs is a kernel.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.capture.packet import ICMP, ICMP6, IPV4_HIGH, PAIRED_ICMP, SCTP, TCP, UDP
from xtriage.cores import in_slices
from xtriage.kernels import kernel, subkernel

BASE64 = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", np.uint8)
SHA1_START = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0], np.uint32)
TEMPLATE = np.frombuffer(b"1:" + b"=" * 28, np.uint8)
LANES = 256
"""Flows hashed side by side, so that each step of SHA-1 is one vector loop."""


def community_ids(
    high: np.ndarray, low: np.ndarray, src_port: np.ndarray, dst_port: np.ndarray, protocol: np.ndarray
) -> pl.Series:
    """`high` and `low` are address halves, with a row for the initiators and one for the responders."""
    texts = np.tile(TEMPLATE, (len(protocol), 1))
    keys = np.column_stack([*high, *low, src_port, dst_port, protocol]).astype(np.int64, order="C")

    def work(rows: slice) -> None:
        scratch = (np.zeros(64, np.uint8), np.zeros((80, LANES), np.uint32), np.zeros((85, LANES), np.uint32))
        _write_ids(keys[rows], texts[rows], *scratch)

    in_slices(work, len(protocol))
    return pl.Series("community_id", texts.view(f"S{len(TEMPLATE)}").ravel(), pl.Binary).cast(pl.String)


@kernel
def _write_ids(keys: np.ndarray, texts: np.ndarray, block: np.ndarray, words: np.ndarray, states: np.ndarray) -> None:
    for start in range(0, len(keys), LANES):
        lanes = min(LANES, len(keys) - start)
        for lane in range(lanes):
            _write_message(keys[start + lane], block)
            for index in range(16):
                at = 4 * index
                words[index, lane] = block[at] << 24 | block[at + 1] << 16 | block[at + 2] << 8 | block[at + 3]
        _sha1(words, states)
        for lane in range(lanes):
            bits, held, at = 0, 0, 2
            for index in range(5):
                bits, held = bits << 32 | states[84 - index, lane], held + 32
                while held >= 6:
                    held -= 6
                    texts[start + lane, at] = BASE64[bits >> held & 63]
                    at += 1
            texts[start + lane, at] = BASE64[bits << 2 & 63]


@subkernel
def _put(block: np.ndarray, at: int, value: int, size: int) -> int:
    for index in range(size):
        block[at + index] = value >> 8 * (size - 1 - index) & 0xFF
    return at + size


@subkernel
def _write_message(key: np.ndarray, block: np.ndarray) -> None:
    """The hash's input, padded to one block."""
    protocol = key[6]
    is_icmp = protocol == ICMP or protocol == ICMP6
    first = 0
    if not is_icmp or PAIRED_ICMP[np.int64(protocol == ICMP6), key[4] & 0xFF] >= 0:
        for field in range(0, 6, 2):  # the lesser endpoint goes first
            if key[field] != key[field + 1]:
                first = int(np.uint64(key[field]) > np.uint64(key[field + 1]))
                break
    for at in range(64):
        block[at] = 0
    at = 2
    for turn in range(2):
        side = first ^ turn
        size = 0 if key[side] == IPV4_HIGH else 8
        at = _put(block, _put(block, at, key[side], size), key[2 + side], 4 + size // 2)
    block[at] = protocol
    at += 2
    if is_icmp or protocol == TCP or protocol == UDP or protocol == SCTP:
        at = _put(block, at, key[4 + first] << 16 | key[5 - first], np.int64(4))
    block[at], block[62], block[63] = 0x80, at >> 5, at << 3 & 0xFF


@subkernel
def _rotate(value: np.uint32, bits: int) -> np.uint32:
    return np.uint32(value << np.uint32(bits) | value >> np.uint32(32 - bits))


@subkernel
def _sha1(words: np.ndarray, states: np.ndarray) -> None:
    """Step n reads its five registers from rows n + 4 down to n of `states`, so the digest ends in the last five."""
    for index in range(5):
        for lane in range(LANES):
            states[4 - index, lane] = SHA1_START[index]
    for step in range(80):
        word = words[step]
        if step >= 16:
            for lane in range(LANES):
                mixed = words[step - 3, lane] ^ words[step - 8, lane] ^ words[step - 14, lane] ^ words[step - 16, lane]
                word[lane] = _rotate(np.uint32(mixed), 1)
        constant = 0x5A827999 if step < 20 else 0x6ED9EBA1 if step < 40 else 0x8F1BBCDC if step < 60 else 0xCA62C1D6
        for lane in range(LANES):
            b, c, d = states[step + 3, lane], states[step + 2, lane], states[step + 1, lane]
            choice = d ^ (b & (c ^ d)) if step < 20 else b & c | d & (b | c) if 40 <= step < 60 else b ^ c ^ d
            states[step + 5, lane] = (
                _rotate(states[step + 4, lane], 5) + choice + states[step, lane] + word[lane] + constant
            )
            states[step + 3, lane] = _rotate(b, 30)
    for index in range(5):
        for lane in range(LANES):
            states[84 - index, lane] += SHA1_START[index]
