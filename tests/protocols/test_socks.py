"""SOCKS requests, as RFC 1928, RFC 1929 and the SOCKS 4 and 4a notes lay them out."""

import random
import socket

import pytest

from tests.wire import A, B, connection, save
from xtriage.flows.evidence import read_evidence
from xtriage.flows.far_end import far_ends
from xtriage.protocols.payloads import PAYLOADS
from xtriage.protocols.socks import SOCKS

PORT = (7443).to_bytes(2)
GREETING, GRANTED = (b"\5\1\0", b"\5\0"), b"\5\0\0\1" + bytes(6)
BY_NAME = b"\5\1\0\3\x0cSync.example" + PORT
TALKS = {
    "name": ([GREETING, (BY_NAME, GRANTED)], "sync.example"),
    "password": ([(b"\5\2\0\2", b"\5\2"), (b"\1\1u\1p", b"\1\0"), (BY_NAME, GRANTED)], "sync.example"),
    "at once": ([(GREETING[0] + BY_NAME, GREETING[1] + GRANTED)], "sync.example"),
    "IPv4": ([GREETING, (b"\5\1\0\1" + socket.inet_aton("192.0.2.7") + PORT, GRANTED)], "192.0.2.7"),
    "IPv6": ([GREETING, (b"\5\1\0\4\x20\1\x0d\xb8" + bytes(11) + b"\1" + PORT, GRANTED)], "2001:db8::1"),
    "4": ([(b"\4\1" + PORT + socket.inet_aton("192.0.2.7") + b"u\0", b"\0\x5a" + bytes(6))], "192.0.2.7"),
    "4a": ([(b"\4\1" + PORT + b"\0\0\0\1\0sync.example\0", b"\0\x5a" + bytes(6))], "sync.example"),
}


def table_of(folder, *talks, server=B):
    timed = [pair for n, talk in enumerate(talks) for pair in connection(n, A, server, 40000 + n, 1080, talk)]
    return read_evidence([save(folder, timed)], ())


def test_the_far_end_is_what_the_proxy_was_asked_for(tmp_path):
    far = far_ends(table_of(tmp_path, *([*talk, (b"hello", b"ok")] for talk, _ in TALKS.values())))
    assert far.select("name", "port", "relayed").rows() == [(host, 7443, True) for _, host in TALKS.values()]


def test_an_outside_server_that_is_asked_for_one_host_is_no_proxy(tmp_path):
    assert far_ends(table_of(tmp_path, TALKS["name"][0], server="203.0.113.9"))["relayed"].to_list() == [False]


@pytest.mark.parametrize("opening", [b"\5\1\0", b"\4\1"])
def test_another_protocol_that_opens_alike_stays_unknown(tmp_path, opening):
    events = table_of(tmp_path, [(opening + bytes(range(128, 200)), b"ok")]).events
    assert events[SOCKS].is_empty() and len(events[PAYLOADS]) == 2


def test_damaged_requests_give_no_error_and_no_control_character(tmp_path):
    rng = random.Random(5)

    def damaged(data):
        at = rng.randrange(2, len(data))
        return data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.randrange(9) :]

    talks = [[(damaged(sent), answer) for sent, answer in talk] for talk, _ in TALKS.values() for _ in range(40)]
    hosts = table_of(tmp_path, *talks).events[SOCKS]["host"]
    assert len(hosts) and all(host.isprintable() for host in hosts)
