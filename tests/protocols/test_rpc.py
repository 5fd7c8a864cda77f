import struct
import subprocess
from uuid import UUID

import pytest

from tests.cases.fixtures import needs
from tests.protocols import windows_wire as w
from tests.protocols.windows_wire import CLIENT, SERVER, shown, talk
from xtriage.protocols import rpc
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.rpc import RPC
from xtriage.protocols.rpc_names import operations

DRSUAPI, OTHER = "e3514235-4b06-11d1-ab04-00c04fc2dcd2", "01234567-89ab-cdef-0123-456789abcdef"
SEALED = {"token": bytes(16), "level": 6}


def calls(*turns):
    return shown(talk(rpc.PROTOCOL, turns), RPC, "interface", "operation", "result")


def test_each_context_has_its_interface():
    assert calls(
        (CLIENT, w.bind(DRSUAPI) + w.bind(OTHER, context=1)),
        (CLIENT, w.call(3, **SEALED) + w.call(7, context=1, call=2) + w.call(9, context=2, call=3)),
        (SERVER, w.answer(5, kind=3, call=2) + w.answer(77, **SEALED)),
    ) == [("drsuapi", "DRSGetNCChanges", "answered"), (OTHER, "7", "ERROR_ACCESS_DENIED"), (None, "9", None)]


def test_a_call_in_fragments_is_one_row_with_the_last_fragments_result():
    assert calls(
        (CLIENT, w.bind(w.SVCCTL) + w.call(2, flags=1) + w.call(2, flags=2)),
        (SERVER, w.answer(9, flags=1) + w.answer(0, flags=2, token=bytes(16))),
    ) == [("svcctl", "DeleteService", "success")]


def test_big_endian():
    def pdu(kind, body):
        return struct.pack(">BBBB4xHHI", 5, 0, kind, 3, 16 + len(body), 0, 1) + body

    bind = pdu(11, struct.pack(">8xB3xHBx16s4x", 1, 0, 1, UUID(w.SVCCTL).bytes) + bytes(20))
    assert calls((CLIENT, bind + pdu(0, struct.pack(">IHH", 0, 0, 19)))) == [("svcctl", "StartServiceW", None)]


@pytest.mark.parametrize(("reply", "result"), [(w.answer(), "success"), (w.answer(5, kind=3), "failure")])
def test_the_first_call_shows_whether_a_login_worked(reply, result):
    turns = [
        (CLIENT, w.bind(w.SVCCTL)),
        (SERVER, w.bind_ack(token=w.ntlm_challenge())),
        (CLIENT, w.pdu(16, bytes(4), token=w.ntlm_authenticate()) + w.call(15)),
        (SERVER, reply),
    ]
    assert shown(talk(rpc.PROTOCOL, turns), LOGINS, "carrier", "user", "result") == [("rpc", "jdoe", result)]


@needs("tshark")
def test_operations_have_wiresharks_numbers():
    listed = subprocess.run(["tshark", "-G", "values"], capture_output=True, check=True).stdout
    theirs = [line.decode().split("\t") for line in listed.splitlines() if b".opnum\t" in line]
    fields = {"svcctl": "svcctl", "netlogon": "netlogon", "ITaskSchedulerService": "taskschedulerservice"}
    for interface, field in fields.items():
        numbers = {row[3]: int(row[2], 0) for row in theirs if row[1] == f"{field}.opnum"}
        shared = {name: number for number, name in operations(interface).items() if name in numbers}
        assert len(shared) >= 20
        assert shared.items() <= numbers.items()
