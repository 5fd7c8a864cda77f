"""The interface of a detector, and running several over the same evidence."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xtriage.capture.source import Source
from xtriage.cores import together
from xtriage.detectors.scoring import Scored
from xtriage.flows.evidence import read_sources
from xtriage.flows.metering import Observer
from xtriage.flows.table import FlowTable
from xtriage.memory import release_freed
from xtriage.protocols.events import EventKind
from xtriage.results.scan import Basis, Outcome, Reason


@dataclass
class Match:
    """What a rule, an indicator list or an analyst says of one occurrence. What is left empty, its family works out."""

    name: str
    """The rule's name or the list's entry, as a short noun phrase: "remote service", "DCSync"."""
    evidence: str
    """What was seen, as a clause: "wrote a.exe to ADMIN$, then created and started a service"."""
    technique: str | None = None
    outcome: Outcome = "unknown"
    attackers: list[str] = field(default_factory=list)
    """Addresses as text; MAC addresses where nothing else is known."""
    affected: list[str] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    """The accounts that the attacker used."""
    filter: str | None = None
    """A Wireshark filter, for events that are in no flow."""


@dataclass
class Detection:
    """Flows or events that one detector holds to be of one family. The family groups them into findings."""

    basis: Basis
    family: str
    rows: np.ndarray
    """Of the flow table. Empty if it rests on events that are in no flow."""
    scored: Scored | None = None
    """The model whose SHAP values explain it."""
    events: dict[EventKind, np.ndarray] = field(default_factory=dict)
    """The rows of each event table that it cites."""
    reasons: list[Reason] = field(default_factory=list)
    """Its explanation, if no model gives one."""
    match: Match | None = None


@dataclass
class Judgement:
    detections: list[Detection]
    scored: Scored | None = None
    """From a detector that scores every flow."""
    leads: list[Detection] = field(default_factory=list)
    """Matches that fall short of a finding. Each has rows and a `match`."""
    families: Sequence[str] = ()
    """What was looked for. `judge` fills it in from the detectors."""


class Detector(ABC):
    @property
    def features(self) -> Sequence[str]:
        """The catalogue's features that it reads."""
        return ()

    @property
    def families(self) -> Sequence[str]:
        """What it looks for, besides the classes of the scan's model."""
        return ()

    def fit(self, baseline: Sequence[Source]) -> None:  # noqa: B027
        """Learn from clean traffic, if it is a detector that does."""

    def observers(self, sources: Sequence[Source]) -> Sequence[Observer]:
        """What must see each packet of this evidence."""
        return ()

    def prepare(self, table: FlowTable) -> FlowTable:
        """The table that all detectors then judge: with this one's columns, and without flows that it cannot judge."""
        return table

    @abstractmethod
    def detect(self, table: FlowTable) -> Judgement: ...


def run_detectors(detectors: Sequence[Detector], sources: Sequence[Source]) -> tuple[Scored, Judgement]:
    """Read the evidence once for all of them."""
    features = list(dict.fromkeys(name for detector in detectors for name in detector.features))
    observers = [observer for detector in detectors for observer in detector.observers(sources)]
    table = read_sources(sources, features, observers=observers)
    release_freed()
    return judge(detectors, table)


def judge(detectors: Sequence[Detector], table: FlowTable) -> tuple[Scored, Judgement]:
    """The scores of the first detector, which must be one that scores, and all the judgements as one."""
    for detector in detectors:
        table = detector.prepare(table)
    judgements = together(lambda detector: detector.detect(table), detectors)
    assert judgements[0].scored
    return judgements[0].scored, Judgement(
        [detection for judgement in judgements for detection in judgement.detections],
        judgements[0].scored,
        [lead for judgement in judgements for lead in judgement.leads],
        [family for detector in detectors for family in detector.families],
    )


def detections_of(scored: Scored, basis: Basis = "model") -> list[Detection]:
    """A detection for each class that a model gave to any flow."""
    family, classes = scored.verdicts.family, scored.model.card.classes
    return [
        Detection(basis, classes[position], np.flatnonzero(family == position), scored)
        for position in np.flatnonzero(np.bincount(family + 1)[1:])
    ]
