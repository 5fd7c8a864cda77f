"""A model names a flow's family from its statistics. Here the name is held against what the flow carried.

A flow stays flagged whatever it is called. Where the evidence cannot show contents, the model's word stands.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from xtriage.detectors.detector import Detection
from xtriage.families import c2, exfiltration, malware_download, over_dns, suspect
from xtriage.families.carried import PAGES, Exchange, exchanges_of
from xtriage.families.common import components, numbered, smb_files
from xtriage.families.shared import is_address_service, is_well_known_site
from xtriage.flows.grouping import Groups, pair_ids
from xtriage.flows.traffic import Traffic
from xtriage.protocols.http import HTTP
from xtriage.protocols.tls import TLS

NAMES = (c2.C2.name, malware_download.MalwareDownload.name, exfiltration.Exfiltration.name, suspect.Suspect.name)
C2, DOWNLOAD, THEFT, SUSPECT = range(len(NAMES))
LEAST_UNSEEN_FILE = 1000
"""The bytes that must have arrived where no response can be read, as over TLS."""
LEAST_UNSEEN_UPLOAD = 1000
"""A flow of requests with no body must send this much for their headers to be the loot."""
FEW_FLOWS, FEW_PAGES, LEAST_POSTS = 2, 6, 2
LEAST_TRANSFER, LONGEST_TRANSFER, MOSTLY_ONE_WAY = 100_000, 60, 50
"""Bytes, seconds, and bytes one way for each that went the other."""
LEAST_LONE_UPLOAD = 20_000
"""In bytes. A check-in that describes the host is smaller."""


@dataclass
class _Contact:
    """One host's flagged flows with one far end."""

    places: np.ndarray
    """Among all the flows that are being checked."""
    rows: np.ndarray
    families: np.ndarray
    name: str | None
    claimed: str | None
    exchanges: list[Exchange] = field(default_factory=list)
    """Not read for a plain beacon, which may have a million."""

    def of(self, *families: int) -> list[Exchange]:
        rows = {row for row, own in zip(self.rows.tolist(), self.families.tolist(), strict=True) if own in families}
        return [each for each in self.exchanges if each.row in rows]

    def rename(self, old: int, new: int, rows: set[int] | None = None) -> None:
        is_chosen = True if rows is None else np.array([row in rows for row in self.rows.tolist()])
        self.families[(self.families == old) & is_chosen] = new


def borne_out(traffic: Traffic, detections: list[Detection]) -> list[Detection]:
    """With the model's downloads, C2 and exfiltration each in the family that its flows bear out."""
    checked = [each for each in detections if each.scored and not each.match and each.family in NAMES[:SUSPECT]]
    if not checked or len({id(each.scored) for each in checked}) > 1:
        return detections
    rows = np.concatenate([each.rows for each in checked])
    given = np.repeat([NAMES.index(each.family) for each in checked], [len(each.rows) for each in checked])
    is_call = ~over_dns.is_dns(traffic, rows) & ~traffic.is_icmp[rows]
    is_call &= traffic.inside[traffic.client[rows]] | ~traffic.inside[traffic.server[rows]]
    families, by_client = given.copy(), dict[int, list[_Contact]]()
    for contact in _contacts(traffic, rows, given, np.flatnonzero(is_call)):
        _check_steps(contact, traffic)
        by_client.setdefault(traffic.client[contact.rows[0]], []).append(contact)
    for contacts in by_client.values():
        _check_story(contacts, traffic)
        for contact in contacts:
            families[contact.places] = contact.families
    if (families == given).all():
        return detections
    kept = [each for each in detections if not any(each is other for other in checked)]
    parts = ((name, np.sort(rows[families == family])) for family, name in enumerate(NAMES))
    return kept + [replace(checked[0], family=name, rows=own) for name, own in parts if len(own)]


