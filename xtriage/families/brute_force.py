"""Brute force against a login."""

from __future__ import annotations

import numpy as np

from xtriage.capture.packet import SECOND
from xtriage.families.common import ONE_SIDED, commonest, direct, is_callback, service_key, unique, with_unflagged
from xtriage.families.family import SLOWED, Attack, Description, Family, Key, Manual, Phrase, Result
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.ports import LOGIN_SERVICES, WEB_PORTS
from xtriage.flows.traffic import Traffic
from xtriage.protocols.http import HTTP
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.ssh import SSH
from xtriage.wording import counted, listing

WATCHED_AFTER = 30 * SECOND
"""The evidence must go on this long after the last attempt to show that no session followed."""
STANDS_OUT, LEAST_ATTEMPTS = 3, 5
SPRAYED_ACCOUNTS, TRIES_IN_SPRAY = 5, 3
LEAST_SESSION_BYTES, LEAST_SESSION_SECONDS = 2000, 20


class BruteForce(Family):
    name, title = "brute-force", "Brute force"
    manual = Manual(
        "Client and port, or service if it has over 8 attackers",
        "The servers",
        "The clients",
        "T1110; T1110.003 for a spray",
        "A login succeeded. Where logins are encrypted: a connection three times as large or long as the attempts",
        "Every login was refused; or no such connection came, and the evidence goes on for 30 s more",
    )
    did = Phrase("broke into {} by brute force", "tried passwords on {}")
    suffered = Phrase("was broken into by brute force from {}", "had passwords tried on it by {}")
    gives_entry = True
    stretch = SLOWED

    def key(self, traffic: Traffic, rows: np.ndarray) -> Key:
        return service_key(traffic, rows)

    def recast(self, traffic: Traffic, attack: Attack) -> str | None:
        rows = attack.rows
        may_log_in = traffic.port[rows[0]] in (*LOGIN_SERVICES, *WEB_PORTS) and traffic.is_served[rows].any()
        is_retry = not may_log_in and is_callback(traffic, rows) and not len(traffic.events(LOGINS, rows))
        return "c2" if is_retry else None

    def describe(self, traffic: Traffic, attack: Attack) -> Description:
        # The same addresses on another VLAN may be other hosts, whose session says nothing of this attack.
        segments = traffic.optional("segment")[attack.rows]
        tried_on, counts = np.unique(segments, return_counts=True)
        rows = attack.rows[np.isin(segments, tried_on[counts >= min(counts.max(), LEAST_ATTEMPTS)])]
        service = _service(traffic, rows)
        refused, accepted = _logins(traffic, rows)
        if not refused:
            return direct(traffic, attack, f"{service} brute force", "T1110", _session_result(traffic, rows))
        tried, users = unique(refused), unique(accepted)
        refusals = f"{counted(len(refused), 'login')} refused"
        result: Result = ("failed", f"{refusals}, and none accepted")
        if users:
            result = "succeeded", f"{listing(users, 3)} logged in, with {refusals}"
        is_spray = len(tried) >= SPRAYED_ACCOUNTS and len(refused) <= TRIES_IN_SPRAY * len(tried)
        title, technique = ("password spray", "T1110.003") if is_spray else ("brute force", "T1110")
        description = direct(traffic, attack, f"{service} {title}", technique, result)
        description.users = users
        if named := list(filter(None, tried)):
            description.detail = f"tried {counted(len(named), 'account')}: {listing(named, 3)}"
        return description


def _service(traffic: Traffic, rows: np.ndarray) -> str:
    """By what was spoken, or else by the port."""
    spoken = (kind.name.upper() for kind in (SSH, HTTP) if len(traffic.events(kind, rows)))
    return next(spoken, LOGIN_SERVICES.get(commonest(traffic.port[rows]), "Login"))


