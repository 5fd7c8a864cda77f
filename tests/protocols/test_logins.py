"""Logins, mail and FTP. Every dialogue holds a password, which must be in no event."""

import contextlib
import random
import struct
from base64 import b64encode

import polars as pl
import pytest

from tests.protocols import windows_wire as w
from tests.protocols.windows_wire import CLIENT, PASSWORD, SERVER, lines, shown, talk
from xtriage.protocols import ftp, kerberos, ldap, mail, mail_access, rdp, rpc, sasl, smb
from xtriage.protocols.ftp import FTP
from xtriage.protocols.ftp_data import tie_data_flows
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.mail import MAIL
from xtriage.protocols.protocol import Chunk, MismatchError, Output

SECRET = PASSWORD.decode()
TGT = "krbtgt/CORP.EXAMPLE"


def b64(raw):
    return b64encode(raw).decode()


PLAIN = b64(b"\0jdoe\0" + PASSWORD)
KERBEROS = [
    (CLIENT, w.kdc_request(10, "jdoe", TGT)),
    (SERVER, w.kdc_error(25)),
    (CLIENT, w.kdc_request(10, "jdoe", TGT, proof=True)),
    (SERVER, w.kdc_error(24)),
    (CLIENT, w.kdc_request(12, None, "cifs/files1", offered=(23,))),
    (SERVER, w.kdc_reply(13, "jdoe", "cifs/files1", 23)),
]
LDAP = [
    (CLIENT, w.ldap_bind(b"CORP\\jdoe", w.der(0x80, PASSWORD))),
    (SERVER, w.ldap_result(49, b"80090308: LdapErr: DSID-0C09044E, comment: error, data 52e, v2580")),
    (CLIENT, w.ldap_bind(b"", w.der(0xA3, w.der(4, b"GSS-SPNEGO"), w.der(4, b"NTLMSSP\0\1" + bytes(23))))),
    (SERVER, w.ldap_result(14, token=w.ntlm_challenge())),
    (CLIENT, w.ldap_bind(b"", w.der(0xA3, w.der(4, b"GSS-SPNEGO"), w.der(4, w.ntlm_authenticate())))),
    (SERVER, w.ldap_result(0)),
]
FTP_SESSION = lines(f"""
    S: 220-Welcome | 230 days since the last outage | 220 Ready
    C: USER jdoe | PASS x{SECRET}
    S: 331 Password | 530 No
    C: USER jdoe
    S: 331 Password
    C: {SECRET}
    S: 500 What?
    C: PASS {SECRET}
    S: 230 Hello
    C: SITE PSWD {SECRET} new
    S: 200 OK
    C: PASV
    S: 227 Entering Passive Mode (10,0,0,2,195,80)
    C: STOR a b.zip
    S: 150 Go | 226 Done
    C: EPRT |2|2001:DB8::1|5282|
    S: 200 OK
    C: RETR c
    S: 550 No
""")
BODY = (
    "Subject: =?utf-8?q?Caf=C3=A9?= |  menu | Content-Type: multipart/mixed; boundary=b |  | --b"
    ' | Content-Type: image/png | Content-Transfer-Encoding: base64 | Content-Disposition: attachment; filename="a.png"'
    f" |  | {b64(w.PROGRAM)} | --b-- | RCPT TO:<not@a.command>"
)
SMTP = lines(f"""
    S: 220 mx ESMTP
    C: EHLO pc7
    S: 250-mx | 250 AUTH LOGIN PLAIN
    C: AUTH LOGIN
    S: 334 VXNlcm5hbWU6
    C: {b64(b"jdoe")}
    S: 334 UGFzc3dvcmQ6
    C: {b64(PASSWORD)}
    S: 535 No
    C: AUTH PLAIN {PLAIN}
    S: 235 OK
    C: MAIL FROM:<a@x.example> SIZE=9 | RCPT TO:<b@y.example> | RCPT TO: c@y.example | DATA
    S: 250 OK | 250 OK | 250 OK | 354 Go
    C: {BODY} | .
    S: 250 Queued
    C: MAIL FROM:<>
    S: 550 No
""")
POP3 = lines(f"""
    S: +OK ready
    C: USER jdoe
    S: +OK
    C: PASS {SECRET}
    S: -ERR no
    C: AUTH PLAIN
    S: + x
    C: {PLAIN}
    S: +OK in
""")
IMAP = lines(f"""
    S: * OK ready
    C: a LOGIN "jdoe" "{SECRET}"
    S: a NO no
    C: b login {{4}}
    S: + go
    C: jdoe {SECRET}
    S: * CAPABILITY IMAP4 | b OK in
""")
RDP = [(CLIENT, b"\3\0\0\x2e\x29\xe0\0\0\0\0\0Cookie: mstshash=CORP\\jdoe\r\n\1\0\x08\0\3\0\0\0")]
DIALOGUES = {
    "kerberos": (kerberos.PROTOCOL, [(side, w.sized(message)) for side, message in KERBEROS]),
    "ldap": (ldap.PROTOCOL, LDAP),
    "ftp": (ftp.PROTOCOL, FTP_SESSION),
    "smtp": (mail.PROTOCOL, SMTP),
    "pop3": (mail_access.POP3, POP3),
    "imap": (mail_access.IMAP, IMAP),
    "rdp": (rdp.PROTOCOL, RDP),
    "smb2": (smb.PROTOCOL, w.remote_service()),
    "smb1": (smb.PROTOCOL, w.old_file_copy()),
    "rpc": (
        rpc.PROTOCOL,
        [(CLIENT, w.bind(w.SVCCTL, token=w.ap_request("host/a")) + w.call(12)), (SERVER, w.answer())],
    ),
}


