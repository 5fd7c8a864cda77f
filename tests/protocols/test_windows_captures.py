"""The Windows and login protocols, read from captures: beside tshark, in small segments, and damaged."""

import random
import subprocess

from tests.cases.fixtures import needs
from tests.protocols.test_logins import DIALOGUES, SECRET
from tests.wire import A, B, connection, save
from xtriage.flows.evidence import read_evidence
from xtriage.protocols import KINDS

PORTS = {"kerberos": 88, "ldap": 389, "ftp": 21, "smtp": 25, "pop3": 110, "imap": 143, "rdp": 3389}
TABLES = ("logins", "smb", "rpc", "mail", "ftp")


def capture(folder, change=lambda data: [data], shift=0, copies=1):
    packets = []
    for number, (name, (_, turns)) in enumerate(list(DIALOGUES.items()) * copies):
        exchanges = [(b"", part) if side else (part, b"") for side, data in turns for part in change(data)]
        port = PORTS.get(name, 135 if name == "rpc" else 445) + shift
        packets += connection(number * 10, A, B, 40000 + number, port, exchanges)
    return save(folder, packets)


def tables(path):
    events = read_evidence([path], ()).events
    return {name: events[KINDS[name]].drop("time").to_dicts() for name in TABLES}


@needs("tshark")
def test_users_paths_and_operations_are_tsharks(tmp_path):
    path = capture(tmp_path)
    fields = ("ntlmssp.auth.username", "kerberos.CNameString", "smb.account", "smb2.filename", "dcerpc.opnum")
    command = ["tshark", "-r", path, "-T", "fields", *(word for field in fields for word in ("-e", field))]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    *users, paths, opnums = (set(column) - {""} for column in zip(*(line.split("\t") for line in lines), strict=True))
    ours = tables(path)
    assert users == [{row["user"] for row in ours["logins"]} - {None}] * 3
    assert paths == {row["path"] for row in ours["smb"] if row["version"] == 2} - {None}
    assert opnums == {str(row["opnum"]) for row in ours["rpc"]}


def test_other_ports_and_small_segments_give_the_same_events(tmp_path):
    whole = tables(capture(tmp_path))
    assert {row["flow"] for row in whole["logins"]} == set(range(1, len(DIALOGUES) + 1))
    assert SECRET not in repr(whole)
    split = tables(capture(tmp_path, lambda data: [data[at : at + 23] for at in range(0, len(data), 23)], shift=10000))
    assert split == whole


def test_damage_gives_events_or_a_count(tmp_path):
    chance = random.Random(1)

    def damaged(data):
        changed = bytearray(data)
        for _ in range(chance.choice([0, 0, 1, 8])):
            changed[chance.randrange(min(len(data), 200))] = chance.choice([0, 255, chance.randrange(256)])
        return [bytes(changed)]

    table = read_evidence([capture(tmp_path, damaged, copies=15)], ())
    assert all(len(table.events[KINDS[name]]) for name in TABLES)
    assert table.intake.unparsed
