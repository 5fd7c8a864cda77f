"""Findings to incidents. Only findings and their hosts are read, so it is done again as they are hidden or added."""

from __future__ import annotations

import ipaddress
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from xtriage.families import family_named
from xtriage.families.common import components, crowd_text, unique, without_macs
from xtriage.families.family import MANY_HOSTS, Family
from xtriage.flows.addresses import INTERNAL, as_address
from xtriage.incidents.findings import victims_of
from xtriage.results.scan import EPOCH, SEVERITIES, Finding, Incident, Party
from xtriage.wording import counted, joined, listing

HOSTS_TOLD, MOST_HOSTS = 3, 50
SITE = tuple(map(ipaddress.ip_network, INTERNAL))


class Parties(dict[str, Party]):
    def __init__(self, hosts: Sequence[Party]) -> None:
        super().__init__((party.address, party) for party in hosts)
        self.serving_all = {party.address for party in hosts if party.serves_all}

    def __missing__(self, address: str) -> Party:
        """A host of a crowd, of ARP alone, or of a case from before hosts were kept."""
        parsed = as_address(address)
        return Party(address, not parsed or any(parsed in network for network in SITE))


def link(findings: Sequence[Finding], hosts: Sequence[Party]) -> list[Incident]:
    """Gravest first. A finding that an analyst marked normal is in none."""
    findings = [each for each in findings if not each.is_dismissed]
    if not findings:
        return []
    parties = Parties(hosts)
    nodes: dict[str, int] = {}
    edges = [(place, -1) for place in range(len(findings))]
    for place, finding in enumerate(findings):
        edges += [(place, nodes.setdefault(node, len(nodes))) for node in _links(finding, parties)]
    groups: dict[int, list[Finding]] = {}
    for first, finding in zip(components(*np.array(edges).T).tolist(), findings, strict=False):
        groups.setdefault(first, []).append(finding)
    noise = [group for group in groups.values() if all(_is_internet_scan(each, parties) for each in group)]
    if len(noise) == len(groups) == 1:  # it is all that happened
        noise = []
    folded = set(map(id, noise))
    incidents = [_incident(group, parties) for group in groups.values() if id(group) not in folded]
    incidents.sort(key=lambda each: (-SEVERITIES.index(each.severity), min(each.findings)))
    if noise:
        incidents.append(_background([finding for group in noise for finding in group]))
    for number, incident in enumerate(incidents, 1):
        incident.id = number
    return incidents


def _family(finding: Finding) -> Family:
    return family_named(finding.family, finding.basis)


def _links(finding: Finding, parties: Parties) -> list[str]:
    """The hosts and names through which it joins other findings."""
    family, taken = _family(finding), victims_of(finding)
    # Of a far end, only what is safe to block is the attacker's own. A crowd of sources may be spoofed.
    is_doubtful = family.affected_connects or len(finding.attackers) > MANY_HOSTS
    attackers = finding.indicators if is_doubtful else finding.attackers + finding.indicators
    # A scan touches everyone, and everyone uses a domain controller: only taking one over links it.
    affected = [] if family.is_probing else [host for host in finding.affected if host not in parties.serving_all]
    return [*attackers, *affected, *taken]


def _is_internet_scan(finding: Finding, parties: Parties) -> bool:
    is_outside = bool(finding.attackers) and not any(parties[host].inside for host in finding.attackers[:MANY_HOSTS])
    return is_outside and _family(finding).is_probing and finding.basis != "analyst"


def _began(finding: Finding) -> tuple[datetime, int]:
    return (finding.first or EPOCH).replace(tzinfo=None), finding.id


def _background(findings: list[Finding]) -> Incident:
    scanners = unique(host for finding in findings for host in finding.attackers)
    targets = unique(host for finding in findings for host in finding.affected)
    return Incident(
        id=0,
        severity=max((finding.severity for finding in findings), key=SEVERITIES.index),
        summary=f"{crowd_text(scanners)} on the internet scanned {crowd_text(targets)}, with nothing seen to follow",
        hosts=targets[:MOST_HOSTS],
        findings=[finding.id for finding in sorted(findings, key=_began)],
        background=True,
    )


