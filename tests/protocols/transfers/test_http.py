import gzip
import random
import zlib

import brotli
import pytest

from tests.capture.test_reader import ZSTD
from tests.protocols.transfers.sending import PROGRAM, TEXT, disturbed, files_in, session, sha256, whole
from tests.wire import A, B
from xtriage.capture import reader, streams
from xtriage.protocols.transfers import encodings


def get(path, method=b"GET"):
    return 0, b"%s %s HTTP/1.1\r\nHost: files.example\r\n\r\n" % (method, path)


def ok(body, headers=b"", status=200):
    return 1, b"HTTP/1.1 %d OK\r\n%sContent-Length: %d\r\n\r\n%s" % (status, headers, len(body), body)


def chunked(body, headers=b""):
    chunks = b"".join(b"%X;x=y\r\n%s\r\n" % (len(part), part) for part in (body[:7], body[7:900], body[900:]) if part)
    return 1, b"HTTP/1.1 200 OK\r\n%sTransfer-Encoding: chunked\r\n\r\n%s0\r\nTrailer: 1\r\n\r\n" % (headers, chunks)


def post(body, kind, method=b"POST"):
    head = b"%s /up/load HTTP/1.1\r\nHost: files.example\r\nContent-Type: %s\r\n" % (method, kind)
    return 0, head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


BROWSING = [
    *(get(b"/a/logo%20new.png?password=hunter2"), ok(PROGRAM, b"Content-Type: image/png\r\n")),
    *(get(b"/none", b"HEAD"), (1, b"HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n")),
    *(get(b"/old"), (1, b"HTTP/1.1 304 Not Modified\r\nContent-Length: 50\r\n\r\n")),
    *(get(b"/report"), (1, b"HTTP/1.1 100 Continue\r\n\r\n")),
    chunked(TEXT, b'Content-Disposition: attachment; filename="..\\\\x/r.txt"\r\n'),
    *(get(b"/one"), get(b"/two"), ok(b"HTTP/1.1 200 OK\r\n\r\nnot a response"), ok(b"second")),
    *(get(b"/last"), (1, b"HTTP/1.0 200 OK\r\n\r\n" + TEXT)),
]
EXPECTED = [
    ("logo new.png", sha256(PROGRAM)),
    ("r.txt", sha256(TEXT)),
    ("one", sha256(b"HTTP/1.1 200 OK\r\n\r\nnot a response")),
    ("two", sha256(b"second")),
    ("last", sha256(TEXT)),
]


def test_each_body_on_a_connection_is_a_file(tmp_path):
    files = files_in(tmp_path, session(BROWSING, 8081))
    assert whole(files) == EXPECTED
    first = files[0]
    assert (first.type, first.bytes, first.sender, first.receiver) == ("Windows program", len(PROGRAM), B, A)
    assert first.location == "files.example/a/logo%20new.png"


@pytest.mark.parametrize("seed", range(6))
def test_splitting_reordering_and_repeating_change_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(reader, "BATCH_PACKETS", (7, 1000)[seed % 2])
    monkeypatch.setattr(streams, "MOST_HELD", (5000, 1 << 20)[seed // 3])
    timed = session(BROWSING, size=(37, 500, 9000)[seed % 3], hosts=(A, B) if seed else ("2001:db8::1", "2001:db8::2"))
    assert sorted(whole(files_in(tmp_path, disturbed(timed, seed) if seed else timed))) == sorted(EXPECTED)


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        (b"gzip", gzip.compress),
        (b"gzip", lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:]) + b"\r\n"),
        (b"deflate", zlib.compress),
        (b"deflate", lambda data: zlib.compress(data, wbits=-15)),
        (b"br", lambda data: brotli.compress(data, quality=1)),
        (b"zstd", lambda data: ZSTD.compress(data[:50]) + ZSTD.compress(data[50:])),
        (b"gzip, br", lambda data: brotli.compress(gzip.compress(data), quality=1)),
    ],
)
def test_content_encodings_are_undone(tmp_path, monkeypatch, name, encode):
    monkeypatch.setattr(encodings, "STEP", 1000)
    header, body = b"Content-Encoding: %s\r\n" % name, encode(TEXT)
    turns = [get(b"/a"), ok(body, header), get(b"/b"), chunked(body, header), get(b"/c"), ok(body[:-40], header)]
    *files, cut = files_in(tmp_path, session(turns))
    assert whole(files) == [("a", sha256(TEXT)), ("b", sha256(TEXT))]
    assert not cut.complete and cut.sha256 == sha256(TEXT[: cut.bytes])


@pytest.mark.parametrize("name", [b"gzip", b"rot13"])
def test_a_false_encoding_hides_nothing(tmp_path, name):
    (file,) = files_in(tmp_path, session([get(b"/a"), ok(PROGRAM, b"Content-Encoding: %s\r\n" % name)]))
    assert (file.sha256, file.complete) == (sha256(PROGRAM), False)


def test_a_bomb_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(encodings, "FREE_BYTES", 1 << 20)
    bomb = gzip.compress(gzip.compress(bytes(20 << 20)))
    turns = [get(b"/a"), ok(bomb, b"Content-Encoding: gzip, gzip\r\n")] * 3
    files = files_in(tmp_path, session([*turns, get(b"/b"), ok(gzip.compress(TEXT), b"Content-Encoding: gzip\r\n")]))
    assert [file.problem for file in files] == ["it expands past the limit of 100 times its size"] * 3 + [None]
    assert sum(file.bytes for file in files) < 2 << 20


