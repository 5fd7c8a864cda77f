import random
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xtriage.protocols.payload_contents import CODE, CONTENTS, STAGE, clues, content, openings

KEY = b"\x11\x22\x33\x44"
EXAMPLES = {
    "shell prompt": [
        b"Microsoft Windows [Versi\xa2n 10.0.19045.1]\r\n",
        b"PS C:\\Users\\a> ",
        b"/bin/sh: 0: can't access tty; job control turned off\n$ ",
        b"\x1b]0;a@b: ~\x07\x1b[01;32ma@b\x1b[00m:\x1b[01;34m~\x1b[00m$ ",
        b"[root@web tmp]# ",
        b"/ # ",
        ("\u6587\u4ef6" * 60 + "\r\nC:\\>").encode("gbk"),
    ],
    "shell command": [b"\nwhoami\n", b"id; uname -a\n", b"ls -la /tmp\n", b"ipconfig /all\r\n"],
    "command output": [b"uid=33(www-data) gid=33(www-data)\n", b"total 4\ndrwxr-xr-x 2 a a 4096 Jan 1 .\n"],
    "mining": [b'{"id":1,"method":"mining.subscribe"}', b'{"params":{"login":"a","pass":"x","algo":["rx/0"]}}'],
    "staged program": [b"\0\x10\0\0MZ\x90\0"],
    "machine code": [b"\x40\0\0\0\xfc\xe8\x82\0\0\0"],
    "masked header": [KEY * 6 + (int.from_bytes(KEY) ^ 16).to_bytes(4) + bytes(12)],
    "json": [b'{"method":"login","params":{"login":"a","pass":"x"}}'],
    None: [b"stats\r\n", b"Router# ", b"login: ", b"identify me\n", b"LS\r\n", b"$5\r\nhello\r\n", bytes(40), b""],
}


def contents(starts):
    sizes = np.array(list(map(len, starts)))
    spans = np.column_stack([sizes.cumsum() - sizes, sizes.cumsum()])
    data = np.frombuffer(bytearray().join(starts), np.uint8)
    found = clues(data, spans, sizes)
    return openings(data, spans, found).select(content()).to_series().set(pl.Series(found == 0), None)


@pytest.mark.parametrize("category", EXAMPLES)
def test_categories(category):
    starts = EXAMPLES[category]
    assert contents(starts).to_list() == [category] * len(starts)


def test_random_bytes_have_none():
    chance = random.Random(0)
    starts = [chance.randbytes(chance.randrange(8, 512)) for _ in range(5000)]
    assert contents(starts).null_count() == len(starts)


@pytest.mark.parametrize("category", [STAGE, CODE])
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data())
def test_whatever_a_pattern_of_code_matches_has_a_hint(category, drawing):
    start = drawing.draw(st.from_regex(re.compile(CONTENTS[category].encode()), fullmatch=True))
    assert contents([start + bytes(400)])[0] in (STAGE, CODE)
