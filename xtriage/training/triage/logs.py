"""The sub-models that speak only of flow logs, where the others miss the payloads and the turns that they lean on."""

from __future__ import annotations

from xtriage.training.triage.loud import ANSWERED_TCP, BURST, LIKE_ATTEMPTS, MAY_LOG_IN, SMALL_ANSWERS, SSH_GUESSING
from xtriage.training.triage.sub_model import NO, UNSEEN, YES, RequiredFeature, SubModel

IN_A_LOG = {"exchanges": UNSEEN}
"""Only packets show whose turn it was."""
LIKE_ANSWERS: RequiredFeature = {"service_like_answers": 0.75}
"""A server turns down every probe with the same page, and gives each real request its own answer."""
LARGE_MESSAGES: RequiredFeature = {"service_long_queries": 30, "received_size": 200}

# fmt: off
OF_LOGS = (
    SubModel("SSH brute force in a log", "brute-force", ANSWERED_TCP | MAY_LOG_IN | {"ssh_port": YES},
             SSH_GUESSING, "-service_failed_share", only_if=IN_A_LOG),
    SubModel("brute force on another port in a log", "brute-force",
             ANSWERED_TCP | {"login_port": NO, "web_port": NO, "dns_port": NO},
             [{"service_flows_minute": 40}, BURST, SMALL_ANSWERS], LIKE_ATTEMPTS,
             only_if=IN_A_LOG | {"logins_read": NO, "web_requests_hour": UNSEEN}),
    SubModel("web probing in a log", "web-attack slow-dos", ANSWERED_TCP | {"web_port": YES, "outbound": NO},
             [{"service_flows_minute": 100}, {"service_sizes_minute": 30}, BURST, SMALL_ANSWERS, LIKE_ANSWERS],
             "-service_sent_mean", only_if=IN_A_LOG | {"web_requests_hour": UNSEEN}),
    SubModel("DNS tunnel in one flow", "tunnel", {"dns_port": YES, "is_tcp": NO},
             [{"packets_sent": 50, "packets_received": 50}, LARGE_MESSAGES],
             only_if=IN_A_LOG | {"domain_names_hour": UNSEEN}),
    SubModel("DNS tunnel of like queries", "tunnel", {"dns_port": YES, "is_tcp": NO},
             [{"service_flows_minute": 50}, {"service_like_sizes": 0.85}, LARGE_MESSAGES],
             only_if=IN_A_LOG | {"domain_names_hour": UNSEEN}),
    SubModel("ICMP tunnel in a log", "tunnel", {"is_ping": YES},
             [{"packets_sent": 20, "packets_received": 20}, {"sent_size": 120, "received_size": 120},
              {"size_gap": 2}],
             only_if=IN_A_LOG),
)
# fmt: on
