"""Command and control: beacons, long sessions, DGA and miners."""

from __future__ import annotations

from collections import Counter

import numpy as np

from xtriage.capture.packet import SECOND
from xtriage.families.carried import exchanges_of, files_text, path_text, uploads_of, uploads_text
from xtriage.families.channel import CONNECTS, FAR_END, NAME_OR_ADDRESS, Channel
from xtriage.families.common import MOST_FILES, RUNNABLE, commonest, unique
from xtriage.families.family import Attack, Description, Manual, Phrase
from xtriage.families.far_side import FarSide, is_inbound, is_taken_over, urls_of
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.records import Records
from xtriage.flows.traffic import Traffic
from xtriage.protocols.http import HTTP
from xtriage.protocols.payload_contents import MINING
from xtriage.protocols.payloads import PAYLOADS
from xtriage.protocols.tls import TLS
from xtriage.results.scan import File
from xtriage.wording import listing

LEAST_GAPS, LEAST_PERIOD = 3, 0.5
JITTER, STEADY_SHARE, BURST_SHARE = 0.5, 0.7, 0.1
LONG_SESSION = 60
FEW_URLS = 3
"""More paths than this are made up afresh, and not worth listing."""


class C2(Channel):
    name, title, noun = "c2", "C2", "C2"
    claims_server = True
    dns_title = "DNS beacon"
    manual = Manual(
        f"{FAR_END}, as are its DGA domains",
        CONNECTS,
        NAME_OR_ADDRESS,
        "T1071.001 over HTTP or TLS, T1071.004 over DNS, T1095 over raw TCP, UDP or ICMP, T1568.002 for DGA,"
        " T1496.001 for mining, else T1071",
        "Data went over a connection that was accepted or answered; a DGA domain resolved",
        "No data was exchanged, or the proxy refused; no domain resolved",
    )
    did = Phrase("controlled {}", "was called by {}")
    suffered = Phrase("called out to C2", "tried to call out to C2")

    def comes_to_victim(self, traffic: Traffic, rows: np.ndarray) -> np.ndarray:
        turned, is_internal = is_inbound(traffic, rows), traffic.inside[traffic.server[rows]]
        return turned | (is_internal & is_taken_over(traffic, rows)) if is_internal.any() else turned

    def recast(self, traffic: Traffic, attack: Attack) -> str | None:
        rows = attack.rows
        is_silent = (
            not (traffic.received[rows] > 0).any() and traffic["is_sized"][rows].all() and not traffic.is_one_sided
        )
        return "scan" if is_silent and is_inbound(traffic, rows).all() else None

    def complete(self, traffic: Traffic, rows: np.ndarray, side: FarSide, description: Description) -> None:
        requests, payloads = traffic.events(HTTP, rows), traffic.events(PAYLOADS, rows)
        if MINING in payloads["content"]:
            description.technique, description.detail = "T1496.001", "speaks a mining pool's protocol"
        elif len(requests) or len(traffic.events(TLS, rows)):
            description.technique = "T1071.001"
        else:
            description.technique = "T1095" if len(payloads) or traffic.is_icmp[rows].all() else "T1071"
        if len(requests) and not is_inbound(traffic, rows).any():
            description.detail = description.detail or _requests_text(traffic, requests)
            description.files = _programs(requests)
            if description.files:
                description.detail += f"; received {files_text(description.files)}"
            urls = urls_of(traffic, requests)
            description.urls = urls if len(urls) <= FEW_URLS * len(side.attackers or side.relays) else []
        statuses = requests.known("status")
        if description.result[0] == "succeeded" and statuses and min(statuses) >= 300:
            answers = listing(sorted(set(statuses)), 3, "or")
            description.result = "succeeded", f"{description.result[1]}; every answer was a {answers}"
        client = commonest(traffic.client[side.main_rows])
        calls, main = (
            each[(traffic.client[each] == client) & ~traffic.unasked[each]] for each in (rows, side.main_rows)
        )
        calls = calls if len(calls) >= 2 * len(side.attackers) else main  # working through a list is no beat
        if period := period_of(traffic.start[calls] / SECOND) or period_of(traffic.start[main] / SECOND):
            description.summary += f", about every {show_quantity(round(period) or round(period, 1), 's')}"
        elif len(main) == 1 and len(requests) != 1 and traffic.duration[main[0]] >= LONG_SESSION:
            description.summary += f", one session of {show_quantity(round(traffic.duration[main[0]]), 's')}"


def _requests_text(traffic: Traffic, requests: Records) -> str:
    """The commonest of those that only ask, without their queries; and what the others sent."""
    counts: Counter[str] = Counter()
    for (method, uri, size), count in Counter(requests.rows("method", "uri", "request_length")).items():
        if method not in (None, "CONNECT") and uri is not None and not size:
            counts[f"{method} {path_text(uri.partition('?')[0])}"] += count
    uploads = uploads_of(requests)
    told = [
        listing([text for text, _ in counts.most_common()], 2),
        f"sent out {uploads_text(traffic, uploads)}" if len(uploads) else "",
    ]
    return "; ".join(filter(None, told))


def _programs(requests: Records) -> list[File]:
    """Those that came over the channel itself."""
    served = requests.where(kind in RUNNABLE for kind in requests["response_type"]).take(slice(MOST_FILES))
    return [each.file for each in exchanges_of(served) if each.is_served]


def period_of(starts: np.ndarray) -> float | None:
    """The seconds between check-ins, if they are steady. One check-in may be a burst of connections."""
    if len(starts) <= LEAST_GAPS:
        return None
    starts = np.sort(starts)
    gaps = np.diff(starts)
    best, best_cover = None, 0.0
    for pause in unique([LEAST_PERIOD, *np.maximum(np.quantile(gaps, (0.75, 0.95)) / 4, LEAST_PERIOD)]):
        between = np.diff(starts[np.concatenate([[True], gaps >= pause])])
        if len(between) >= LEAST_GAPS and gaps[gaps < pause].sum() <= BURST_SHARE * gaps.sum():
            steady = between[np.abs(between / np.median(between) - 1) <= JITTER]
            if len(steady) >= STEADY_SHARE * len(between) and steady.sum() > 1.1 * best_cover:
                best, best_cover = float(steady.mean()), steady.sum()
    return best
