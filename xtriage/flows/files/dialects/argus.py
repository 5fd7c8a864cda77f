"""Argus's own records, and UNSW-NB15, which was made from them."""

from __future__ import annotations

from dataclasses import replace

import polars as pl
from polars import col

from xtriage.capture.packet import SYN, TCP
from xtriage.flows.features import unsw
from xtriage.flows.files.dialect import (
    NOT_IP,
    SKIP,
    UNREADABLE,
    Dialect,
    Rule,
    copied,
    flag_bits,
    if_tcp,
    is_group_mac,
    matches,
    per_value,
    port_rules,
    protocol_number,
    sensor_rule,
    spellings_of,
    stated_protocol,
    without_link_header,
)
from xtriage.flows.joining import CLOSES, INTERVAL, RECORD

_RAW_HEADER = (
    "srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload spkts dpkts swin "
    "dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit stime ltime sintpkt dintpkt tcprtt synack "
    "ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm "
    "ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat label"
)
"""The columns of the four raw files, which have no header."""

RA_FIELDS = "stime dur proto saddr sport daddr dport state spkts dpkts sbytes dbytes"
BARE_FRAME, SYN_OPTIONS, MOST_EMPTY_FRAMES = 66, 12, 8
UNSW_SIZES = copied(duration="dur", src_packets="spkts", dst_packets="dpkts", src_bytes="sbytes", dst_bytes="dbytes")
PROTOCOL = protocol_number(col("proto"))
STATE = col("state").str.to_uppercase()


def _word(name: str) -> pl.Expr:
    """A model would take any other spelling for a category that it has not seen."""
    return col(name).str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")


def _unsw_rules() -> list[Rule]:
    icmp_type = STATE.replace_strict({name: kind for kind, name in unsw.ICMP_STATES.items()}, default=None)
    icmp_type = pl.when(STATE.str.starts_with("UR")).then(3).otherwise(icmp_type)
    category = col("attack_cat").replace("Backdoors", "Backdoor")
    return [
        *copied(start="stime", src="srcip", dst="dstip"),
        *UNSW_SIZES,
        ("protocol", protocol_number(_word("proto"))),
        *port_rules(PROTOCOL, col("sport"), col("dsport"), icmp_type, pl.lit(0)),
        ("label", pl.coalesce(category, "label")),
        ("label", category),
        ("label", col("label")),
        ("state", STATE),
        *((name, _word(name)) for name in ("proto", "service")),
        # The raw files leave these empty where the split has 0.
        *((name, col(name).fill_null(0)) for name in ("ct_flw_http_mthd", "is_ftp_login", "ct_ftp_cmd")),
        *copied(feature.name for feature in unsw.FEATURES),
    ]


@per_value
def _flags(state: pl.Expr) -> pl.Expr:
    """The source's, and above them the destination's. `ra -Z b` spells them out; of the plain states only REQ does."""
    state = state.str.to_uppercase()
    own, other = (flag_bits(state.str.extract(r"^(\w*)_(\w*)$", side)).cast(pl.Int64) for side in (1, 2))
    return pl.when(state == "REQ").then(SYN).otherwise(own + 256 * other)


def _from_totals() -> list[Rule]:
    """`ra`'s default fields count both sides together. That still shows what was unanswered, or carried no data."""
    protocol, packets, size = col("_protocol"), col("TotPkts"), col("TotBytes")
    is_arrow = (protocol != TCP) & col("Dir").eq_missing("->")  # for TCP, the arrow says who connected
    is_unanswered = (packets == 1) | STATE.is_in(["REQ", "INT"]) | is_arrow
    is_empty = (protocol == TCP) & (packets <= MOST_EMPTY_FRAMES) & (size <= packets * BARE_FRAME + 2 * SYN_OPTIONS)
    sent = pl.when(is_unanswered).then(packets).when(packets == 2).then(1)
    sides = {"src": (pl.when(is_unanswered).then(size), packets), "dst": (pl.when(is_unanswered).then(0), pl.lit(0))}
    return [
        ("src_packets", sent),
        ("dst_packets", packets - sent),
        *without_link_header(protocol, sides),
        *((f"{side}_payload", pl.when(is_empty).then(0)) for side in sides),
    ]


