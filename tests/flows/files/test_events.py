"""The event tables, from the logs of Zeek and Suricata."""

import json

import pytest
from polars.testing import assert_frame_equal

from tests.flows.files.logs import T0, conn, zeek_log
from xtriage.capture.packet import SECOND
from xtriage.flows.evidence import read_evidence
from xtriage.flows.files.reducing import as_zeek_folder

CONNECTIONS = [
    conn(5, "Cweb", port=40001), conn(0, "Cdns", port=40002, server="10.0.0.53", service=53, proto="udp"),
    conn(9, "Csmb", port=40003, server="10.0.0.9", service=445), conn(7, "Cbare", port=40004),
]  # fmt: skip
WEB, DNS, SMB = ({"ts": T0 + 9, "uid": uid} for uid in ("Cweb", "Cdns", "Csmb"))
SUBJECT = "CN=shop.example,O=Shop"
ZEEK = {
    "dns": [
        DNS
        | {
            "ts": T0,
            "trans_id": 1,
            "rtt": 0.5,
            "query": "Shop.example",
            "qtype": 1,
            "rcode": 0,
            "answers": ["a,b.example", "203.0.113.9"],
        },
        DNS | {"uid": "Cgone", "trans_id": 2, "query": "x.example"},
    ],
    "http": [
        WEB
        | {
            "trans_depth": 1,
            "method": "GET",
            "host": "Shop.example:81",
            "uri": '/a"b?password=secret',
            "user_agent": "x\x1b[2J",
            "status_code": 401,
            "response_body_len": 9,
            "username": "ann",
            "resp_mime_types": ["application/x-dosexec"],
        }
    ],
    "ssl": [
        WEB | {"version": "TLSv12", "server_name": "shop.example", "established": True, "cert_chain_fps": ["ab", "cd"]}
    ],
    "x509": [
        {
            "ts": T0,
            "fingerprint": "ab",
            "certificate.subject": SUBJECT,
            "certificate.issuer": SUBJECT,
            "certificate.not_valid_before": T0 - 9,
            "san.dns": ["shop.example"],
        }
    ],
    "ntlm": [SMB | {"username": "jdoe", "hostname": "PC7", "domainname": "CORP", "success": True}],
    "kerberos": [
        WEB | {"request_type": "AS", "client": "jdoe/CORP.EXAMPLE", "success": False, "error_msg": error}
        for error in ("KDC_ERR_PREAUTH_REQUIRED", "KDC_ERR_PREAUTH_FAILED")
    ],
    "smb_mapping": [SMB | {"path": r"\\FILES1\ADMIN$", "share_type": "DISK"}],
    "smb_files": [SMB | {"action": "SMB::FILE_OPEN", "path": r"\\FILES1\ADMIN$", "name": r"Temp\a.exe"}],
    "files": [
        {
            "ts": T0 + 10,
            "fuid": "F1",
            "conn_uids": ["Csmb"],
            "source": "SMB",
            "is_orig": True,
            "filename": r"Temp\a.exe",
            "seen_bytes": 4096,
            "missing_bytes": 0,
            "md5": "0123456789abcdef0123456789abcdef",
            "mime_type": "application/x-dosexec",
        }
    ],
    "dce_rpc": [SMB | {"named_pipe": r"\pipe\svcctl", "endpoint": "svcctl", "operation": "CreateServiceW"}],
    "dhcp": [
        {
            "ts": T0,
            "uids": ["Cdns"],
            "mac": "02:00:00:00:00:05",
            "host_name": "pc7",
            "requested_addr": "10.0.0.5",
            "assigned_addr": "10.0.0.5",
            "server_addr": "10.0.0.1",
            "msg_types": ["REQUEST", "ACK"],
        }
    ],
    "ftp": [
        WEB
        | {
            "user": "bob",
            "password": "secret",
            "command": "STOR",
            "arg": "ftp://203.0.113.9/loot.zip",
            "reply_code": 226,
        }
    ],
    "smtp": [
        WEB
        | {
            "trans_depth": 1,
            "helo": "pc7",
            "mailfrom": "a@x.example",
            "rcptto": ["b@y.example"],
            "last_reply": "250 Ok",
        }
    ],
    "ssh": [WEB | {"auth_attempts": 0, "client": "SSH-2.0-Go", "server": "SSH-2.0-OpenSSH_9.2"}],
}


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def by_name(table):
    events = {kind.name: frame for kind, frame in table.events.items()}
    assert all(frame.schema == kind.empty().schema for kind, frame in table.events.items())
    assert "secret" not in str([frame.rows() for frame in events.values()])
    return lambda kind, *columns: events[kind].select(columns).rows()


