"""The sub-models that speak only of flow logs, where the others miss the payloads and the turns that they lean on."""

from __future__ import annotations

from xtriage.training.triage.loud import ATTEMPTS, LIKE_ATTEMPTS, SMALL_ANSWERS
from xtriage.training.triage.sub_model import NO, UNSEEN, YES, RequiredFeature, SubModel

IN_A_LOG = {"exchanges": UNSEEN}
"""Only packets show whose turn it was."""
ANSWERED_TCP = {"is_tcp": YES, "failed": NO}
BURST: RequiredFeature = {"service_burst_share": 0.1}
"""A program that connects to its database or its back end for every request does so all day."""
LARGE_MESSAGES: RequiredFeature = {"sent_size": 90, "received_size": 200}

# fmt: off
OF_LOGS = (
    SubModel("SSH brute force in a log", "brute-force", ANSWERED_TCP | {"ssh_port": YES},
             [ATTEMPTS, SMALL_ANSWERS], LIKE_ATTEMPTS, only_if=IN_A_LOG),
    SubModel("login brute force in a log", "brute-force", ANSWERED_TCP | {"login_port": YES, "ssh_port": NO},
             [{"service_flows_minute": 25}, {"service_sizes_minute": 4}, BURST, SMALL_ANSWERS], LIKE_ATTEMPTS,
             only_if=IN_A_LOG | {"logins_read": NO}),
    SubModel("brute force on another port in a log", "brute-force",
             ANSWERED_TCP | {"login_port": NO, "web_port": NO, "dns_port": NO},
             [{"service_flows_minute": 40}, BURST, SMALL_ANSWERS], LIKE_ATTEMPTS,
             only_if=IN_A_LOG | {"logins_read": NO, "web_requests_hour": UNSEEN}),
    SubModel("web probing in a log", "web-attack", ANSWERED_TCP | {"web_port": YES, "outbound": NO},
             [{"service_flows_minute": 100}, {"service_sizes_minute": 30}, BURST, SMALL_ANSWERS],
             "-service_sent_mean", only_if=IN_A_LOG | {"web_requests_hour": UNSEEN}),
    SubModel("DNS tunnel in one flow", "tunnel", {"dns_port": YES, "is_tcp": NO},
             [{"packets_sent": 50, "packets_received": 50}, LARGE_MESSAGES],
             only_if=IN_A_LOG | {"domain_names_hour": UNSEEN}),
    SubModel("DNS tunnel of like queries", "tunnel", {"dns_port": YES, "is_tcp": NO},
             [{"service_flows_minute": 50}, {"service_like_sizes": 0.85}, LARGE_MESSAGES],
             only_if=IN_A_LOG | {"domain_names_hour": UNSEEN}),
    SubModel("ICMP tunnel in a log", "tunnel", {"is_ping": YES},
             [{"packets_sent": 20, "packets_received": 20}, {"sent_size": 120, "received_size": 120}],
             only_if=IN_A_LOG),
)
# fmt: on
