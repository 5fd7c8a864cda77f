"""What a vendor's description of its log says, where that differs from what the headings suggest."""

import json
import random
import shutil
import subprocess

import pytest

from benchmarks.log_writers import COUNTS
from tests.flows.files.logs import T0
from tests.flows.files.test_exports import FORTINET
from tests.wire import A, B, connection, ethernet, pcap, probe
from xtriage import api
from xtriage.capture.packet import SECOND

CLOCK = "2026/03/02 09:00:00"
ARGUS_DEFAULT = "StartTime,Flgs,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,TotPkts,TotBytes,State\n"


def pan_os(kind="TRAFFIC", port=40000, action="allow", later_fields=0):
    """The 46 fields that every version has, in the order of the vendor's "Traffic Log Fields"."""
    return (
        f"<14>Mar  2 09:00:21 fw 1,{CLOCK},0123456789,{kind},end,2561,2026/03/02 09:00:20,10.0.0.5,203.0.113.9,1.2.3.4,"
        f'203.0.113.9,"out, to web",corp\\kim,,ssl,vsys1,trust,untrust,ethernet1/2,ethernet1/1,all,{CLOCK},{port},1,'
        f"{port},443,61234,443,0x400019,tcp,{action},6180,1040,5140,20,{CLOCK},5,any,0,99,0x0,10.0.0.0-10.255.255.255,"
        f"Japan,0,10,10{',0' * later_fields}\n"
    )


def test_palo_altos_syslog_has_no_header_and_holds_other_logs(read):
    system = f'Mar  2 09:00:01 fw 1,{CLOCK},0123456789,SYSTEM,general,0,{CLOCK},,general,,0,0,general,low,"a, b",7\n'
    text = system + pan_os() + pan_os("THREAT", later_fields=9) + pan_os(port=40001, action="deny", later_fields=70)
    table = read(text + pan_os(port=40002)[:-30])
    assert (table.kind, table.intake.skipped) == ("palo-alto", {"other record": 2, "bad row": 1})
    assert table.frame.select("start", "duration", "src_port", "dst_port", *COUNTS, "denied").rows() == [
        (T0 * SECOND, 5, 40000, 443, 10, 900, 10, 5000, False),
        (T0 * SECOND, 5, 40001, 443, 10, 900, 10, 5000, True),
    ]


def test_fortinets_other_logs_are_counted(read):
    event = 'date=2026-03-02 time=10:00:04 logid="0100032001" type="event" subtype="system" level="information"\n'
    table = read(event + FORTINET)
    assert (len(table.frame), table.intake.skipped, table.intake.is_complete) == (1, {"other record": 1}, True)


@pytest.mark.parametrize("as_cells", [False, True])
def test_a_quoted_value_cannot_pass_for_a_key(read, as_cells):
    pairs = ['url="/a, srcip=6.6.6.6 type=x"', 'user=""', *FORTINET.replace("to the web", "web").split()]
    cells = ('"' + pair.replace('"', '""') + '"' for pair in pairs)
    text = ",".join(cells) if as_cells else " ".join([r'agent="\" dstport=1 é\\"', *pairs])
    table = read(text)
    assert table.frame.equals(read(FORTINET).frame) and table.hosts[0] == "10.0.0.5"


def test_splunks_data_model_names(read):
    fields = ",".join(
        f"All_Traffic.{name}" for name in ("src", "dest", "dest_port", "transport", "bytes_out", "bytes_in")
    )
    table = read(f"_time,{fields}\n{T0},10.0.0.5,203.0.113.9,443,tcp,900,5000\n")
    assert (table.kind, table.frame.select("src_bytes", "dst_bytes").rows()) == ("splunk-cim", [(900, 5000)])


def test_ecs_says_in_its_type_what_was_denied(read):
    def record(port, outcome):
        ends = {"source": {"ip": "10.0.0.5"}, "destination": {"ip": "10.0.0.6", "port": port}}
        event = {"action": "firewall-rule", "type": ["connection", outcome]}
        return json.dumps({"@timestamp": T0, "network": {"transport": "tcp"}, "event": event, **ends})

    assert read(record(80, "allowed") + "\n" + record(81, "denied")).frame["denied"].to_list() == [False, True]


@pytest.mark.parametrize("heading", ["ICMP_TYPE", "icmpTypeCodeIPv4"])
def test_icmps_type_and_code_as_one_number(read, heading):
    text = f"FLOW_START_SEC,IPV4_SRC_ADDR,IPV4_DST_ADDR,L4_SRC_PORT,L4_DST_PORT,PROTOCOL,IN_BYTES,OUT_BYTES,{heading}\n"
    text += f"{T0},10.0.0.5,10.0.0.6,0,0,1,84,84,{8 * 256}\n{T0},10.0.0.5,10.0.0.7,0,0,1,56,0,{3 * 256 + 1}\n"
    assert read(text).frame.select("src_port", "dst_port").rows() == [(8, 0), (3, 1)]


def test_argus_totals_give_each_side_only_where_they_show_it(read, notices):
    table = read(
        ARGUS_DEFAULT + "23:59:58.5, e ,tcp,10.0.0.1,9,   ->,10.0.0.2,80,3,222,REQ\n"
        "23:59:59.5, e ,tcp,10.0.0.1,10,   ->,10.0.0.2,81,2,128,RST\n"
        "00:00:01.0, e ,tcp,10.0.0.1,11,   ->,10.0.0.2,82,12,4000,FIN\n"
        "23:59:59.9, e ,udp,10.0.0.1,12,   ->,10.0.0.2,83,2,200,CON\n"
    )
    assert table.frame.select("dst_port", *COUNTS, "src_payload").rows() == [
        (80, 3, 180, 0, 0, 0),
        (81, 1, None, 1, None, 0),
        (82, None, None, None, None, None),
        (83, 2, 172, 0, 0, 116),
    ]
    assert (table.frame["start"] / SECOND).to_list() == pytest.approx([86398.5, 86399.5, 86401, 86399.9])
    assert ["no date" in notices[0], "ra -r" in notices[1]] == [True, True]


@pytest.mark.parametrize("options", [[], ["-u"]])
def test_a_scan_is_found_in_ras_default_fields(tmp_path, options):
    if not (argus := shutil.which("argus") or shutil.which("argus", path="/usr/sbin")):
        pytest.skip("argus is not installed")
    rng = random.Random(1)
    talks = (
        connection(n, B, "10.0.0.80", 40000 + n, 443, [(bytes(500), bytes(rng.randrange(999)))]) for n in range(30)
    )
    parts = (*talks, *(probe(port / 50, A, B, port) for port in range(1, 300)))
    frames = sorted((time, ethernet(packet)) for part in parts for time, packet in part)
    (tmp_path / "in.pcap").write_bytes(pcap(frames, 1))
    subprocess.run([argus, "-X", "-r", "in.pcap", "-w", "flows"], cwd=tmp_path, check=True)
    text = subprocess.check_output(["ra", "-r", "flows", "-n", "-c", ",", *options], cwd=tmp_path)
    (tmp_path / "ra.csv").write_bytes(text)
    assert [(each.family, each.flows) for each in api.scan([tmp_path / "ra.csv"]).findings] == [("scan", 299)]
