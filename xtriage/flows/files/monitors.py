"""The logs of Zeek and Suricata. Their other records are no flows, but may give a flow its name."""

from __future__ import annotations

import polars as pl
from polars import col

from xtriage.capture.packet import ACK, FIN, PSH, RST, SYN
from xtriage.flows.files.dialect import (
    LINK,
    SKIP,
    Dialect,
    Rule,
    copied,
    flag_bits,
    if_tcp,
    is_ipv6,
    port_rules,
    protocol_number,
    without_link_header,
)

HISTORY_FLAGS = {"S": SYN, "H": SYN | ACK, "A": ACK, "D": PSH | ACK, "F": FIN, "R": RST, "I": FIN | RST}
# What each state implies of the history, for logs that leave that out.
STATE_HISTORIES = {
    "S0": "S", "S1": "ShA", "SF": "ShAFf", "REJ": "Sr", "S2": "ShAF", "S3": "ShAf", "RSTO": "ShAR", "RSTR": "ShAr",
    "RSTOS0": "SR", "RSTRH": "hr", "SH": "SF", "SHR": "hf",
}  # fmt: skip


def _set(name: str) -> pl.Expr:
    return pl.when(~col(name).is_in(["-", "(empty)"])).then(name)


def _host_name(*candidates: pl.Expr) -> pl.Expr:
    return pl.coalesce(candidates).str.to_lowercase().str.replace(r"(\.|:\d+)$", "")


def _zeek_flags(protocol: pl.Expr, history: pl.Expr) -> list[Rule]:
    responder = {letter.lower(): bits for letter, bits in HISTORY_FLAGS.items()}
    refusal = history.str.contains("^S+r").cast(pl.UInt8) * ACK
    return [
        ("src_flags", if_tcp(protocol, flag_bits(history, HISTORY_FLAGS))),
        ("dst_flags", if_tcp(protocol, flag_bits(history, responder) | refusal)),
    ]


def _zeek_rules() -> list[Rule]:
    ipv6 = is_ipv6(col("id.orig_h"))
    named = protocol_number(col("proto"))
    protocol = pl.when((named == 1) & ipv6).then(58).otherwise(named)
    from_state = col("conn_state").replace_strict(STATE_HISTORIES, default=None)
    rules = [
        *copied(start="ts", src="id.orig_h", dst="id.resp_h", src_port="id.orig_p", dst_port="id.resp_p"),
        *copied(src_packets="orig_pkts", dst_packets="resp_pkts", src_bytes="orig_ip_bytes", dst_bytes="resp_ip_bytes"),
        ("duration", col("duration").fill_null(0)),
        ("protocol", pl.when(col("ip_proto") < 256).then("ip_proto").otherwise(protocol)),
        ("protocol", protocol),
        *_zeek_flags(protocol, pl.coalesce(_set("history"), from_state)),
        *_zeek_flags(protocol, from_state),
        ("label", _set("label")),
        ("community_id", _set("community_id")),
        (LINK, col("uid")),
    ]
    for side, end in (("src", "orig"), ("dst", "resp")):
        # Zeek leaves the payload unset for a lone packet, and for TCP takes it from sequence numbers, which can jump.
        stated, size, packets = col(f"{end}_bytes"), col(f"{end}_ip_bytes"), col(f"{end}_pkts")
        datagrams = (size - packets * pl.when(ipv6).then(48).otherwise(28)).clip(0)
        unstated = pl.when(protocol == 6).then(0).otherwise(datagrams)
        rules += [
            (f"{side}_payload", pl.min_horizontal(pl.coalesce(stated, unstated), size)),
            (f"{side}_payload", stated),
        ]
    return rules


def _suricata_rules() -> list[Rule]:
    protocol, kind = protocol_number(col("proto")), col("event_type")
    ends = {"src": ("toserver", "ts"), "dst": ("toclient", "tc")}
    sizes = {side: (col(f"flow.bytes_{end}"), col(f"flow.pkts_{end}")) for side, (end, _) in ends.items()}
    question = col("dns.queries").str.extract(r'"rrname": ?"([^"]*)"')
    return [
        (SKIP, pl.when(kind != "flow").then(pl.format("Suricata {} record", kind.str.head(20)))),
        *copied(["community_id"], start="flow.start", end="flow.end", src="src_ip", dst="dest_ip"),
        ("protocol", protocol),
        *port_rules(protocol, col("src_port"), col("dest_port"), col("icmp_type"), col("icmp_code")),
        *((f"{side}_packets", packets) for side, (_, packets) in sizes.items()),
        *without_link_header(protocol, sizes),
        *(
            (f"{side}_flags", if_tcp(protocol, col(f"tcp.tcp_flags_{end}").str.to_integer(base=16, strict=False)))
            for side, (_, end) in ends.items()
        ),
        ("name", _host_name(col("tls.sni"), col("quic.sni"), col("http.hostname"), col("dns.rrname"), question)),
        (LINK, col("flow_id")),
    ]


ZEEK = Dialect(
    "zeek",
    ("ts", "id.orig_h", "id.resp_h", "proto", "conn_state"),
    _zeek_rules(),
    text=("ts", "uid", "id.orig_h", "id.resp_h", "proto", "conn_state", "history", "label", "community_id"),
    unused=("tunnel_parents", "detailedlabel", "orig_l2_addr", "resp_l2_addr"),
)
ZEEK_OTHER = Dialect(
    "zeek",
    (),
    [
        (SKIP, pl.lit("Zeek record that is not a connection")),
        *(("name", _host_name(_set(name))) for name in ("server_name", "query", "host")),
        (LINK, col("uid")),
    ],
    text=("uid", "server_name", "query", "host"),
)
SURICATA = Dialect(
    "suricata",
    ("timestamp", "event_type"),
    _suricata_rules(),
    text=(
        "event_type", "flow_id", "community_id", "flow.start", "flow.end", "src_ip", "dest_ip", "proto", "tls.sni",
        "quic.sni", "http.hostname", "dns.rrname", "dns.queries", "tcp.tcp_flags_ts", "tcp.tcp_flags_tc",
    ),
)  # fmt: skip
