"""`follow`: what the two sides of one flow said. It is the one command that shows passwords."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from typing import IO, Literal

import msgspec

from xtriage import progress
from xtriage.capture.conversations import Conversation, Turn
from xtriage.capture.streams import Store
from xtriage.cases.case import Case
from xtriage.cases.rechecking import Recheck
from xtriage.flows.identity import identity_frame, time_text
from xtriage.flows.table import FlowTable
from xtriage.flows.transfers import conversations
from xtriage.home import Evidence
from xtriage.protocols.protocol import printable

Side = Literal["client", "server"]
SIDES: tuple[Side, Side] = ("client", "server")


class Said(msgspec.Struct, kw_only=True):
    """A datagram, or what one side of a connection said before the other spoke or a gap came."""

    time: str
    side: Side
    """The client is the flow's initiator."""
    offset: int
    """In all that this side sent."""
    bytes: int
    missing: int
    """How many bytes after these were sent, and not captured."""
    text: str
    """With backslashes, control characters other than line feeds, and all that is not ASCII written as \\xNN."""
    data: builtins.bytes


class Dialogue(msgspec.Struct, kw_only=True):
    schema: str = "xtriage.follow/1"
    case: str
    evidence: list[Evidence]
    flow: int
    protocol: str
    src_ip: str
    src_port: int
    dst_ip: str
    dst_port: int
    client_bytes: int
    server_bytes: int
    """Sent, captured or not, and without repeats."""
    missing: int
    complete: bool
    """False if the limit cut `turns` short."""
    turns: list[Said]


def follow_flow(case: Case, flow: int, limit: int | None, evidence: Recheck) -> Dialogue:
    table = case.packet_table()
    case.require_events()
    ends = identity_frame(table, table.frame[case.row_of(flow)]).row(0, named=True)
    conversation = _conversation(case, table, flow, evidence)
    turns, left, is_complete = [], limit or 1 << 62, True
    for time, side, start, stop in _joined(conversation):
        for offset, data, missing in _runs(conversation, side, start, stop, left):
            turns.append(
                Said(
                    time=time_text(time, table.intake.zoneless),
                    side=SIDES[side],
                    offset=offset,
                    bytes=len(data),
                    missing=missing,
                    text=printable(data).replace("\\x0a", "\n"),
                    data=data,
                )
            )
        if (left := left - conversation.sides[side].captured(start, stop)) < 0:
            is_complete = False
            break
    return Dialogue(
        case=case.name,
        evidence=case.manifest.evidence,
        **{name: ends[name] for name in ("flow", "protocol", "src_ip", "src_port", "dst_ip", "dst_port")},
        client_bytes=conversation.sides[0].end,
        server_bytes=conversation.sides[1].end,
        missing=sum(stream.end - stream.captured(0, stream.end) for stream in conversation.sides),
        complete=is_complete,
        turns=turns,
    )


def write_side(case: Case, flow: int, side: Side, output: IO[bytes], evidence: Recheck) -> int:
    table = case.packet_table()
    case.require_events()
    case.row_of(flow)
    stream = _conversation(case, table, flow, evidence).sides[SIDES.index(side)]
    output.writelines(piece for _, piece in stream.pieces(0, stream.end))
    written = stream.captured(0, stream.end)
    if written < stream.end:
        progress.notice(f"{stream.end - written:,} of the {stream.end:,} bytes were not captured, and are left out.")
    return written


def _conversation(case: Case, table: FlowTable, flow: int, evidence: Recheck) -> Conversation:
    with evidence.sources(case) as sources:
        (conversation,) = conversations(sources, table, [flow], Store())
    return conversation


def _joined(conversation: Conversation) -> list[Turn]:
    turns: list[Turn] = []
    for turn in conversation.turns:
        if conversation.is_tcp and turns and turns[-1].side == turn.side:
            turns[-1] = turns[-1]._replace(stop=turn.stop)
        else:
            turns.append(turn)
    return turns


def _runs(conversation: Conversation, side: int, start: int, stop: int, most: int) -> Iterator[tuple[int, bytes, int]]:
    """The offset and bytes of each stretch between gaps, and the size of the gap after it, up to `most` bytes."""
    blocks: list[bytes] = []
    at = start
    for offset, piece in conversation.sides[side].pieces(start, stop):
        if offset > at:
            yield start, b"".join(blocks), offset - at
            start, blocks = offset, []
        blocks.append(piece[:most])
        at, most = offset + len(piece), most - len(piece)
        if most < 0:
            break
    if (data := b"".join(blocks)) or most >= 0:
        yield start, data, stop - at if most >= 0 else 0
