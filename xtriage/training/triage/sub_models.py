"""All the parts of the triage model."""

from xtriage.training.triage.logs import OF_LOGS
from xtriage.training.triage.loud import LOUD
from xtriage.training.triage.quiet import QUIET

SUB_MODELS = (*LOUD, *QUIET, *OF_LOGS)
KNOWN_SERVER = ("traffic to a C2 server", "c2")
"""The kind and the family of the second pass's own output."""

FAMILY_CLASSIFIER_FEATURES = (
    "failed", "unasked", "is_tcp", "is_icmp", "login_port", "web_port", "dns_port", "is_ssh", "seconds", "sent_size",
    "pair_ports_minute", "pair_failed_ports_hour", "subnet_targets_hour", "service_flows_minute",
    "service_held_minute", "service_gap", "target_sources_second", "target_failed_sources_minute",
    "source_replies_second", "listener_half_open_minute", "web_requests_minute", "web_paths", "web_targets",
    "web_injection_share", "web_submit_share", "web_error_share", "domain_names_hour", "domain_name_length",
    "domain_missing", "data_sent", "http_post", "upload_loot", "http_archive_post", "http_host_facts", "opening_text",
    "opening_program", "got_program", "got_encoded", "download_size", "http_requests", "contact_visits", "bursts",
    "download_nameless",
)  # fmt: skip
