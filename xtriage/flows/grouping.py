"""Rows grouped by a key and kept in time order, so that one sort serves every window over them."""

from __future__ import annotations

import secrets
from functools import cached_property

import numpy as np
import polars as pl

from xtriage.capture.octets import mix
from xtriage.kernels import kernel, prefetch, unchecked_kernel

LOOK_AHEAD = 16
NO_ITEMS = np.empty(0, np.int32)
NO_WEIGHTS = np.empty(0, np.float32)


def number_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct pairs from 0, as they first appear. Gives each row's number, and each number's first row."""
    numbers, first_rows = np.empty(len(first), np.int32), np.empty(len(first), np.int32)
    # Not np.zeros, each of whose pages would fault twice: when it is read, and when it is written.
    slots = np.full(1 << (3 * len(first) // 2 + 1).bit_length(), 0, np.int64)
    count = _number_pairs(
        _own(first, np.int64), _own(second, np.int64), secrets.randbits(62), slots, numbers, first_rows
    )
    return numbers, first_rows[:count]


def pair_ids(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return number_pairs(first, second)[0]


def text_ids(texts: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Number the distinct texts. Gives each row's number, and the texts by number."""
    numbers, first_rows = number_pairs(*(texts.hash(seed).to_numpy().view(np.int64) for seed in (1, 2)))
    return numbers, texts.gather(first_rows)


class Groups:
    """`ids` are small integers, and rows are in order of `times`. Every result has a value for each row."""

    def __init__(self, ids: np.ndarray, times: np.ndarray) -> None:
        self.ids = _own(ids, np.int32)
        self.order = np.empty(len(ids), np.int32)
        self.edges = np.zeros(int(ids.max(initial=0)) + 3, np.int32)
        self.times = np.empty(len(ids), np.int64)
        _arrange(self.ids, _own(times, np.int64), self.edges, self.order, self.times)

    def total(self, span: int, weights: np.ndarray = NO_WEIGHTS) -> np.ndarray:
        """The sum of `weights`, or the count of rows, in the group within a `span` centred on each row."""
        return self._within(span, weights, NO_ITEMS)

    def distinct(self, span: int, items: np.ndarray, where: np.ndarray = NO_WEIGHTS) -> np.ndarray:
        """How many different `items` (small integers) the rows in the span have, of those that meet `where`."""
        return self._within(span, where, items)

    def among_neighbours(self, rows: int, arranged: np.ndarray) -> np.ndarray:
        """Sums over so many rows on each side, however far apart in time. Values and sums are in the groups' order."""
        return self._slide(self._positions, rows, arranged, NO_ITEMS)

    def previous(self) -> np.ndarray:
        """The row before each row in its group, or -1."""
        before = np.roll(self.order, 1)
        starts = self.edges[:-1]
        before[starts[starts < len(before)]] = -1
        rows = np.empty_like(before)
        rows[self.order] = before
        return rows

    def arranged(self, values: np.ndarray) -> np.ndarray:
        """The rows' values in the groups' order."""
        return values.take(self.order) if len(values) else values

    def by_row(self, arranged: np.ndarray) -> np.ndarray:
        """Values that are in the groups' order, put back in the rows'."""
        return arranged.take(self._places)

    @cached_property
    def _positions(self) -> np.ndarray:
        return np.arange(len(self.order), dtype=np.int64)

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.empty(len(self.order), np.intp)
        places[self.order] = np.arange(len(places))
        return places

    def _within(self, span: int, weights: np.ndarray, items: np.ndarray) -> np.ndarray:
        if len(weights) and not weights.any():
            return np.zeros(len(self.order), np.float32)
        # Arranged beforehand, as the kernel's branches would make it wait for each value in turn.
        return self.by_row(self._slide(self.times, span // 2, self.arranged(weights), self.arranged(items)))

    def _slide(self, times: np.ndarray, reach: int, weights: np.ndarray, items: np.ndarray) -> np.ndarray:
        result, tally = np.empty(len(self.order), np.float32), np.zeros(int(items.max(initial=0)) + 1, np.int32)
        _slide(self.edges, times, reach, _own(weights, np.float32), _own(items, np.int32), tally, result)
        return result


def distinct(values: np.ndarray) -> np.ndarray:
    """As np.unique, which hashes, and takes ten times as long on millions."""
    ordered = np.sort(values)
    return ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])] if len(ordered) else ordered


