import csv

import communityid
import dpkt
import pytest

from lab.live.network import is_sealed
from lab.live.reading import cut, frames


@pytest.mark.parametrize(
    ("port", "payload", "kept"),
    [
        (8080, b"GET /a?b=c HTTP/1.1\r\nCookie: secret\r\n\r\n", b"GET /a?b=c HTTP/1.1\r\n"),
        (80, b"HTTP/1.1 404 Not Found\r\nServer: x\r\n", b"HTTP/1.1 404 Not Found\r\n"),
        (21, b"PASS secret\r\n", b"PASS"),
        (53, bytes(700), bytes(512)),
    ],
)
def test_the_cut_keeps_headers_and_little_else(port, payload, kept):
    frame = bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=6, data=dpkt.tcp.TCP(dport=port, data=payload))))
    assert cut(frame, (6, "10.0.0.1", "10.0.0.2", 40000, port)) == frame[:54] + kept


def test_an_ordinary_process_does_not_count_as_sealed():
    assert not is_sealed()


def test_the_sample_holds_every_labelled_flow(sample):
    labels = dict(list(csv.reader(sample.with_suffix(".labels.csv").read_text().splitlines()))[1:])
    keys = {key for _, _, key in frames(sample) if key}
    flows = {communityid.CommunityID().calc(communityid.FlowTuple(*key)) for key in keys}
    assert set(labels) < flows
    assert set(labels.values()) == {"scan", "brute-force", "c2", "tunnel"}
    assert sample.stat().st_size < 3e6
