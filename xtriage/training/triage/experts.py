"""The detector's experts: for each kind of attack, the features that a responder would judge it by.

An expert sees only its own features, so it cannot lean on what one lab's traffic happens to share.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

Columns = Mapping[str, np.ndarray]
YES, NO, SEEN, UNSEEN = "yes", "no", "seen", "unseen"


class Expert(NamedTuple):
    kind: str
    families: tuple[str, ...]
    scope: dict[str, str]
    """The traffic that it is fitted on and speaks of: flags that are YES or NO, and features SEEN or UNSEEN."""
    signed_features: str
    """A feature marked + can only raise the expert's score, and one marked - only lower it."""
    shows: Callable[[Columns], np.ndarray]
    """Picks the attack flows to learn from: those in which its kind can be seen. It plays no part in scoring."""

    @property
    def features(self) -> list[str]:
        return [name.lstrip("+-") for name in self.signed_features.split()]

    @property
    def directions(self) -> tuple[int, ...]:
        return tuple((name[0] == "+") - (name[0] == "-") for name in self.signed_features.split())


EXPERTS = (
    Expert(
        "port scan",
        ("scan",),
        {},
        """+pair_ports_minute +pair_failed_ports_minute +pair_failed_ports_hour +pair_failed_service_ports
        +pair_failed_share +failed is_tcp -to_group -dns_port -data_sent -data_received -service_flows_hour""",
        lambda of: of["pair_ports_minute"] + of["pair_failed_ports_hour"] >= 8,
    ),
    Expert(
        "host sweep",
        ("scan",),
        {"to_group": NO},
        """+port_failed_targets_hour +port_failed_target_share +subnet_targets_hour +subnet_failed_targets_hour +failed
        is_tcp is_icmp +login_port -web_port -dns_port -odd_port -data_sent -data_received -service_flows_hour
        -listener_clients -resolved""",
        lambda of: of["subnet_targets_hour"] + of["port_failed_targets_hour"] >= 10,
    ),
    Expert(
        "flood of empty flows",
        ("flood",),
        {"to_group": NO, "failed": YES},
        """+target_flows_second +target_sources_second +target_failed_sources_minute +listener_flows_minute
        +listener_failed_share +service_flows_minute +service_flows_hour is_tcp dns_port""",
        lambda of: (of["listener_flows_minute"] >= 20) | (of["target_flows_second"] >= 20),
    ),
    Expert(
        "flood of requests",
        ("flood",),
        {"failed": NO, "to_group": NO},
        """+target_flows_second +listener_flows_minute +service_flows_minute +web_requests_minute -web_paths is_tcp
        +web_port dns_port -web_asset_share +service_like_sizes""",
        lambda of: (of["service_flows_minute"] >= 20) | (of["web_requests_minute"] >= 100),
    ),
    Expert("reflection flood", ("flood",), {}, "+source_replies_second", lambda of: of["source_replies_second"] >= 3),
    Expert(
        "flood in one flow",
        ("flood",),
        {"to_group": NO},
        "+packet_rate +packets_sent +packets_received is_tcp +is_icmp -size_variety sent_size +failed",
        lambda of: of["packets_sent"] + of["packets_received"] >= 200,
    ),
    Expert(
        "connections held open",
        ("slow-dos",),
        {"is_tcp": YES},
        "+service_held_minute +seconds +web_port -service_sent_mean +service_like_sizes -web_asset_share",
        lambda of: of["service_held_minute"] >= 5,
    ),
    Expert(
        "login guessing",
        ("brute-force",),
        {"web_port": NO, "dns_port": NO, "to_group": NO, "is_icmp": NO},
        """+service_flows_minute +service_flows_hour +service_like_sizes +login_port +is_ssh is_tcp -failed
        -service_failed_share service_sent_mean -service_received_mean +exchanges seconds +subnet_targets_hour
        -listener_clients""",
        lambda of: of["service_flows_hour"] + of["subnet_targets_hour"] >= 4,
    ),
    Expert(
        "web login guessing",
        ("brute-force",),
        {"web_requests_hour": SEEN},
        """+web_requests_minute +web_requests_hour +web_submit_share +web_error_share +web_errors -web_paths
        -web_asset_share +service_like_sizes""",
        lambda of: of["web_requests_hour"] >= 5,
    ),
    Expert(
        "web probing",
        ("web-attack",),
        {"web_requests_hour": SEEN},
        """+web_requests_minute +web_requests_hour +web_paths +web_targets +web_injections +web_injection_share
        -web_asset_share +web_errors +web_error_share""",
        lambda of: (of["web_injections"] >= 1) | (of["web_requests_hour"] >= 20),
    ),
    Expert(
        "web attack with unseen requests",
        ("web-attack", "brute-force"),
        {"web_port": YES, "failed": NO, "is_tcp": YES, "web_requests_hour": UNSEEN},
        """+service_flows_minute +service_flows_hour -service_received_mean service_sent_mean +exchanges
        +service_like_sizes -listener_clients -port_targets_minute""",
        lambda of: of["service_flows_hour"] + of["exchanges"] >= 8,
    ),
    Expert(
        "beacon across flows",
        ("c2",),
        {"dns_port": NO, "to_group": NO, "is_icmp": NO},
        """+odd_port web_port is_tcp is_tls is_http failed +service_visits service_gap +service_steadiness
        +service_like_sizes -service_sent_mean -service_received_mean -listener_clients -resolved -pair_ports_minute
        -port_targets_minute -source_odd_peers -web_asset_share -web_paths -service_flows_minute""",
        lambda of: of["service_visits"] >= 4,
    ),
    Expert(
        "heartbeat in one flow",
        ("c2",),
        {"is_tcp": YES, "burst_gap": SEEN},
        """+odd_port web_port is_tls is_http -is_ssh +bursts burst_gap +burst_steadiness +burst_like_sizes +seconds
        -packet_rate +exchanges -listener_clients -resolved -pair_ports_minute -source_odd_peers -web_asset_share
        -web_paths +web_requests_hour""",
        lambda of: of["bursts"] >= 4,
    ),
    Expert(
        "made-up domains",
        ("c2",),
        {"domain_names_hour": SEEN},
        "+domain_missing +domain_odd +client_missing_domains +client_odd_domains -domain_clients -domain_names_hour",
        lambda of: of["client_missing_domains"] + of["client_odd_domains"] >= 3,
    ),
    Expert(
        "data in DNS names",
        ("tunnel", "c2"),
        {"domain_names_hour": SEEN},
        """+domain_names_hour +domain_long_names_hour +domain_name_length +domain_data_types +domain_data_lookups
        +domain_odd_names -domain_clients -domain_missing""",
        lambda of: of["domain_names_hour"] + of["domain_data_lookups"] >= 3,
    ),
    Expert(
        "DNS tunnel with unseen names",
        ("tunnel",),
        {"dns_port": YES, "domain_names_hour": UNSEEN},
        """+sent_size +received_size +packets_sent +packets_received +service_flows_hour +service_flows_minute is_tcp
        -port_targets_minute +service_like_sizes""",
        lambda of: of["service_flows_hour"] + of["packets_sent"] + of["packets_received"] >= 8,
    ),
    Expert(
        "ICMP tunnel",
        ("tunnel",),
        {"is_icmp": YES},
        "-to_group +sent_size +received_size +size_variety +packets_sent +packets_received -failed",
        lambda of: of["packets_sent"] + of["packets_received"] >= 4,
    ),
)