def _logins(traffic: Traffic, rows: np.ndarray) -> tuple[list[str], list[str]]:
    """The account of each login that was refused, and of each that the attack gained."""
    if not traffic.has_events(LOGINS):
        return [], []
    first, last = traffic.start[rows].min(), traffic.end[rows].max() + WATCHED_AFTER
    logins = traffic.events(LOGINS, with_unflagged(traffic, rows, 0, traffic.last_time))
    logins = logins.take(np.flatnonzero(np.isin(traffic.port[logins.row], traffic.port[rows])))
    refused, accepted = [], []
    for time, user, result, request in logins.rows("time", "user", "result", "request"):
        if request not in (None, "AS"):  # a ticket for a service is no test of a password
            continue
        if result == "failure" and first <= time <= last:
            refused.append(user or "")
        elif result == "success" and user and not user.endswith("$"):
            accepted.append((time, user))
    # The attacking host's own user goes on logging in, so only new accounts count.
    tried, usual = set(refused), {user for time, user in accepted if time < first}
    return refused, [user for time, user in accepted if user not in usual and (time <= last or user in tried)]


def _session_result(traffic: Traffic, rows: np.ndarray) -> Result:
    """A login that works shows as a session much larger or longer than the attempts."""
    attempts = rows[traffic.sent[rows] + traffic.received[rows] > 0]
    if not len(attempts):
        return ONE_SIDED if traffic.is_one_sided else ("failed", "no connection carried data")
    later = with_unflagged(traffic, rows, traffic.start[attempts].min() + 1, traffic.last_time)
    later = later[traffic.port[later] == commonest(traffic.port[rows])]
    size = traffic.sent[later] + traffic.received[later]
    usual_size, is_known = _usual(traffic, traffic.sent[attempts] + traffic.received[attempts], attempts, later)
    usual_length, _ = _usual(traffic, traffic.duration[attempts], attempts, later)
    is_large = size > np.maximum(STANDS_OUT * usual_size, usual_size + LEAST_SESSION_BYTES)
    # An attempt that is left to time out is long too, but carries no more than the others. So small a difference
    # tells only against the client's own attempts, and not where an estimate counts its retransmissions as data.
    is_long = traffic.duration[later] > np.maximum(STANDS_OUT * usual_length, LEAST_SESSION_SECONDS)
    is_long &= is_known & (size > 1.2 * usual_size)
    if not _is_estimated(traffic, attempts).all():
        is_long &= ~_is_estimated(traffic, later)
    sessions = np.flatnonzero((is_large | is_long) & traffic.is_served[later])
    if len(sessions):
        best = sessions[size[sessions].argmax()]
        length, amount = show_quantity(traffic.duration[later[best]], "s"), show_quantity(size[best], "bytes")
        return "succeeded", f"a session of {length} and {amount} followed (flow {traffic.flow[later[best]]})"
    if traffic.is_one_sided:
        return ONE_SIDED
    if traffic.last_time - traffic.end[rows].max() < WATCHED_AFTER:
        return "unknown", "no attempt became a session, but the evidence ends with them"
    return "failed", "no attempt became a session, and none followed"


def _usual(
    traffic: Traffic, values: np.ndarray, attempts: np.ndarray, later: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each later flow, what nearly all attempts stay within, and whether its client's own attempts bear that out.

    The many hosts that try one server run different programs, so one's ordinary attempt can be another's largest.
    """
    pooled = np.sort(values)[(len(values) - 1) * 9 // 10]
    clients, counts = np.unique(traffic.client[attempts], return_counts=True)
    own = values[np.lexsort((values, traffic.client[attempts]))][counts.cumsum() - counts + (counts - 1) * 9 // 10]
    at = np.searchsorted(clients, traffic.client[later]).clip(max=len(clients) - 1)
    is_known = (clients[at] == traffic.client[later]) & (counts[at] >= min(LEAST_ATTEMPTS, len(attempts)))
    return np.maximum(pooled, own[at] * is_known), is_known


def _is_estimated(traffic: Traffic, rows: np.ndarray) -> np.ndarray:
    """Whether a log leaves out how much data a side sent."""
    frame = traffic.table.frame
    if "src_payload" not in frame or "dst_payload" not in frame:
        return np.ones(len(rows), bool)
    return (frame["src_payload"][rows].is_null() | frame["dst_payload"][rows].is_null()).to_numpy()
