"""Firewall and SIEM exports, packet lists, folders, and the tools whose command lines the docs give."""

import gzip
import json
import shutil

import pytest

from benchmarks.log_writers import COUNTS, documented_exports
from tests.flows.files.logs import T0, conn, netflow, scanned, zeek_log
from xtriage import api
from xtriage.capture.options import ReadOptions
from xtriage.capture.packet import ACK, FIN, PSH, RST, SECOND, SYN
from xtriage.errors import InputError
from xtriage.flows.evidence import read_evidence
from xtriage.flows.files.dialects.argus import ARGUS

FORTINET = (
    'date=2026-03-02 time=10:00:05 logid="0000000013" tz="+0100" srcip=10.0.0.5 srcport=40000 dstip=203.0.113.9 '
    'dstport=443 proto=6 action="close" policyname="to the web" duration=5 sentbyte=900 rcvdbyte=5000 '
    'type="traffic" transip=1.2.3.4 transport=61234\n'
)
EXPORTS = {
    "splunk-cim": "_time,source,src,src_port,dest,dest_port,protocol,transport,action,bytes,bytes_out,bytes_in,"
    "duration\n"
    "2026-03-02T09:00:00.000+0000,/var/log/fw,10.0.0.5,40000,203.0.113.9,443,ip,tcp,allowed,5900,900,5000,5\n",
    "elastic-ecs": '"@timestamp","source.ip","source.port","destination.ip","destination.port","network.transport",'
    '"source.bytes","destination.bytes","event.duration"\n'
    '"Mar 2, 2026 @ 09:00:00.000",10.0.0.5,"40,000",203.0.113.9,443,tcp,900,"5,000",5000000000\n',
    "ipfix": "FIRST_SWITCHED|LAST_SWITCHED|IPV4_SRC_ADDR|IPV6_SRC_ADDR|L4_SRC_PORT|IPV4_DST_ADDR|L4_DST_PORT|"
    "PROTOCOL|IN_BYTES|OUT_BYTES\n"
    f"{T0}|{T0 + 5}|10.0.0.5|::|40000|203.0.113.9|443|6|900|5000\n",
    "palo-alto": "Receive Time,Source address,Destination address,NAT Source IP,Session ID,Source Port,Destination "
    "Port,Flags,"
    "IP Protocol,Action,Bytes Sent,Bytes Received,Start Time,Elapsed Time (sec),pkts_sent,pkts_received\n"
    "2026/03/02 09:00:00,10.0.0.5,203.0.113.9,1.2.3.4,77,40000,443,0x19,tcp,allow,74,0,2026/03/02 09:00:00,0,1,0\n"
    "2026/03/02 09:00:20,10.0.0.5,203.0.113.9,1.2.3.4,77,40000,443,0x19,tcp,allow,1040,5140,2026/03/02 09:00:00,5,"
    "10,10\n",
    "fortinet": FORTINET,
    "firewall": "Date;Time;Source IP;Source Port;Destination IP;Destination Port;Protocol;Bytes Sent;Bytes "
    "Received;Duration\n"
    "02.03.2026;09:00:00;10.0.0.5;40000;203.0.113.9;443;TCP;900;5000;00:00:05\n",
}  # fmt: skip
OWN = "when,from,to,svc,l4,verdict,up,down\n2026-03-02T09:00:00Z,10.0.0.5,203.0.113.9,443,tcp,Drop,60,\n"
MAPPING = {"start": "when", "src_ip": "from", "dst_ip": "to", "dst_port": "svc", "protocol": "l4", "action": "verdict"}


@pytest.mark.parametrize("name", EXPORTS)
def test_the_usual_headings(read, name):
    table = read(EXPORTS[name])
    assert (table.kind, table.hosts.to_list(), table.intake.problems) == (name, ["10.0.0.5", "203.0.113.9"], [])
    columns = "start", "duration", "src_port", "dst_port", "protocol", "src_bytes", "dst_bytes"
    assert table.frame.select(columns).rows() == [(T0 * SECOND, 5, 40000, 443, 6, 900, 5000)]
    assert "src_flags" not in table.frame


def test_fortinet_as_csv_and_behind_a_syslog_header(read):
    cells = ",".join('"' + pair.replace('"', '""') + '"' for pair in FORTINET.replace("to the web", "web").split())
    for text in (cells, "<189>" + FORTINET):
        assert read(text).frame.equals(read(FORTINET).frame)


