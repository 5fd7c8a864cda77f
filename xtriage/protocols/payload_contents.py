"""What the start of a turn in an unknown protocol looks like. Only the category is kept, never the text."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.capture.octets import be32, u8
from xtriage.kernels import kernel, unchecked_kernel

PROMPT, COMMAND, OUTPUT = "shell prompt", "shell command", "command output"
CODE, STAGE, MASKED, MINING = "machine code", "staged program", "masked header", "mining"

_ESCAPES = r"(?:\x1b[\[\]][^\n]{0,80}?[\x07a-zA-Z])*"
# Only commands that are not also the verbs of text protocols, in the case that a shell wants.
_COMMANDS = (
    r"(?:whoami|id|hostname|pwd|ls|dir|ps|w|netstat|ifconfig|ipconfig|systeminfo|tasklist|env|uptime)(?: +[-/]\S+)*"
    r" *(?:[;&|].*)?\r?\n"
    r"|uname\b|(?:ls|cat|cd|rm|find|chmod \S+) +(?:-\w+ +)*[/~.]|(?:dir|cd|type) +[a-zA-Z]:\\|sudo +\S|ip +a(?:ddr)?\b"
    r"|net +(?:user|localgroup|group|view)\b|(?:wget|curl) .*://|python[23.\d]* +-c |/(?:usr/)?bin/\w+"
    r"|export +\w+=|unset +HIST|echo +\S+ *(?:[;>|]|\n)|powershell\b|cmd(?:\.exe)? +/c"
)
CONTENTS = {
    PROMPT: (
        r"\A\s*(?:Microsoft Windows[^\n\[]{0,20}\[[^\]\n]{1,20} \d+\.\d+"
        r"|Windows PowerShell(?:\s+Copyright| running as))"
        r"|(?:\A|\n)(?:PS )?[A-Z]:\\[^\n<>|]{0,200}> ?\z|(?:\A|\n)PS /[^\n>]{0,200}> ?\z"
        r"|\A\s*(?:/\S*/)?(?:ba|da|a|z|k)?sh: (?:\d+: )?(?:no job control|cannot set terminal|can't access tty)"
        rf"|\A\s*{_ESCAPES}(?:(?:ba)?sh-\d\.\d+|\[?[\w.-]+@[\w.-]+{_ESCAPES}"
        rf"[: ]{_ESCAPES}[~/\w][^\n]{{0,200}}|[/~]\S* )?"
        rf"[#$] {_ESCAPES}\z"
    ),
    OUTPUT: (
        r"(?m)^(?:uid=\d+\([^)\n]+\) gid=\d+|Linux \S+ \d+\.\d+\.\d+\S* #\d|root:[x*!]?:0:0:"
        r"|[d-][r-][w-][xs-][r-][w-][xs-][r-][w-][xt-][.+@]? +\d+ \S+ +\S+ +\d+ .*\n"
        r"| Volume in drive [A-Z] |Windows IP Configuration|nt authority\\\w)"
    ),
    COMMAND: rf"\A\s*(?:{_COMMANDS})",
    # Stratum, in the forms of Bitcoin, Ethereum and CryptoNote.
    MINING: (
        r'"method" *: *"(?:mining\.\w+|eth_submit(?:Login|Work))"|"blob" *: *"[0-9a-f]{64}.*"(?:job_id|target)"'
        r'|"job_id" *:.*"blob" *: *"[0-9a-f]{64}'
        r'|"login" *: *"(?:[48][1-9A-HJ-NP-Za-km-z]{94}|[^"]*".*"pass" *:.*"(?:algo|rigid)" *:)'
    ),
    # A length, and then a program or script that is to be run from memory.
    STAGE: r"(?s)\A(?:...\x00|\x00...)(?:MZ|\x7fELF|\xca\xfe\xba\xbe|#?<\?php|#!/usr/bin/(?:env )?python)",
    # Code that must run at any address starts by finding its own, or Windows' list of loaded libraries.
    CODE: (
        r"(?s)\A(?:...\x00)?(?:\xfc(?:\x48\x83\xe4\xf0|\x48\x81\xe4\xf0\xff\xff\xff)?\xe8..\x00\x00"
        r"|MZ.{0,16}\xe8\x00\x00\x00\x00|.{0,12}\xd9\x74\x24\xf4|.{0,64}(?:\x64\x8b.\x30\x8b.\x0c|\x65\x48\x8b.\x60\x48\x8b)"
        r"|.{0,64}(?:\x68//sh\x68/bin|\x68n/sh\x68//bi|\x48[\xb8-\xbf]/bin//?sh))"
    ),
    "irc": r"\A(?:(?:PASS|CAP) .*\n)*(?:NICK \S+\r?\n|USER \S+ \S+ \S+ :|:\S+ (?:NOTICE|001|020) |NOTICE AUTH )",
    "json": r'\A\s*\[?\s*\{\s*"[^"\n]{1,80}"\s*:',
    "xml": r"\A\s*<(?:\?xml|[\w:]+[ >])",
}
"""The first that matches is the category. Patterns are matched against bytes decoded as Latin-1."""

CODE_HINTS = (
    b"MZ", b"\x7fE", b"\xca\xfe", b"<?", b"#!", b"\xfc\xe8", b"\xfc\x48", b"\xd9\x74", b"\x64\x8b",
    b"\x65\x48", b"/b", b"//", b"n/",
)  # fmt: skip
HINTED_BYTES = 80
"""Whatever STAGE or CODE matches has one of the hints within so many bytes. Most binary data is spared the search."""
MASKED_HEADER_SIZE = 24
TO_SEARCH, HAS_MASK = 1, 2


def clues(data: np.ndarray, spans: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Those of TO_SEARCH and HAS_MASK that apply, from a span of each turn's first bytes and its size on the wire."""
    found, is_hint = np.empty(len(spans), np.uint8), np.zeros(1 << 16, bool)
    is_hint[[int.from_bytes(hint) for hint in CODE_HINTS]] = True
    _clues(data, spans.astype(np.int64), sizes.astype(np.int64), is_hint, found)
    return found