@pytest.mark.parametrize("name", ["ldap", "ftp", "smtp", "pop3", "imap"])
def test_a_failure_and_then_a_success(name):
    assert shown(talk(*DIALOGUES[name]), LOGINS, "user", "result") == [("jdoe", "failure"), ("jdoe", "success")]


@pytest.mark.parametrize("is_tcp", [True, False])
def test_kerberos(is_tcp):
    out = talk(kerberos.PROTOCOL, DIALOGUES["kerberos"][1] if is_tcp else KERBEROS, is_tcp=is_tcp)
    offered = "aes256-cts-hmac-sha1-96,rc4-hmac"
    assert shown(out, LOGINS, "request", "user", "service", "preauth", "offered", "encryption", "result", "reason") == [
        ("AS", "jdoe", TGT, False, offered, None, None, "KDC_ERR_PREAUTH_REQUIRED"),
        ("AS", "jdoe", TGT, True, offered, None, "failure", "KDC_ERR_PREAUTH_FAILED"),
        ("TGS", "jdoe", "cifs/files1", None, "rc4-hmac", "rc4-hmac", "success", None),
    ]


def test_a_presented_ticket_has_the_user_to_whom_it_was_issued():
    out = talk(*DIALOGUES["kerberos"])
    turns = w.Smb2().setup(w.ap_request("cifs/files1")).setup(w.ap_request("cifs/other")).turns
    assert shown(talk(smb.PROTOCOL, turns, out=out), LOGINS, "request", "user", "service", "result")[3:] == [
        ("AP", "jdoe", "cifs/files1", "success"),
        ("AP", None, "cifs/other", "success"),
    ]


def test_a_machine_account_names_its_host():
    out = talk(kerberos.PROTOCOL, [(SERVER, w.kdc_reply(11, "PC7$", TGT))], is_tcp=False)
    assert shown(out, NAMES, "name", "side") == [("PC7", CLIENT)]


def test_ldap_gives_the_cause_that_windows_adds():
    assert shown(talk(*DIALOGUES["ldap"]), LOGINS, "protocol", "domain", "reason") == [
        ("ldap", "CORP", "invalidCredentials (52e)"),
        ("ntlm", "CORP", None),
    ]


def test_rdp():
    assert shown(talk(*DIALOGUES["rdp"]), LOGINS, "user", "domain", "result") == [("jdoe", "CORP", None)]


def test_http_schemes():
    out = Output()

    def ask(header, response):
        heads = (f"GET / HTTP/1.1\r\n{header}\r\n\r\n", f"HTTP/1.1 {response}\r\n\r\n")
        sasl.read_http(out, *(Chunk(0, 0, side, 0, 0, True, 1, 2, head.encode()) for side, head in enumerate(heads)))

    ask(f"Authorization: Basic {b64(b'jdoe:' + PASSWORD)}", "401 No")
    ask(f"Proxy-Authorization: basic {b64(b'jdoe:' + PASSWORD)}", "401 No")
    ask('Authorization: Digest username="ann", response="00"', "200 OK")
    ask(f"Authorization: Basic {b64(PASSWORD * 3 + b':')}", "200 OK")
    ask(f"Authorization: Bearer {SECRET}", "200 OK")
    ask("Authorization: NTLM TlRMTVNTUAABAAAA", f"401 No\r\nWWW-Authenticate: NTLM {b64(w.ntlm_challenge())}")
    ask(f"Authorization: NTLM {b64(w.ntlm_authenticate())}", "200 OK")
    assert shown(out, LOGINS, "protocol", "user", "result", "challenge") == [
        ("http", "jdoe", "failure", None),
        ("http", "jdoe", "success", None),
        ("http", "ann", "success", None),
        ("http", None, "success", None),
        ("ntlm", "jdoe", "success", "0102030405060708"),
    ]