def _incident(findings: list[Finding], parties: Parties) -> Incident:
    steps = sorted(findings, key=_began)
    actors = _actors(steps, parties)
    affected = (host for step in steps if not _family(step).is_probing for host in step.affected[:MOST_HOSTS])
    return Incident(
        id=0,
        severity=max((step.severity for step in steps), key=SEVERITIES.index),
        summary=_sentence(steps, actors, parties) if actors else steps[0].summary.replace("  ", ": ", 1),
        hosts=[host for host in unique([*actors, *affected]) if parties[host].inside or host in actors[:1]][
            :MOST_HOSTS
        ],
        findings=[step.id for step in steps],
    )


def _actors(steps: list[Finding], parties: Parties) -> list[str]:
    """The hosts that the sentence is about: the site's that were taken over or attacked others, or else the target."""
    actors = []
    for step in steps:
        own = [] if _family(step).affected_connects or len(step.attackers) > MANY_HOSTS else step.attackers
        actors += victims_of(step)[:MOST_HOSTS] if _family(step).shows_compromise else []
        actors += [host for host in without_macs(own) if parties[host].inside and _is_sure(step)]
        actors += victims_of(step)[:MOST_HOSTS]
    # An attacker's own machine on the site comes after the first host that shows a compromise.
    infected = {host for step in steps if _family(step).shows_compromise for host in step.affected}
    if actors:
        return sorted(unique(actors), key=lambda host: host not in infected)
    targets = Counter(step.affected[0] for step in steps if len(step.affected) == 1)
    return [host for host, _ in targets.most_common(1)] or unique(h for step in steps for h in step.attackers[:1])[:1]


def _is_sure(step: Finding) -> bool:
    """Whether its attackers are known, and not perhaps spoofed."""
    return bool(step.indicators) or not _family(step).may_be_spoofed


def _sentence(steps: list[Finding], actors: list[str], parties: Parties) -> str:
    left, stories = steps, dict[str, list[str]]()
    for actor in actors[:MOST_HOSTS]:
        own = [step for step in left if actor in step.affected or actor in step.attackers]
        # What several victims suffered alike is said of each, and what one did to another is said once.
        said = {step.id for step in own if actor in step.attackers or not _is_shared_fate(step)}
        left = [step for step in left if step.id not in said]
        if own:
            stories.setdefault(_deeds(own, actor, parties), []).append(actor)
    clauses = []
    for deeds, alike in list(stories.items())[:HOSTS_TOLD]:
        others = f" and {counted(len(alike) - 1, 'more host')} each" * (len(alike) > 1)
        clauses.append(f"{party_text(parties[alike[0]])}{others} {deeds}")
    untold = sum(map(len, list(stories.values())[HOSTS_TOLD:])) + len(actors[MOST_HOSTS:])
    return "; ".join(clauses + [f"{counted(untold, 'more host')} took part"] * bool(untold))


def _is_shared_fate(step: Finding) -> bool:
    return _family(step).affected_connects and len(step.affected) > 1


def _deeds(steps: list[Finding], actor: str, parties: Parties) -> str:
    """Steps that read alike are told once, and an attempt is not told beside the same family's success."""
    steps = [step for step in steps if not _family(step).is_aside] or steps
    worked: dict[str, set[str]] = {}
    for step in (step for step in steps if step.outcome == "succeeded"):
        worked.setdefault(step.family, set()).update(_other_party(step, actor in step.affected))
    told: dict[str, list[str]] = {}
    for step in steps:
        is_affected = actor in step.affected
        others, wording = _other_party(step, is_affected), _family(step).phrase(step, is_affected)
        is_outdone = step.family in worked and ("{}" not in wording or worked[step.family].issuperset(others))
        if step.outcome == "succeeded" or not is_outdone:
            told.setdefault(wording, []).extend(others)
    return joined([wording.format(_named(unique(others), parties)) for wording, others in told.items()])


def _named(hosts: list[str], parties: Parties) -> str:
    name = parties[hosts[0]].name if len(hosts) == 1 else None
    return f"{hosts[0]} ({name})" if name else crowd_text(hosts) if hosts else "the network"


def _other_party(step: Finding, is_affected: bool) -> list[str]:
    if not is_affected:
        return step.affected
    return without_macs(step.attackers) or step.indicators or step.relays


def party_text(party: Party) -> str:
    """Such as "10.0.0.5 (SALES-PC7, user jdoe)"."""
    users = f"user{'s' * (len(party.users) > 1)} {listing(party.users, 2)}" if party.users else None
    known = ", ".join(filter(None, (party.name, users)))
    return f"{party.address} ({known})" if known else party.address
