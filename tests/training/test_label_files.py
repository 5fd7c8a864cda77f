import json

import numpy as np
import polars as pl
import pytest

from xtriage.capture.packet import SECOND
from xtriage.errors import InputError
from xtriage.flows.evidence import read_evidence
from xtriage.flows.identity import identity_frame
from xtriage.flows.table import CORE_SCHEMA, FlowTable
from xtriage.training.label_files import read_labels

NOON = 1_772_452_800  # 2026-03-02 12:00 UTC
HOSTS = pl.Series(["10.0.0.1", "10.0.0.2", "2001:db8::1", "2001:db8::2"])
FLOWS = [
    (1, 0, 0, 1, 40000, 22, 6),
    (2, 5, 0, 1, 40001, 80, 6),
    (3, 9, 1, 0, 8, 0, 1),
    (4, 600, 0, 1, 40000, 22, 6),  # the ports of flow 1 again
    (5, 700, 2, 3, 5000, 53, 17),
]
NAMES = ("flow", "start", "src", "dst", "src_port", "dst_port", "protocol")
FRAME = pl.DataFrame(FLOWS, {name: CORE_SCHEMA[name] for name in NAMES}, orient="row")
TABLE = FlowTable(FRAME.with_columns((pl.col("start") + NOON) * SECOND), HOSTS, "capture")
N = "normal"


@pytest.fixture
def read(tmp_path):
    def call(text):
        (tmp_path / "labels").write_text(text)
        return read_labels(TABLE, tmp_path / "labels")

    return call


@pytest.mark.parametrize(
    ("text", "expected", "unmatched"),
    [
        ("flow,label\n2,web\n77,web\n77,web\n", [N, "web", N, N, N], 2),
        ("Our labels\n\nLABEL;Flow\nBENIGN;1\n\n1;3\n", [N, None, "attack", None, None], 0),
        ("flow,label\n1,a\n1,b\n2,\n", ["b", None, N, N, N], 0),
        ("flow,label\n1,a\n2.5,a\n-1,a\n", ["a", N, N, N, N], 2),
        ("src_ip,label\n10.0.0.1,a\nnonsense,a\n", ["a", "a", N, "a", N], 1),
        ("Source IP,dst_port,label\n10.0.0.1,80,web\n10.0.0.1,,any\n", ["any", "web", N, "any", N], 0),
        ("src,dst,sport,dport,proto,label\n2001:DB8:0::2,2001:db8::1,53,5000,UDP,a\n", [N, N, N, N, "a"], 0),
        ("src,dst,sport,dport,time,label\n10.0.0.1,10.0.0.2,40000,22,2026-03-02 12:10:00,a\n", [N, N, N, "a", N], 0),
        ("flow,src_ip,label\n1,,own\n,10.0.0.1,host\n,,nothing\n", ["own", "host", N, "host", N], 1),
    ],
)
def test_keys(read, text, expected, unmatched):
    labels = read(text)
    assert (labels.of_flows.to_list(), labels.unmatched) == (expected, unmatched)


def test_a_community_id_labels_each_flow_that_has_it(read):
    key = identity_frame(TABLE)["community_id"][0]
    assert read(f"community_id,label\n{key},a\n").of_flows.to_list() == ["a", N, N, "a", N]


def test_many_timed_rows_of_one_host_are_matched_once(tmp_path):
    """Each row against each flow would be 2,500 million pairs."""
    count, path = 50_000, tmp_path / "labels.csv"
    flows = TABLE.frame[np.zeros(count, int)].with_columns(flow=pl.int_range(1, count + 1, dtype=pl.UInt32))
    pl.DataFrame({"src_ip": "10.0.0.1", "time": NOON + np.arange(count), "label": "scan"}).write_csv(path)
    labels = read_labels(FlowTable(flows, HOSTS, "capture"), path)
    assert (labels.of_flows.eq("scan").sum(), labels.unmatched) == (count, 0)


def test_an_alert_labels_the_flow_of_its_time_from_either_end(read):
    def event(kind, clock, src, dst, name, **ends):
        timestamp = f"2026-03-02T{clock}.000000+0100"
        record = {"timestamp": timestamp, "event_type": kind, "src_ip": src, "dest_ip": dst, "proto": "TCP", **ends}
        return json.dumps(record | {"alert": {"signature": name}}) + "\n"

    labels = read(
        event("flow", "13:00:05", "10.0.0.1", "10.0.0.2", None, src_port=40001, dest_port=80)
        + event("alert", "13:10:02", "10.0.0.2", "10.0.0.1", "ET SSH", src_port=22, dest_port=40000)
        + event("alert", "13:00:09", "10.0.0.2", "10.0.0.1", "ET PING", proto="ICMP")
        + event("alert", "13:00:09", "10.0.0.9", "10.0.0.1", "ET OTHER", src_port=1, dest_port=2)
    )
    assert labels.of_flows.to_list() == [N, N, "ET PING", "ET SSH", N]
    assert (labels.listed, labels.unmatched, labels.rest_is_normal) == (3, 1, True)


def test_real_alerts_label_the_flows_that_suricata_links_them_to(data):
    path = data / "formats/slips-test6-malicious.suricata.json"
    records = dict(enumerate(map(json.loads, path.read_text().splitlines()), 1))
    alerted = {record["flow_id"] for record in records.values() if record["event_type"] == "alert"}
    table = read_evidence([path], None)
    expected = [records[flow]["flow_id"] in alerted for flow in table.frame["flow"]]
    assert (read_labels(table, path).of_flows != N).to_list() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("flow,verdict\n1,a\n", "needs a column named label"),
        ("flow,label\n", "holds no labels"),
        ("flow,label\n9,a\n", "none of its 1 labels matches"),
        ('{"timestamp": "2026-03-02T13:00:00+0100", "event_type": "stats"}\n', "holds no alerts"),
        ("", "is empty"),
    ],
)
def test_a_useless_file_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
