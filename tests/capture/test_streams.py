import re

from hypothesis import given
from hypothesis import strategies as st

from xtriage.capture.streams import Stream


@given(
    st.lists(st.tuples(st.integers(-5, 60), st.binary(max_size=20)), max_size=12),
    st.integers(0, 80),
    st.integers(0, 40),
)
def test_a_stream_holds_the_first_byte_put_at_each_offset(pieces, start, size):
    stream, expected = Stream(), {}
    for offset, data in pieces:
        stream.put(offset, data)
        for at, byte in enumerate(data, offset):
            expected.setdefault(at, byte)
    inside = {at: byte for at, byte in expected.items() if start <= at < start + size}
    found = {at: byte for offset, data in stream.pieces(start, start + size) for at, byte in enumerate(data, offset)}
    assert found == inside and stream.captured(start, start + size) == len(inside)
    gap = next(at for at in range(start, start + size + 1) if at not in inside)
    assert stream.read(start, start + size) == bytes(inside[at] for at in range(start, gap))
    zeros = [at for at, byte in expected.items() if at >= start and not byte]
    assert stream.find(re.compile(b"\0"), start) == min(zeros, default=None)


def test_many_pieces_in_reverse():
    stream, content = Stream(), bytes(range(250)) * 400
    for at in reversed(range(len(content))):
        stream.put(at, content[at : at + 1])
    assert stream.read(0, len(content)) == content