def test_a_lost_packet_spoils_only_its_own_file(tmp_path):
    timed = session(BROWSING)
    first, *rest = files_in(tmp_path, timed[:5] + timed[6:])
    lost = PROGRAM.index(timed[5][1][40:])
    assert first.sha256 == sha256(PROGRAM[:lost] + bytes(1400) + PROGRAM[lost + 1400 :])
    assert first.problem == "1,400 of its 30,004 bytes were not captured" and whole(rest) == EXPECTED[1:]


@pytest.mark.parametrize("lost", [slice(0, 6), slice(3, 4)], ids=["mid-stream", "head lost"])
def test_reading_goes_on_at_the_next_message(tmp_path, lost):
    timed = session(BROWSING)
    del timed[lost]
    assert whole(files_in(tmp_path, timed)) == EXPECTED[1:]


def test_one_direction_and_a_snap_length(tmp_path):
    timed = session(BROWSING[:2])
    assert whole(files_in(tmp_path, [pair for pair in timed if pair[1][15] == 2])) == [(None, sha256(PROGRAM))]
    (file,) = files_in(tmp_path, timed, snap=300)
    assert (file.type, file.complete, file.sha256) == ("Windows program", False, sha256(PROGRAM[: file.bytes]))


def test_ranges_are_joined_across_connections(tmp_path):
    def part(start, stop):
        header = b"Content-Range: bytes %d-%d/%d\r\n" % (start, stop - 1, len(PROGRAM))
        return [get(b"/a.exe"), ok(PROGRAM[start:stop], header, 206)]

    timed = session(part(9000, len(PROGRAM))) + session(part(0, 100) + part(50, 9000), sport=40001, start=1)
    assert whole(files_in(tmp_path, timed)) == [("a.exe", sha256(PROGRAM))]
    assert not files_in(tmp_path, session(part(0, 100)))[0].complete


def test_uploads_are_files_and_logins_are_not(tmp_path):
    form = b'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nhunter2\r\n'
    form += b'--b\r\nContent-Disposition: form-data; name="f"; filename="C:\\a.exe"\r\n\r\n%s\r\r\n--b--\r\n' % PROGRAM
    requests = [
        post(form, b"multipart/form-data; boundary=b"),
        post(TEXT, b"text/plain", b"PUT"),
        post(PROGRAM, b"application/x-www-form-urlencoded"),
        post(b"user=jdoe&word=hunter2", b"application/x-www-form-urlencoded"),
        post(b'{"user": "jdoe", "password": "hunter2"}', b"application/json"),
    ]
    files = files_in(tmp_path, session([turn for request in requests for turn in (request, ok(b""))]))
    assert whole(files) == [("a.exe", sha256(PROGRAM + b"\r")), ("load", sha256(TEXT)), ("load", sha256(PROGRAM))]
    assert {file.sender for file in files} == {A}


def test_a_tunnel_holds_files_only_if_it_is_http_again(tmp_path):
    opening = [(0, b"CONNECT files.example:80 HTTP/1.1\r\n\r\n"), (1, b"HTTP/1.1 200 Established\r\n\r\n")]
    assert files_in(tmp_path, session([*opening, (0, b"\x16\3\1" + PROGRAM), (1, PROGRAM)])) == []
    assert whole(files_in(tmp_path, session([*opening, *BROWSING[:2]]))) == EXPECTED[:1]


def test_any_bytes_give_files_or_none(tmp_path):
    rng = random.Random(3)
    form = b"--b\r\nContent-Disposition: form-data; filename*0*=utf-8''%41; filename*1=\"a\"\r\n\r\nabc\r\n--b--\r\n"
    seeds = [
        *(get(b"/a"), chunked(gzip.compress(TEXT[:1500]), b"Content-Encoding: gzip\r\n")),
        *(post(form, b"multipart/form-data; boundary=b"), ok(b"ab", b"Content-Range: bytes 5-6/9\r\n", 206)),
    ]
    timed = []
    for number in range(300):
        turns = [(side, bytearray(data)) for side, data in seeds]
        for _, data in rng.choices(turns, k=4):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(3)] = rng.choice([b"\n", b"\xff", b"9" * 17, b"*", b"'", rng.randbytes(1)])
        timed += session([(side, bytes(data)) for side, data in turns], sport=2000 + number, start=number)
    assert {file.complete for file in files_in(tmp_path, timed)} == {True, False}


@pytest.mark.parametrize("padding", [b" ", b";", b"=?a?q?x"])
def test_a_padded_head_is_read_in_linear_time(tmp_path, padding):
    """Each of these took quadratic time: a minute and more at this size."""
    padding *= 120_000 // len(padding)
    name = b'Content-Disposition: attachment; filename="%s\r\n' % padding
    turns = [get(b"/a"), ok(PROGRAM, name), (0, b"GET%s\r\n\r\n" % padding), get(b"   /b.txt"), ok(TEXT)]
    first, second = whole(files_in(tmp_path, session(turns)))
    assert first[1] == sha256(PROGRAM) and len(first[0]) < 4096 and second == ("b.txt", sha256(TEXT))
