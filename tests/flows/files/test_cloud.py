"""Cloud flow logs. The records follow each vendor's description of its fields."""

import io
import json

import polars as pl
import pytest

from tests.flows.files.logs import T0, scanned
from xtriage.capture.packet import ACK, FIN, SECOND, SYN
from xtriage.errors import InputError

AWS = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action "
    "log-status\n"
)
SSH = (
    f"2 1234 eni-a 10.0.0.9 198.51.100.7 22 50000 6 18 3000 {T0} {T0 + 60} ACCEPT OK\n"
    f"2 1234 eni-a 198.51.100.7 10.0.0.9 50000 22 6 20 4000 {T0 + 7} {T0 + 60} ACCEPT OK\n"
    f"2 1234 eni-a - - - - - - - {T0 + 60} {T0 + 120} - NODATA\n"
    f"2 1234 eni-a 198.51.100.7 10.0.0.9 50000 22 6 5 500 {T0 + 600} {T0 + 660} ACCEPT OK\n"
)
TOTALS = ("dst_port", "src_packets", "src_bytes", "dst_packets", "dst_bytes")


def parquet(text):
    rows = pl.read_csv(text.encode(), separator=" ", null_values="-")
    rows.rename(lambda name: name.replace("-", "_")).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [AWS + SSH, SSH, "".join(f"2026-03-02T09:00:00.000Z {line}\n" for line in SSH.splitlines()), parquet(AWS + SSH)],
    ids=["S3", "no header", "CloudWatch", "Parquet"],
)
def test_aws_intervals_and_directions_are_one_flow(read, content):
    table = read(content)
    assert table.frame.select(*TOTALS, "duration").rows() == [(22, 25, 4500, 18, 3000, 660)]
    assert (table.kind, table.intake.skipped, table.intake.is_complete) == ("aws-vpc", {"no traffic": 1}, True)


@pytest.mark.parametrize("cut", [3, 20, 45, 55])
def test_a_damaged_first_row_is_counted_though_there_is_no_header(read, cut):
    intake = read("VPC flows, exported 2026-03-02 09:00\n" + SSH[cut:]).intake
    assert (intake.records, intake.skipped["bad row"]) == (4, 1)
    assert "line 2: it has" in intake.problems[0]


def test_aws_says_when_it_lost_records(read):
    table = read(AWS + SSH.replace("NODATA", "SKIPDATA"))
    assert "lost records, in 1 interval" in table.intake.problems[0]


def test_aws_custom_fields(read):
    table = read(
        "start srcaddr dstaddr pkt-srcaddr pkt-dstaddr srcport dstport protocol packets bytes tcp-flags "
        "flow-direction\n"
        f"{T0} 10.0.0.9 203.0.113.5 10.0.0.77 203.0.113.5 40000 443 6 8 900 3 egress\n"
        f"{T0} 203.0.113.5 10.0.0.9 203.0.113.5 10.0.0.77 443 40000 6 7 5000 19 ingress\n"
        f"{T0} 198.51.100.7 52.0.0.1 - - 40000 23 6 1 44 2 ingress\n"
    )
    assert table.addresses(table.frame["src"]).to_list() == ["10.0.0.77", "198.51.100.7"]
    assert table.frame.select("src_flags", "dst_flags", "dst_local").rows() == [
        (SYN | ACK | FIN, SYN | ACK | FIN, None),
        (SYN, 0, True),
    ]


def test_aws_logs_a_flow_at_both_interfaces_and_a_reject_wins(read):
    row = "2 1234 {} 10.0.0.1 10.0.0.2 40000 {} 6 3 180 " + f"{T0} {T0 + 9} " + "{} OK\n"
    views = [("eni-a", 22, "ACCEPT"), ("eni-b", 22, "REJECT"), ("eni-a", 80, "ACCEPT"), ("eni-b", 80, "ACCEPT")]
    table = read(AWS + "".join(row.format(*view) for view in views))
    assert table.frame.select("dst_port", "src_packets", "denied").rows() == [(22, 3, True), (80, 3, False)]
    assert table.intake.skipped == {"duplicate": 2}


def test_rejected_probes_are_a_scan(tmp_path):
    rows = (
        f"2 1234 eni-a 198.51.100.7 10.0.0.9 40000 {port} 6 1 44 {T0} {T0 + 60} REJECT OK\n" for port in range(1, 201)
    )
    assert [finding.family for finding in scanned(tmp_path, AWS + "".join(rows)).findings] == ["scan"]


def nsg(*tuples):
    return {
        "time": "2026-03-02T09:00:00Z",
        "properties": {"flows": [{"rule": "r", "flows": [{"mac": "0", "flowTuples": list(tuples)}]}]},
    }


