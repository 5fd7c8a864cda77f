import base64
import csv
import random
import struct
from email.message import EmailMessage
from email.policy import SMTP
from pathlib import Path

import pytest

from tests.protocols.transfers.sending import PROGRAM, TEXT, disturbed, files_in, session, sha256, whole
from tests.protocols.windows_wire import Smb2, lines, remote_service
from tests.wire import A, B, ip, udp
from xtriage.capture.source import open_sources
from xtriage.flows.evidence import read_sources
from xtriage.flows.transfers import transferred

RECORDING = Path(__file__).parents[3] / "lab" / "whole" / "transfers.pcap.xz"


def test_the_labs_files_have_the_hashes_that_were_sent():
    sources = open_sources([RECORDING])
    files, unparsed = transferred(sources, read_sources(sources, []))
    with RECORDING.with_name("transfers.csv").open() as listing:
        sent = [
            (protocol, row["name"], int(row["bytes"]), row["sha256"], True)
            for row in csv.DictReader(listing)
            for protocol in (("smtp", "imap", "pop3") if row["protocol"] == "mail" else [row["protocol"]])
        ]
    found = [(file.protocol, file.name.lstrip("@"), file.bytes, file.sha256, file.complete) for file in files]
    assert set(sent) <= set(found) and not unparsed
    assert all(file[0] == "http" and file[2] < 100 for file in set(found) - set(sent))  # the answers to uploads


def opened(path, size, disposition=1):
    smb = Smb2().login().connect(r"\\files1\docs")
    return smb.exchange(5, smb.create_request(path, disposition), struct.pack("<H46xQ8x16s8x", 89, size, b"h" * 16))


def closed(smb):
    return smb.exchange(6, struct.pack("<H6x16s", 24, b"h" * 16), struct.pack("<H58x", 60)).turns


@pytest.mark.parametrize("seed", range(3))
def test_smb_reads_and_writes_in_any_order(tmp_path, seed):
    reading = opened(r"a\b.exe", len(PROGRAM)).read(PROGRAM[9000:], 9000).read(PROGRAM[:9000])
    writing = opened("c.txt", 0, 5).write(bytes(100)).write(TEXT[50:], 50).write(TEXT[:50])
    timed = disturbed(session(closed(reading), 445), seed) + session(closed(writing), 4455, start=5, size=90 + seed)
    files = files_in(tmp_path, timed)
    assert whole(files) == [("b.exe", sha256(PROGRAM)), ("c.txt", sha256(TEXT))]
    assert [(file.sender, file.location) for file in files] == [
        (B, r"\\files1\docs\a\b.exe"),
        (A, r"\\files1\docs\c.txt"),
    ]


def test_an_smb_file_that_was_read_in_part_is_not_whole(tmp_path):
    (file,) = files_in(tmp_path, session(closed(opened("b.exe", len(PROGRAM)).read(PROGRAM[:4096])), 445))
    assert (file.complete, file.sha256) == (False, sha256(PROGRAM[:4096]))


def test_an_smb_file_ends_at_the_size_that_is_set_last(tmp_path):
    smb = opened("c.txt", 0, 5).write(TEXT + bytes(99)).set_info(20, struct.pack("<Q", len(TEXT)))
    assert whole(files_in(tmp_path, session(closed(smb), 445))) == [("c.txt", sha256(TEXT))]


def test_a_pipe_is_no_file(tmp_path):
    assert [file.name for file in files_in(tmp_path, session(remote_service(), 445))] == ["a.exe"]


def ftp(commands, reply="226 Done"):
    script = "S: 220 FTP\nC: USER a\nS: 230 In\nC: PASV\nS: 227 Passive (10,0,0,2,195,80)\n"
    control = session(lines(f"{script}{commands}\nS: 150 Sending\nS: {reply}"), 21)
    return control + session([(1, PROGRAM)], 50000, 40001, start=0.013)


def test_ftp_data_is_named_by_its_command(tmp_path):
    timed = ftp("C: RETR /pub/a.exe")
    for flows in (None, [1], [2]):
        (file,) = files_in(tmp_path, timed, flows)
        assert (file.flow, file.name, file.sha256, file.complete) == (2, "a.exe", sha256(PROGRAM), True)
    assert files_in(tmp_path, ftp("C: LIST")) == []


