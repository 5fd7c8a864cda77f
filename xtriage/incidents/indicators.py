"""The addresses, domains, URLs and hashes to act on, a row each."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec

from xtriage.families import family_named
from xtriage.families.common import MAC_LENGTH
from xtriage.flows.addresses import as_address
from xtriage.incidents.linking import Parties
from xtriage.results.scan import SEVERITIES, Finding, Outcome, Party, Severity

Kind = Literal["ipv4", "ipv6", "mac", "domain", "url", "sha256"]


class Indicator(msgspec.Struct, kw_only=True):
    indicator: str
    type: Kind
    internal: bool
    """One of the site's own hosts, to look into rather than to block."""
    severity: Severity
    """This and the next two are of its gravest finding."""
    family: str
    outcome: Outcome
    first: datetime | None
    last: datetime | None
    findings: list[int]
    case: str


def indicators_of(findings: Sequence[Finding], case: str, hosts: Sequence[Party] = ()) -> list[Indicator]:
    """Gravest first. A finding that an analyst marked normal gives none."""
    sources: dict[tuple[str, Kind], list[Finding]] = {}
    for finding in sorted(findings, key=lambda each: -SEVERITIES.index(each.severity)):
        if not finding.is_dismissed:
            for key in dict.fromkeys(_typed(finding)):
                sources.setdefault(key, []).append(finding)
    parties = Parties(hosts)
    return [
        Indicator(
            indicator=text,
            type=kind,
            internal=kind in ("ipv4", "ipv6", "mac") and parties[text].inside,
            severity=found[0].severity,
            family=found[0].family,
            outcome=found[0].outcome,
            first=min((each.first for each in found if each.first), default=None),
            last=max((each.last for each in found if each.last), default=None),
            findings=[each.id for each in found],
            case=case,
        )
        for (text, kind), found in sources.items()
    ]


def _typed(finding: Finding) -> list[tuple[str, Kind]]:
    typed: list[tuple[str, Kind]] = [(text, _kind(text)) for text in finding.indicators]
    typed += [(url, "url") for url in finding.urls]
    # What a victim sent out is the site's own data, and no sign of an attack.
    if not family_named(finding.family, finding.basis).carries_own_files:
        typed += [(file.sha256, "sha256") for file in finding.files if file.sha256]
    return typed


def _kind(text: str) -> Kind:
    if address := as_address(text):
        return "ipv4" if address.version == 4 else "ipv6"
    return "mac" if len(text) == MAC_LENGTH and ":" in text else "domain"
