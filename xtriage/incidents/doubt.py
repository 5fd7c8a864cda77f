"""Which normal verdicts a scan calls worth a look. It uses only what the scan has already worked out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from xtriage.flows.table import FlowTable
from xtriage.results.scan import Finding

CONFIDENCE = 0.8
"""A verdict that is no surer than this is in doubt, as in algorithm 6 of L-XAIDS."""


def is_unsure(score: np.ndarray) -> np.ndarray:
    """For normal verdicts."""
    return score >= round(1 - CONFIDENCE, 6)


def worth_a_look(table: FlowTable, score: np.ndarray, is_attack: np.ndarray, findings: Sequence[Finding]) -> np.ndarray:
    """The normal flows that the model is unsure of, or that join an attacker and an affected host."""
    return ~is_attack & (is_unsure(score) | attacker_links(table, findings)[0])


def attacker_links(table: FlowTable, findings: Sequence[Finding]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each flow joins an attacker and an affected host, and whether it involves an attacker at all."""
    attackers, affected = (role_at_ends(table, findings, role) > 0 for role in ("attackers", "affected"))
    return (attackers[0] & affected[1]) | (attackers[1] & affected[0]), attackers[0] | attackers[1]


def role_at_ends(table: FlowTable, findings: Sequence[Finding], role: str) -> np.ndarray:
    """(2, rows): the gravest finding in which each flow's source, and its destination, has this role; 0 if none."""
    numbers: dict[str, int] = {}
    for finding in reversed(findings):
        numbers |= dict.fromkeys(getattr(finding, role), finding.id)
    if not numbers:
        return np.zeros((2, len(table.frame)), np.int32)
    of_host = table.hosts.replace_strict(numbers, default=0, return_dtype=pl.Int32).to_numpy()
    return np.stack([of_host[table.frame[end].to_numpy()] for end in ("src", "dst")])