def test_azure_nsg_counts_are_since_the_last_tuple(read):
    flow = "198.51.100.7,10.0.0.9,35370,23,T,I"
    records = [
        nsg(f"{T0},{flow},A,B,,,,", f"{T0 + 1},198.51.100.8,10.0.0.9,999,22,T,I,D,B,,,,"),
        nsg(f"{T0 + 300},{flow},A,C,1000,500000,8000,4000000"),
        nsg(f"{T0 + 600},{flow},A,E,50,30000,40,20000", f"{T0 + 601},10.0.0.9,203.0.113.1,999,123,U,O,A,B,,,,"),
    ]
    for text in (json.dumps({"records": records}, indent=2), "\n".join(map(json.dumps, records))):
        table = read(text)
        assert table.kind == "azure-nsg"
        assert table.frame.select(*TOTALS, "denied", "duration").rows() == [
            (23, 1050, 530000, 8040, 4020000, False, 600),
            (22, None, None, 0, 0, True, 0),
            (123, None, None, None, None, False, 0),
        ]
        assert table.frame["dst_local"].to_list() == [True, True, None]


def test_azure_nsg_version_1_has_no_counts_and_still_shows_a_scan(tmp_path):
    denied = (f"{T0},198.51.100.7,10.0.0.9,40000,{port},T,I,D" for port in range(1, 201))
    allowed = (f"{T0 + port},10.0.0.9,203.0.113.{port},{40000 + port},443,T,O,A" for port in range(1, 99))
    (finding,) = scanned(tmp_path, json.dumps({"records": [nsg(*denied, *allowed)]})).findings
    assert (finding.family, finding.flows) == ("scan", 200)


def test_azure_vnet(read):
    flow = "10.0.0.6,10.0.1.7,23956,443,6"
    tuples = [f"{T0}599,{flow},{way},{rest}" for way in "OI" for rest in ("B,NX,0,0,0,0", "E,NX,3,767,2,1580")]
    document = json.dumps(
        {"records": [{"flowRecords": {"flows": [{"flowGroups": [{"flowTuples": [*tuples, "oops"]}]}]}}]}
    )
    table = read(document)
    assert table.frame.select("start", *TOTALS, "src_local", "dst_local").rows() == [
        (T0 * SECOND + 599 * 10**6, 443, 3, 767, 2, 1580, True, True)
    ]
    assert (table.kind, table.intake.skipped) == ("azure-vnet", {"bad row": 1, "duplicate": 2})
    with pytest.raises(InputError, match="damaged or cut off"):
        read(document[:-9])


def test_google_counts_payload_and_each_reporter_once(read, notices):
    def entry(src, src_port, dst, dst_port, reporter, **fields):
        connection = {"src_ip": src, "src_port": src_port, "dest_ip": dst, "dest_port": dst_port, "protocol": 6}
        times = {"start_time": "2026-03-02T09:00:00.123456789Z", "end_time": "2026-03-02T09:00:04.123456789Z"}
        return {"insertId": "x", "jsonPayload": {"connection": connection, "reporter": reporter, **times, **fields}}

    entries = [
        *(
            entry("10.0.0.2", 443, "10.0.0.1", 40000, side, bytes_sent="9000", packets_sent="8")
            for side in ("SRC", "DEST")
        ),
        *(
            entry("10.0.0.1", 40000, "10.0.0.2", 443, side, bytes_sent="700", packets_sent="6")
            for side in ("SRC", "DEST")
        ),
        entry(
            "198.51.100.7", 999, "10.0.0.2", 22, "DEST", disposition="DROPPED", bytes_dropped="0", packets_dropped="2"
        ),
    ]
    for text in (json.dumps(entries, indent=2), "\n".join(map(json.dumps, entries))):
        columns = "dst_port", "src_packets", "src_payload", "dst_payload", "denied", "duration"
        assert read(text).frame.select(columns).rows() == [(443, 6, 700, 9000, False, 4), (22, 2, 0, 0, True, 4)]
    assert "samples packets" in notices[0]


def test_a_clouds_many_files_are_one_log_and_a_bad_row_names_its_own(read):
    first, *rest = SSH.splitlines(keepends=True)
    table = read(AWS + first, AWS + "".join(rest) + "2 1234\n", AWS + first)
    assert table.frame.select(TOTALS).rows() == [(22, 25, 4500, 18, 3000)]
    assert table.intake.skipped == {"no traffic": 1, "bad row": 1, "duplicate": 1}
    assert table.intake.problems[0].endswith("1.log: line 5: it has 2 fields, not 14")


def test_googles_csv_download(read):
    fields = "connection.src_ip connection.src_port connection.dest_ip connection.dest_port connection.protocol"
    header = ",".join(f"jsonPayload.{field}" for field in (*fields.split(), "bytes_sent", "packets_sent", "start_time"))
    table = read(f"{header},insertId\n10.0.0.1,40000,10.0.0.2,443,6,700,6,2026-03-02T09:00:00Z,x\n")
    assert (table.kind, table.frame.select("dst_port", "src_payload").rows()) == ("google-vpc", [(443, 700)])
