"""A finding's family and words must be borne out by what its flows carried, whatever the model called them."""

import random

import polars as pl
import pytest

from tests.families.test_roles import FAR, RESOLVER, beacon
from tests.families.test_steps import at, smb
from tests.protocols.talking import record
from tests.protocols.test_fuzz import HELLO
from tests.wire import A, B, connection, lookup, udp
from xtriage.detectors.detector import Match
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.smb import SMB

SITE, DROP = "198.51.100.7", "198.51.100.8"
PROGRAM = b"MZ\x90\0" + bytes(1200)
PAGE = b"<html><body>" + b"Hello. " * 150
NOISE = random.Random(1).randbytes(1200)
DOWNLOAD = "malware-download"


def web(time, server, path, answer=b"", status=200, body=b"", host=None, headers="", more=""):
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: {host or server}\r\n{headers}"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    length = "" if "Content-Length" in more else f"Content-Length: {len(answer)}\r\n"
    response = f"HTTP/1.1 {status} X\r\n{more}{length}\r\n".encode() + answer
    return connection(time, A, server, 40000 + int(time * 10), 80, [(request, response)])


def named(name):
    return None, lookup(0, A, RESOLVER, name, 5000, SITE)


def by_family(found):
    assert len({each.family for each in found}) == len(found)
    return {each.family: each for each in found}


INFECTION = DOWNLOAD, web(0.5, DROP, "/a.exe", PROGRAM)


@pytest.mark.parametrize("verdict", [DOWNLOAD, "c2"])
@pytest.mark.parametrize("is_resolved", [True, False])
def test_asking_for_its_own_address_is_no_download_and_no_c2(scanned, verdict, is_resolved):
    check = web(5, SITE, "/raw", b"192.0.2.77\n", host="myexternalip.com")
    summary = scanned(*[named("myexternalip.com")] * is_resolved, INFECTION, (verdict, check))
    found = by_family(summary.findings)
    assert set(found) == {DOWNLOAD, "suspect"} and found[DOWNLOAD].attackers == [DROP]
    assert found["suspect"].detail.startswith("used the IP look-up service")
    assert (found["suspect"].indicators, found["suspect"].attackers, found["suspect"].urls) == ([], [], [])
    assert [each.summary for each in summary.incidents] == [f"{A} downloaded malware"]
    assert summary.totals.attack == 2


def test_claiming_a_look_up_services_name_hides_no_upload(findings):
    found = by_family(findings(INFECTION, ("c2", web(5, SITE, "/", b"ok", body=NOISE, host="myexternalip.com"))))
    assert found["c2"].indicators == [SITE]


@pytest.mark.parametrize("verdict", [DOWNLOAD, "c2"])
def test_a_test_of_the_connection_names_no_attacker(findings, verdict):
    visit = web(5, SITE, "/", PAGE, host="www.bing.com", more="Content-Length: 139000\r\n")
    found = by_family(findings(named("www.bing.com"), (verdict, visit), ("c2", beacon())))
    assert found["c2"].attackers == [FAR] and "www.bing.com" in found["suspect"].detail
    assert found["suspect"].indicators == [] and DOWNLOAD not in found


@pytest.mark.parametrize(("name", "others"), [("api.telegram.org", [INFECTION]), ("www.bing.com", [])])
def test_a_popular_site_may_be_the_channel(findings, name, others):
    found = by_family(findings(named(name), ("c2", beacon(server=SITE)), *others))
    assert name in found["c2"].summary and found["c2"].indicators == []


