"""What a scan concludes: the types that a case stores and every output is rendered from."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from xtriage.home import Evidence
from xtriage.results.intel import IntelUse

Severity = Literal["low", "medium", "high"]
Outcome = Literal["succeeded", "failed", "unknown"]
Basis = Literal["model", "rule", "anomaly", "intel", "analyst"]
FactKind = Literal["upload", "inbound transfer", "internal transfer", "long connection", "internal admin"]
MarkVerdict = Literal["attack", "normal", "unsure", "clear"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")
SCORED_BASES: tuple[Basis, ...] = ("model", "anomaly")
"""Those that SHAP values explain."""
MOST_LISTED = 50_000
"""Addresses in one role. A spoofed flood has millions; the summary counts them, and its flows hold them all."""
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Reason(msgspec.Struct):
    feature: str
    value: float | str | None
    contribution: float
    """The feature's SHAP value: positive pushes toward attack."""
    text: str


class Mark(msgspec.Struct, kw_only=True):
    """An analyst's verdict. It stands beside the model's, and is no part of what a scan stores."""

    verdict: MarkVerdict
    """"clear" withdraws an earlier mark, and is seen only in the log."""
    family: str | None = None
    note: str = ""
    analyst: str
    time: datetime
    finding: int | None = None
    flows: list[int] = []
    """Empty for a finding's mark, and where the mark is shown on one flow."""


class RuleUse(msgspec.Struct):
    line: int
    reason: str
    findings: list[int]
    flows: int


class Allowed(msgspec.Struct):
    """What an allow-list hid."""

    path: str
    findings: int
    flows: int
    """Of those findings. They still count as attacks in the totals."""
    review: int
    """Normal flows that are no longer worth a look."""
    rules: list[RuleUse]
    """Those that hid something."""


class Selection(msgspec.Struct, kw_only=True):
    """A flow must meet every kind of condition that is given, and any one value of a kind."""

    hosts: list[str] = []
    """Addresses or CIDR networks, at either end."""
    ports: list[int] = []
    """At either end."""
    since: datetime | None = None
    until: datetime | None = None
    """A flow counts if any part of it lies between the two."""
    families: list[str] = []
    """The model's families, or "normal"."""
    min_score: float | None = None


class Narrowing(Selection, kw_only=True):
    of_flows: int
    """In the whole case."""
    of_findings: int


class CitedEvent(msgspec.Struct):
    """A protocol event that a rule matched."""

    kind: str
    time: datetime
    flow: int | None
    text: str


class File(msgspec.Struct):
    """A file that a finding's flows carried."""

    flow: int
    name: str
    type: str | None
    """By its content."""
    bytes: int | None
    sha256: str | None = None
    """None unless the evidence holds all of it."""


class Finding(msgspec.Struct, kw_only=True):
    id: int
    family: str
    basis: Basis = "model"
    severity: Severity
    score: float
    """The mean score of its flows; 1 if its basis is no model."""
    summary: str
    first: datetime | None
    last: datetime | None
    attackers: list[str]
    affected: list[str]
    relays: list[str]
    """Hosts that were used, but are not to blame: reflectors, resolvers and proxies."""
    indicators: list[str]
    """Addresses and domains that are safe to act on."""
    outcome: Outcome
    outcome_evidence: str
    flows: int
    example_flow: int | None
    """The most typical of its flows; `reasons` are that flow's. None if it has no flow."""
    technique: str | None
    """MITRE ATT&CK's identifier."""
    filter: str | None
    """A Wireshark display filter."""
    reasons: list[Reason]
    """For a rule, an indicator list or a mark: its name as `feature`, and what it saw as `text`."""
    detail: str = ""
    """What the protocols showed of it, in a clause."""
    inbound: bool = False
    """Whether the other side connected, in a family whose affected host usually does."""
    users: list[str] = []
    """The accounts that the attack used."""
    urls: list[str] = []
    """Safe to act on, like `indicators`."""
    files: list[File] = []
    events: list[CitedEvent] = []
    """The first of those that matched."""
    mark: Mark | None = None

    @property
    def is_dismissed(self) -> bool:
        """Whether an analyst marked it normal."""
        return bool(self.mark and self.mark.verdict == "normal")


