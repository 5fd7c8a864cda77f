"""Writes flows as each tool or cloud would log them, and runs the real exporters as the docs say."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import polars as pl
from polars import col, lit

from xtriage.capture.packet import ACK, FIN, RST, SECOND, SYN
from xtriage.flows.joining import turned
from xtriage.flows.table import FlowTable
from xtriage.protocols import dns
from xtriage.protocols.http import HTTP
from xtriage.protocols.tls import TLS

DOCS = Path(__file__).parent.parent / "docs" / "flow-files.md"
INTERVAL = 60
END = col("start") + (col("duration") * SECOND).cast(pl.Int64)
NAME = col("protocol").replace_strict(
    {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp"}, default=col("protocol").cast(pl.String)
)
IS_PORTED = col("protocol").is_in([6, 17])
PORTS = [pl.when(IS_PORTED).then(name).otherwise(0).alias(name) for name in ("src_port", "dst_port")]
IS_DENIED = (col("dst_packets") == 0) & (col("protocol") == 6)
"""An attempt that got no answer is taken to have been dropped."""
IS_OUTBOUND = col("src").str.contains(r"^(10\.|172\.16\.|192\.168\.|fd)")
UID = "C" + col("flow").cast(pl.String)
COUNTS = ("src_packets", "src_bytes", "dst_packets", "dst_bytes")


def documented_exports(capture: Path, folder: Path) -> list[Path]:
    """Run the commands that the docs give for other tools, and give the files that they write."""
    script = re.search(r"## Exporting from other tools.*?```sh\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    (folder / "incident.pcap").write_bytes(capture.read_bytes())
    environment = {**os.environ, "TZ": "UTC", "PATH": os.environ["PATH"] + ":/usr/sbin"}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True, capture_output=True)
    return [folder / name for name in re.findall(r"> (\S+)", script)]


def flows_of(table: FlowTable) -> pl.DataFrame:
    frame = table.frame.with_columns(table.addresses(table.frame[end]) for end in ("src", "dst"))
    return turned(frame, col("src_packets") == 0)


def one_way(flows: pl.DataFrame) -> pl.DataFrame:
    """A record for each direction and interval. A SYN is in the first, and a FIN or RST in the last."""
    flows = flows.with_columns(denied=IS_DENIED, is_reply=False)
    replies = turned(flows, lit(True)).with_columns(is_reply=True)
    records = pl.concat([flows, replies]).filter(col("src_packets") > 0)
    count = pl.min_horizontal(col("duration") // INTERVAL + 1, "src_packets").cast(pl.Int64)
    records = records.with_columns(count=count, piece=pl.int_ranges(count)).explode("piece")
    count, piece = col("count"), col("piece")
    absent = pl.when(piece > 0).then(SYN).otherwise(0) | pl.when(piece < count - 1).then(FIN | RST).otherwise(0)
    return records.with_columns(
        *(
            col(name) * (piece + 1) // count - col(name) * piece // count
            for name in ("src_packets", "src_bytes", "src_payload")
        ),
        start=col("start") + (col("duration") * piece / count * SECOND).cast(pl.Int64),
        duration=col("duration") / count,
        src_flags=col("src_flags") & (255 - absent).cast(pl.UInt8),
    ).sort("start", maintain_order=True)


def _time(nanoseconds: pl.Expr, form: str = "%FT%T%.6f+0000") -> pl.Expr:
    return nanoseconds.cast(pl.Datetime("ns")).dt.to_string(form)


def _epoch(nanoseconds: pl.Expr) -> pl.Expr:
    return pl.format("{}.{}", nanoseconds // SECOND, (nanoseconds % SECOND // 1000).cast(pl.String).str.zfill(6))


def _csv(rows: pl.DataFrame, columns: dict[str, pl.Expr | str], separator: str = ",") -> bytes:
    return rows.select(**columns).write_csv(separator=separator).encode()


def _json_lines(rows: pl.DataFrame, columns: dict[str, pl.Expr | str]) -> bytes:
    return rows.select(**columns).write_ndjson().encode()


def _lines(rows: pl.DataFrame, line: pl.Expr) -> bytes:
    return rows.select(line.str.join("\n") + "\n").item().encode()


def _zeek_log(name: str, rows: pl.DataFrame, columns: dict[str, pl.Expr | str]) -> bytes:
    body = rows.select(**columns).write_csv(separator="\t", null_value="-", quote_style="never")
    return f"#separator \\x09\n#path\t{name}\n#fields\t{body}".encode()


def _conn_columns() -> dict[str, pl.Expr | str]:
    own, other = col("src_flags"), col("dst_flags")
    letters = {
        "S": (own & SYN > 0) & (col("dst_packets") > 0) | (own & (SYN | ACK) == SYN), "h": other & SYN > 0,
        "A": own & ACK > 0, "D": col("src_payload") > 0, "a": (other & ACK > 0) & (other & RST == 0),
        "d": col("dst_payload") > 0, "F": own & FIN > 0, "f": other & FIN > 0, "R": own & RST > 0, "r": other & RST > 0,
    }  # fmt: skip
    return {
        "ts": _epoch(col("start")), "uid": UID, "id.orig_h": "src", "id.orig_p": "src_port", "id.resp_h": "dst",
        "id.resp_p": "dst_port", "proto": NAME, "duration": col("duration").round(6), "orig_bytes": "src_payload",
        "resp_bytes": "dst_payload", "conn_state": pl.when(col("dst_packets") > 0).then(lit("SF")).otherwise(lit("S0")),
        "history": pl.concat_str((pl.when(sent).then(lit(letter)) for letter, sent in letters.items()),
            ignore_nulls=True),
        "orig_pkts": "src_packets", "orig_ip_bytes": "src_bytes", "resp_pkts": "dst_packets",
        "resp_ip_bytes": "dst_bytes",
    }  # fmt: skip


def zeek_protocol_logs(table: FlowTable) -> dict[str, bytes]:
    common = {"ts": _epoch(col("time")), "uid": UID}
    logs = {
        "dns": (
            dns.DNS,
            {"query": "name", "qtype": "type", "rcode": "result", "answers": col("answers").list.join(",")},
        ),
        "http": (
            HTTP,
            {
                "method": "method",
                "host": "host",
                "uri": "uri",
                "user_agent": "user_agent",
                "status_code": "status",
                "request_body_len": "request_length",
                "response_body_len": "response_length",
            },
        ),
        "ssl": (
            TLS,
            {"server_name": "server_name", "established": "established", "subject": "subject", "issuer": "issuer"},
        ),
    }
    found = {name: (table.events.get(kind, ()), columns) for name, (kind, columns) in logs.items()}
    return {
        f"{name}.log": _zeek_log(name, rows, common | columns) for name, (rows, columns) in found.items() if len(rows)
    }


def _eve(rows: pl.DataFrame, kind: str, **own: pl.Expr) -> bytes:
    common = {
        "timestamp": _time(col("start")), "flow_id": "flow", "event_type": lit(kind), "src_ip": "src",
        "src_port": "src_port", "dest_ip": "dst", "dest_port": "dst_port", "proto": NAME.str.to_uppercase(),
        "icmp_type": pl.when(~IS_PORTED).then("src_port"),
    }  # fmt: skip
    return _json_lines(rows, common | own)


def _frames(side: str) -> pl.Expr:
    return col(f"{side}_bytes") + 14 * col(f"{side}_packets")


def _hex(name: str) -> pl.Expr:
    return col(name).replace_strict({flags: f"{flags:02x}" for flags in range(256)})


def suricata(flows: pl.DataFrame) -> bytes:
    totals = pl.struct(
        pkts_toserver="src_packets", pkts_toclient="dst_packets", bytes_toserver=_frames("src"),
        bytes_toclient=_frames("dst"), start=_time(col("start")), end=_time(END),
    )  # fmt: skip
    return _eve(
        flows, "flow", flow=totals, tcp=pl.struct(tcp_flags_ts=_hex("src_flags"), tcp_flags_tc=_hex("dst_flags"))
    )


def suricata_netflow(flows: pl.DataFrame) -> bytes:
    totals = pl.struct(pkts="src_packets", bytes=_frames("src"), start=_time(col("start")), end=_time(END))
    return _eve(one_way(flows), "netflow", netflow=totals, tcp=pl.struct(tcp_flags=_hex("src_flags")))


def _nfdump_flags() -> pl.Expr:
    spelled = {
        flags: "".join(letter if flags & 128 >> at else "." for at, letter in enumerate("CEUAPRSF"))
        for flags in range(256)
    }
    return col("src_flags").replace_strict(spelled)


def nfdump(flows: pl.DataFrame) -> bytes:
    columns = {
        "ts": _time(col("start"), "%F %T"), "te": _time(END, "%F %T"), "td": col("duration").round(3), "sa": "src",
        "da": "dst", "sp": "src_port", "dp": pl.when(IS_PORTED).then("dst_port").otherwise(col("src_port") * 256),
        "pr": NAME.str.to_uppercase(), "flg": _nfdump_flags(), "ipkt": "src_packets", "ibyt": "src_bytes",
    }  # fmt: skip
    return _csv(one_way(flows), columns)


def nfdump_json(flows: pl.DataFrame) -> bytes:
    columns = {
        "first": _time(col("start"), "%FT%T%.3f"), "last": _time(END, "%FT%T%.3f"), "in_packets": "src_packets",
        "in_bytes": "src_bytes", "proto": "protocol", "tcp_flags": _nfdump_flags(), "src_port": "src_port",
        "dst_port": "dst_port", "src4_addr": "src", "dst4_addr": "dst",
    }  # fmt: skip
    return one_way(flows).select(**columns).write_json().encode()


def argus(flows: pl.DataFrame) -> bytes:
    columns = {
        "StartTime": _epoch(col("start")), "Dur": col("duration").round(6), "Proto": NAME, "SrcAddr": "src",
        "Sport": "src_port", "DstAddr": "dst", "Dport": "dst_port", "State": lit("CON"), "SrcPkts": "src_packets",
        "DstPkts": "dst_packets", "SrcBytes": _frames("src"), "DstBytes": _frames("dst"),
    }  # fmt: skip
    return _csv(flows, columns)


def aws(flows: pl.DataFrame, with_flags: bool = False) -> bytes:
    columns = {
        "version": lit(2 + with_flags), "account-id": lit("111122223333"), "interface-id": lit("eni-0abc"),
        "srcaddr": "src", "dstaddr": "dst", "srcport": PORTS[0], "dstport": PORTS[1], "protocol": "protocol",
        "packets": "src_packets", "bytes": "src_bytes", "start": col("start") // SECOND, "end": END // SECOND,
        "action": pl.when("denied").then(lit("REJECT")).otherwise(lit("ACCEPT")), "log-status": lit("OK"),
    }  # fmt: skip
    is_syn_ack = col("is_reply") & (col("src_flags") & SYN > 0)
    flags = {"tcp-flags": col("src_flags") & (FIN | SYN | RST) | is_syn_ack.cast(pl.UInt8) * ACK}
    return _csv(one_way(flows), columns | (flags if with_flags else {}), " ")


def azure(flows: pl.DataFrame, is_vnet: bool = True) -> bytes:
    flows = flows if is_vnet else flows.filter(IS_PORTED)
    protocol = col("protocol") if is_vnet else NAME.str.head(1).str.to_uppercase()

    def tuples(rows: pl.DataFrame, time: pl.Expr, state: str) -> pl.DataFrame:
        marks = [state, "NX"] if is_vnet else ["D", "B"] if state == "D" else ["A", state]
        counts = [col(name) if state == "E" else lit("0" if is_vnet else "") for name in COUNTS]
        fields = [
            time // (SECOND // 1000 if is_vnet else SECOND),
            "src",
            "dst",
            *PORTS,
            protocol,
            pl.when(IS_OUTBOUND).then(lit("O")).otherwise(lit("I")),
            *map(lit, marks),
            *counts,
        ]
        return rows.select(time=time, text=pl.concat_str(fields, separator=","))

    allowed = flows.filter(~IS_DENIED)
    parts = [
        tuples(flows.filter(IS_DENIED), col("start"), "D"),
        tuples(allowed, col("start"), "B"),
        tuples(allowed, END, "E"),
    ]
    groups = [{"flowTuples": pl.concat(parts).sort("time", maintain_order=True)["text"].to_list()}]
    record = (
        {"flowRecords": {"flows": [{"flowGroups": groups}]}}
        if is_vnet
        else {"properties": {"flows": [{"flows": groups}]}}
    )
    return json.dumps({"records": [record]}).encode()


def google(flows: pl.DataFrame) -> bytes:
    connection = pl.struct(src_ip="src", src_port=PORTS[0], dest_ip="dst", dest_port=PORTS[1], protocol="protocol")
    payload = pl.struct(
        connection=connection, bytes_sent=col("src_payload").cast(pl.String),
        packets_sent=col("src_packets").cast(pl.String),
        start_time=_time(col("start"), "%FT%T%.9fZ"), end_time=_time(END, "%FT%T%.9fZ"), reporter=lit("SRC"),
    )  # fmt: skip
    return _json_lines(one_way(flows), {"jsonPayload": payload})


def _action(allowed: str, denied: str) -> pl.Expr:
    return pl.when(IS_DENIED).then(lit(denied)).otherwise(lit(allowed))


def splunk(flows: pl.DataFrame, with_packets: bool = True) -> bytes:
    columns = {
        "_time": _time(col("start"), "%FT%T%.3f+0000"), "src_ip": "src", "src_port": PORTS[0], "dest_ip": "dst",
        "dest_port": PORTS[1], "transport": NAME, "action": _action("allowed", "blocked"), "bytes_out": "src_bytes",
        "bytes_in": "dst_bytes", "duration": col("duration").floor(),
    }  # fmt: skip
    return _csv(flows, columns | ({"packets_out": "src_packets", "packets_in": "dst_packets"} if with_packets else {}))


def elastic(flows: pl.DataFrame) -> bytes:
    ends = {
        name: pl.struct(ip=side, port=port, packets=f"{side}_packets", bytes=f"{side}_bytes")
        for name, side, port in zip(("source", "destination"), ("src", "dst"), PORTS, strict=True)
    }
    event = pl.struct(action=_action("allow", "deny"), duration=END - col("start"))
    return _json_lines(
        flows,
        {"@timestamp": _time(col("start"), "%FT%T%.3fZ"), **ends, "network": pl.struct(transport=NAME), "event": event},
    )


def ipfix(flows: pl.DataFrame) -> bytes:
    columns = {
        "flowStartMilliseconds": col("start") // 10**6, "flowEndMilliseconds": END // 10**6, "sourceIPv4Address": "src",
        "destinationIPv4Address": "dst", "sourceTransportPort": PORTS[0], "destinationTransportPort": PORTS[1],
        "protocolIdentifier": "protocol", "tcpControlBits": "src_flags", "packetDeltaCount": "src_packets",
        "octetDeltaCount": "src_bytes", "icmpTypeIPv4": pl.when(~IS_PORTED).then("src_port"),
    }  # fmt: skip
    return _csv(one_way(flows), columns)


def netflow_data_set(flows: pl.DataFrame) -> bytes:
    columns = {
        "FLOW_START_MILLISECONDS": col("start") // 10**6, "FLOW_END_MILLISECONDS": END // 10**6, "IPV4_SRC_ADDR": "src",
        "L4_SRC_PORT": PORTS[0], "IPV4_DST_ADDR": "dst", "L4_DST_PORT": PORTS[1], "PROTOCOL": "protocol",
        "IN_BYTES": "src_bytes", "IN_PKTS": "src_packets", "OUT_BYTES": "dst_bytes", "OUT_PKTS": "dst_packets",
        "CLIENT_TCP_FLAGS": "src_flags", "SERVER_TCP_FLAGS": "dst_flags", "Label": lit(0), "Attack": lit("Benign"),
    }  # fmt: skip
    return _csv(flows, columns)


def palo_alto(flows: pl.DataFrame) -> bytes:
    columns = {
        "Receive Time": _time(END, "%Y/%m/%d %T"), "Serial #": lit("0123"), "Source address": "src",
        "Destination address": "dst", "Session ID": "flow", "Source Port": PORTS[0], "Destination Port": PORTS[1],
        "Flags": lit("0x400019"), "IP Protocol": NAME, "Action": _action("allow", "drop"), "Bytes Sent": _frames("src"),
        "Bytes Received": _frames("dst"), "Start Time": _time(col("start"), "%Y/%m/%d %T"),
        "Elapsed Time (sec)": col("duration").cast(pl.Int64), "Packets Sent": "src_packets",
        "Packets Received": "dst_packets",
    }  # fmt: skip
    return _csv(flows, columns)


def palo_alto_syslog(flows: pl.DataFrame) -> bytes:
    ended, began = (_time(time, "%Y/%m/%d %T") for time in (END, col("start")))
    line = pl.format(
        "<14>fw 1,{},0123,TRAFFIC,end,1,{},{},{},0.0.0.0,0.0.0.0,out,,,ssl,vsys1,trust,untrust,ethernet1/2,ethernet1/1,"
        "all,{},{},1,{},{},0,0,0x400019,{},{},{},{},{},{},{},{},any,0,{},0x0,10.0.0.0-10.255.255.255,Japan,0,{},{}",
        ended, ended, "src", "dst", ended, "flow", *PORTS, NAME, _action("allow", "drop"),
        _frames("src") + _frames("dst"), _frames("src"), _frames("dst"), col("src_packets") + col("dst_packets"), began,
        col("duration").cast(pl.Int64), "flow", "src_packets", "dst_packets",
    )  # fmt: skip
    return _lines(flows, line)


def fortinet(flows: pl.DataFrame) -> bytes:
    fields = {
        "date": _time(END, "%F"), "time": _time(END, "%T"), "eventtime": END, "logid": lit('"0000000013"'),
        "srcip": col("src"), "srcport": PORTS[0], "dstip": col("dst"), "dstport": PORTS[1], "sessionid": col("flow"),
        "proto": col("protocol"), "action": _action('"close"', '"deny"'), "duration": col("duration").cast(pl.Int64),
        "sentbyte": col("src_bytes"), "rcvdbyte": col("dst_bytes"), "sentpkt": col("src_packets"),
        "rcvdpkt": col("dst_packets"),
    }  # fmt: skip
    return _lines(
        flows, pl.concat_str((f"{key}=" + value.cast(pl.String) for key, value in fields.items()), separator=",")
    )


def _two_packets(flows: pl.DataFrame) -> pl.DataFrame:
    """Enough of a packet list to time."""
    return one_way(flows).with_row_index("number", 1).with_columns(seconds=(col("start") - col("start").min()) / SECOND)


def wireshark(flows: pl.DataFrame) -> bytes:
    columns = {
        "No.": "number", "Time": col("seconds").round(6), "Source": "src", "Destination": "dst",
        "Protocol": NAME.str.to_uppercase(), "Length": lit(66),
        "Info": pl.format("{} → {} [PSH, ACK] Seq=1 Ack=1 Win=502 Len=12", "src_port", "dst_port"),
    }  # fmt: skip
    return _two_packets(flows).select(**columns).write_csv(quote_style="always").encode()


def tshark(flows: pl.DataFrame) -> bytes:
    columns = {
        "frame.time_epoch": _epoch(col("start")), "ip.src": "src", "ip.dst": "dst", "ip.proto": "protocol",
        "ip.len": lit(52), "tcp.srcport": "src_port", "tcp.dstport": "dst_port",
        "tcp.flags": "0x00" + _hex("src_flags"),
    }  # fmt: skip
    return _csv(_two_packets(flows), columns, "\t")


WRITERS: dict[str, Callable[[pl.DataFrame], bytes]] = {
    "Zeek conn.log": lambda flows: _zeek_log("conn", flows, _conn_columns()),
    "Zeek JSON": lambda flows: _json_lines(flows, _conn_columns()),
    "Suricata flow JSON": suricata,
    "Suricata netflow JSON": suricata_netflow,
    "AWS default": aws,
    "AWS with TCP flags": lambda flows: aws(flows, with_flags=True),
    "Azure VNet JSON": azure,
    "Azure NSG JSON": lambda flows: azure(flows, is_vnet=False),
    "Google Cloud JSON": google,
    "Splunk CIM": splunk,
    "Splunk CIM without packets": lambda flows: splunk(flows, with_packets=False),
    "Elastic ECS JSON": elastic,
    "IPFIX": ipfix,
    "NetFlow data set": netflow_data_set,
    "Palo Alto": palo_alto,
    "Palo Alto syslog": palo_alto_syslog,
    "Fortinet": fortinet,
}
STAND_INS = {"Argus": argus, "nfdump": nfdump, "nfdump JSON": nfdump_json, "Wireshark": wireshark, "tshark": tshark}
"""For timing, where the real exporter would need a huge capture."""
