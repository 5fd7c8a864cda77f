"""Bytes that arrive in pieces, in any order and with gaps: one side of a connection, or a file."""

from __future__ import annotations

import re
import tempfile
import weakref
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from typing import IO

MOST_HELD = 256 << 20
SEARCH_STEP = 1 << 13


class Spilled:
    """Bytes in a store's file."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size = file, start, size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice) -> Spilled:
        start, stop, _ = part.indices(self._size)
        return Spilled(self._file, self._start + start, max(stop - start, 0))

    def __bytes__(self) -> bytes:
        self._file.seek(self._start)
        return self._file.read(self._size)


Block = bytes | memoryview | Spilled


class Store:
    """Keeps blocks in memory up to MOST_HELD bytes, and past that in a temporary file that has no name."""

    def __init__(self) -> None:
        self._held: dict[Hashable, int] = defaultdict(int)
        self._total = self._written = 0

    def keep(self, data: bytes, owner: Hashable) -> Block:
        if self._total + len(data) <= MOST_HELD:
            self._total += len(data)
            self._held[owner] += len(data)
            return data
        self._file.seek(self._written)
        self._written += self._file.write(data)
        return Spilled(self._file, self._written - len(data), len(data))

    def release(self, owner: Hashable) -> None:
        self._total -= self._held.pop(owner, 0)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


class Stream:
    __slots__ = ("_blocks", "_ends", "_is_sorted", "_starts", "end")

    def __init__(self) -> None:
        self.end = 0
        """How far it is known to reach, captured or not."""
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._blocks: list[Block] = []
        self._is_sorted = True
        """Whether the pieces are in order, and none overlaps another."""

    def put(self, start: int, block: Block) -> None:
        """Where pieces overlap, the one that was put first stays."""
        if start < 0:
            start, block = 0, block[-start:]
        stop = start + len(block)
        if stop > self.end:
            self.end = stop
        if stop > start:
            if self._ends and start < self._ends[-1]:
                self._is_sorted = False
            self._starts.append(start)
            self._ends.append(stop)
            self._blocks.append(block)

    def _index_at(self, offset: int) -> int:
        """Of the first piece that ends after it."""
        if not self._is_sorted:
            self._sort()
        return bisect_right(self._ends, offset)

    def _sort(self) -> None:
        """All at once, as inserting each piece in its place would take quadratic time."""
        pieces = sorted(zip(self._starts, count(), self._ends, self._blocks))
        self._starts, self._ends, self._blocks, self._is_sorted = [], [], [], True
        begun: list[tuple[int, int, int, Block]] = []
        next_starts = [piece[0] for piece in pieces[1:]] + [max(stop for _, _, stop, _ in pieces)]
        for (at, order, stop, block), next_start in zip(pieces, next_starts, strict=True):
            heappush(begun, (order, at, stop, block))
            while begun and at < next_start:
                _, start, stop, block = begun[0]
                if at < (until := min(stop, next_start)):
                    self.put(at, block[at - start : until - start])
                    at = until
                else:
                    heappop(begun)

    def pieces(self, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """What was captured of a range, each piece with its offset."""
        for index in range(self._index_at(start), len(self._ends)):
            at = self._starts[index]
            if max(at, start) >= stop:
                return
            yield max(at, start), bytes(self._blocks[index][max(start - at, 0) : stop - at])

    def run(self, start: int, stop: int) -> Iterator[bytes]:
        """A range, up to its first gap."""
        index = self._index_at(start)
        while start < stop and index < len(self._starts) and (at := self._starts[index]) <= start:
            yield bytes(self._blocks[index][start - at : stop - at])
            start, index = self._ends[index], index + 1

    def read(self, start: int, stop: int) -> bytes:
        return b"".join(self.run(start, stop))

    def captured(self, start: int, stop: int) -> int:
        """How many bytes of a range."""
        first, last = self._index_at(start), bisect_right(self._starts, stop - 1)
        if first >= last:
            return 0
        outside = max(start - self._starts[first], 0) + max(self._ends[last - 1] - stop, 0)
        return sum(self._ends[first:last]) - sum(self._starts[first:last]) - outside

    def find(self, pattern: re.Pattern[bytes], start: int, longest: int = 32) -> int | None:
        """The next match of a pattern that spans at most `longest` bytes."""
        while (index := self._index_at(start)) < len(self._ends):
            start = max(start, self._starts[index])
            window = self.read(start, start + SEARCH_STEP + longest)
            if found := pattern.search(window):
                return start + found.start()
            start += min(len(window), SEARCH_STEP)
        return None