@pytest.mark.parametrize(
    "timed",
    [ftp("C: REST 5\nS: 350 Go on\nC: RETR a"), ftp("C: RETR a", "426 Aborted"), ftp("C: RETR a")[:-3]],
    ids=["resumed", "aborted", "cut"],
)
def test_an_ftp_transfer_may_be_part_of_a_file(tmp_path, timed):
    assert [file.complete for file in files_in(tmp_path, timed)] == [False]


DOTTED = b".\r\n..a line\r\n.\r\nlast\r\n"


def message():
    inner, outer = EmailMessage(SMTP), EmailMessage(SMTP)
    inner.add_attachment(TEXT, "application", "octet-stream", filename="r.txt", cte="quoted-printable")
    outer["Subject"] = "Rechnung für März"
    outer.set_content("See the attachments.")
    outer.add_attachment(PROGRAM, "image", "png", filename="übel " * 20 + ".png")
    outer.add_attachment(DOTTED.decode(), filename="dots.txt", cte="7bit")
    outer.add_attachment(inner)
    return outer.as_bytes()


MESSAGE = message()
STUFFED = MESSAGE.replace(b"\n.", b"\n..") + b".\r\n"
ATTACHED = [("übel " * 20 + ".png", sha256(PROGRAM)), ("dots.txt", sha256(DOTTED)), ("r.txt", sha256(TEXT))]
ENVELOPE = "S: 220 mail\nC: EHLO pc\nS: 250 Hi\nC: MAIL FROM:<a@x>\nS: 250 OK\nC: RCPT TO:<b@x>\nS: 250 OK\n"
IMAP = lines("S: * OK ready\nC: a LOGIN jdoe x\nS: a OK in\nC: b FETCH 1 BODY[]")
MAILINGS = {
    "smtp": [*lines(ENVELOPE + "C: DATA\nS: 354 Go"), (0, STUFFED), *lines("S: 250 OK\nC: QUIT")],
    "smtp in chunks": [
        *lines(ENVELOPE),
        (0, b"BDAT 5001\r\n%sBDAT %d LAST\r\n%s" % (MESSAGE[:5001], len(MESSAGE) - 5001, MESSAGE[5001:])),
    ],
    "pop3": [*lines("S: +OK hi\nC: USER a\nS: +OK\nC: PASS b\nS: +OK\nC: RETR 1\nS: +OK follows"), (1, STUFFED)],
    "imap": [*IMAP, (1, b"* 1 FETCH (UID 5 BODY[] {%d}\r\n%s)\r\nb OK\r\n" % (len(MESSAGE), MESSAGE))],
    "imap in parts": [
        *IMAP,
        (1, b"* 1 FETCH (BODY[]<0> {5001}\r\n%s)\r\n" % MESSAGE[:5001]),
        (1, b"* 1 FETCH (BODY[]<5001> {%d}\r\n%s)\r\n" % (len(MESSAGE) - 5001, MESSAGE[5001:])),
    ],
}


@pytest.mark.parametrize("how", MAILINGS)
def test_attachments_are_decoded(tmp_path, how):
    files = files_in(tmp_path, disturbed(session(MAILINGS[how], 2525), 1))
    assert whole(files) == ATTACHED
    assert {(file.protocol, file.location) for file in files} == {(how[:4], "Rechnung für März")}


def test_a_gap_spoils_only_its_own_attachment(tmp_path):
    timed = session(MAILINGS["smtp"], 25)
    first, *rest = files_in(tmp_path, timed[:15] + timed[16:])
    assert not first.complete and first.sha256 == sha256(PROGRAM[: first.bytes]) and whole(rest) == ATTACHED[1:]


def test_imap_may_fetch_one_part(tmp_path):
    part = base64.encodebytes(PROGRAM).replace(b"\n", b"\r\n")
    turns = [*IMAP, (1, b"* 1 FETCH (BODY[2] {%d}\r\n%s)\r\n" % (len(part), part))]
    assert whole(files_in(tmp_path, session(turns, 143))) == [(None, sha256(PROGRAM))]


