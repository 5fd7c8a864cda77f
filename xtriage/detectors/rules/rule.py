"""How a rule is declared. It is data: `matching` runs it, and the docs and tests are driven by it."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import polars as pl

from xtriage.detectors.rules.scene import View

ALWAYS = pl.lit(True)


@dataclass(frozen=True, eq=False)
class Seen:
    """Events of one view that meet a condition, often enough."""

    view: View
    where: pl.Expr = ALWAYS
    says: str = ""
    """A clause of the evidence, left out if a field has no value.

    `{path}` lists a column's values, `{path:1}` gives the first, `{path:n}` counts them, and `{count}` the events.
    """
    _: KW_ONLY
    at_least: int = 1
    distinct: str | None = None
    """Count this column's values, not the events."""
    within: float | None = None
    """Seconds that `at_least` of them must fit in."""
    optional: bool = False
    """Cited if it is there."""
    worked: pl.Expr | None = None
    """Whether an event shows success or failure; null if neither."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    name: str
    family: str
    technique: str
    """MITRE ATT&CK's identifier."""
    condition: str
    """In words, for the docs."""
    when: tuple[Seen, ...]
    unless: tuple[Seen, ...] = ()
    innocent: tuple[str, ...]
    """Uses that it must pass. The tests have traffic for each, and for the rule itself."""
    by: tuple[str, ...] = ("client", "server")
    """The columns that all events of one occurrence share."""
    attackers: tuple[str, ...] = ("client",)
    affected: tuple[str, ...] = ("server",)
    """Each role names columns of the first required view. With none, the family works the roles out."""
    filter: str | None = None
    """A Wireshark filter, with fields from `by`, for events that are in no flow."""
    is_lead: bool = False
    """Ordinary work does this too often for it to be a finding."""
