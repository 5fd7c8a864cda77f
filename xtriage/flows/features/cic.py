"""CICFlowMeter's features, under the names of its version 4. Times are microseconds, and lengths are payload bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import polars as pl
from polars import col

from xtriage.flows.features.feature import Feature
from xtriage.flows.features.formulas import deviation, ratio

FLAGS = ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "CWR", "ECE")
SIDES = (("Fwd", "src", "sent"), ("Bwd", "dst", "received"))
MOMENTS = {"Mean": "mean", "Std": "spread of", "Max": "longest", "Min": "shortest"}

OLDER_NAMES = {
    "Dst Port": ("Destination Port",),
    "Total Fwd Packet": ("Total Fwd Packets", "Tot Fwd Pkts"),
    "Total Bwd packets": ("Total Backward Packets", "Tot Bwd Pkts"),
    "Flow Bytes/s": ("Flow Byts/s",),
    "Flow Packets/s": ("Flow Pkts/s",),
    "Packet Length Min": ("Min Packet Length", "Pkt Len Min"),
    "Packet Length Max": ("Max Packet Length", "Pkt Len Max"),
    "Packet Length Mean": ("Pkt Len Mean",),
    "Packet Length Std": ("Pkt Len Std",),
    "Packet Length Variance": ("Pkt Len Var",),
    "Average Packet Size": ("Pkt Size Avg", "Avg Packet Size"),
    "FWD Init Win Bytes": ("Init_Win_bytes_forward", "Init Fwd Win Byts", "Init Fwd Win Bytes"),
    "Bwd Last Win Bytes": ("Init_Win_bytes_backward", "Init Bwd Win Byts", "Init Bwd Win Bytes"),
    "Fwd Act Data Pkts": ("act_data_pkt_fwd", "Fwd Act Data Packets"),
    "Fwd Seg Size Min": ("min_seg_size_forward",),
}
for _way in ("Fwd", "Bwd"):
    OLDER_NAMES |= {
        f"Total Length of {_way} Packet": (
            f"Total Length of {_way} Packets",
            f"TotLen {_way} Pkts",
            f"{_way} Packets Length Total",
        ),
        **{f"{_way} Packet Length {moment}": (f"{_way} Pkt Len {moment}",) for moment in MOMENTS},
        f"{_way} IAT Total": (f"{_way} IAT Tot",),
        f"{_way} Header Length": (f"{_way} Header Len",),
        f"{_way} Packets/s": (f"{_way} Pkts/s",),
        f"{_way} Segment Size Avg": (f"Avg {_way} Segment Size", f"{_way} Seg Size Avg"),
        f"{_way} Bytes/Bulk Avg": (f"{_way} Avg Bytes/Bulk", f"{_way} Byts/b Avg"),
        f"{_way} Packet/Bulk Avg": (f"{_way} Avg Packets/Bulk", f"{_way} Pkts/b Avg"),
        f"{_way} Bulk Rate Avg": (f"{_way} Avg Bulk Rate", f"{_way} Blk Rate Avg"),
        f"Subflow {_way} Packets": (f"Subflow {_way} Pkts",),
        f"Subflow {_way} Bytes": (f"Subflow {_way} Byts",),
    }

_PACKETS = col("src_packets") + col("dst_packets")
_PAYLOAD = col("src_payload") + col("dst_payload")
_SECONDS = col("duration")
_MICROSECONDS = (_SECONDS * 1e6).round().cast(pl.Int64)


def _feature(name: str, unit: str, title: str, sentence: str, group: str, recipe: pl.Expr | None) -> Feature:
    return Feature(name, unit, title, sentence, group, OLDER_NAMES.get(name, ()), recipe)


def _timings(name: str, what: str, group: str, stem: str, count: pl.Expr, total: pl.Expr) -> Iterator[Feature]:
    recipes = {
        "Mean": ratio(total, count),
        "Std": deviation(count, total, col(f"{stem}_squares")),
        "Max": col(f"{stem}_max"),
        "Min": col(f"{stem}_min"),
    }
    for moment, word in MOMENTS.items():
        yield _feature(f"{name} {moment}", "us", f"{word} {what}", f"{word} {what} is {{}}", group, recipes[moment])


def _both_ways(declare: Callable[[str, str, str], Iterator[Feature]]) -> Iterator[Feature]:
    for side in SIDES:
        yield from declare(*side)


def _lengths(way: str, side: str, verb: str) -> Iterator[Feature]:
    packets, payload, group = col(f"{side}_packets"), col(f"{side}_payload"), f"payload {verb}"
    for moment, word, recipe in (
        ("Max", "largest", col(f"{side}_length_max")),
        ("Min", "smallest", col(f"{side}_length_min")),
        ("Mean", "mean", ratio(payload, packets)),
        ("Std", "spread of", deviation(packets, payload, col(f"{side}_length_squares"))),
    ):
        title = f"{word} payload {verb}"
        yield _feature(f"{way} Packet Length {moment}", "bytes", title, f"{title} is {{}}", group, recipe)


def _gaps(way: str, side: str, verb: str) -> Iterator[Feature]:
    total, group = col(f"{side}_gap_total"), f"gaps {verb}"
    yield _feature(f"{way} IAT Total", "us", f"span of packets {verb}", f"packets were {verb} over {{}}", group, total)
    count = (col(f"{side}_packets") - 1).clip(0)
    yield from _timings(f"{way} IAT", f"gap between packets {verb}", group, f"{side}_gap", count, total)


def _bulk(way: str, side: str, verb: str) -> Iterator[Feature]:
    bulks, size = col(f"{side}_bulks"), col(f"{side}_bulk_bytes")
    for name, unit, title, sentence, recipe in (
        ("Bytes/Bulk", "bytes", "burst size", "{} a burst", ratio(size, bulks)),
        ("Packet/Bulk", "count", "burst packets", "{} packets a burst", ratio(col(f"{side}_bulk_packets"), bulks)),
        ("Bulk Rate", "B/s", "burst rate", "bursts at {}", ratio(size * 1e6, col(f"{side}_bulk_time"))),
    ):
        yield _feature(f"{way} {name} Avg", unit, f"{title} {verb}", f"{verb} {sentence}", f"bursts {verb}", recipe)


def _subflows(way: str, side: str, verb: str) -> Iterator[Feature]:
    for name, unit, what, amount in (("Packets", "count", "packets", "packets"), ("Bytes", "bytes", "data", "payload")):
        title, recipe = f"{what} {verb} per subflow", col(f"{side}_{amount}") / (col("pauses") + 1)
        yield _feature(f"Subflow {way} {name}", unit, title, f"{title}: {{}}", f"volume {verb}", recipe)


def _flag_count(flag: str) -> Feature:
    both = col(f"src_{flag.lower()}_count") + col(f"dst_{flag.lower()}_count")
    return _feature(f"{flag} Flag Count", "count", f"{flag} packets", f"{{}} packets carry {flag}", "flags", both)


def _first_flag(flag: str) -> Feature:
    bit = {"ECE": 6, "CWR": 7}.get(flag, FLAGS.index(flag))
    sentence = f"the first packet carries {flag}|the first packet has no {flag}"
    recipe = col("first_flags") // (1 << bit) % 2
    return _feature(f"First Packet {flag}", "flag", f"{flag} on the first packet", sentence, "first flags", recipe)


_LENGTH_SPREAD = deviation(_PACKETS, _PAYLOAD, col("src_length_squares") + col("dst_length_squares"))
_SMALLEST = pl.min_horizontal(pl.when(col(f"{side}_packets") > 0).then(f"{side}_length_min") for _, side, _ in SIDES)

# fmt: off
WRITTEN: list[Feature] = [
    _feature("Dst Port", "category", "destination port", "goes to port {}", "service",
             col("dst_port")),
    _feature("Protocol", "category", "IP protocol", "uses IP protocol {}", "service", col("protocol")),
    _feature("Flow Duration", "us", "duration", "lasts {}", "duration", _MICROSECONDS),
    _feature("Total Fwd Packet", "count", "packets sent", "{} packets sent", "volume sent", col("src_packets")),
    _feature("Total Bwd packets", "count", "packets received", "{} packets received", "volume received",
             col("dst_packets")),
    *(_feature(f"Total Length of {way} Packet", "bytes", f"payload {verb}", f"{{}} of payload {verb}",
               f"volume {verb}", col(f"{side}_payload")) for way, side, verb in SIDES),
    *_both_ways(_lengths),
    _feature("Flow Bytes/s", "B/s", "payload rate", "carries {}", "rate",
             pl.when(_SECONDS > 0).then(_PAYLOAD / _SECONDS)),
    _feature("Flow Packets/s", "packets/s", "packet rate", "runs at {}", "rate",
             pl.when(_SECONDS > 0).then(_PACKETS / _SECONDS)),
    *_timings("Flow IAT", "gap between packets", "gaps", "gap", _PACKETS - 1, col("gap_total")),
    *_both_ways(_gaps),
    *(_feature(f"{way} {flag} Flags", "count", f"{flag} packets {verb}", f"{{}} packets {verb} carry {flag}", "flags",
               col(f"{side}_{flag.lower()}_count")) for flag in ("PSH", "URG", "RST") for way, side, verb in SIDES),
    *(_feature(f"{way} Header Length", "bytes", f"transport headers {verb}", f"{{}} of transport headers {verb}",
               f"volume {verb}", col(f"{side}_header_bytes")) for way, side, verb in SIDES),
    *(_feature(f"{way} Packets/s", "packets/s", f"rate of packets {verb}", f"{{}} {verb}", "rate",
               ratio(col(f"{side}_packets"), _SECONDS)) for way, side, verb in SIDES),
    _feature("Packet Length Min", "bytes", "smallest payload", "the smallest payload is {}", "payload", _SMALLEST),
    _feature("Packet Length Max", "bytes", "largest payload", "the largest payload is {}", "payload",
             pl.max_horizontal("src_length_max", "dst_length_max")),
    _feature("Packet Length Mean", "bytes", "mean payload", "the mean payload is {}", "payload",
             ratio(_PAYLOAD, _PACKETS)),
    _feature("Packet Length Std", "bytes", "spread of payloads", "payloads vary by {}", "payload", _LENGTH_SPREAD),
    _feature("Packet Length Variance", "B²", "variance of payloads", "payloads have a variance of {}", "payload",
             _LENGTH_SPREAD * _LENGTH_SPREAD),
    *map(_flag_count, FLAGS),
    _feature("Down/Up Ratio", "", "packets received per packet sent", "{} packets received for each one sent",
             "volume received", ratio(col("dst_packets"), col("src_packets"))),
    _feature("Average Packet Size", "bytes", "payload per packet", "{} of payload a packet", "payload",
             ratio(_PAYLOAD, _PACKETS)),
    *(_feature(f"{way} Segment Size Avg", "bytes", f"payload per packet {verb}", f"{{}} of payload a packet {verb}",
               f"payload {verb}", ratio(col(f"{side}_payload"), col(f"{side}_packets"))) for way, side, verb in SIDES),
    *_both_ways(_bulk),
    *_both_ways(_subflows),
    _feature("FWD Init Win Bytes", "count", "sender's first TCP window", "the sender's first TCP window is {}",
             "window", col("src_first_window")),
    _feature("Bwd Init Win Bytes", "count", "responder's first TCP window", "the responder's first TCP window is {}",
             "window", col("dst_first_window")),
    _feature("Fwd Act Data Pkts", "count", "data packets sent after the first",
             "{} packets with data sent after the first packet", "volume sent", col("src_later_data_packets")),
    _feature("Fwd Seg Size Min", "bytes", "smallest transport header sent", "the smallest transport header sent is {}",
             "header", col("src_header_min")),
    *_timings("Active", "activity before a pause", "activity", "active", col("active_count"), col("active_total")),
    *_timings("Idle", "pause over 5 s", "pauses", "idle", col("idle_count"), col("idle_total")),
    _feature("Bwd Last Win Bytes", "count", "responder's last TCP window", "the responder's last TCP window is {}",
             "window", col("dst_last_window")),
]
"""The columns of `xtriage flows --features cic`, in order."""
# fmt: on

FEATURES = [*WRITTEN, *map(_first_flag, FLAGS)]
"""With what the flag columns of CICIDS2017 and CSE-CIC-IDS2018 really hold."""

_DIFFER_BY_VERSION = ("Flag", "Bulk", "Subflow", "Protocol", "Bwd Init Win")
PORTABLE = [feature.name for feature in WRITTEN if not any(word in feature.name for word in _DIFFER_BY_VERSION)]
"""The features that every Java CICFlowMeter data set and every capture gives, with one meaning."""
