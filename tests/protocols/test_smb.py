import random
import struct

import pytest

from tests.protocols import windows_wire as w
from tests.protocols.windows_wire import CLIENT, SERVER, Smb2, shown, talk
from xtriage.protocols import smb
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.rpc import RPC
from xtriage.protocols.smb import SMB

ADMIN, IPC, DOCS = r"\\files1\ADMIN$", r"\\files1\IPC$", r"\\files1\docs"


def test_a_copied_program_and_its_service():
    out = talk(smb.PROTOCOL, w.remote_service())
    assert shown(out, SMB, "action", "share", "path", "bytes", "file_type", "user") == [
        ("connect", ADMIN, None, None, None, "jdoe"),
        ("create", ADMIN, "a.exe", None, None, "jdoe"),
        ("write", ADMIN, "a.exe", len(w.PROGRAM) + 5000, "Windows program", "jdoe"),
        ("connect", IPC, None, None, None, "jdoe"),
        ("open", IPC, "svcctl", None, None, "jdoe"),
    ]
    assert shown(out, RPC, "interface", "operation", "target", "result", "pipe", "user") == [
        ("svcctl", "CreateServiceW", r"%SystemRoot%\a.exe", "success", "svcctl", "jdoe"),
        ("svcctl", "StartServiceW", None, "ERROR_SERVICE_REQUEST_TIMEOUT", "svcctl", "jdoe"),
    ]
    assert shown(out, LOGINS, "protocol", "carrier", "domain", "result", "service", "encryption", "challenge") == [
        ("ntlm", "smb", "CORP", "success", "cifs/files1", "NTLMv2", "0102030405060708")
    ]
    assert shown(out, NAMES, "name", "side") == [("FILES1", SERVER), ("PC7", CLIENT)]


def test_smb1_with_chained_commands():
    out = talk(smb.PROTOCOL, w.old_file_copy())
    assert shown(out, LOGINS, "protocol", "user", "domain", "result") == [("smb", "jdoe", "CORP", "success")]
    assert shown(out, SMB, "action", "share", "path", "bytes", "new_path", "result") == [
        ("connect", DOCS, None, None, None, "success"),
        ("create", DOCS, "a.exe", None, None, "success"),
        ("write", DOCS, "a.exe", len(w.PROGRAM), None, "success"),
        ("read", DOCS, "a.exe", 10, None, "success"),
        ("rename", DOCS, "a.exe", None, "b.exe", "STATUS_ACCESS_DENIED"),
    ]


def test_a_compound_writes_to_the_file_that_it_opens():
    connection = Smb2().connect(DOCS)
    create = connection.create_request("a.bin", 2).ljust(72, b"\0")
    write = connection.write_request(w.PROGRAM, handle=b"\xff" * 16)
    compound = connection.header(5, 0, step=64 + len(create)) + create + connection.header(9, 4) + write
    out = talk(smb.PROTOCOL, [*connection.turns, (CLIENT, w.sized(compound))])
    assert shown(out, SMB, "action", "path", "file_type")[1:] == [
        ("create", "a.bin", None),
        ("write", "a.bin", "Windows program"),
    ]


def test_reads_are_one_row_and_the_end_of_the_file_is_no_failure():
    turns = Smb2().create("x").read(bytes(60000)).read(bytes(7), 60000).read(b"", 60007, 0xC0000011).turns
    assert shown(talk(smb.PROTOCOL, turns), SMB, "action", "bytes", "result")[1:] == [("read", 60007, "success")]


def test_renames_deletions_and_refusals():
    name = w.wide("new\x1b.txt")
    connection = Smb2().login("eve", 0xC000006D).create("gone", status=0xC0000034).create(r"d\old.txt")
    connection.set_info(10, bytes(16) + struct.pack("<I", len(name)) + name).set_info(13, b"\1")
    out = talk(smb.PROTOCOL, connection.turns)
    assert shown(out, LOGINS, "user", "result", "reason") == [("eve", "failure", "STATUS_LOGON_FAILURE")]
    assert shown(out, SMB, "action", "path", "new_path", "result") == [
        ("open", "gone", None, "STATUS_OBJECT_NAME_NOT_FOUND"),
        ("open", r"d\old.txt", None, "success"),
        ("rename", r"d\old.txt", r"new\x1b.txt", "success"),
        ("delete", r"d\old.txt", None, "success"),
    ]


def test_an_encrypted_session_is_one_row():
    turns = [(side, w.sized(b"\xfdSMB" + bytes(size))) for side, size in ((0, 96), (1, 4996), (0, 96))]
    assert shown(talk(smb.PROTOCOL, turns), SMB, "action", "bytes") == [("encrypted", 5200)]


def test_a_whole_message_that_is_too_short_is_counted():
    assert talk(smb.PROTOCOL, Smb2().exchange(9, b"\x31\0").turns).unparsed == {"smb": 1}


def test_names_stay_apart_whatever_they_hold():
    names = [b"\0\xd8", b"a\0b", b"", w.wide("\\x\0y"), w.wide("\U0001f600\n"), w.wide("last")]
    connection = Smb2()
    for name in names:
        connection.exchange(5, struct.pack("<H34xIIHH8x", 57, 1, 0, 120, len(name)) + name)
    paths = [path for (path,) in shown(talk(smb.PROTOCOL, connection.turns), SMB, "path")]
    assert paths == ["\ufffd", "a\ufffd", "", "x", "\U0001f600\\x0a", "last"]


@pytest.mark.parametrize("seed", range(3))
def test_answers_in_any_order_find_their_requests_and_files(seed):
    chance, connection = random.Random(seed), Smb2().connect(DOCS)
    sizes = {f"file{number}": chance.randrange(1, 999) for number in range(200)}

    def answered_in_any_order(first):
        requests, responses = connection.turns[first::2], connection.turns[first + 1 :: 2]
        connection.turns[first:] = requests + chance.sample(responses, len(responses))
        return len(connection.turns)

    for path in sizes:
        connection.create(path, handle=path.encode().ljust(16))
    first = answered_in_any_order(2)
    for path, size in sizes.items():
        request = struct.pack("<HHIQ16s17x", 49, 80, 65536, 0, path.encode().ljust(16))
        connection.exchange(8, request, struct.pack("<HHI8x", 17, 80, size) + bytes(size))
    answered_in_any_order(first)
    rows = shown(talk(smb.PROTOCOL, connection.turns), SMB, "action", "share", "path", "bytes", "result")
    assert rows[1 + len(sizes) :] == [("read", DOCS, path, size, "success") for path, size in sizes.items()]