def _contacts(traffic: Traffic, rows: np.ndarray, families: np.ndarray, places: np.ndarray) -> list[_Contact]:
    if not len(places):
        return []
    own = rows[places]
    far = traffic.far_of(own)
    (ids, names), claims, client = numbered(far["name"]), far["claimed"], traffic.client[own]
    by_name = np.where(np.array([name is not None for name in names])[ids], pair_ids(client, ids), -1)
    # One address may serve a popular site and the attacker's alike.
    is_front = np.array([bool(name and is_well_known_site(name)) for name in names])[ids] | traffic.relayed[own]
    by_address = np.where(is_front, -1, pair_ids(client, traffic.server[own]))
    groups = Groups(pair_ids(components(by_name, by_address), client), traffic.start[own])
    contacts, contact_of = [], dict[int, _Contact]()
    for members in np.split(groups.order, groups.edges[1:-2]):
        theirs, first = places[members], members[0]
        contacts.append(contact := _Contact(theirs, rows[theirs], families[theirs], names[ids[first]], claims[first]))
        if len(members) <= FEW_FLOWS or (contact.families != C2).any() or is_address_service(contact.claimed or ""):
            contact_of |= dict.fromkeys(contact.rows.tolist(), contact)
    for exchange in exchanges_of(traffic.events(HTTP, np.array(list(contact_of), np.int64))):
        contact_of[exchange.row].exchanges.append(exchange)
    return contacts


def _check_steps(contact: _Contact, traffic: Traffic) -> None:
    """Within one contact: an upload needs data to have left, and a check-in is no download, whatever its answer."""
    if (contact.families == C2).all():
        contact.rename(C2, _one_transfer(contact, traffic))
        return
    uploads = contact.of(THEFT)
    small = {each.row for each in uploads if traffic.sent[each.row] < LEAST_UNSEEN_UPLOAD}
    contact.rename(THEFT, C2, small - {each.row for each in uploads if each.sent or each.method != "GET"})
    fetches = contact.of(DOWNLOAD)
    if sum(each.sent > 0 for each in fetches) >= LEAST_POSTS and not any(each.brings_code for each in fetches):
        contact.rename(DOWNLOAD, C2, {each.row for each in fetches if each.sent})  # a dialogue, not a fetch
    if (contact.families == DOWNLOAD).all():
        return
    if any(each.brings_file for each in contact.of(DOWNLOAD)):
        contact.rename(C2, DOWNLOAD, _around_download(contact, traffic))
    calls, fetches = {each.path for each in contact.of(C2, THEFT)}, contact.of(DOWNLOAD)
    files = {each.row for each in fetches if each.brings_code or each.path not in calls}
    contact.rename(DOWNLOAD, C2, {each.row for each in fetches} - files)


def _around_download(contact: _Contact, traffic: Traffic) -> set[int]:
    """The rows of the pages that led a browser to the file, and of a spare connection or two."""
    calls = contact.rows[contact.families == C2]
    last_fetch = traffic.start[contact.rows[contact.families == DOWNLOAD]].max()
    pages = contact.of(C2)
    if len(calls) > FEW_FLOWS or len(pages) > FEW_PAGES:  # more than a second visit to the same kit
        pages = [each for each in pages if traffic.start[each.row] <= last_fetch]
    is_browsing = any(each.referer for each in pages) and all(each.method == "GET" for each in pages)
    spare = calls[traffic.sent[calls] + traffic.received[calls] == 0].tolist()
    rows = {each.row for each in pages if is_browsing}
    return rows | set(spare) if len(spare) <= FEW_FLOWS and len(rows) + len(spare) == len(calls) else rows


