"""Reading captures as one stream of batches, in time order across files."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing

import numpy as np

from xtriage import progress
from xtriage.capture.decode import decode
from xtriage.capture.packet import PACKET, RAW_PACKET, Batch
from xtriage.capture.records import DamagedError, framing_of
from xtriage.capture.source import Source, fill
from xtriage.cores import ahead
from xtriage.errors import InputError

CHUNK_BYTES = 2 << 20
BATCH_PACKETS = 1 << 14


def read_batches(sources: Sequence[Source], problems: list[str] | None = None) -> Iterator[Batch]:
    """Every frame of the captures, as if they had been merged. Each cut-off file adds a line to `problems`."""
    problems = [] if problems is None else problems
    sizes = [source.size for source in sources]
    with progress.task("Reading packets", None if None in sizes else sum(filter(None, sizes))) as task:
        files = [_read_file(source, problems, task.advance) for source in sources]
        batches = files[0] if len(files) == 1 else _merge(list(zip(map(_first_time, sources), files, strict=True)))
        with closing(batches):
            yield from ahead(batches)


def _read_file(
    source: Source, problems: list[str], advance: Callable[[int], None], chunk_bytes: int = 0
) -> Generator[Batch, None, None]:
    chunk_bytes = chunk_bytes or CHUNK_BYTES
    rest = np.empty(0, np.uint8)
    offset = frames = reported = 0
    try:
        framing = framing_of(source.head)
        at = framing.start
        with source.open() as stream:
            while True:
                data = np.empty(len(rest) + chunk_bytes, np.uint8)
                data[: len(rest)] = rest
                got, cut = fill(stream, data.data[len(rest) :])
                data = data[: len(rest) + got]
                count = BATCH_PACKETS
                while count == BATCH_PACKETS:
                    packets = np.empty(BATCH_PACKETS, PACKET)
                    count, at = framing.find(data, at, packets)
                    frames += count
                    if count:
                        decode(packets[:count], data)
                        yield Batch(packets[:count], data)
                rest, offset, at = data[at:], offset + at, 0
                advance(source.position() - reported)
                reported = source.position()
                if got < chunk_bytes:
                    break
        framing.check_cut(rest)
    except DamagedError as error:
        raise InputError(f"{source.name}: damaged at byte {offset + error.at:,}: {error}") from error
    if len(rest) or cut:
        problems.append(f"{source.name} is cut off at byte {offset + len(rest):,}, after {frames:,} whole packets")


def _first_time(source: Source) -> int:
    if source.pipe:  # it cannot be read twice, so it is open from the start
        return 0
    with closing(_read_file(source, [], lambda _: None, 4096)) as batches:
        return next((int(batch.packets["time"][0]) for batch in batches), 0)


def _merge(files: list[tuple[int, Generator[Batch, None, None]]]) -> Generator[Batch, None, None]:
    """Interleave files, given with their first times. Only files that overlap are open together."""
    queue = sorted(files, key=lambda file: file[0])[::-1]
    heads: dict[Iterator[Batch], Batch] = {}
    while heads or queue:
        # A file's own order is kept, so its clock is the latest time that it has shown.
        clocks = [np.maximum.accumulate(head.packets["time"]) for head in heads.values()]
        safe_until = min((clock[-1] for clock in clocks), default=0)
        if queue and (not heads or queue[-1][0] < safe_until):
            file = queue.pop()[1]
            if head := next(file, None):
                heads[file] = head
            continue
        due = [clock[: np.searchsorted(clock, safe_until, "right")] for clock in clocks]
        parts = []
        for (stream, head), times in zip(list(heads.items()), due, strict=True):
            if len(times):
                parts.append(Batch(head.packets[: len(times)], head.data))
            if len(times) < len(head.packets):
                heads[stream] = Batch(head.packets[len(times) :], head.data)
            elif following := next(stream, None):
                heads[stream] = following
            else:
                del heads[stream]
        yield parts[0] if len(parts) == 1 else _interleave(parts, np.concatenate(due))


def _interleave(parts: list[Batch], times: np.ndarray) -> Batch:
    pieces, size = [], 0
    for packets, data in parts:
        start, stop = int(packets["frame_at"][0]), int(packets["frame_at"][-1] + packets["captured"][-1])
        packets["frame_at"] += size - start
        packets["payload_at"] += size - start
        pieces.append(data[start:stop])
        size += stop - start
    records = np.concatenate([part.packets.view(RAW_PACKET) for part in parts])
    return Batch(records[np.argsort(times, kind="stable")].view(PACKET), np.concatenate(pieces))
