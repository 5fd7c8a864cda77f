"""A hash table, with chains, for what SMB's connections must remember. Entry 0 stands for none, and stays zero."""

from __future__ import annotations

import secrets
from typing import NamedTuple

import numpy as np

from xtriage.capture.octets import mix
from xtriage.kernels import kernel, subkernel

ENTRY = np.dtype(
    [("key", "i8"), ("number", "i8"), ("offset", "i8"), ("next", "i4"), ("value", "i4"), ("row", "i4")], align=True
)
USED, FREE, SEED = range(3)


class Lookup(NamedTuple):
    """A key is a hash, and never 0."""

    heads: np.ndarray
    entries: np.ndarray
    counts: np.ndarray


def new_lookup() -> Lookup:
    seed = secrets.randbits(62)  # so that no capture can be made to collide
    return Lookup(np.zeros(1, np.int32), np.zeros(1, ENTRY), np.array([0, 0, seed]))


def with_room(lookup: Lookup, more: int) -> Lookup:
    heads, entries, counts = lookup
    if (needed := int(counts[USED]) + more) < len(entries):
        return lookup
    entries.resize(1 << needed.bit_length(), refcheck=False)
    heads = np.zeros(len(entries), np.int32)
    if counts[USED]:
        _link(heads, entries)
    return Lookup(heads, entries, counts)


@kernel
def _link(heads: np.ndarray, entries: np.ndarray) -> None:
    for index in range(len(entries)):
        entry = entries[index]
        if entry["key"]:
            head = entry["key"] & len(heads) - 1
            entry["next"], heads[head] = heads[head], index


@subkernel
def key_of(connection: int, subject: int, value: int) -> int:
    return mix(connection + subject, value) | 1 << 62


@subkernel
def find(lookup: Lookup, key: int) -> np.int64:
    index = np.int64(lookup.heads[key & len(lookup.heads) - 1])
    while index and lookup.entries[index]["key"] != key:
        index = np.int64(lookup.entries[index]["next"])
    return index


@subkernel
def put(lookup: Lookup, key: int) -> np.void:
    """The key's entry, which may be new."""
    heads, entries, counts = lookup.heads, lookup.entries, lookup.counts
    index = find(lookup, key)
    if not index:
        index = counts[FREE] if counts[FREE] else counts[USED] + 1
        counts[USED] += not counts[FREE]
        counts[FREE] = entries[index]["next"]
        entry, head = entries[index], key & len(heads) - 1
        entry["key"], entry["next"], heads[head] = key, heads[head], index
    return entries[index]


@subkernel
def remove(lookup: Lookup, index: int) -> None:
    """Its values can be read until the next `put`."""
    heads, entries, counts = lookup.heads, lookup.entries, lookup.counts
    entry = entries[index]
    head = entry["key"] & len(heads) - 1
    before = np.int64(heads[head])
    if before == index:
        heads[head] = entry["next"]
    else:
        while entries[before]["next"] != index:
            before = np.int64(entries[before]["next"])
        entries[before]["next"] = entry["next"]
    entry["key"], entry["next"], counts[FREE] = 0, counts[FREE], index
