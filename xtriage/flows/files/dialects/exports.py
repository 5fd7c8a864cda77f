"""What firewalls, collectors and SIEMs export. They share one set of columns, which `--column` names too."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl
from polars import col

from xtriage.flows.files.dialect import (
    RE_DENIED,
    SKIP,
    SNAPSHOT,
    Dialect,
    Rule,
    copied,
    denial_rules,
    if_tcp,
    is_ipv6,
    is_set,
    matches,
    port_rules,
    sensor_rule,
    stated_protocol,
    tcp_flags,
    without_link_header,
)
from xtriage.flows.joining import INTERVAL, ONE_WAY, RECORD
from xtriage.flows.table import OTHER_RECORD

Headings = Mapping[str, str]
"""For each column, its headings with bars between them, best first."""

COMMON: Headings = {
    "start": "start_time|first_seen|timestamp|datetime|ts|stime", "end": "end_time|last_seen", "date": "", "time": "",
    "duration": "dur|elapsed", "duration_ms": "", "duration_ns": "",
    "src_ip": "source_ip|source_address|src_addr|src_address|client_ip|saddr|src|source", "src_ip6": "",
    "dst_ip": "dest_ip|destination_ip|destination_address|dst_addr|dest_addr|dst_address|server_ip|daddr|dst|dest"
    "|destination",
    "dst_ip6": "", "src_port": "source_port|client_port|sport|spt",
    "dst_port": "dest_port|destination_port|server_port|dport|dpt|port", "icmp_type": "", "icmp_code": "",
    "transport": "", "protocol": "proto|ip_protocol", "action": "act|disposition|decision",
    "src_packets": "packets_sent|sent_packets|src_pkts", "dst_packets": "packets_received|received_packets|dst_pkts",
    "src_bytes": "bytes_sent|sent_bytes", "dst_bytes": "bytes_received|received_bytes",
    "packets": "pkts", "bytes": "octets", "flags": "tcp_flags", "src_flags": "", "dst_flags": "",
    "name": "", "label": "", "sensor": "", "vlan": "vlan_id", "session": "",
}  # fmt: skip
CIM: Headings = {
    "start": "_time", "src_bytes": "bytes_out", "dst_bytes": "bytes_in", "src_packets": "packets_out",
    "dst_packets": "packets_in", "sensor": "dvc",
}  # fmt: skip
CIM_DATA_MODEL: Headings = {
    column: "|".join(f"All_Traffic.{field}" for field in fields.split("|"))
    for column, fields in {
        **CIM, "src_ip": "src_ip|src", "dst_ip": "dest_ip|dest", "src_port": "src_port", "dst_port": "dest_port",
        **{name: name for name in ("transport", "action", "duration", "bytes", "packets", "vlan")},
    }.items()
}  # fmt: skip
"""A search of the data model puts its name in front of each field."""
ECS: Headings = {
    "start": "event.start|@timestamp", "end": "event.end", "duration_ns": "event.duration", "src_ip": "source.ip",
    "dst_ip": "destination.ip", "src_port": "source.port", "dst_port": "destination.port",
    "protocol": "network.iana_number", "transport": "network.transport", "action": "event.action",
    "src_packets": "source.packets|client.packets", "dst_packets": "destination.packets|server.packets",
    "src_bytes": "source.bytes|client.bytes", "dst_bytes": "destination.bytes|server.bytes",
    "name": "destination.domain", "sensor": "observer.name", "vlan": "network.vlan.id", "session": "flow.id",
}  # fmt: skip
IPFIX: Headings = {
    "start": "flowStartMilliseconds|flowStartMicroseconds|flowStartNanoseconds|flowStartSeconds|FLOW_START_SEC"
    "|FIRST_SWITCHED",
    "end": "flowEndMilliseconds|flowEndMicroseconds|flowEndNanoseconds|flowEndSeconds|FLOW_END_SEC|LAST_SWITCHED",
    "duration_ms": "flowDurationMilliseconds", "src_ip": "sourceIPv4Address|IPV4_SRC_ADDR",
    "dst_ip": "destinationIPv4Address|IPV4_DST_ADDR", "src_ip6": "sourceIPv6Address|IPV6_SRC_ADDR",
    "dst_ip6": "destinationIPv6Address|IPV6_DST_ADDR", "src_port": "sourceTransportPort|L4_SRC_PORT",
    "dst_port": "destinationTransportPort|L4_DST_PORT", "protocol": "protocolIdentifier",
    "icmp_type": "icmpTypeCodeIPv4|icmpTypeIPv4|ICMP_IPV4_TYPE|icmpTypeCodeIPv6|icmpTypeIPv6",
    "icmp_code": "icmpCodeIPv4|ICMP_IPV4_CODE",
    "src_packets": "packetDeltaCount|packetTotalCount|initiatorPackets|IN_PKTS",
    "dst_packets": "reversePacketDeltaCount|reversePacketTotalCount|responderPackets|OUT_PKTS",
    "src_bytes": "octetDeltaCount|octetTotalCount|IN_BYTES",
    "dst_bytes": "reverseOctetDeltaCount|reverseOctetTotalCount|OUT_BYTES", "flags": "tcpControlBits",
    "src_flags": "CLIENT_TCP_FLAGS", "dst_flags": "SERVER_TCP_FLAGS|reverseTcpControlBits",
    "sensor": "exporterIPv4Address", "vlan": "SRC_VLAN",
}  # fmt: skip
PALO_ALTO: Headings = {
    "end": "Generate Time|Generated Time|time_generated|Receive Time", "duration": "Elapsed Time (sec)|Elapsed Time",
    "src_packets": "pkts_sent", "dst_packets": "pkts_received", "sensor": "Serial #|Serial Number",
    "session": "Session ID",
}  # fmt: skip
PALO_ALTO_SYSLOG = {
    2: "sensor", 3: "type", 6: "end", 7: "src_ip", 8: "dst_ip", 22: "session", 24: "src_port", 25: "dst_port",
    29: "protocol", 30: "action", 32: "src_bytes", 33: "dst_bytes", 35: "start", 36: "duration", 44: "src_packets",
    45: "dst_packets",
}  # fmt: skip
"""By position. Each version of PAN-OS adds its fields at the end."""
FORTINET: Headings = {
    "end": "eventtime", "src_packets": "sentpkt", "dst_packets": "rcvdpkt", "src_bytes": "sentbyte",
    "dst_bytes": "rcvdbyte", "sensor": "devid|devname", "session": "sessionid",
}  # fmt: skip

NEEDED = (
    "start|end|time", "src_ip|src_ip6", "dst_ip|dst_ip6", "dst_port", "protocol|transport",
    "src_bytes|bytes|action",
)  # fmt: skip
TEXT = (
    "start end date time src_ip dst_ip src_ip6 dst_ip6 protocol transport action flags src_flags dst_flags name label "
    "sensor vlan session tz Attack type event.type"
)


def _steps(*protocols: str) -> dict[str, pl.Expr]:
    named = pl.coalesce(stated_protocol(col(name)) for name in protocols)
    # In ECS the action is in each vendor's own words, and the type in agreed ones.
    is_denied = pl.when(col("event.type").str.contains("denied", literal=True)).then(True)
    return {
        "_protocol": pl.when((named == 1) & is_ipv6(col("src_ip"))).then(58).otherwise(named),
        "_denied": is_denied.otherwise(matches(col("action"), RE_DENIED)),
    }


PROTOCOL, DENIED = col("_protocol"), col("_denied")
CLOCK = pl.when(col("time").is_not_null()).then(pl.concat_str("date", "time", "tz", separator=" ", ignore_nulls=True))
HAS_REPLIES = ((col("dst_packets") > 0) | (col("dst_bytes") > 0)).any()
# A firewall logs sessions, whose plain `bytes` are of both directions. Without an action they are the sender's.
IS_SESSION = col("action").is_not_null().any()


def _rules() -> list[Rule]:
    sent = {
        what: pl.coalesce(f"src_{what}", pl.when(~IS_SESSION & ~HAS_REPLIES).then(what))
        for what in ("packets", "bytes")
    }
    received = {
        f"dst_{what}": pl.coalesce(
            f"dst_{what}", pl.when(col(what) >= col(f"src_{what}")).then(col(what) - col(f"src_{what}"))
        )
        for what in sent
    }
    # One field of flags, beside counts of both directions, has the flags of both.
    own_flags = pl.coalesce("src_flags", pl.when(~HAS_REPLIES | col("dst_flags").is_not_null()).then("flags"))
    is_one_way = ~IS_SESSION & pl.all_horizontal(count.is_null() for count in received.values()).all()
    # NetFlow and IPFIX give ICMP's type and code as one number.
    kind, is_packed = col("icmp_type"), col("icmp_type") > 255
    icmp = (
        pl.when(is_packed).then(kind // 256).otherwise(kind),
        pl.when(is_packed).then(kind % 256).otherwise("icmp_code"),
    )
    return [
        ("start", pl.coalesce("start", CLOCK)),
        *copied(["end", "label"]),
        ("duration", pl.coalesce("duration", col("duration_ms") / 1e3, col("duration_ns") / 1e9)),
        *((end, pl.coalesce(is_set(col(f"{end}_ip6")).replace("::", None), f"{end}_ip")) for end in ("src", "dst")),
        ("protocol", PROTOCOL),
        *port_rules(PROTOCOL, col("src_port"), col("dst_port"), *icmp),
        *((f"src_{what}", count) for what, count in sent.items()),
        *denial_rules(DENIED, received),
        ("src_flags", if_tcp(PROTOCOL, tcp_flags(own_flags))),
        ("dst_flags", if_tcp(PROTOCOL, tcp_flags(col("dst_flags")))),
        ("name", pl.when(col("name").str.contains(r"^\S+\.\S+$")).then("name").str.to_lowercase()),
        sensor_rule(col("sensor"), col("vlan").replace("0", None)),
        # Some ids are only a hash of the addresses and ports, so the start must agree too.
        (SNAPSHOT, pl.when(~col("session").is_in(["0", "-"])).then(col("session").hash() ^ col("start").hash(1))),
        (RECORD, pl.when(is_one_way).then(ONE_WAY)),
    ]


def _export(name: str, marks: tuple[str, ...], vendors: list[Headings], *own: Rule, **more: Any) -> Dialect:
    spellings = {
        column: [heading for vendor in (*vendors, COMMON) for heading in vendor.get(column, "").split("|") if heading]
        for column in COMMON
    }
    dialect = Dialect(
        name,
        (*marks, *NEEDED[more.get("is_data_set", 0) :]),
        [*own, *_RULES],
        TEXT.split(),
        spellings,
        optional=(*COMMON, "tz", "event.type"),
        keys=[vendors[0][column].split("|")[0] for column in vendors[0]] if name != "firewall" else (),
        steps=_steps("transport", "protocol"),  # Splunk's `protocol` is the network layer's
        is_export=True,
    )
    return replace(dialect, **more)


_RULES = _rules()
_FRAMES = {side: (col(f"{side}_bytes"), col(f"{side}_packets")) for side in ("src", "dst")}
_WHOLE = (RECORD, pl.lit(None, pl.Int32))
_PALO_ALTO_RULES = [
    *((name, pl.coalesce(size, name)) for name, size in without_link_header(PROTOCOL, _FRAMES)),
    *((f"{side}_flags", pl.lit(None, pl.UInt8)) for side in _FRAMES),  # its Flags are not TCP's
]
_ONLY_TRAFFIC = (SKIP, pl.when(~matches(col("type"), "(?i)^traffic$")).then(pl.lit(OTHER_RECORD)))
_RE_STAMP = r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d"
_RE_OTHER_LOGS = r"THREAT|SYSTEM|CONFIG|HIP-?MATCH|GLOBALPROTECT|USERID|IPTAG|AUTH\w*|DECRYPTION|CORRELATION|GTP|SCTP"

ANY_EXPORT = _export("firewall", (), [CIM, CIM_DATA_MODEL, ECS, IPFIX, PALO_ALTO, FORTINET])
ELASTIC = _export("elastic-ecs", ("network.transport|network.iana_number",), [ECS])
DIALECTS = [
    _export(
        "netflow-data-set", ("IPV4_SRC_ADDR", "Attack"), [IPFIX],
        ("label", pl.coalesce("Attack", "label")), _WHOLE, is_data_set=True,
    ),
    _export(
        "ipfix", ("sourceIPv4Address|sourceIPv6Address|IPV4_SRC_ADDR|IPV6_SRC_ADDR",), [IPFIX],
        (RECORD, pl.when(HAS_REPLIES).then(INTERVAL).otherwise(ONE_WAY)),
    ),
    _export(
        "palo-alto",
        ("IP Protocol|NAT Source IP|natsrc", "Source address|natsrc", "Start Time|" + PALO_ALTO["end"]),
        [PALO_ALTO], *_PALO_ALTO_RULES,
    ),
    _export(
        "palo-alto", (), [PALO_ALTO], _ONLY_TRAFFIC, *_PALO_ALTO_RULES, signature=(),
        headless=(
            rf"(?i)(.* )?{_RE_STAMP} \S* (TRAFFIC|{_RE_OTHER_LOGS})\b",
            [PALO_ALTO_SYSLOG.get(position, "") for position in range(max(PALO_ALTO_SYSLOG) + 1)],
        ),
        other_rows=f'^[^,"]*,{_RE_STAMP},[^,"]*,({_RE_OTHER_LOGS}),',
    ),
    # It writes a session's record when the session ends. Its `transport` is the port that NAT gave the source.
    _export(
        "fortinet", ("sentbyte|logid|policyid",), [FORTINET],
        *copied(["start"]), ("start", pl.lit(None, pl.String)), ("end", pl.coalesce("end", CLOCK)), _ONLY_TRAFFIC,
        steps=_steps("protocol"),
    ),
    _export(
        "splunk-cim", ("_time", "bytes_out|dest|dest_ip|" + CIM_DATA_MODEL["dst_ip"], "transport"),
        [CIM, CIM_DATA_MODEL],
    ),
    ANY_EXPORT,
]  # fmt: skip