def test_nesting_is_limited(tmp_path):
    turns = [*lines(ENVELOPE + "C: DATA\nS: 354 Go"), (0, b"Content-Type: message/rfc822\r\n\r\n" * 2000 + b".\r\n")]
    assert [file.problem for file in files_in(tmp_path, session(turns, 25))] == [
        "its parts are nested past the limit of 16"
    ]


def tftp(data, size=512, is_write=False, mode=b"octet"):
    options = b"" if size == 512 else b"blksize\0%d\0" % size
    packets = [udp(A, B, 5000, 69, b"\0%cdir/a.bin\0%s\0%s" % (1 + is_write, mode, options))]
    packets += [udp(B, A, 6000, 5000, b"\0\6" + options if options else b"\0\4\0\0")] * bool(options or is_write)
    for number, at in enumerate(range(0, len(data) + 1, size), 1):
        ends = (A, B, 5000, 6000) if is_write else (B, A, 6000, 5000)
        packets += [udp(*ends, struct.pack(">HH", 3, number % 65536) + data[at : at + size])] * (1 + (number == 2))
    return [(number * 0.002, packet) for number, packet in enumerate(packets)]


@pytest.mark.parametrize("is_write", [False, True])
@pytest.mark.parametrize(("length", "size"), [(30_000, 512), (1024, 512), (100, 512), (600, 1400), (2800, 1400)])
def test_tftp_blocks_make_the_file(tmp_path, length, size, is_write):
    (file,) = files_in(tmp_path, tftp(PROGRAM[:length], size, is_write))
    assert whole([file]) == [("a.bin", sha256(PROGRAM[:length]))] and file.sender == (A if is_write else B)


def test_tftp_with_text_fragments_or_losses(tmp_path):
    timed = tftp(TEXT.replace(b"\n", b"\r\n"), mode=b"netascii")
    assert whole(files_in(tmp_path, timed)) == [("a.bin", sha256(TEXT))]
    assert [files_in(tmp_path, kept)[0].complete for kept in (timed[:-1], timed[:5] + timed[6:])] == [False, False]
    *opening, (time, block) = tftp(PROGRAM[:3000], 8192)
    pieces = [ip(B, A, 17, block[20 + at :][:1480], id=9, offset=at // 8, mf=at < 2960) for at in (1480, 0, 2960)]
    assert whole(files_in(tmp_path, [*opening, *((time, piece) for piece in pieces)])) == [
        ("a.bin", sha256(PROGRAM[:3000]))
    ]


def test_any_bytes_give_files_or_none(tmp_path):
    rng, timed = random.Random(4), []
    seeds = [closed(opened("a", 90).read(TEXT[:90]).write(TEXT[:90]))]
    seeds += [
        [(side, data[:900] + data[-400:] * (len(data) > 900)) for side, data in each] for each in MAILINGS.values()
    ]
    for number in range(400):
        turns = [(side, bytearray(data)) for side, data in rng.choice(seeds)]
        for _, data in rng.choices(turns[-7:], k=5):
            data[rng.randrange(len(data))] = rng.choice([0, 10, 42, 57, 255, rng.randrange(256)])
        timed += session([(side, bytes(data)) for side, data in turns], 143, 2000 + number, number)
    timed += [(500 + time, packet[:28] + packet[28:30] + rng.randbytes(2) + packet[32:]) for time, packet in tftp(TEXT)]
    assert {file.protocol for file in files_in(tmp_path, timed)} == {"smb", "smtp", "pop3", "imap", "tftp"}


def test_smb_files_do_not_depend_on_how_messages_fall_into_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("xtriage.protocols.transfers.smb.BLOCK_BYTES", 5000)
    contents, timed = [PROGRAM[: 700 * number] for number in range(1, 13)], []
    for number, content in enumerate(contents):
        smb = opened(f"{number}", len(content)).read(content[:500]).read(content[500:], 500)
        timed += session(closed(smb), 445, 40000 + number, start=number)
    assert whole(files_in(tmp_path, timed)) == [(f"{number}", sha256(each)) for number, each in enumerate(contents)]