@pytest.fixture(params=["tsv", "json", "one stream"])
def zeek(request, read):
    logs = {"conn": CONNECTIONS} | ZEEK
    if request.param == "one stream":
        return read(json_lines(*({"_path": name} | record for name, records in logs.items() for record in records)))
    return read(*((zeek_log if request.param == "tsv" else json_lines)(*records) for records in logs.values()))


def test_zeek_names_and_web(zeek):
    rows = by_name(zeek)
    assert rows("dns", "flow", "protocol", "name", "type", "result", "answers", "response_time", "responder") == [
        (2, "dns", "shop.example", 1, 0, ["a,b.example", "203.0.113.9"], T0 * SECOND + SECOND // 2, "10.0.0.53")
    ]
    assert rows("http", "flow", "host", "user_agent", "status", "response_type") == [
        (1, "shop.example:81", r"x\x1b[2J", 401, "Windows program")
    ]
    assert rows("http", "uri")[0][0].startswith('/a"b?password=')
    assert rows(
        "tls", "version", "subject", "self_signed", "not_before", "alt_names", "chain_length", "established"
    ) == [("TLS 1.2", SUBJECT, True, (T0 - 9) * SECOND, ["shop.example"], 2, True)]
    assert zeek.frame["name"].to_list() == ["shop.example", "shop.example", None, "shop.example"]
    assert (zeek.intake.skipped, zeek.intake.left_out) == ({"event of an unlogged flow": 1}, [])


def test_zeek_logins_shares_and_calls(zeek):
    rows = by_name(zeek)
    assert set(rows("logins", "protocol", "user", "domain", "result")) == {
        ("http", "ann", None, "failure"), ("ntlm", "jdoe", "CORP", "success"), ("ftp", "bob", None, "success"),
        ("kerberos", "jdoe", "CORP.EXAMPLE", None), ("kerberos", "jdoe", "CORP.EXAMPLE", "failure"),
    }  # fmt: skip
    assert rows("smb", "action", "share", "path", "user", "file_type") == [
        ("connect", r"\\FILES1\ADMIN$", None, "jdoe", None),
        ("open", r"\\FILES1\ADMIN$", r"Temp\a.exe", "jdoe", None),
        ("write", r"\\FILES1\ADMIN$", r"Temp\a.exe", "jdoe", "Windows program"),
    ]
    assert rows("files", "flow", "protocol", "type", "bytes", "complete", "from_client") == [
        (3, "smb", "Windows program", 4096, True, True)
    ]
    assert rows("rpc", "flow", "interface", "operation", "pipe") == [(3, "svcctl", "CreateServiceW", "svcctl")]
    assert rows("dhcp", "type", "address", "server") == [("request", "10.0.0.5", None), ("ack", "10.0.0.5", "10.0.0.1")]
    assert rows("ftp", "command", "argument", "reply") == [("STOR", "/loot.zip", 226)]
    assert rows("mail", "sender", "recipients", "result") == [("a@x.example", ["b@y.example"], "250")]
    assert rows("ssh", "from_client", "software") == [(True, "Go"), (False, "OpenSSH_9.2")]
    assert {("pc7", "dhcp"), ("PC7", "ntlm"), ("shop.example", "dns")} == set(rows("names", "name", "source"))


def test_a_copied_log_of_events_counts_once(read):
    table = read(zeek_log(*CONNECTIONS), zeek_log(*ZEEK["ssh"] * 2), zeek_log(*ZEEK["ssh"] * 2))
    assert (len(by_name(table)("ssh", "flow")), table.intake.skipped) == (4, {"duplicate": 2})


def test_names_get_their_context_though_the_log_is_out_of_order(tmp_path):
    lookups = [conn(99 - at, f"C{at}", port=40000 + at, service=53, proto="udp") for at in range(50)]
    (tmp_path / "conn.log").write_text(zeek_log(conn(500, "Cweb"), *lookups))
    queries = (
        {"ts": row["ts"], "uid": row["uid"], "query": f"n{row['uid']}.evil.example", "qtype": 16} for row in lookups
    )
    (tmp_path / "dns.log").write_text(zeek_log(*queries))
    assert read_evidence([tmp_path]).frame["domain_names_hour"].fill_nan(None).to_list() == [None, *[50] * 50]


def test_a_zeek_folder_is_already_reduced(zeek):
    reduced = as_zeek_folder(zeek)
    assert_frame_equal(reduced.frame, zeek.frame, check_column_order=False)
    assert reduced.events.keys() == zeek.events.keys()
    for kind, frame in zeek.events.items():
        assert_frame_equal(reduced.events[kind], frame)


def eve(kind, second=0, **own):
    ends = {"src_ip": "10.0.0.5", "src_port": 40000, "dest_ip": "10.0.0.9", "dest_port": 53, "proto": "TCP"}
    return {
        "timestamp": f"2026-03-02T09:00:{second:02}.000000+0000",
        "flow_id": 2**60 + 1,
        "event_type": kind,
        **ends,
        **own,
    }


@pytest.fixture
def suricata(read):
    totals = {"pkts_toserver": 9, "pkts_toclient": 9, "bytes_toserver": 900, "bytes_toclient": 900}
    flow = eve("flow", flow=totals | {"start": "2026-03-02T09:00:00.0+0000", "end": "2026-03-02T09:00:09.0+0000"})
    return lambda *records: by_name(read(json_lines(*records, flow)))


QUESTION = {"id": 7, "rrname": "a.example", "rrtype": "A"}
ANSWERS = [{"rrname": "a.example", "rrtype": "A", "rdata": address} for address in ("10.0.0.9", "10.0.0.8")]


@pytest.mark.parametrize(
    "messages",
    [
        [
            QUESTION | {"type": "query"},
            *({"type": "answer", "id": 7, "rcode": "NOERROR"} | answer for answer in ANSWERS),
        ],
        [QUESTION | {"type": "query"}, QUESTION | {"type": "answer", "rcode": "NOERROR", "answers": ANSWERS}],
        [
            QUESTION | {"type": "query"},
            QUESTION | {"type": "answer", "rcode": "NOERROR", "grouped": {"A": ["10.0.0.9", "10.0.0.8"]}},
        ],
        [
            {"id": 7, "type": kind, "rcode": "NOERROR", "queries": [QUESTION]} | more
            for kind, more in (("request", {}), ("response", {"answers": ANSWERS}))
        ],
    ],
    ids=["1", "2", "2 grouped", "3"],
)
def test_suricata_dns_in_each_version(suricata, messages):
    rows = suricata(*(eve("dns", second, dns=message) for second, message in enumerate([*messages, messages[0]])))
    assert rows("dns", "name", "type", "result", "answers", "response_time") == [
        ("a.example", 1, 0, ["10.0.0.9", "10.0.0.8"], (T0 + 1) * SECOND),
        ("a.example", 1, None, [], None),
    ]


def test_suricata_web_and_tls(suricata):
    name = "C=US, O=Shop, Inc., CN=shop.example"
    rows = suricata(
        eve(
            "http",
            tx_id=0,
            http={
                "hostname": "shop.example",
                "http_port": 81,
                "url": "/?pwd=secret",
                "http_method": "GET",
                "status": 200,
                "protocol": "HTTP/1.1",
            },
        ),
        eve("fileinfo", app_proto="http", src_port=53, fileinfo={"tx_id": 0, "magic": "PE32 executable (GUI)"}),
        eve(
            "tls",
            tls={
                "sni": "shop.example",
                "subject": name,
                "issuerdn": name,
                "version": "TLS 1.2",
                "notbefore": "2026-03-02T09:00:00",
                "ja3": {"hash": "ab"},
            },
        ),
        eve("ssh", ssh={"client": {"proto_version": "2.0", "software_version": "Go"}}),
    )
    assert rows("http", "host", "status", "version", "response_type") == [
        ("shop.example:81", 200, "1.1", "Windows program")
    ]
    assert rows("tls", "subject", "self_signed", "ja3", "not_before") == [
        (r"CN=shop.example,O=Shop\, Inc.,C=US", True, "ab", T0 * SECOND)
    ]
    assert rows("files", "protocol", "type", "from_client") == [("http", "Windows program", False)]
    assert rows("ssh", "from_client", "version", "software") == [(True, "2.0", "Go")]


def test_a_log_of_ftp_gives_no_more_secrets_than_a_capture(suricata):
    said = [("pass", "secret"), ("ADAT", "secret"), ("SITE", "PSWD old secret"), ("RETR", "a b.txt")]
    rows = suricata(*(eve("ftp", at, ftp={"command": a, "command_data": b}) for at, (a, b) in enumerate(said)))
    assert rows("ftp", "command", "argument") == [("PASS", None), ("ADAT", None), ("SITE", "PSWD"), ("RETR", "a b.txt")]


def test_suricata_windows_and_ftp(suricata):
    def smb(second, command, **own):
        return eve(
            "smb", second, smb={"command": f"SMB2_COMMAND_{command}", "status": "STATUS_SUCCESS", "tree_id": 1, **own}
        )

    rows = suricata(
        smb(0, "SESSION_SETUP", ntlmssp={"user": "jdoe", "domain": "CORP", "host": "PC7"}),
        smb(1, "TREE_CONNECT", share=r"\\FILES1\C$"),
        smb(2, "CREATE", filename=r"Temp\a.exe", disposition="FILE_OVERWRITE_IF"),
        smb(3, "WRITE", dcerpc={"request": "BIND", "interfaces": [{"uuid": "367abb81-9844-35f1-ad32-98f038001003"}]}),
        smb(4, "IOCTL", dcerpc={"request": "REQUEST", "response": "RESPONSE", "opnum": 12}),
        eve(
            "krb5",
            5,
            krb5={
                "msg_type": "KRB_ERROR",
                "failed_request": "KRB_AS_REQ",
                "error_code": "KDC_ERR_PREAUTH_FAILED",
                "cname": "ann",
            },
        ),
        eve("ftp", 6, ftp={"command": "USER", "command_data": "bob", "completion_code": ["331"]}),
        eve("ftp", 7, ftp={"command": "PASS", "command_data": "secret", "completion_code": ["530"]}),
        eve(
            "smtp",
            8,
            smtp={"mail_from": "<a@x.example>", "rcpt_to": ["<b@y.example>"]},
            email={"attachment": ["a.zip"]},
        ),
        eve("dhcp", 9, dhcp={"type": "reply", "dhcp_type": "ack", "assigned_ip": "10.0.0.5", "routers": ["10.0.0.1"]}),
    )
    assert rows("logins", "protocol", "user", "result") == [
        ("ntlm", "jdoe", "success"),
        ("kerberos", "ann", "failure"),
        ("ftp", "bob", "failure"),
    ]
    assert rows("smb", "action", "share", "path") == [
        ("connect", r"\\FILES1\C$", None),
        ("create", r"\\FILES1\C$", r"Temp\a.exe"),
    ]
    assert rows("rpc", "interface", "operation", "user") == [("svcctl", "CreateServiceW", "jdoe")]
    assert rows("mail", "sender", "recipients", "attachments") == [("a@x.example", ["b@y.example"], ["a.zip"])]
    assert rows("dhcp", "type", "address", "router") == [("ack", "10.0.0.5", "10.0.0.1")]


def test_a_logs_files_are_listed(cli, tmp_path):
    for name, records in (("conn", CONNECTIONS), ("files", ZEEK["files"])):
        (tmp_path / f"{name}.log").write_text(zeek_log(*records))
    assert cli("scan", tmp_path).status == 0
    assert "0123456789abcdef" in cli("events", "files", "--format", "csv").out
