"""A conversation as safe text or hex. Every line of it starts with a mark, so that none can pass for xtriage's own."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator

from xtriage.cases.follow import Dialogue, Said
from xtriage.flows.wording import endpoint
from xtriage.render.data import print_json
from xtriage.render.evidence import print_source
from xtriage.render.records import write_records
from xtriage.render.text import console, safe
from xtriage.wording import counted

MARKS, COLOURS = {"client": ">", "server": "<"}, {"client": "\x1b[31m", "server": "\x1b[34m"}
RE_TEXT_LINES = re.compile(rb"(?:[\t\r -~]*+\n)*+")
TEXT_BYTES = bytes([7, 8, 9, 10, 13, 27, *range(32, 127)])
DOTTED = bytes(byte if 32 <= byte < 127 else 46 for byte in range(256))
LEAST_TEXT = 0.9


def print_dialogue(result: Dialogue, form: str, as_hex: bool) -> None:
    if form == "json":
        print_json(result)
    elif form != "table":
        write_records(result.turns, form, Said)
        if not result.complete:
            console(stderr=True).print(_cut_short(result))
    else:
        screen = console()
        if sys.stdout.isatty():
            _page(list(_lines(result, as_hex, bool(screen.color_system) and not screen.no_color)), screen.height)
        else:
            sys.stdout.writelines(line + "\n" for line in _lines(result, as_hex, False))
        print_source(result.case, result.evidence)


def _page(lines: list[str], height: int) -> None:
    if len(lines) < height:
        print(*lines, sep="\n")
        return
    import pydoc

    os.environ["LESS"] = os.environ.get("LESS", "") + " -R"  # for the colours
    pydoc.pager("\n".join(lines) + "\n")


def _lines(result: Dialogue, as_hex: bool, in_colour: bool) -> Iterator[str]:
    has_ports = result.protocol in ("tcp", "udp", "sctp")
    client, server = (
        endpoint(result.src_ip, result.src_port * has_ports),
        endpoint(result.dst_ip, result.dst_port * has_ports),
    )
    yield f"Flow {result.flow}, {result.protocol}"
    yield f"The client (>), {client}, sent {counted(result.client_bytes, 'byte')}"
    yield f"The server (<), {server}, sent {counted(result.server_bytes, 'byte')}"
    last = None
    for turn in result.turns:
        if not (last and last.missing and (last.side, last.time) == (turn.side, turn.time)):
            yield f"\n{turn.time[:23].replace('T', ' ')}{' UTC' * turn.time.endswith('Z')}  {turn.side}"
        start, end = (COLOURS[turn.side], "\x1b[0m") if in_colour else ("", "")
        yield from (f"{start}{MARKS[turn.side]} {line}{end}" for line in _content(turn, as_hex))
        if turn.missing:
            yield f"[{counted(turn.missing, 'byte')} not captured]"
        last = turn
    if not result.complete:
        yield "\n" + _cut_short(result)


def _cut_short(result: Dialogue) -> str:
    shown = sum(turn.bytes for turn in result.turns)
    return f"Only the first {shown:,} bytes are shown; --limit 0 shows all, and --raw writes all of one side."


def _content(turn: Said, as_hex: bool) -> Iterator[str]:
    """Text as text. Of other bytes, any opening lines of text, such as HTTP's headers, and the rest in hex."""
    data, text_end = turn.data, 0
    if not as_hex:
        opening = RE_TEXT_LINES.match(data)
        text_end = opening.end() if opening and opening.end() >= 8 else 0
        text_end = len(data) if _is_text(data[text_end:]) else text_end
    for line in data[:text_end].removesuffix(b"\n").split(b"\n") if text_end else ():
        yield safe(line.removesuffix(b"\r").decode("utf-8", "backslashreplace").expandtabs())
    for at in range(text_end, len(data), 16):
        row = data[at : at + 16]
        digits = f"{row[:8].hex(' ')}  {row[8:].hex(' ')}"
        yield f"{turn.offset + at:08x}  {digits:<48}  {row.translate(DOTTED).decode()}"


def _is_text(data: bytes) -> bool:
    odd = data.translate(None, TEXT_BYTES)
    if b"\0" not in odd and "\ufffd" not in data[:-3].decode("utf-8", "replace") and len(data) > 3:
        odd = odd.decode("ascii", "ignore").encode()  # text in another script
    return len(odd) <= (1 - LEAST_TEXT) * len(data)
