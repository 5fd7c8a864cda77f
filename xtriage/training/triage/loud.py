"""The sub-models of attacks that counts give away: scans, floods, brute force, DGA and tunnels."""

from __future__ import annotations

from xtriage.training.triage.sub_model import NO, SEEN, TO_ONE_HOST, UNSEEN, YES, RequiredFeature, SubModel

PORTS_PROBED: RequiredFeature = {
    "pair_failed_ports_minute": 10,
    "pair_failed_ports_hour": 12,
    "pair_failed_service_ports": 8,
}
SUBNET: RequiredFeature = {"subnet_targets_hour": 12, "subnet_failed_targets_hour": 10}
SWEEP = "+port_failed_target_share +failed -service_flows_hour -service_sent_mean -service_received_mean"
ATTEMPTS: RequiredFeature = {"service_flows_minute": 6, "service_flows_hour": 8}
ANSWERED_TCP = {"is_tcp": YES, "failed": NO}
MAY_LOG_IN = {"unlike_login": NO}
SSH_GUESSING: list[RequiredFeature] = [
    {"service_waits_hour": 7, "service_flows_minute": 30},
    {"service_like_sizes": 0.5},
]
"""One who guesses passwords is kept waiting, and a script that logs in with a key is not."""
BURST: RequiredFeature = {"service_burst_share": 0.1}
"""A program that connects to its database or its back end for every request does so all day."""
BURST_OF_LIKES: list[RequiredFeature] = [BURST, {"service_like_sizes": 0.8, "service_like_answers": 0.95}]
AT_LOGIN_PORT = {"login_port": YES, "ssh_port": NO} | ANSWERED_TCP | MAY_LOG_IN
REQUESTS: RequiredFeature = {"web_requests_minute": 15, "web_requests_hour": 30}
LIKE_ATTEMPTS = "+service_like_sizes -service_failed_share -service_sent_mean -service_received_mean"
SMALL_ANSWERS: RequiredFeature = {"service_received_mean": -8000}

