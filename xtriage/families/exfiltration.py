"""Data that leaves: stealers' reports by HTTP, mail and FTP, and bulk uploads."""

from __future__ import annotations

import numpy as np

from xtriage.families.carried import uploads_of, uploads_text
from xtriage.families.channel import CONNECTS, FAR_END, NAME_OR_ADDRESS, Channel
from xtriage.families.common import MOST_FILES, unique
from xtriage.families.family import Description, Manual, Phrase, Result
from xtriage.families.far_side import FarSide, is_inbound, urls_of
from xtriage.families.shared import is_shared_name
from xtriage.flows.addresses import as_address
from xtriage.flows.features.feature import show_quantity
from xtriage.flows.traffic import Traffic
from xtriage.protocols.ftp import FTP
from xtriage.protocols.http import HTTP
from xtriage.protocols.mail import MAIL
from xtriage.results.scan import File
from xtriage.wording import counted, listing, shortened

MAIL_PORTS = (25, 465, 587)


class Exfiltration(Channel):
    name, title, noun = "exfiltration", "Exfiltration", "exfiltration"
    manual = Manual(
        FAR_END,
        f"{CONNECTS}, as is a mail provider",
        NAME_OR_ADDRESS,
        "T1048.003 in the clear, T1567 to a popular web service, else T1048",
        "Data left over a connection that was accepted",
        "Nothing left, or the proxy refused",
    )
    did = Phrase("received data from {}", "was offered data by {}")
    suffered = Phrase("sent data out", "tried to send data out")
    stands_alone = carries_own_files = True
    stretch = None

    def complete(self, traffic: Traffic, rows: np.ndarray, side: FarSide, description: Description) -> None:
        names = unique(traffic.far_of(rows).known("name"))
        is_popular = bool(names) and all(not as_address(name) and is_shared_name(name) for name in names)
        is_mail = np.isin(traffic.port[rows], MAIL_PORTS).all()
        if is_mail and (is_popular or traffic.inside[traffic.server[rows]].all()):
            description.relays, description.attackers, description.indicators = side.attackers + side.relays, [], []
        told = [tell(traffic, rows, description) for tell in (_mail, _ftp, _http)]
        description.detail = "; ".join(filter(None, told))
        description.technique = "T1567" if is_popular and not is_mail else "T1048.003" if any(told) else "T1048"

    def result(self, traffic: Traffic, rows: np.ndarray) -> Result:
        outcome, evidence = super().result(traffic, rows)
        left = np.where(is_inbound(traffic, rows), traffic.received[rows], traffic.sent[rows]).sum(dtype=float)
        if outcome != "succeeded":
            return outcome, evidence
        return ("succeeded", f"{show_quantity(left, 'bytes')} left in all") if left else ("failed", "no data left")


def _mail(traffic: Traffic, rows: np.ndarray, description: Description) -> str:
    messages = traffic.events(MAIL, rows)
    if not len(messages):
        return ""
    for flow, names in messages.take(slice(MOST_FILES)).rows("flow", "attachments"):
        description.files += [File(flow, shortened(name), None, None) for name in names or ()]
    recipients = unique(shortened(each) for to in messages["recipients"] for each in to or ())
    subject = next(iter(messages.known("subject")), None)
    text = counted(len(messages), "mail") + (f" to {listing(recipients, 2)}" if recipients else "")
    return text + (f', "{shortened(subject)}"' if subject else "")


def _ftp(traffic: Traffic, rows: np.ndarray, description: Description) -> str:
    commands = traffic.events(FTP, rows).rows("command", "data_flow", "flow", "argument")
    files = [
        File(data_flow or flow, shortened(name), None, None)
        for command, data_flow, flow, name in commands
        if command in ("STOR", "STOU", "APPE") and name is not None
    ]
    description.files += files[:MOST_FILES]
    return f"by FTP: {listing(unique(file.name for file in files), 2)}" if files else ""


def _http(traffic: Traffic, rows: np.ndarray, description: Description) -> str:
    uploads = uploads_of(traffic.events(HTTP, rows))
    if not len(uploads) or is_inbound(traffic, rows).any():
        return ""
    description.urls = urls_of(traffic, uploads)
    return f"sent out {uploads_text(traffic, uploads)}"