def least_connected(count: int, edges: np.ndarray) -> np.ndarray:
    """For each node of a graph with these (2, n) edges, the least that it is connected to."""
    root = np.arange(count)
    while (edges := root[edges][:, root[edges[0]] != root[edges[1]]]).size:
        np.minimum.at(root, edges.max(axis=0), edges.min(axis=0))
        while (root != root[root]).any():
            root = root[root]
    return root


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is 0."""
    return np.divide(part, whole, out=np.full(len(part), np.nan, np.float32), where=whole > 0)


def picked(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`values[places]`, with NaN where the place is -1."""
    return np.append(values, np.float32("nan")).take(places)


def _own(values: np.ndarray, dtype: type) -> np.ndarray:
    """One layout for every call: a read-only or strided array would compile the kernel again."""
    return np.require(values, dtype, ("C", "W", "A"))


@kernel
def _number_pairs(
    first: np.ndarray, second: np.ndarray, seed: int, slots: np.ndarray, numbers: np.ndarray, first_rows: np.ndarray
) -> int:
    """A slot holds 31 bits of the hash above a row number plus one, so that most mismatches need no look at the row."""
    mask, count = len(slots) - 1, 0
    for row in range(len(first)):
        if row + LOOK_AHEAD < len(first):
            prefetch(slots, mix(first[row + LOOK_AHEAD] ^ seed, second[row + LOOK_AHEAD]) & mask)
        key = mix(first[row] ^ seed, second[row])
        slot, tag, found = key & mask, key >> 32 & 0x7FFFFFFF, -1
        while slots[slot]:
            other = (slots[slot] & 0xFFFFFFFF) - 1
            if slots[slot] >> 32 == tag and first[other] == first[row] and second[other] == second[row]:
                found = other
                break
            slot = slot + 1 & mask
        if found >= 0:
            numbers[row] = numbers[found]
        else:
            slots[slot], numbers[row], first_rows[count] = tag << 32 | row + 1, count, row
            count += 1
    return count


@kernel
def _arrange(ids: np.ndarray, times: np.ndarray, edges: np.ndarray, order: np.ndarray, arranged: np.ndarray) -> None:
    """A counting sort, after which group g is order[edges[g]:edges[g + 1]]."""
    for row in range(len(ids)):
        edges[ids[row] + 2] += 1
    for group in range(2, len(edges)):
        edges[group] += edges[group - 1]
    for row in range(len(ids)):
        position = edges[ids[row] + 1]
        edges[ids[row] + 1] += 1
        order[position], arranged[position] = row, times[row]


@unchecked_kernel
def _slide(
    edges: np.ndarray,
    times: np.ndarray,
    reach: int,
    weights: np.ndarray,
    items: np.ndarray,
    tally: np.ndarray,
    result: np.ndarray,
) -> None:
    for group in range(len(edges) - 1):
        start, stop = np.int64(edges[group]), np.int64(edges[group + 1])
        left, right, total = start, start, 0.0
        for position in range(start, stop):
            while right < stop and times[right] - reach <= times[position]:
                weight = weights[right] if len(weights) else 1.0
                if len(items) == 0:
                    total += weight
                elif weight:
                    total += tally[items[right]] == 0
                    tally[items[right]] += 1
                right += 1
            while times[left] + reach < times[position]:
                weight = weights[left] if len(weights) else 1.0
                if len(items) == 0:
                    total -= weight
                elif weight:
                    tally[items[left]] -= 1
                    total -= tally[items[left]] == 0
                left += 1
            result[position] = total
        if len(items):
            for position in range(left, stop):
                tally[items[position]] = 0
