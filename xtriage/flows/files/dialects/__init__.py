"""A declaration for each kind of flow file."""

from __future__ import annotations

from collections.abc import Sequence

from xtriage.flows.files.dialect import Dialect
from xtriage.flows.files.dialects import (
    argus,
    cicflowmeter,
    cloud,
    exports,
    native,
    nfdump,
    packet_lists,
    suricata,
    zeek,
)

DIALECTS = [
    *cicflowmeter.DIALECTS, native.XTRIAGE, argus.UNSW, zeek.ZEEK,
    exports.ELASTIC, suricata.SURICATA,  # ECS's @timestamp and event.type meet Suricata's signature too
    argus.ARGUS, argus.ARGUS_TOTALS, *nfdump.DIALECTS, *cloud.DIALECTS, *packet_lists.DIALECTS, *exports.DIALECTS,
]  # fmt: skip
"""The first whose signature a file meets is its dialect."""


def dialect_of(headings: Sequence[str]) -> Dialect | None:
    # The Python package's headings differ from those of Java's version 3 only in case and punctuation.
    if "flow_byts_s" in map(str.lower, headings) and not cicflowmeter.PYTHON.lacks(headings):
        return cicflowmeter.PYTHON
    return next((dialect for dialect in DIALECTS if dialect.signature and not dialect.lacks(headings)), None)
