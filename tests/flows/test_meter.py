import random
import subprocess
from collections import Counter

import communityid
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cases.fixtures import needs
from tests.wire import ACK, FIN, RST, SYN, A, B, connection, flows_of, icmp, ip, probe, tcp, udp
from xtriage.flows.evidence import read_evidence
from xtriage.flows.identity import identity_frame


def test_a_closed_connection_is_one_flow(tmp_path):
    (flow,) = flows_of(tmp_path, connection(0, A, B, 40000, 80))
    assert (flow["src_packets"], flow["dst_packets"], flow["src_payload"], flow["dst_payload"]) == (5, 3, 7, 8)
    assert (flow["start"], flow["duration"]) == ("2023-11-14T22:13:20.000000Z", pytest.approx(0.007))


@pytest.mark.parametrize("first", [1, 2, 4, 6])
def test_the_initiator_is_found_in_mid_connection(tmp_path, first):
    (flow,) = flows_of(tmp_path, connection(0, A, B, 50000, 8443)[first:])
    assert (flow["src_ip"], flow["dst_port"]) == (A, 8443)


@pytest.mark.parametrize(
    "packets",
    [
        [udp(B, A, 53, 40000)],
        [icmp(B, A, 0)],
        [tcp(B, A, 50001, 50000, RST | ACK)],
        [tcp(A, B, 80, 50000, FIN)],
        [tcp(A, B, 53, 50000, ACK), tcp(B, A, 50000, 53, RST)],
        [tcp(A, B, 20, 50000, SYN)],
    ],
)
def test_replies_and_probes_show_the_initiator(tmp_path, packets):
    assert [flow["src_ip"] for flow in flows_of(tmp_path, list(enumerate(packets)))] == [A]


@pytest.mark.parametrize("seq", [1000, 2000])
def test_a_reused_port_is_a_new_flow(tmp_path, seq):
    flows = flows_of(tmp_path, connection(0, A, B, 40000, 80) + connection(0.5, A, B, 40000, 80, seq=seq))
    assert [flow["packets"] for flow in flows] == [8, 8]


def test_a_syn_sent_again_is_the_same_flow(tmp_path):
    assert [flow["packets"] for flow in flows_of(tmp_path, probe(0, A, B, 80) + probe(1, A, B, 80))] == [4]


def test_flows_idle_out_by_capture_time(tmp_path):
    timed = [
        (time, packet) for time in (0, 100, 500, 1500) for packet in (udp(A, B, 5000, 9), tcp(A, B, 40000, 80, ACK))
    ]
    flows = [(flow["protocol"], flow["packets"]) for flow in flows_of(tmp_path, timed)]
    assert flows == [("udp", 2), ("tcp", 3), ("udp", 1), ("udp", 1), ("tcp", 1)]


@pytest.mark.parametrize("seed", range(5))
def test_packets_out_of_order_make_the_same_flows(tmp_path, seed):
    timed = sorted(pair for n in range(40) for pair in connection(n * 0.0101, A, B, 40000 + n % 7, 80, seq=n * 10**8))
    rng = random.Random(seed)
    shuffled = sorted(timed, key=lambda pair: pair[0] + rng.uniform(0, 0.02))
    fields = ("flow", "start", "duration", "src_ip", "src_port", "src_packets", "dst_packets", "bytes")
    ordered, disordered = (
        [[flow[name] for name in fields] for flow in flows_of(tmp_path, each)] for each in (timed, shuffled)
    )
    assert len(ordered) == 40 and disordered == ordered


def test_the_table_grows_without_losing_flows(tmp_path):
    timed = [(turn + n / 1e5, udp(f"10.1.{n >> 8}.{n & 255}", B, 5000, 9)) for turn in range(2) for n in range(20_000)]
    assert Counter(flow["packets"] for flow in flows_of(tmp_path, timed)) == {2: 20_000}


def test_bursts_inside_a_flow_are_counted(tmp_path):
    (flow,) = flows_of(tmp_path, connection(0, A, B, 40000, 80, [(b"beat", b"ok")] * 10, gap=5))
    assert (flow["beats"], flow["like_beats"], flow["turns"], flow["steadiness"]) == (10, 9, 19, pytest.approx(8))


@given(
    st.sampled_from([4, 6]).flatmap(lambda version: st.tuples(st.ip_addresses(v=version), st.ip_addresses(v=version))),
    st.sampled_from([1, 6, 17, 46, 132]),
    st.integers(0, 65535),
    st.integers(0, 65535),
)
def test_community_id_is_the_reference_packages(tmp_path_factory, ends, protocol, sport, dport):
    src, dst = map(str, ends)
    if protocol == 1:
        protocol, sport, dport = (58, 128 + sport % 20, 0) if ":" in src else (1, sport % 20, dport % 4)
        packet = icmp(src, dst, sport, dport)
    else:
        packet = ip(src, dst, protocol, sport.to_bytes(2) + dport.to_bytes(2) + bytes(16))
    ports = (None, None) if protocol == 46 else (sport, dport)
    expected = communityid.CommunityID().calc(communityid.FlowTuple(protocol, src, dst, *ports))
    assert flows_of(tmp_path_factory.mktemp("id"), [(0, packet)])[0]["community_id"] == expected


@needs("tshark")
def test_the_sample_has_tsharks_flows_and_names(sample):
    fields = ["communityid", "tcp.stream", "tls.handshake.extensions_server_name", "http.host", "dns.qry.name"]
    command = ["tshark", "-r", sample, "--enable-protocol", "communityid", "-Y", "(tcp || udp) && !icmp", "-Tfields"]
    lines = subprocess.run([*command, *(f"-e{name}" for name in fields)], capture_output=True, text=True, check=True)
    packets = [line.split("\t") for line in lines.stdout.splitlines()]
    flows = identity_frame(read_evidence([sample], [])).sql("select * from self where protocol in ('tcp', 'udp')")
    assert dict(flows.group_by("community_id").agg(pl.sum("packets")).rows()) == Counter(row[0] for row in packets)
    assert (flows["protocol"] == "tcp").sum() == len({row[1] for row in packets if row[1]})
    named = {row[0]: name.partition(":")[0].lower() for row in reversed(packets) if (name := "".join(row[2:]))}
    assert len(named) > 100 and named.items() <= set(flows.select("community_id", "name").rows())