def _argus_rules() -> list[Rule]:
    port, packets, size, sent_bytes = col("Sport"), col("TotPkts"), col("TotBytes"), col("SrcBytes")
    # CTU-13 has no packet count for each side; it follows only where one side is silent, or each sent one.
    implied = pl.when(sent_bytes == size).then(packets).when(sent_bytes == 0).then(0).when(packets == 2).then(1)
    # Its own records, and frames that are not IP, have a short name or an EtherType.
    is_short = matches(col("proto"), "^[a-z/]{2,9}$")
    protocol = col("_protocol")
    is_other = (protocol == UNREADABLE) & is_short | (protocol > 255)
    rules = [
        *copied(start="StartTime", duration="Dur", src="SrcAddr", dst="DstAddr", label="Label"),
        *copied(end="LastTime"),
        (SKIP, pl.when(is_other).then(pl.lit(NOT_IP))),
        (RECORD, pl.lit(INTERVAL)),
        ("protocol", protocol),
        (CLOSES, matches(col("state"), "(?i)^(FIN|RST|CLO)$")),
        sensor_rule(col("SrcId").replace("0.0.0.0", None), col("sVid")),
        ("to_group", is_group_mac(col("DstMac"))),
        *port_rules(protocol, port, col("Dport"), port % 256, port // 256),
        *copied(dst_packets="DstPkts", src_payload="SAppBytes", dst_payload="DAppBytes"),
    ]
    # Its bytes are known all the same. For their link headers, the packets are shared as evenly as the sizes allow.
    even = pl.min_horizontal(pl.max_horizontal(packets // 2, packets - (size - sent_bytes) // 54), sent_bytes // 54)
    for sent, shared, total, received_bytes in (
        (col("SrcPkts"), col("SrcPkts"), col("SrcPkts") + col("DstPkts"), col("DstBytes")),
        (col("SrcPkts"), col("SrcPkts"), packets, size - sent_bytes),
        (implied, pl.coalesce(implied, even), packets, size - sent_bytes),
    ):
        rules += [("src_packets", sent), ("dst_packets", total - sent)]
        rules += without_link_header(protocol, {"src": (sent_bytes, shared), "dst": (received_bytes, total - shared)})
    flags = col("_flags")
    return [*rules, ("src_flags", if_tcp(protocol, flags % 256)), ("dst_flags", if_tcp(protocol, flags // 256))]


UNSW = Dialect(
    "unsw-nb15",
    ("dur", "spkts", "dpkts", "sbytes", "dbytes"),
    _unsw_rules(),
    text=("srcip", "dstip", "stime", "proto", "service", "state", "attack_cat", "label"),
    spellings=spellings_of(unsw.FEATURES),
    unused=("id", "ltime"),
    headless=(r"(?i)[\d.]{7,15} \S* [\d.]{7,15} \S* [a-z3]\S* [a-z]{2,3} ", _RAW_HEADER.split()),
    is_data_set=True,
)
ARGUS = Dialect(
    "argus",
    ("StartTime", "Proto", "SrcAddr", "DstAddr", "SrcBytes|SAppBytes"),
    _argus_rules(),
    text=("StartTime", "SrcAddr", "DstAddr", "proto", "state", "Label", "LastTime", "SrcId", "sVid", "DstMac", "Dir"),
    unused=("Dir", "Flgs", "SrcMac"),
    command=f"ra -r flows.argus -n -u -c , -Z b -s {RA_FIELDS}",
    optional=("SrcId", "sVid", "Dir"),
    steps={"_protocol": stated_protocol(col("proto")), "_flags": _flags(col("state"))},
    is_relative=True,
)
ARGUS_TOTALS = replace(
    ARGUS,
    signature=ARGUS.signature[:-1],
    rules=[*ARGUS.rules, *_from_totals()],
    notice=f"this Argus log does not say how much each side sent, so less is found in it{ARGUS.advice}",
)
