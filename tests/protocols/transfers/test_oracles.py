"""Files and their hashes, as tshark and Python's email package find them."""

import lzma
import random
import shutil
import subprocess
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest

from tests.protocols.transfers.sending import disturbed, files_in, session, sha256, whole
from tests.protocols.transfers.test_others import RECORDING
from tests.protocols.windows_wire import lines
from xtriage.capture.source import open_sources
from xtriage.flows.evidence import read_sources
from xtriage.flows.transfers import transferred


def tshark(capture, *arguments):
    command = ["tshark", "-n", "-r", capture, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def attachments(message):
    parts = message_from_bytes(message, policy=policy.default).walk()
    return [(part.get_filename(), sha256(part.get_payload(decode=True))) for part in parts if part.get_filename()]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """The lab's, with its files."""
    if not shutil.which("tshark"):
        pytest.skip("tshark is not installed")
    (path := tmp_path_factory.mktemp("recording") / "whole.pcap").write_bytes(lzma.decompress(RECORDING.read_bytes()))
    sources = open_sources([path])
    return path, transferred(sources, read_sources(sources, []))[0]


def test_ftp_files_are_tsharks_data_connections(recording):
    path, files = recording
    expected = []
    asking = 'ftp.request.command in {"RETR", "STOR"}'
    for line in tshark(path, "-Y", asking, "-Tfields", "-etcp.stream", "-eftp.request.arg"):
        control, name = line.split("\t")
        followed = tshark(path, "-q", "-z", f"follow,tcp,raw,{int(control) + 1}")  # the lab makes one at a time
        first = next(at for at, text in enumerate(followed) if text.startswith("Node 1")) + 1
        expected.append((name, sha256(bytes.fromhex("".join(followed[first:-1])))))
    assert sorted(whole([file for file in files if file.protocol == "ftp"])) == sorted(expected) != []


def test_attachments_are_those_of_the_mails_that_tshark_exports(recording, tmp_path):
    path, files = recording
    tshark(path, "-q", "--export-objects", f"imf,{tmp_path}")
    expected = {each for mail in tmp_path.iterdir() for each in attachments(mail.read_bytes())}
    for protocol in ("smtp", "pop3", "imap"):
        assert set(whole([file for file in files if file.protocol == protocol])) == expected != set()


def test_a_forms_files_are_those_of_the_body_that_tshark_exports(recording, tmp_path):
    path, files = recording
    (kind,) = tshark(path, "-Y", "http.request && mime_multipart", "-Tfields", "-ehttp.content_type")
    tshark(path, "-q", "--export-objects", f"http,{tmp_path}")
    (body,) = (data for data in (each.read_bytes() for each in tmp_path.iterdir()) if data.startswith(b"--"))
    (expected,) = attachments(f"Content-Type: {kind}\r\n\r\n".encode() + body)
    assert expected in whole(files)


def awkward(rng):
    """Content with what framing could mistake for its own."""
    pieces = [b"\r\n", b"\n", b"\r", b"\r\n.\r\n", b"\r\n--", b"=", b"=\r\n", b" \r\n", b"From ", b"\r\n\r\n"]
    return b"a" + b"".join(rng.choice([rng.randbytes(rng.randrange(300)), *pieces]) for _ in range(rng.randrange(40)))


def mail(rng, depth=0):
    message = EmailMessage(policy.SMTP)
    message.set_content("See the attachments.")
    for _ in range(rng.randint(1, 4)):
        name, encoding = f"{rng.choice(['a', 'ä b' * 30])}{rng.random()}", rng.choice(["base64", "quoted-printable"])
        message.add_attachment(awkward(rng), "application", "octet-stream", filename=name, cte=encoding)
    if depth < 2 and rng.random() < 0.5:
        message.add_attachment(mail(rng, depth + 1))
    message.set_boundary(rng.randbytes(9).hex())
    return message


@pytest.mark.parametrize("seed", range(10))
def test_attachments_are_those_that_the_email_package_finds(tmp_path, seed):
    sent = mail(rng := random.Random(seed)).as_bytes()
    opening = "S: 220 a ESMTP\nC: EHLO a\nS: 250 b\nC: MAIL FROM:<a@a>\nS: 250 ok\nC: RCPT TO:<b@b>\nS: 250 ok\nC: DATA"
    turns = [*lines(f"{opening}\nS: 354 go"), (0, sent.replace(b"\n.", b"\n..") + b".\r\n"), (1, b"250 ok\r\n")]
    timed = disturbed(session(turns, 25, size=rng.randrange(200, 1400)), seed)
    assert whole(files_in(tmp_path, timed)) == attachments(sent)


@pytest.mark.parametrize("seed", range(10))
def test_a_forms_files_are_those_that_the_email_package_finds(tmp_path, seed):
    rng = random.Random(seed)
    fields = [b'name="note"', *(b'name="f"; filename="%d.bin"' % number for number in range(rng.randint(1, 4)))]
    parts = [b"--B0und\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n" % (each, awkward(rng)) for each in fields]
    body = b"".join(parts) + b"--B0und--\r\n"
    sent = b"Content-Type: multipart/form-data; boundary=B0und\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    timed = disturbed(session([(0, b"POST /up HTTP/1.1\r\n" + sent)], size=rng.randrange(200, 1400)), seed)
    assert whole(files_in(tmp_path, timed)) == attachments(sent)