@pytest.mark.parametrize(
    ("path", "answer", "status", "family", "words"),
    [
        ("/a", PROGRAM, 200, DOWNLOAD, "/a: Windows program of 1,204 B"),
        ("/a", NOISE, 200, DOWNLOAD, "/a: 1,200 B of random-looking data"),
        ("/a", b"#!/bin/sh\nid\n", 200, DOWNLOAD, "/a: shell script of 13 B"),
        ("/a.exe", b"", 404, DOWNLOAD, "asked for /a.exe"),
        ("/a", b"", 404, "suspect", f"no file came from {SITE}/a (answered 404)"),
        ("/a?id=1", b"", 302, "suspect", f"no file came from {SITE}/a?… (answered 302)"),
        ("/a", PAGE, 200, "suspect", f"no file came from {SITE}/a (1,062 B of HTML)"),
        ("/a", b"all is well", 200, "suspect", f"no file came from {SITE}/a (11 B of text)"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_download_needs_a_file(findings, path, answer, status, family, words):
    (found,) = findings((DOWNLOAD, web(1, SITE, path, answer, status)))
    assert (found.family, found.detail) == (family, words)
    assert found.indicators == [SITE] * (family == DOWNLOAD)


def test_a_report_after_the_download_is_c2_and_its_refusal_is_told(findings):
    found = by_family(findings(INFECTION, (DOWNLOAD, web(5, SITE, "/count.asp?mac=02000001", status=400))))
    assert found["c2"].attackers == [SITE] and found["c2"].outcome_evidence.endswith("every answer was a 400")


def test_a_stealers_check_in_is_c2_however_large_the_answer(findings):
    found = by_family(
        findings(
            (DOWNLOAD, web(1, FAR, "/index.php", NOISE, body=bytes(111))),
            ("exfiltration", web(2, FAR, "/index.php", b"ok", body=NOISE)),
            (DOWNLOAD, web(3, FAR, "/files/next", PROGRAM)),
        )
    )
    assert [found[family].example_flow for family in ("c2", "exfiltration", DOWNLOAD)] == [1, 2, 3]
    assert found["exfiltration"].detail == "sent out 1,200 B of random-looking data in 1 POST to /index.php"


def test_c2_says_what_left_and_what_came(findings):
    reports = [pair for time in (1, 2) for pair in web(time, FAR, "/fre.php", b"ok", body=bytes(204))]
    (found,) = findings(("c2", reports + web(3, FAR, "/task?id=1", PROGRAM)))
    assert found.detail == (
        "GET /task; sent out 408 B of binary data in 2 POSTs to /fre.php; received task (Windows program of 1,204 B)"
    )


def test_exfiltration_needs_data_to_have_left(findings):
    assert [each.family for each in findings(("exfiltration", web(1, FAR, "/status?step=1", b"ok")))] == ["c2"]


@pytest.mark.parametrize(("server", "families"), [(DROP, [DOWNLOAD]), (SITE, [DOWNLOAD, "suspect"])])
def test_the_page_that_led_to_a_download_is_no_c2(findings, server, families):
    landing = web(0.1, server, "/gate", PAGE, headers="Referer: http://news.example/\r\n")
    assert sorted(by_family(findings(("c2", landing), INFECTION))) == families


def test_an_exploit_kits_payload_is_named_beside_its_exploit(findings):
    fetched = web(1, SITE, "/?a=1", PAGE) + web(2, SITE, "/?a=2", b"CWS\x0a" + bytes(99)) + web(3, SITE, "/?a=3", NOISE)
    (found,) = findings((DOWNLOAD, fetched))
    assert found.detail == "/?…: 1,200 B of random-looking data and Flash file of 103 B"


@pytest.mark.parametrize(
    ("status", "header"), [(200, "Content-Length: 700000\r\n"), (206, "Content-Range: bytes 0-1203/700000\r\n")]
)
def test_a_part_of_a_file_is_not_told_as_the_whole(findings, status, header):
    (found,) = findings((DOWNLOAD, web(1, SITE, "/a", PROGRAM, status, more=header)))
    assert found.detail == "/a: Windows program of 700 kB" and found.outcome_evidence.endswith(
        "of it was seen to arrive"
    )


def test_a_share_that_takes_a_login_and_serves_a_program(findings):
    read = {"time": at(1), "flow": 1, "action": "read", "path": ["a.exe"], "file_type": "Windows program"}
    leak = "credential-theft", Match("NTLM login sent outside", "took a login", "T1187", "succeeded", [FAR], [A])
    (found,) = findings((leak, smb(1, A, FAR)), events={SMB: pl.DataFrame(read)})
    assert found.detail == "downloaded a.exe (Windows program)"


def test_a_name_that_does_not_exist_was_not_reached(findings):
    asked = [pair for n in range(5) for pair in lookup(n, A, RESOLVER, "qwkjdh.com", 5000 + n, missing=True)]
    assert findings(("c2", asked))[0].outcome == "failed"


def test_unanswered_datagrams_to_a_network_may_be_reports(findings):
    sent = [(n / 100, udp(A, f"198.51.100.{n}", 5000, 6892, b"0123456789ab")) for n in range(1, 99)]
    assert "may be malware's reports" in findings(("scan", sent))[0].detail


def test_what_an_infected_host_fetched_and_mailed_are_leads(scanned):
    mail = connection(9, A, DROP, 41999, 587, [(bytes(900), b"250")])
    leads = scanned(("c2", beacon()), (None, web(5, SITE, "/next", PROGRAM)), (None, mail)).leads
    assert [each.why[0] for each in leads] == [
        "downloaded /next: Windows program of 1,204 B",
        "sent out 900 B to a mail server",
    ]


def test_a_step_is_told_once(scanned):
    summary = scanned((DOWNLOAD, web(1, B, "/a", PROGRAM)), ("shell", connection(5, A, B, 41000, 4444)))
    assert summary.incidents[0].summary == f"{A} downloaded malware and gave a shell to {B}"


@pytest.mark.parametrize(
    ("names", "sources", "shown"),
    [(['??"?-??', "АННА-ПК"], ["nbns", "ntlm"], "АННА-ПК"), (["DC", "WEF"], "ntlm", None)],
)
def test_a_host_is_not_given_a_garbled_name_or_one_that_it_relayed(scanned, names, sources, shown):
    events = {NAMES: pl.DataFrame({"time": at(0), "host": 0, "name": names, "source": sources})}
    assert scanned(("c2", beacon()), events=events).hosts[0].name == shown


def test_flagged_flows_stay_flagged_in_one_finding_each(scanned):
    rng = random.Random(16)
    for _ in range(15):
        parts = [
            (
                rng.choice([DOWNLOAD, "c2", "exfiltration"]),
                web(
                    time,
                    rng.choice([SITE, DROP, FAR]),
                    rng.choice(["/", "/a.exe", "/g?x=1"]),
                    rng.choice([b"", b"ok", PAGE, PROGRAM, NOISE]),
                    rng.choice([200, 200, 302, 404]),
                    rng.choice([b"", b"", NOISE]),
                ),
            )
            for time in range(1, rng.randint(2, 8))
        ]
        summary = scanned(named("www.bing.com"), *parts)
        assert summary.totals.attack == sum(each.flows for each in summary.findings) == len(parts)


def test_an_upload_that_was_cut_off_did_not_all_leave(findings):
    head = b"POST /iz/ HTTP/1.1\r\nHost: a.example\r\nContent-Length: 155000\r\n\r\n"
    (found,) = findings(("c2", connection(1, A, FAR, 40000, 80, [(head + bytes(1000 - len(head)), b"no")])))
    assert found.detail.startswith("sent out 1,000 B")


@pytest.mark.parametrize(("path", "family"), [("/", "suspect"), ("/uploading/id=18", "c2")])
def test_a_claimed_popular_name_is_believed_only_of_its_front_page(findings, path, family):
    found = findings(INFECTION, ("c2", web(5, SITE, path, PAGE, host="www.google.com")))
    assert set(by_family(found)) == {DOWNLOAD, family}


@pytest.mark.parametrize(("calls", "family"), [(1, DOWNLOAD), (3, "c2")])
def test_one_large_transfer_over_tls_is_a_download(findings, calls, family):
    talk = [(record(HELLO), bytes(60_000)), (b"\x17", bytes(60_000))]
    timed = [pair for n in range(calls) for pair in connection(60 * n, A, SITE, 40000 + n, 443, talk)]
    assert [each.family for each in findings(("c2", timed))] == [family]


@pytest.mark.parametrize(
    ("greeting", "name"), [(b"SALES-PC7", "SALES-PC7"), (b"localhost", None), (b"a.example", None)]
)
def test_a_computer_names_itself_to_a_mail_server(scanned, greeting, name):
    mail = connection(9, A, DROP, 41999, 587, [(b"", b"220 x ESMTP\r\n"), (b"EHLO %s\r\n" % greeting, b"250 x\r\n")])
    assert scanned(("c2", beacon()), (None, mail)).hosts[0].name == name


def test_a_host_that_was_called_did_not_call_out(scanned):
    summary = scanned(("c2", beacon(FAR, A)))
    assert summary.findings[0].inbound
    assert summary.incidents[0].summary == f"{A} was called by {FAR} in what looks like C2"


@pytest.mark.parametrize(("posts", "family"), [(1, DOWNLOAD), (3, "c2")])
def test_a_dialogue_is_c2_however_much_it_brings(findings, posts, family):
    talk = [pair for time in range(1, posts + 1) for pair in web(time, FAR, "/news.php", NOISE, body=bytes(90))]
    assert [each.family for each in findings((DOWNLOAD, talk))] == [family]


def test_a_second_visit_to_an_exploit_kit_is_no_c2(findings):
    again = web(300, DROP, "/?q=1", PAGE, headers="Referer: http://news.example/\r\n")
    payloads = [pair for time in (1, 2, 3) for pair in web(time, DROP, "/?q=2", NOISE)]
    assert [each.family for each in findings((DOWNLOAD, payloads), ("c2", again))] == [DOWNLOAD]


@pytest.mark.parametrize(
    ("posts", "size", "answer", "family"),
    [(1, 30_000, b"ok", "exfiltration"), (1, 3000, b"ok", "c2"), (1, 30_000, NOISE, "c2"), (3, 30_000, b"ok", "c2")],
)
def test_one_large_upload_and_no_more_is_exfiltration(findings, posts, size, answer, family):
    calls = [pair for n in range(posts) for pair in web(5 + n, SITE, "/upload", answer, body=bytes(size))]
    assert [each.family for each in findings(("c2", calls))] == [family]
