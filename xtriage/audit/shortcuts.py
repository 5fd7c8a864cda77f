"""What a detector rests on, and which of that describes the test bed and not the attack."""

from __future__ import annotations

import re
from collections import defaultdict

import numpy as np
from scipy.stats import rankdata

from xtriage import progress
from xtriage.audit.results import Reliance, Shortcut, TestBed
from xtriage.audit.subject import UNLABELLED, Detector, Query, Rows, alerts, capped
from xtriage.flows.features.catalogue import CATALOGUE, group_of
from xtriage.training.columns import ADDRESS, IDENTIFIER, NAME_PATTERNS, RE_WORD, TIME

# Each kind's name, the words of a feature's name that mark it, and why it says nothing of an attack.
TEST_BED = (
    ("TTL", r".*(ttl|hop ?limit).*", "is set by the sender's system and its distance from the sensor"),
    ("TCP window", r"(.* )?([sd]win|win|(tcp|init) window|window size)( .*)?", "is set by a host's operating system"),
    ("TCP options", r"(.* )?(seg size min|min seg size|mss)( .*)?", "are set by a host's operating system"),
    ("sequence numbers", r"[sd]tcpb|(.* )?(tcp seq|seq num|isn).*", "are random"),
    ("round-trip time", r"(.* )?(tcprtt|rtt)( .*)?|synack|ackdat", "is a property of the network path"),
    ("port number", r"(l )?(dst|dest|destination|src|source|s|d|sender|receiver)? ?port|dsport",
     "tells where a service was run"),
    ("addresses", NAME_PATTERNS[ADDRESS], "tell which machines played the attacker"),
    ("time of day", NAME_PATTERNS[TIME], "tells when the attacks were run"),
    ("identifiers", NAME_PATTERNS[IDENTIFIER], "tell only where a row stands in the data"),
)  # fmt: skip
ROWS_OF_A_KIND = 3000
LEAST_RELIANCE, LEAST_OWN_RELIANCE = 0.05, 0.01
HEAVY_RELIANCE = 0.25
POOR_SKILL, SKILL_LOST, LEAST_WORTH = 0.6, 0.25, 0.2
LEAST_LABELLED = 20
MOST_LISTED = 5


class Prober:
    """Asks a detector about rows with some features replaced."""

    def __init__(self, detector: Detector, query: Query, rows: Rows, seed: int) -> None:
        self._detector, self._query, self._seed = detector, query, seed
        self._rows = rows.take(capped(alerts(detector, rows.outputs), ROWS_OF_A_KIND, seed))
        self._before = query(self._rows.matrix)
        # Each verdict lends values equally often, so that a rare one's values are tried too.
        is_alert = alerts(detector, self._before)
        chances = 1 / np.bincount(is_alert)[is_alert.astype(int)]
        self._donors = np.random.default_rng(seed).choice(len(chances), len(chances), p=chances / chances.sum())
        self._is_ordinary = rows.truth == 0 if (rows.truth == 0).any() else ~alerts(detector, rows.outputs)
        self._all = rows

    def reliance(self, features: list[int], values: np.ndarray | None = None) -> float:
        """One minus the slope of the new outputs on the old. The features move together, from another row."""
        values = self._rows.matrix[:, features][self._donors] if values is None else values
        before, after = self._before, _with(self._query, self._rows.matrix, features, values)
        if not self._detector.is_score:  # the same figure, and defined where there is only one verdict
            return min(2 * float(np.mean([(after != kind)[before == kind].mean() for kind in np.unique(before)])), 1)
        spread = before.var()
        return float(np.clip(1 - np.cov(before, after, bias=True)[0, 1] / spread, 0, 1)) if spread > 1e-12 else 0.0

    def reliance_in_training(self, feature: int) -> float:
        """With the feature drawn as it was in training, which shows reliance on one that is constant here."""
        if self._detector.training is None:
            return 0
        drawn = np.random.default_rng(self._seed).integers(101, size=(len(self._rows), 1))
        return self.reliance([feature], self._detector.training.quantiles[feature][drawn])

    def alerts_lost(self, features: list[int]) -> float | None:
        """With the features set to their ordinary values among normal rows."""
        was_alert = alerts(self._detector, self._before)
        if not was_alert.any() or not self._is_ordinary.any():
            return None
        ordinary = [_ordinary(self._all.matrix[self._is_ordinary, at]) for at in features]
        after = _with(self._query, self._rows.matrix, features, np.array(ordinary))
        return float(1 - alerts(self._detector, after)[was_alert].mean())


def look_for(
    detector: Detector, query: Query, rows: Rows, sets: list[Rows], seed: int
) -> tuple[list[Reliance], list[TestBed], list[Shortcut]]:
    """What it rests on, the marks of a test bed that it could rest on, and its shortcuts. `rows` joins the `sets`."""
    with progress.task("Measuring what it rests on"):
        prober = Prober(detector, query, rows, seed)
        test_bed, known = _by_meaning(detector, prober)
        found = {each.feature: each for each in (*_by_second_set(detector, query, prober, sets, seed), *known)}
        return rests_on(detector, prober), test_bed, sorted(found.values(), key=lambda each: -each.reliance)


