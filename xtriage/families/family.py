"""The interface of a family: all that is known of one kind of attack."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from xtriage.detectors.detector import Detection, Match
from xtriage.flows.grouping import Groups, distinct, pair_ids
from xtriage.flows.traffic import Traffic
from xtriage.results.scan import SEVERITIES, File, Finding, Outcome, Severity

MANY_HOSTS = 8
"""More attackers of one service than this are one distributed attack."""

Result = tuple[Outcome, str]
"""Whether an attack worked, and the evidence for it."""
UNKNOWN: Result = ("unknown", "")
Key = tuple[np.ndarray, np.ndarray]
"""For each row, a host and a detail. The flows of one attack share both."""


@dataclass
class Attack:
    """What becomes one finding."""

    family: Family
    detections: list[Detection]
    """The first gives the finding its basis."""
    rows: np.ndarray
    """Its own family's rows in the table, which decide its roles."""
    subject: int = -1
    """The host that it was grouped by."""
    strays: list[np.ndarray] = field(default_factory=list)
    """Rows of the same hosts and time that the family classifier gave another family."""
    pairs: np.ndarray | None = None
    """Its clients and servers, packed and sorted, once they have been asked for."""

    @property
    def all_rows(self) -> np.ndarray:
        return np.concatenate([self.rows, *self.strays]) if self.strays else self.rows

    @property
    def matches(self) -> list[Match]:
        return [detection.match for detection in self.detections if detection.match]


@dataclass
class Description:
    """Who did what to whom, and what is safe to act on."""

    summary: str
    technique: str | None
    result: Result
    attackers: list[str]
    affected: list[str]
    relays: list[str] = field(default_factory=list)
    indicators: list[str] = field(default_factory=list)
    domains: list[str] = field(default_factory=list)
    """For an attack over DNS, what its filter looks for."""
    detail: str = ""
    inbound: bool = False
    users: list[str] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)


class Manual(NamedTuple):
    """A family's lines in the tables of docs/findings.md."""

    one_for_each: str
    affected: str
    indicators: str
    techniques: str
    succeeded: str
    failed: str


class Phrase(NamedTuple):
    """A step in an incident's sentence. {} stands for the other party."""

    succeeded: str
    otherwise: str


class Stretch(NamedTuple):
    """How often training changes an attack's pace, and between which logarithms of the factor."""

    chance: float
    least: float
    most: float


SLOWED, EASED = Stretch(0.7, -0.7, 2.7), Stretch(0.5, 0, 2)


class Family(ABC):
    name: str
    title: str
    manual: Manual
    did = Phrase("attacked {}", "attacked {}")
    """Said of the attacker."""
    suffered = Phrase("was attacked by {}", "was attacked by {}")
    """Said of the affected host."""

    least_severity: Severity = "medium"
    affected_connects = False
    """Whether the affected host is the client, as in a beacon."""
    shows_compromise = False
    """Whether the affected host is already in the attacker's hands, whatever the outcome."""
    gives_entry = False
    """Whether success puts the affected host in the attacker's hands."""
    awaits_shell = False
    """Whether a shell that follows shows that it worked."""
    proves_entry = False
    """Whether it shows that an exploit of the same host, just before it, worked."""
    spans_ports = False
    """Whether one attack's flows may go to many ports."""
    is_probing = False
    """Whether its flows only ask what is there."""
    may_be_spoofed = False
    """Whether a source that is no indicator may be a false address."""
    carries_own_files = False
    """Whether the files in its flows are the victim's."""
    claims_server = False
    """Whether every flow to its server belongs to it."""
    stands_alone = False
    """Whether even one flow of it is a step of its own, and never a stray of a larger attack."""
    is_aside = False
    """Whether an incident's sentence leaves it out when there is more to tell."""
    tail_share = 0.0
    """Fewer flows than this share of an attack, to the same port, are its tail whenever they come."""

    stretch: Stretch | None = None
    is_movable = True
    """Whether training may move it to another port."""
    least_packets = 200
    """Training never cuts an attack shorter than this."""

    def key(self, traffic: Traffic, rows: np.ndarray) -> Key:
        return traffic.client[rows], traffic.server[rows]

    @abstractmethod
    def describe(self, traffic: Traffic, attack: Attack) -> Description: ...

    def attacks(self, traffic: Traffic, detections: Sequence[Detection]) -> list[Attack]:
        """Group by `key`. An attack's first detection is the one with most of its flows, or else the most exact."""
        attacks = [Attack(self, [each], each.rows) for each in detections if not len(each.rows)]
        detections = sorted((each for each in detections if len(each.rows)), key=lambda each: not each.match)
        if not detections:
            return attacks
        rows = np.concatenate([each.rows for each in detections])
        origin = np.repeat(np.arange(len(detections)), [len(each.rows) for each in detections])
        subject, detail = self.key(traffic, rows)
        groups = Groups(pair_ids(subject, detail), traffic.start[rows])
        for members in np.split(groups.order, groups.edges[1:-2]):
            own, theirs = rows[members], list(detections[:1])
            if len(detections) > 1:
                counts = np.bincount(origin[members])
                origins = np.flatnonzero(counts)
                own, theirs = (
                    distinct(own),
                    [detections[n] for n in origins[np.argsort(-counts[origins], kind="stable")]],
                )
            attacks.append(Attack(self, theirs, own, int(subject[members[0]])))
        return attacks

    def recast(self, traffic: Traffic, attack: Attack) -> str | None:
        """The family that a model's attack must be of instead, given which of its hosts are inside."""
        return None

    def explains(self, traffic: Traffic, attack: Attack, other: Attack) -> bool:
        """Whether a smaller attack of another family, at the same time, is a side effect of this one."""
        return False

    def is_turned(self, traffic: Traffic, rows: np.ndarray) -> np.ndarray:
        """For each of its rows, whether the host that acts is the server."""
        return np.zeros(len(rows), bool)

    def takes_over(self, finding: Finding) -> bool:
        """Whether a finding shows its affected hosts to be in the attacker's hands."""
        return self.shows_compromise or (self.gives_entry and finding.outcome == "succeeded")

    def phrase(self, finding: Finding, of_affected: bool) -> str:
        phrase = self.suffered if of_affected else self.did
        return phrase.succeeded if finding.outcome == "succeeded" else phrase.otherwise

    def severity(self, outcome: Outcome, is_weak: bool) -> Severity:
        """Success adds a step, and weak evidence takes one off."""
        step = SEVERITIES.index(self.least_severity) + (outcome == "succeeded") - is_weak
        return SEVERITIES[min(max(step, 0), len(SEVERITIES) - 1)]

    @property
    def is_slowable(self) -> bool:
        """Whether it is still an attack when much slower. A slow flood is not a flood."""
        return self.stretch == SLOWED
