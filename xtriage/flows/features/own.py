"""xtriage's own features. Those without a recipe are computed in `flows.context`.

A minute or an hour is a window centred on the flow's start. A service is one client's traffic to one port of one
server, and a listener is that port for all clients. A flow has failed if it is TCP and exchanged no data, or is of
another protocol and only one side sent.
"""

from __future__ import annotations

import polars as pl

from xtriage.flows.features import relationship
from xtriage.flows.features.feature import feature_group

col = pl.col
PACKETS = col("src_packets") + col("dst_packets")
DATA_PACKETS = col("src_data_packets") + col("dst_data_packets")


def _per(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return pl.when(whole > 0).then(part / whole).cast(pl.Float32)


SENT_SIZE, RECEIVED_SIZE = (_per(col(f"{side}_payload"), col(f"{side}_packets")) for side in ("src", "dst"))

# fmt: off
FEATURES = [
    *feature_group(
        "protocol",
        ("is_tcp", "flag", "TCP", "it is TCP|it is not TCP", col("protocol") == 6),
        ("is_icmp", "flag", "ICMP", "it is ICMP|it is not ICMP", col("protocol").is_in([1, 58])),
        ("is_ping", "flag", "ping", "it is a ping|it is not a ping",
         col("protocol").is_in([1, 58]) & col("src_port").is_in([0, 8, 128, 129])),
        ("is_tls", "flag", "TLS", "it speaks TLS|it does not speak TLS", _per(col("app") == 2, col("app").sign())),
        ("is_ssh", "flag", "SSH", "it speaks SSH|it does not speak SSH", _per(col("app") == 4, col("app").sign())),
        ("is_http", "flag", "HTTP", "it speaks HTTP|it does not speak HTTP", _per(col("app") == 3, col("app").sign())),
    ),
    *feature_group(
        "port",
        ("login_port", "flag", "login port", "the service takes logins|the port is not a login service's"),
        ("ssh_port", "flag", "SSH port", "the port is SSH's|the port is not SSH's"),
        ("web_port", "flag", "web port", "the port is a web server's|the port is no web server's"),
        ("dns_port", "flag", "DNS port", "the port is DNS's|the port is not DNS's"),
        ("odd_port", "flag", "unusual port", "the port is an unusual one|the port is a well-known one"),
        ("to_group", "flag", "broadcast", "sent to a broadcast or multicast address|sent to a single host"),
        ("to_self", "flag", "to itself", "the host is talking to itself|it is between two hosts"),
    ),
    *feature_group(
        "outcome",
        ("failed", "flag", "got nowhere", "it was refused, unanswered or empty|it carried data"),
        ("unasked", "flag", "unasked reply", "only a reply was seen|a request was seen"),
    ),
    *feature_group(
        "size",
        ("seconds", "s", "duration", "it lasted {}", col("duration").cast(pl.Float32)),
        ("packets_sent", "count", "packets sent", "{} packets sent", col("src_packets")),
        ("packets_received", "count", "packets received", "{} packets received", col("dst_packets")),
        ("data_sent", "bytes", "data sent", "it sent {}", col("src_payload")),
        ("data_received", "bytes", "data received", "it received {}", col("dst_payload")),
        ("sent_size", "bytes", "size sent", "{} of data a packet sent", SENT_SIZE),
        ("received_size", "bytes", "size received", "{} of data a packet received", RECEIVED_SIZE),
        ("packet_rate", "packets/s", "packet rate", "{} in this flow", _per(PACKETS, col("duration").clip(1))),
        ("exchanges", "count", "exchanges", "{} exchanges of data", (col("turns") + 1) // 2),
        ("size_variety", "share", "size variety", "{} of its packets differ in size from the last",
         _per(col("size_changes"), DATA_PACKETS)),
    ),
    *feature_group(
        "heartbeat",
        ("bursts", "count", "bursts", "{} bursts of data in this flow", col("beats")),
        ("burst_gap", "s", "burst gap", "a burst of data every {}",
         _per(col("duration"), col("beats").cast(pl.Int64) - 1)),
        ("burst_steadiness", "share", "burst timing", "its bursts are {} regular in time",
         _per(col("steadiness"), col("beats").cast(pl.Int64) - 2)),
        ("burst_like_sizes", "share", "like bursts", "{} of its bursts are of like size",
         _per(col("like_beats"), col("beats").cast(pl.Int64) - 1)),
    ),
    *feature_group(
        "repetition",
        ("service_flows_minute", "count", "repeats/min", "{} connections to this service in a minute"),
        ("service_flows_hour", "count", "repeats/h", "{} connections to this service in an hour"),
        ("service_visits", "count", "visits", "it came back {} times in a row"),
        ("service_failed_share", "share", "repeats failed", "{} of its connections to this service got nowhere"),
        ("service_sent_mean", "bytes", "mean sent", "its connections to this service send {} each"),
        ("service_received_mean", "bytes", "mean received", "its connections to this service receive {} each"),
        ("service_held_minute", "count", "held open", "{} near-idle connections held open within a minute"),
    ),
    *feature_group(
        "rhythm",
        ("service_gap", "s", "interval", "it connects every {}"),
        ("service_steadiness", "share", "regular timing", "its connections are {} regular in time"),
        ("service_like_sizes", "share", "like sizes", "{} of its connections are of like size"),
    ),
    *feature_group(
        "ports tried",
        ("pair_ports_minute", "count", "ports tried", "{} ports tried on this host in a minute"),
        ("pair_failed_ports_minute", "count", "ports probed/min",
         "{} ports probed in a minute, with no data exchanged"),
        ("pair_failed_ports_hour", "count", "ports probed/h", "{} ports probed in an hour, with no data exchanged"),
        ("pair_failed_service_ports", "count", "known ports probed",
         "{} well-known ports probed, with no data exchanged"),
        ("pair_failed_share", "share", "share failed", "{} of its connections to this host got nowhere"),
    ),
    *feature_group(
        "hosts tried",
        ("port_targets_minute", "count", "hosts tried", "{} hosts tried on this port in a minute"),
        ("port_failed_targets_hour", "count", "hosts failed", "{} hosts probed on this port in an hour, to no effect"),
        ("port_failed_target_share", "share", "share of hosts failed",
         "{} of the hosts tried on this port gave nothing"),
        ("subnet_targets_hour", "count", "subnet hosts", "{} hosts of one subnet tried on this port"),
        ("subnet_failed_targets_hour", "count", "subnet failed", "{} hosts of one subnet probed, to no effect"),
    ),
    *feature_group(
        "load",
        ("target_flows_second", "count", "target flows/s", "{} flows to the target in a second"),
        ("target_sources_second", "count", "sources/s", "{} sources reached the target in a second"),
        ("target_failed_sources_minute", "count", "sources failed",
         "{} sources sent the target empty or unanswered flows in a minute"),
        ("listener_flows_minute", "count", "port flows/min", "{} flows to the target's port in a minute"),
        ("listener_failed_share", "share", "port share failed", "{} of the flows to the target's port got nowhere"),
        ("listener_half_open_minute", "count", "half-open",
         "{} handshakes with the target's port left unfinished in a minute"),
        ("source_replies_second", "count", "unasked replies",
         "{} hosts sent it replies that it never asked for, in a second"),
    ),
    *feature_group(
        "rarity",
        ("listener_clients", "count", "service users", "hosts that use this service: {}"),
        ("source_odd_peers", "count", "odd-port peers",
         "peers on unusual ports in an hour: {} (file sharing has dozens)"),
        ("resolved", "flag", "named by DNS", "DNS gave the server's address|no DNS answer gave the server's address"),
        ("domain_clients", "count", "domain users", "hosts that ask for this domain: {}"),
    ),
    *feature_group(
        "names below a domain",
        ("domain_names_hour", "count", "subdomains", "{} different names asked below one domain in an hour"),
        ("domain_long_names_hour", "count", "long subdomains", "{} different long names asked below one domain"),
        ("domain_name_length", "characters", "name length", "the names below the domain average {}"),
        ("domain_data_types", "share", "data records", "{} of the DNS queries ask for TXT, NULL or like records"),
        ("domain_data_lookups", "count", "data queries", "{} DNS queries of TXT, NULL or like records in one domain"),
        ("domain_odd_names", "share", "encoded names", "{} of the names below the domain look encoded"),
    ),
    *feature_group(
        "DGA domains",
        ("domain_missing", "share", "no such name", "{} of the DNS queries in this domain find no such name"),
        ("domain_odd", "flag", "random domain", "the domain looks random|the domain does not look random"),
        ("client_missing_domains", "count", "missing domains", "{} domains asked for in an hour do not exist"),
        ("client_odd_domains", "count", "random domains", "{} random-looking domains asked for in an hour"),
    ),
    *feature_group(
        "web requests",
        ("web_requests_minute", "count", "requests/min", "{} web requests in a minute"),
        ("web_requests_hour", "count", "requests/h", "{} web requests in an hour"),
        ("web_paths", "count", "paths", "{} different paths requested"),
        ("web_targets", "count", "URLs", "{} different URLs requested"),
        ("web_injections", "count", "injections", "{} requests with quotes, markup or SQL in the URL"),
        ("web_injection_share", "share", "injection share", "{} of the requests have quotes, markup or SQL in the URL"),
        ("web_asset_share", "share", "page assets", "{} of the requests are for images, scripts or media"),
        ("web_submit_share", "share", "not GET", "{} of the requests are not GET"),
        ("web_errors", "count", "web errors", "{} error responses"),
        ("web_error_share", "share", "error share", "{} of the responses are errors"),
    ),
    *relationship.FEATURES,
    # Training draws its noise in this order, so a new feature goes last and leaves the other sub-models as they were.
    *feature_group(
        "repetition",
        ("service_burst_share", "share", "burst", "{} of the hour's connections to this service fall in one minute"),
        ("service_sizes_minute", "count", "request sizes",
         "its connections to this service send {} different amounts in a minute"),
        ("service_waits_hour", "count", "attempts/h",
         "{} connections to this service in an hour that could be refused logins, by their size and length"),
        ("service_long_queries", "count", "long queries", "{} long DNS queries to this server in an hour"),
    ),
    *feature_group(
        "rhythm",
        ("service_like_answers", "share", "like answers", "{} of its connections receive a like amount"),
    ),
    *feature_group(
        "size",
        ("unlike_login", "flag", "unlike a login",
         "it carried too little or too much for a login attempt|its size does not rule out a login attempt"),
        ("size_gap", "bytes", "size gap", "packets sent and received differ in size by {} (a ping's are equal)",
         (SENT_SIZE - RECEIVED_SIZE).abs()),
    ),
]
# fmt: on