def rests_on(detector: Detector, prober: Prober) -> list[Reliance]:
    """The strongest causes. Features that tell of one cause are shuffled together, as each can cover for another."""
    groups = defaultdict(list)
    for place, name in enumerate(detector.card.features):
        groups[group_of(name)].append(place)
    found = [
        Reliance(name=name, features=[detector.card.features[at] for at in group], reliance=prober.reliance(group))
        for name, group in groups.items()
    ]
    return sorted((each for each in found if each.reliance >= LEAST_OWN_RELIANCE), key=lambda each: -each.reliance)[
        :MOST_LISTED
    ]


def _by_meaning(detector: Detector, prober: Prober) -> tuple[list[TestBed], list[Shortcut]]:
    names, kinds, shortcuts = detector.card.features, [], []
    unclaimed = dict(enumerate(names))
    for kind, pattern, why in TEST_BED:
        group = [at for at, name in unclaimed.items() if _is_marked(name, pattern, kind)]
        if not group:
            continue
        members = [unclaimed.pop(at) for at in group]
        whole = TestBed(
            name=kind, features=members, reliance=prober.reliance(group), alerts_lost=prober.alerts_lost(group)
        )
        kinds.append(whole)
        own = {at: max(prober.reliance([at]), prober.reliance_in_training(at)) for at in group}
        if max(whole.reliance, whole.alerts_lost or 0, *own.values()) < LEAST_RELIANCE:
            continue
        shortcuts += [
            Shortcut(
                feature=names[at],
                why=f"{kind} {why}",
                found_by="meaning",
                reliance=reliance,
                alerts_lost=prober.alerts_lost([at]),
            )
            for at, reliance in own.items()
            if reliance >= min(LEAST_OWN_RELIANCE, max(own.values()))
        ]
    return sorted(kinds, key=lambda each: -each.reliance), shortcuts


def _by_second_set(detector: Detector, query: Query, prober: Prober, sets: list[Rows], seed: int) -> list[Shortcut]:
    """Features that the detector leans on, and that are of no use on labelled data where it does badly."""
    tests = [rows.take(capped(rows.truth, ROWS_OF_A_KIND, seed)) for rows in sets if can_test(rows)]
    tests = [rows.take(np.flatnonzero(rows.truth != UNLABELLED)) for rows in tests]
    skills = [_skill(query(rows.matrix), rows.truth) for rows in tests]
    bar = max(POOR_SKILL, max(skills, default=0) - SKILL_LOST)
    failed = [(rows, skill) for rows, skill in zip(tests, skills, strict=True) if skill < bar]
    shortcuts = []
    with progress.task("Looking for shortcuts", len(detector.card.features)) as task:
        for at, name in enumerate(detector.card.features if failed else ()):
            task.advance()
            if (reliance := max(prober.reliance([at]), prober.reliance_in_training(at))) < HEAVY_RELIANCE:
                continue
            for rows, skill in failed:
                shuffled = np.random.default_rng(seed).permutation(rows.matrix[:, [at]])
                without = _skill(_with(query, rows.matrix, [at], shuffled), rows.truth)
                if skill - without < LEAST_WORTH * reliance:
                    why = (
                        f"it does not carry over to {rows.name}, where the detector's skill is {skill:.2f} with it"
                        f" and {without:.2f} with it shuffled"
                    )
                    lost = prober.alerts_lost([at])
                    shortcuts.append(
                        Shortcut(feature=name, why=why, found_by="second data set", reliance=reliance, alerts_lost=lost)
                    )
                    break
    return shortcuts


def can_test(rows: Rows) -> bool:
    return min((rows.truth == kind).sum() for kind in (0, 1)) >= LEAST_LABELLED


def _is_marked(name: str, pattern: str, kind: str) -> bool:
    if name in CATALOGUE and kind in ("addresses", "time of day", "identifiers"):
        return False
    return bool(re.fullmatch(pattern, " ".join(RE_WORD.findall(name)).lower()))


def _ordinary(column: np.ndarray) -> float:
    """The commonest value if it is common, and else the median."""
    values, counts = np.unique(column, return_counts=True)
    return values[counts.argmax()] if counts.max() >= len(column) / 5 else np.sort(column)[len(column) // 2]


def _with(query: Query, matrix: np.ndarray, features: list[int], values: np.ndarray) -> np.ndarray:
    changed = matrix.copy(order="F")
    changed[:, features] = values
    return query(changed)


def _skill(outputs: np.ndarray, truth: np.ndarray) -> float:
    """Twice the area under the ROC curve, less one. For verdicts, that is recall less the false-alarm rate."""
    ranks = rankdata(outputs)
    return float(2 * (ranks[truth == 1].mean() - ranks[truth == 0].mean()) / len(ranks))