def test_mail():
    columns = ("helo", "sender", "recipients", "subject", "attachments", "attachment_types", "bytes", "result")
    size = len(BODY.replace(" | ", "\r\n")) + 2
    assert shown(talk(*DIALOGUES["smtp"]), MAIL, *columns) == [
        (
            "pc7",
            "a@x.example",
            ["b@y.example", "c@y.example"],
            "Café menu",
            ["a.png"],
            ["Windows program"],
            size,
            "250",
        ),
        ("pc7", "", [], None, None, None, None, "550"),
    ]


def test_ftp_commands():
    assert shown(talk(*DIALOGUES["ftp"]), FTP, "command", "argument", "reply", "data_address", "data_port")[3:] == [
        ("PASS", None, 230, None, None),
        ("SITE", "PSWD", 200, None, None),
        ("PASV", None, 227, None, None),
        ("STOR", "a b.zip", 226, "10.0.0.2", 50000),
        ("EPRT", "|2|2001:DB8::1|5282|", 200, None, None),
        ("RETR", "c", 550, "2001:db8::1", 5282),
    ]


def test_a_transfer_is_tied_to_the_nearest_connection_of_its_own_hosts():
    flows = pl.DataFrame(
        {"flow": [1, 2, 3, 4], "start": [0, 10, 50, 60], "src": [0, 0, 2, 0], "dst": 1, "dst_port": [21, 99, 99, 99]},
        schema_overrides={"flow": pl.UInt32, "src": pl.UInt32, "dst": pl.UInt32, "dst_port": pl.UInt16},
    ).with_columns(protocol=6)
    commands = pl.DataFrame(
        {"time": [1, 11, 51], "flow": 1, "data_address": "192.168.0.9", "data_port": [None, 99, 99]}
    )
    tied = tie_data_flows(FTP.typed(commands), flows, pl.Series(["10.0.0.1", "10.0.0.2", "10.0.0.3"]))
    assert tied["data_flow"].to_list() == [None, 2, 4]


@pytest.mark.parametrize(
    ("protocol", "turns"),
    [
        (ftp.PROTOCOL, SMTP),
        (mail.PROTOCOL, FTP_SESSION),
        (ftp.PROTOCOL, lines("C: USER a\nS: +OK")),
        (mail_access.POP3, lines("S: +OK\nC: *1 | $4 | PING")),
        (rdp.PROTOCOL, [(CLIENT, b"\3\0\0\x16\x11\xe0\0\0\0\1\0\xc1\2\1\0\xc2\2\1\2\xc0\1\x09")]),
    ],
)
def test_a_look_alike_is_refused(protocol, turns):
    with pytest.raises(MismatchError):
        talk(protocol, turns)


@pytest.mark.parametrize("name", DIALOGUES)
def test_no_password_is_kept_whichever_turns_are_lost(name):
    protocol, turns = DIALOGUES[name]
    for start in range(len(turns) + 1):
        for lost in range(4):
            out = Output()
            with contextlib.suppress(MismatchError):
                talk(protocol, turns, out=out, lost=range(start, start + lost))
            kept = repr(list(out.rows.values()))
            assert not any(form in kept for form in (SECRET, b64(PASSWORD), PLAIN))


@pytest.mark.parametrize("name", DIALOGUES)
def test_damaged_messages_give_rows_that_fit_their_tables(name):
    protocol, turns = DIALOGUES[name]
    chance, out = random.Random(name), Output()
    for _ in range(300):
        parser, said = protocol.parser and protocol.parser(out), []
        for side, data in turns:
            damaged = bytearray(data[: chance.choice([2048, 2048, chance.randrange(1, len(data) + 1)])])
            for _ in range(chance.choice([0, 0, 1, 6])):
                damaged[chance.randrange(min(len(damaged), 300))] = chance.choice([0, 255, chance.randrange(256)])
            said.append((side, bytes(damaged)))
        if not parser:
            talk(protocol, said, out=out)
        for side, damaged in said if parser else ():
            # The reader of streams counts these.
            with contextlib.suppress(MismatchError, struct.error, IndexError, ValueError, StopIteration):
                parser.read(Chunk(0, 0, side, 0, len(damaged), True, 1, 2, damaged))
    assert out.rows[LOGINS]
    for kind in out.rows.keys() - {NAMES}:
        frame = pl.DataFrame(out.rows[kind], schema=kind.columns)
        assert not any(column.str.contains(r"[\x00-\x1f]").any() for column in frame.select(pl.col(pl.String)))