# fmt: off
LOUD = (
    SubModel("TCP port scan", "scan", {"failed": YES, "is_tcp": YES}, [PORTS_PROBED], "+pair_failed_share"),
    SubModel("UDP port scan", "scan flood", {"failed": YES, "is_tcp": NO}, [PORTS_PROBED],
             "+pair_failed_share -service_flows_hour -dns_port"),
    SubModel("scan of many ports", "scan", {}, [{"pair_ports_minute": 120}], "-data_received -unasked"),
    SubModel("sweep of a subnet", "scan", {"web_port": NO, "to_group": NO}, [SUBNET], SWEEP + " +is_ping"),
    SubModel("sweep for web servers", "scan", {"web_port": YES},
             [{"subnet_targets_hour": 30, "subnet_failed_targets_hour": 20}], SWEEP),
    SubModel("sweep of scattered hosts", "scan", {"failed": YES, "web_port": NO, "dns_port": NO, "odd_port": NO},
             [{"port_failed_targets_hour": 30}],
             "+port_failed_target_share +login_port is_tcp -service_flows_hour"),

    SubModel("flood from many sources", "flood", {"to_group": NO},
             [{"target_sources_second": 80}, {"packets_sent": -2}, {"data_received": -1}], "+failed"),
    SubModel("flood of empty flows", "flood", {"to_group": NO, "failed": YES},
             [{"target_sources_second": 30, "target_failed_sources_minute": 100, "listener_flows_minute": 300,
               "listener_half_open_minute": 60}, {"listener_failed_share": 0.5}],
             "is_tcp -dns_port +target_flows_second"),
    SubModel("SYN flood", "flood", {"is_tcp": YES, "failed": YES}, [{"listener_half_open_minute": 200}]),
    SubModel("flood of requests", "flood web-attack brute-force slow-dos",
             TO_ONE_HOST | {"failed": NO, "login_port": NO},
             [{"service_flows_minute": 1200, "web_requests_minute": 1200}],
             "-web_paths +web_port -web_asset_share +service_like_sizes +listener_flows_minute"),
    SubModel("flood of DNS queries", "flood tunnel", {"dns_port": YES},
             [{"service_flows_minute": 600, "packet_rate": 300}], "+service_like_sizes +target_flows_second"),
    SubModel("reflection flood", "flood", {"unasked": YES}, [{"source_replies_second": 30}]),
    SubModel("ICMP flood", "flood", {"is_icmp": YES},
             [{"packet_rate": 40}, {"packets_sent": 100, "packets_received": 100}]),
    SubModel("flood in one flow", "flood", {},
             [{"packet_rate": 100}, {"failed": 1}, {"is_tcp": -0.5, "contact_opened": 1}],
             "+packets_sent -size_variety odd_port -to_group"),
    SubModel("connections held open", "slow-dos brute-force flood", {"is_tcp": YES, "unasked": NO, "is_ssh": NO},
             [{"service_held_minute": 16}], "+seconds -service_sent_mean -service_received_mean +service_like_sizes"),

    SubModel("SSH brute force", "brute-force", {"is_ssh": YES} | MAY_LOG_IN, SSH_GUESSING, "-service_failed_share"),
    SubModel("login brute force", "brute-force", {"login_port": YES} | ANSWERED_TCP | {"logins_read": NO} | MAY_LOG_IN,
             [ATTEMPTS, SMALL_ANSWERS], LIKE_ATTEMPTS + " +exchanges +data_received +inbound", tolerance=0.02),
    SubModel("fast guessing of logins", "brute-force", AT_LOGIN_PORT,
             [{"service_flows_minute": 25}, {"service_sizes_minute": 4, "service_flows_hour": 100}, *BURST_OF_LIKES],
             "-service_failed_share", only_if={"logins_read": NO}),
    SubModel("patient guessing of logins", "brute-force", AT_LOGIN_PORT,
             [{"service_flows_minute": 10}, {"service_waits_hour": 12, "inbound": 1}, *BURST_OF_LIKES],
             "-service_failed_share", only_if={"logins_read": NO}),
    SubModel("brute force on another port", "brute-force",
             {"odd_port": YES, "is_tcp": YES, "failed": NO, "web_requests_hour": UNSEEN, "logins_read": NO},
             [{"service_flows_minute": 40, "service_flows_hour": 60}], LIKE_ATTEMPTS + " +seconds +exchanges"),
    SubModel("brute force at a web form", "brute-force web-attack", {"web_submit_share": SEEN},
             [REQUESTS, {"web_submit_share": 0.4}], "-web_paths -web_asset_share +service_like_sizes -outbound"),
    SubModel("web probing", "web-attack", {"web_paths": SEEN},
             [{"web_paths": 20, "web_targets": 20},
              {"web_error_share": 0.3, "web_injection_share": 0.45, "web_requests_minute": 400}],
             "-web_asset_share +web_errors -http_referer"),

    SubModel("DGA", "c2", {"domain_names_hour": SEEN}, [{"client_missing_domains": 15, "client_odd_domains": 40}],
             "+domain_missing +domain_odd -domain_names_hour"),
    SubModel("data in DNS names", "tunnel c2", {"domain_names_hour": SEEN},
             [{"domain_names_hour": 10, "domain_long_names_hour": 6, "domain_data_lookups": 8}],
             "+domain_name_length +domain_data_types +domain_odd_names -domain_missing"),
    SubModel("DNS tunnel with unseen names", "tunnel", {"dns_port": YES, "domain_names_hour": UNSEEN},
             [{"service_long_queries": 20, "sent_size": 150, "received_size": 300},
              {"packets_sent": 8, "packets_received": 8, "service_flows_hour": 8}],
             "+service_like_sizes +service_sent_mean is_tcp"),
    SubModel("ICMP tunnel", "tunnel", {"is_ping": YES, "size_variety": SEEN},
             [{"packets_sent": 6, "packets_received": 6},
              {"size_variety": 0.1, "sent_size": 200, "received_size": 200}]),
)
# fmt: on