def _check_story(contacts: Sequence[_Contact], traffic: Traffic) -> None:
    """Across one host's contacts, which are in no order."""
    files = [each for each in contacts if (each.families == DOWNLOAD).any() and _has_file(each, traffic)]
    arrived = min((traffic.start[each.rows[0]] for each in files), default=None)
    with_file, honest = set(map(id, files)), {id(each) for each in contacts if _is_honest(each)}
    is_infected = bool(files) or any((each.families != DOWNLOAD).any() for each in contacts if id(each) not in honest)
    for contact in contacts:
        is_after_file = arrived is not None and traffic.start[contact.rows[0]] > arrived
        if id(contact) in honest:
            if id(contact) not in with_file:
                contact.rename(DOWNLOAD, SUSPECT)
            if is_infected:  # with nothing else against the host, the site may be the channel itself
                contact.rename(C2, SUSPECT)
        elif files and not is_after_file and _is_lure(contact):
            contact.rename(C2, SUSPECT)
        elif id(contact) not in with_file and (contact.families == DOWNLOAD).any():
            fetches = contact.of(DOWNLOAD)
            if not _is_attempt(contact, fetches, traffic):
                is_call = (contact.families != DOWNLOAD).any() or (is_after_file and any(map(_reports, fetches)))
                contact.rename(DOWNLOAD, C2 if is_call else SUSPECT)


def _has_file(contact: _Contact, traffic: Traffic) -> bool:
    """Or may have, where the evidence cannot tell."""
    fetches = contact.of(DOWNLOAD)
    if contact.name and is_well_known_site(contact.name):
        fetches = [each._replace(size=0) if each.kind in PAGES else each for each in fetches]
    answered = {each.row for each in fetches if each.status}
    unread = [row for row in contact.rows[contact.families == DOWNLOAD].tolist() if row not in answered]
    is_unseen = traffic.is_one_sided or not traffic["is_sized"][unread].all()
    return (
        any(each.brings_file for each in fetches)
        or bool(unread and is_unseen)
        or bool((traffic.received[unread] >= LEAST_UNSEEN_FILE).any())
        or bool(smb_files(traffic, contact.rows, "read"))
    )


def _is_honest(contact: _Contact) -> bool:
    """Whether the far end is a site that malware only consults. A claimed name counts if the answers fit it."""
    if contact.name:
        return is_well_known_site(contact.name) or is_address_service(contact.name)
    if not (contact.claimed and contact.exchanges) or any(each.sent for each in contact.exchanges):
        return False
    if is_address_service(contact.claimed):
        return all(each.is_served and not each.brings_file for each in contact.exchanges)
    is_front_page = all(
        each.uri == "/" and (each.kind == "HTML" or each.status // 100 == 3) for each in contact.exchanges
    )
    return is_front_page and len(contact.exchanges) <= FEW_FLOWS and is_well_known_site(contact.claimed)


def _one_transfer(contact: _Contact, traffic: Traffic) -> int:
    """The family of one short connection whose data nearly all went one way. C2 is called again, or stayed with."""
    row = contact.rows[0]
    if len(contact.rows) > 1 or traffic.duration[row] > LONGEST_TRANSFER:
        return C2
    sent, received, is_tls = traffic.sent[row], traffic.received[row], len(traffic.events(TLS, contact.rows)) > 0
    if is_tls and received >= max(LEAST_TRANSFER, MOSTLY_ONE_WAY * sent):
        return DOWNLOAD
    is_upload = len(contact.exchanges) == 1 and contact.exchanges[0].sent >= LEAST_LONE_UPLOAD
    is_upload |= is_tls and not traffic.is_one_sided and sent >= LEAST_TRANSFER
    return THEFT if is_upload and sent >= MOSTLY_ONE_WAY * received else C2


def _is_attempt(contact: _Contact, fetches: list[Exchange], traffic: Traffic) -> bool:
    """Whether a download that brought nothing still shows what it was: by the file's name, or as a proxy stopped it."""
    is_blocked = traffic.relayed[contact.rows].all() and all(each.status >= 400 for each in fetches)
    return is_blocked or any(each.names_file and not each.is_served for each in fetches)


def _is_lure(contact: _Contact) -> bool:
    """A page or two that another page led the browser to."""
    return bool(contact.exchanges) and all(
        each.method == "GET" and each.referer and (each.kind in PAGES or not each.is_served)
        for each in contact.exchanges
    )


def _reports(exchange: Exchange) -> bool:
    """Whether a request tells the server something, and is neither sent on nor given a page."""
    is_browsing = exchange.status // 100 == 3 or (exchange.is_served and exchange.kind in PAGES)
    return bool(exchange.sent or "=" in exchange.uri) and not is_browsing
