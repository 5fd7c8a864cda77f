"""Registered domains, by the public suffix list."""

from __future__ import annotations

from functools import cache, lru_cache

import polars as pl
from publicsuffixlist import PublicSuffixList

LABELS_ASKED = 5
RE_ENDS_IN_DATA = r"\.([^.]{25,}|[0-9a-f]{8,})$"
RE_LOCAL = r"^[^.]*$|\.(arpa|local|lan|home|localdomain|internal|corp|domain|intranet)$"
"""Names that never leave a site, and so say nothing by failing."""


@cache
def suffix_list(with_punycode: bool) -> PublicSuffixList:
    """Encoding the list's rules as punycode is most of the time that it takes to load."""
    return PublicSuffixList(accept_encoded_idn=with_punycode)


@lru_cache(1 << 16)
def registered_domain(name: str) -> str | None:
    """None for a public suffix."""
    return suffix_list("xn--" in name).privatesuffix(name)


def registered_domains(names: pl.Series) -> pl.Series:
    """example.co.uk for www.example.co.uk. A name with nothing below a public suffix is its own domain."""
    # The list is asked once for each parent, as a tunnel has a million names below one.
    labels = names.str.split(".")
    parents = labels.list.slice(1).list.tail(LABELS_ASKED).list.join(".")
    distinct = parents.unique()
    if distinct.is_empty():
        return names.alias("domain")
    domains = pl.Series(list(map(registered_domain, distinct.to_list())), dtype=pl.String)
    registered = parents.replace_strict(distinct, domains, default=None).fill_null(names)
    # A tunnel straight to its server needs no domain: it tags its names in front, and they end in data.
    return registered.zip_with(~names.str.contains(RE_ENDS_IN_DATA), labels.list.first()).alias("domain")