class Party(msgspec.Struct):
    """A host that findings name."""

    address: str
    inside: bool
    name: str | None = None
    users: list[str] = []
    """The accounts that logged in from it, the most used first."""
    serves_all: bool = False
    """A resolver, proxy or domain controller, which unrelated hosts have in common."""


class Incident(msgspec.Struct, kw_only=True):
    id: int
    severity: Severity
    summary: str
    hosts: list[str]
    """The site's own hosts in it, the main one first."""
    findings: list[int]
    """Its steps, in order of time."""
    background: bool = False
    """Unrelated scanning from the internet, folded together."""


class Lead(msgspec.Struct):
    """A flow that fell short of a finding."""

    flow: int
    score: float
    why: list[str]
    conversation: str


class TopFlow(msgspec.Struct):
    flow: int
    conversation: str
    verdict: Literal["attack", "normal"]
    family: str | None
    score: float
    reasons: list[Reason]
    """For a normal flow that is in no doubt, what speaks for normal."""
    mark: Mark | None = None


class Fact(msgspec.Struct):
    """Something to look at that no model judged."""

    kind: FactKind
    flow: int
    conversation: str
    detail: str


class Coverage(msgspec.Struct):
    scored: float
    """The share of frames, or of rows, that are in a scored flow."""
    cut_off: bool
    one_sided: bool
    complete: bool
    """False if some of the evidence could not be read. Frames that hold no IP packet are read, but not scored."""
    problems: list[str]
    first: datetime | None
    last: datetime | None
    """Every time of the evidence is in UTC, or has no zone if its log names none."""
    records: int | None = None
    """Frames or rows. Several rows of a log may be one flow."""
    left_out: list[str] = []
    """The files in a folder or archive that are not evidence, and why."""
    unparsed: dict[str, int] = {}
    """Messages that could not be parsed, by protocol. Their flows are still scored."""
    out_of_sight: list[str] = []
    """The families that only rules find, from events that this log does not hold."""


class Totals(msgspec.Struct):
    packets: int | None
    """Every frame read; for a flow table, the packets that its rows count."""
    flows: int
    attack: int
    review: int
    skipped: dict[str, int]


class Summary(msgspec.Struct, kw_only=True):
    model: str
    families: list[str]
    """What the scan looks for."""
    false_alarm_rate: float | None
    """For a data-set model that scored real traffic, the share of benign flows that it is known to flag there."""
    input: str
    """"capture", or a flow file's dialect."""
    coverage: Coverage
    totals: Totals
    findings: list[Finding]
    top_flows: list[TopFlow]
    facts: list[Fact]
    incidents: list[Incident] = []
    leads: list[Lead] = []
    hosts: list[Party] = []

    @property
    def sought(self) -> list[str]:
        """The families that this evidence could have shown."""
        return [family for family in self.families if family not in self.coverage.out_of_sight]


class ScanResult(Summary, kw_only=True):
    schema: str = "xtriage.scan/1"
    case: str
    evidence: list[Evidence]
    marks: list[Mark] = msgspec.field(default_factory=list)
    allowed: Allowed | None = None
    """None if no allow-list was given."""
    intel: list[IntelUse] = []
    """The indicator lists that were matched against it."""
    narrowed: Narrowing | None = None
    """If set, totals, top flows and facts are of the selected flows, and findings are those that hold one."""


def moment(nanoseconds: int, zoneless: bool = False) -> datetime:
    """In UTC; or with no zone, for a log that names none, so that no output calls it UTC."""
    return (EPOCH.replace(tzinfo=None) if zoneless else EPOCH) + timedelta(microseconds=int(nanoseconds) // 1000)