def test_a_damaged_line_among_fortinets_is_counted_in_any_script(read):
    row = FORTINET.strip()
    intake = read(f"{row}\n{row}\nповреждено\n---\n").intake
    assert (intake.records, intake.skipped["bad row"]) == (3, 1)


def test_a_search_engines_wrapper_and_keys_that_come_late(read):
    def hit(port, **more):
        ends = {"source": {"ip": "10.0.0.5"}, "destination": {"ip": "10.0.0.6", "port": port, **more}}
        return json.dumps(
            {
                "_source": {
                    "@timestamp": "2026-03-02T09:00:00Z",
                    "network": {"transport": "tcp"},
                    "event": {"action": "allow"},
                    **ends,
                }
            }
        )

    assert read("\n".join([*map(hit, range(1, 600)), hit(999, bytes=77)])).frame["dst_bytes"][-2:].to_list() == [
        None,
        77,
    ]


def test_column_maps_the_rest_and_a_drop_has_failed(read, tmp_path):
    reading = ReadOptions(columns=(*MAPPING.items(), ("src_bytes", "UP"), ("dst_bytes", "down")))
    assert read(OWN, reading=reading).frame.select(
        "dst_port", "src_packets", "src_bytes", "dst_bytes", "denied"
    ).rows() == [(443, None, 60, 0, True)]
    (tmp_path / "own.csv").write_text(OWN)
    assert api.flows([tmp_path / "own.csv"], columns=MAPPING).flows["failed"].to_list() == [1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"start": "when", "src_ip": "from"},
            "understood: when as start, from as src_ip; lacking: dst_ip, .*--column dst_ip=HEADING",
        ),
        ({"sender": "from"}, "NAME must be one of start, "),
        (MAPPING | {"src_bytes": "upload"}, "no table has that heading"),
    ],
)
def test_a_refusal_says_what_to_map(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(OWN, reading=ReadOptions(columns=tuple(columns.items())))


def test_allowed_sessions_without_sizes_have_not_failed(tmp_path):
    rows = (f"2026-03-02T09:00:{host % 60:02}Z,10.0.0.5,203.0.{host}.9,443,tcp,allow\n" for host in range(200))
    (tmp_path / "fw.csv").write_text("time,src,dst,dport,proto,action\n" + "".join(rows))
    frame = read_evidence([tmp_path / "fw.csv"]).frame
    assert (frame["failed"].sum(), frame["service_sent_mean"].is_nan().all()) == (0, True)


def test_the_netflow_data_sets_and_iot_23_keep_their_labels(read):
    nf = "IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL,IN_BYTES,IN_PKTS,OUT_BYTES,OUT_PKTS,"
    nf += "Label,Attack\n"
    table = read(
        nf + "10.0.0.1,9,10.0.0.2,80,6,44,1,40,1,1,DoS\n" * 2 + "10.0.0.1,9,10.0.0.2,80,6,44,1,40,1,0,Benign\n"
    )
    assert (table.kind, table.frame["label"].to_list()) == ("netflow-data-set", ["DoS", "DoS", "normal"])
    last = "tunnel_parents   label   detailed-label"
    rows = conn(0, "Ca") | {last: "-   Malicious   C&C"}, conn(9, "Cb") | {last: "(empty)   Benign   -"}
    assert read(zeek_log(*rows)).frame["label"].to_list() == ["Malicious", "normal"]


def test_suricata_netflow_records_are_joined_unless_the_flow_has_its_own(read):
    def record(src, src_port, dst, dst_port, packets, flow_id=7):
        totals = {
            "pkts": packets,
            "bytes": 100 * packets,
            "start": "2026-03-02T09:00:00.0+0000",
            "end": "2026-03-02T09:00:01.0+0000",
        }
        ends = {"src_ip": src, "src_port": src_port, "dest_ip": dst, "dest_port": dst_port, "proto": "UDP"}
        return {"timestamp": totals["start"], "flow_id": flow_id, "event_type": "netflow", **ends, "netflow": totals}

    halves = [record("10.0.0.5", 4000, "10.0.0.53", 53, 1), record("10.0.0.53", 53, "10.0.0.5", 4000, 2)]
    totals = {"pkts_toserver": 1, "bytes_toserver": 100, "pkts_toclient": 2, "bytes_toclient": 200}
    whole = halves[0] | {"event_type": "flow", "flow": halves[0]["netflow"] | totals}
    for records in (halves, [*halves, whole]):
        assert read("\n".join(map(json.dumps, records))).frame.select(COUNTS).rows() == [(1, 86, 2, 172)]


@pytest.mark.parametrize("arrow", [" → ", "  >  ", r" \342\206\222 "])
def test_wiresharks_packet_list(read, notices, arrow):
    out, back = '"10.0.0.5","203.0.113.9"', '"203.0.113.9","10.0.0.5"'
    packets = [
        '"Dell_01:02:03","Broadcast","ARP","60","Who has 10.0.0.1? Tell 10.0.0.5"',
        '"10.0.0.5","10.0.0.53","DNS","73","Standard query 0x1a2b A Shop.example"',
        '"10.0.0.53","10.0.0.5","DNS","89","Standard query response 0x1a2b A Shop.example A 203.0.113.9"',
        f'{out},"TCP","74","40000{arrow}https(443) [SYN] Seq=0 Win=64240 Len=0 MSS=1460"',
        f'{back},"TCP","74","https(443){arrow}40000 [SYN, ACK] Seq=0 Ack=1 Win=65160 Len=0"',
        f'{out},"TLSv1.3","571","Client Hello"',
        f'{back},"TCP","66","[TCP Retransmission] 443{arrow}40000 [FIN, ACK] Seq=1 Ack=518 Win=509 Len=0"',
        f'{out},"TCP","54","40001{arrow}23 [SYN] Seq=0 Win=1024 Len=0"',
        f'{back},"TCP","54","23{arrow}40001 [RST, ACK] Seq=1 Ack=1 Win=0 Len=0"',
        f'{out},"ICMP","98","Echo (ping) request  id=0x0001, seq=1/256, ttl=64"',
        f'{back},"ICMP","98","Echo (ping) reply    id=0x0001, seq=1/256, ttl=64"',
    ]
    rows = (f'"{number}","0.{number:02}0000",{packet}\n' for number, packet in enumerate(packets, 1))
    table = read('"No.","Time","Source","Destination","Protocol","Length","Info"\n' + "".join(rows))
    assert table.frame.select("protocol", "dst_port", *COUNTS, "src_flags", "dst_flags", "name").rows() == [
        (17, 53, 1, 59, 1, 75, 0, 0, "shop.example"),
        (6, 443, 2, 617, 2, 112, SYN | PSH | ACK, SYN | ACK | FIN, None),
        (6, 23, 1, 40, 1, 40, SYN, RST | ACK, None),
        (1, 0, 1, 84, 1, 84, 0, 0, None),
    ]
    assert (table.intake.skipped, table.intake.zoneless) == ({"not IP": 1}, True)
    assert "capture itself would add" in notices[0]


def test_each_command_in_the_docs_writes_the_captures_traffic(sample, tmp_path):
    if not all(
        shutil.which(tool) or shutil.which(tool, path="/usr/sbin") for tool in ("argus", "ra", "nfpcapd", "tshark")
    ):
        pytest.skip("needs argus, nfdump and tshark")
    metered = read_evidence([sample], []).frame
    paths = documented_exports(sample, tmp_path)
    assert len(paths) == 4
    for path in paths:
        table = read_evidence([path], [])
        assert table.frame.select(COUNTS).sum().equals(metered.select(COUNTS).sum()), path.name
        assert table.frame["protocol"].eq(6).sum() == metered["protocol"].eq(6).sum(), path.name
        assert table.frame["start"].min() // SECOND == metered["start"].min() // SECOND, path.name
        assert table.intake.is_complete, path.name


def test_an_argus_table_that_lacks_columns_gets_the_documented_command(tmp_path):
    from benchmarks.log_writers import DOCS

    assert ARGUS.command in DOCS.read_text()
    with pytest.raises(InputError, match=r"dst_port.*write it with: ra -r"):
        scanned(tmp_path, "StartTime,Proto,SrcAddr,DstAddr\n09:40:46.423739,tcp,10.10.2.11,10.10.1.20\n")


def test_a_days_folder_is_read_as_it_is(tmp_path):
    files = {
        "conn.09:00:00-10:00:00.log.gz": zeek_log(conn(0, "Ca")),
        "conn-summary.09:00:00-10:00:00.log.gz": "\n>== Total ===\n  Ports | Sources | Services |\n  443 100% | "
        "10.0.0.5 | ssl |\n",
        "stats.09:00:00-10:00:00.log.gz": zeek_log({"ts": T0, "peer": "zeek", "mem": 99}),
        "weird.09:00:00-10:00:00.log.gz": zeek_log(
            {"ts": T0, "uid": "Ca", "id.orig_h": "10.0.0.5", "name": "odd", "source": "TCP"}
        ),
        "fast.log.gz": "03/02/2026-09:00:00.0  [**] [1:2:3] ET SCAN [**] {TCP} 10.0.0.5:1 -> 10.0.0.6:2\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(gzip.compress(text.encode()))
    table = read_evidence([tmp_path])
    assert (len(table.frame), len(table.intake.left_out), table.intake.is_complete) == (1, 4, True)
    (tmp_path / "conn.10:00:00-11:00:00.log").write_bytes(bytes(range(256)) * 9)
    assert "conn.10:00:00" in read_evidence([tmp_path]).intake.problems[0]


PROBE = (0, 0, "10.0.0.5", 999, "10.0.0.6", 80, "......S.", 1, 40)


def test_a_time_with_no_zone_is_marked_unless_the_user_names_one(read):
    assert read(netflow(PROBE)).intake.zoneless
    assert not read(zeek_log(conn(0, "Ca"))).intake.zoneless
    new_york = ReadOptions(timezone="America/New_York")
    table = read(netflow(PROBE), reading=new_york)
    assert (table.frame["start"].item(), table.intake.zoneless) == ((T0 + 5 * 3600) * SECOND, False)
    assert read(EXPORTS["splunk-cim"], reading=new_york).frame["start"].item() == T0 * SECOND


def test_unusable_clocks_are_reported(read):
    rows = [conn(0, f"C{at}", port=40000 + at) | {"ts": 0} for at in range(20)]
    assert "times are unusable" in read(zeek_log(*rows)).intake.problems[0]
    assert "its time is 0" in read(zeek_log(rows[0], conn(0, "Ca"))).intake.problems[0]
    with pytest.raises(InputError, match=r'"1\.77244E\+09" cannot be read'):
        read(zeek_log(rows[0] | {"ts": "1.77244E+09"}))


def test_an_empty_cell_is_unknown_and_an_empty_needed_column_is_an_error(read, tmp_path):
    frame = read(zeek_log(conn(0, "Ca") | {"orig_bytes": None, "duration": None}, conn(9, "Cb"))).frame
    assert frame.select("src_payload", "duration").rows() == [(None, None), (300, 0.2)]
    with pytest.raises(InputError, match=r"the column id\.resp_p is empty in every row"):
        scanned(tmp_path, zeek_log(conn(0, "Ca") | {"id.resp_p": None}))
    api.scan([write_unsw(tmp_path, "tcp")])
    with pytest.raises(InputError, match=r"empty in every row: proto$"):
        api.scan([write_unsw(tmp_path, "")])


def write_unsw(folder, proto):
    from xtriage.flows.features import unsw

    cells = {feature.name: "1" for feature in unsw.FEATURES} | {"proto": proto, "service": "-", "state": "FIN"}
    (folder / "unsw.csv").write_text(",".join(cells) + "\n" + ",".join(cells.values()) + "\n")
    return folder / "unsw.csv"


def test_a_label_is_not_silently_an_attack(read, notices):
    labels = ["FP", "clean", "ok", "False Positive", "maybe", "PortScan", "printer"]
    table = read("size,label\n" + "".join(f"1,{label}\n" for label in labels), any_table=True)
    assert table.frame["label"].to_list() == [*["normal"] * 4, None, "PortScan", "printer"]
    (notice,) = notices
    assert '"printer"' in notice
    assert "PortScan" not in notice


def test_a_table_with_no_header_says_so(read):
    with pytest.raises(InputError, match="it has no header"):
        read("0,tcp,http,SF,227,6468,0,0.5,normal\n" * 3, any_table=True)


def test_an_id_that_comes_again_later_is_another_session(read):
    rows = (f"2026-03-02T09:0{minute}:00Z,10.0.0.5,10.0.0.6,123,udp,allow,abc\n" for minute in range(3))
    assert (
        len(
            read(
                "event.start,source.ip,destination.ip,port,network.transport,event.action,flow.id\n" + "".join(rows)
            ).frame
        )
        == 3
    )