@kernel
def _clues(data: np.ndarray, spans: np.ndarray, sizes: np.ndarray, is_hint: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(spans)):
        start, end = spans[index, 0], spans[index, 1]
        if start < 0 or end > len(data):
            raise IndexError
        found[index] = TO_SEARCH * _is_text_or_hinted(data, start, end, is_hint)
        # A key of four bytes, and within the header the message's length XORed with it. Chance gives 1 in 100 million.
        for at in (4, MASKED_HEADER_SIZE):
            if at + 8 <= end - start and u8(data, start):
                found[index] |= HAS_MASK * (be32(data, start + at) ^ be32(data, start) == sizes[index] - at)


@unchecked_kernel
def _is_text_or_hinted(data: np.ndarray, start: int, end: int, is_hint: np.ndarray) -> bool:
    """Text is two thirds ASCII, or in another script and so without the lowest control characters."""
    letters = lowest = np.int32(0)
    for at in range(start, end):
        byte = data[np.uint64(at)]
        letters, lowest = np.int32(letters + np.int32(byte >= 7) * (byte < 127)), np.int32(lowest + (byte < 7))
    is_hinted = False
    for at in range(start, (end if end - start < HINTED_BYTES else start + HINTED_BYTES) - 1):
        is_hinted |= is_hint[np.uint64(np.int64(data[np.uint64(at)]) << 8 | data[np.uint64(at + 1)])]
    return bool(is_hinted or not lowest or 3 * letters >= 2 * (end - start))


def openings(data: np.ndarray, spans: np.ndarray, found: np.ndarray) -> pl.DataFrame:
    """What `content` reads, given the `clues`."""
    view = data.data
    text = [str(view[start:end], "latin-1") for start, end in spans.tolist()]
    return pl.DataFrame({"text": pl.Series(text, dtype=pl.String), "masked": found & HAS_MASK > 0})


def content() -> pl.Expr:
    """The category of each row of `openings`."""
    found = [pl.when(pl.col("text").str.contains(pattern)).then(pl.lit(name)) for name, pattern in CONTENTS.items()]
    return pl.coalesce(*found, pl.when("masked").then(pl.lit(MASKED))).alias("content")
