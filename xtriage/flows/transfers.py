"""The files that a capture's flows carried, found by reading those flows again, whole."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import Protocol

import msgspec
import numpy as np
import polars as pl

from xtriage.capture.conversations import Conversation, Reassembler
from xtriage.capture.packet import TCP
from xtriage.capture.source import Source
from xtriage.capture.streams import Store
from xtriage.flows.identity import time_text
from xtriage.flows.packets import COLUMNS, packets_of
from xtriage.flows.table import FlowTable
from xtriage.protocols.file_types import JUDGED_BYTES, file_type
from xtriage.protocols.ftp import FTP
from xtriage.protocols.http import HTTP
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.mail import MAIL
from xtriage.protocols.smb import SMB
from xtriage.protocols.transfers.ftp import FtpFiles
from xtriage.protocols.transfers.http import HttpFiles
from xtriage.protocols.transfers.mail import MailFiles
from xtriage.protocols.transfers.smb import SmbFiles
from xtriage.protocols.transfers.tftp import TftpFiles
from xtriage.protocols.transfers.transfer import FileReader, IncompleteError, Transfer

READERS = (HttpFiles, SmbFiles, FtpFiles, MailFiles, TftpFiles)
EVENTS = (HTTP, SMB, FTP, MAIL, LOGINS)
"""What the readers need of the table's events."""


class File(msgspec.Struct, kw_only=True):
    time: str
    flow: int
    sender: str
    receiver: str
    protocol: str
    """http, smb, ftp, tftp, smtp, pop3 or imap."""
    name: str | None
    """As the evidence claims it."""
    location: str | None
    """The URL's host and path, the share and path, the path, or the mail's subject."""
    type: str | None
    """By its content."""
    bytes: int
    sha256: str
    complete: bool
    problem: str | None
    """Why it is not complete. `bytes` and `sha256` are then of the part that there is."""


class Keeper(Protocol):
    """Is given each file's bytes, and then the file."""

    def write(self, block: bytes) -> None: ...

    def end(self, file: File) -> None: ...


def conversations(
    sources: Sequence[Source], table: FlowTable, flows: Collection[int], store: Store
) -> Iterator[Conversation]:
    """Each of these flows, as soon as its last packet has been read."""
    rows = table.frame.filter(pl.col("flow").is_in(pl.Series(list(flows), dtype=pl.UInt32).implode()))
    numbers, is_tcp = rows["flow"].to_numpy(), (rows["protocol"] == TCP).to_list()
    left = (rows["src_packets"] + rows["dst_packets"]).to_numpy(writable=True)
    reassembler = Reassembler(store)

    def finished(places: np.ndarray) -> Iterator[Conversation]:
        for place in places.tolist():
            yield reassembler.finish(number := int(numbers[place]), is_tcp[place])
            store.release(number)

    with closing(packets_of(sources, table, rows["flow"])) as batches:
        for batch, flow, outbound, _ in batches:
            reassembler.add(batch, flow, outbound)
            places, counts = np.unique(np.searchsorted(numbers, flow), return_counts=True)
            left[places] -= counts
            yield from finished(places[left[places] == 0])
    yield from finished(np.flatnonzero(left))


def transferred(
    sources: Sequence[Source],
    table: FlowTable,
    flows: Collection[int] | None = None,
    keeper: Keeper | None = None,
) -> tuple[list[File], dict[str, int]]:
    """The files of these flows, or of all, in order of time; and by protocol, the messages that could not be parsed.

    `table` has its events. A flow that only asks for a file, as FTP's control connection does, counts as carrying it.
    """
    store, unparsed = Store(), Counter[str]()
    events = {kind: table.events.get(kind, kind.empty()) for kind in EVENTS}
    table = replace(table, frame=table.frame.select(name for name in table.frame.columns if name in COLUMNS))
    readers = [reader(table.frame, events, store, unparsed) for reader in READERS]
    readers_of: dict[int, list[FileReader]] = defaultdict(list)
    for reader in readers:
        wanted = reader.wanted()
        if flows is not None:
            chosen = wanted.filter(pl.any_horizontal(pl.all().is_in(pl.Series(list(flows), dtype=pl.UInt32).implode())))
            wanted = chosen.select(flow=pl.concat_list(pl.all()).explode()).join(wanted, "flow", how="semi")
        for flow in wanted["flow"].drop_nulls().unique().to_list():
            readers_of[flow].append(reader)

    def transfers() -> Iterator[Transfer]:
        for conversation in conversations(sources, table, readers_of, store) if readers_of else ():
            for reader in readers_of[conversation.flow]:
                yield from reader.read(conversation)
        for reader in readers:
            yield from reader.finish()

    ends, address = [table.frame[side].to_numpy() for side in ("src", "dst")], cache(table.hosts.item)
    found = []
    for transfer in transfers():
        row = transfer.flow - 1  # a capture's flows are numbered without gaps
        hosts = address(ends[transfer.side].item(row)), address(ends[1 - transfer.side].item(row))
        if file := _measured(transfer, time_text(transfer.time, table.intake.zoneless), hosts, keeper):
            found.append(file)
    return sorted(found, key=attrgetter("time", "flow")), dict(+unparsed)


def _measured(transfer: Transfer, time: str, hosts: tuple[str, str], keeper: Keeper | None) -> File | None:
    """None if it is empty."""
    digest, start, size, problem = hashlib.sha256(), b"", 0, None
    try:
        for block in transfer.content:
            digest.update(block)
            start += block[: JUDGED_BYTES - len(start)]
            size += len(block)
            if keeper:
                keeper.write(block)
    except IncompleteError as error:
        problem = str(error)
    if not size and not problem:
        return None
    file = File(
        time=time,
        flow=transfer.flow,
        sender=hosts[0],
        receiver=hosts[1],
        protocol=transfer.protocol,
        name=transfer.name,
        location=transfer.location,
        type=file_type(start),
        bytes=size,
        sha256=digest.hexdigest(),
        complete=problem is None,
        problem=problem,
    )
    if keeper:
        keeper.end(file)
    return file
