"""Attacks whose far side is a domain that is reached through resolvers: tunnels, DNS beacons and DGA."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.families.common import components, crowd_text, ends, listed, partners
from xtriage.families.family import MANY_HOSTS, Description, Result
from xtriage.families.shared import is_safe_name, is_shared_address, owned_domains
from xtriage.flows.grouping import distinct, pair_ids, text_ids
from xtriage.flows.ports import DNS_PORT
from xtriage.flows.traffic import Traffic
from xtriage.protocols.dns import DNS, NO_SUCH_NAME
from xtriage.protocols.payloads import PAYLOADS
from xtriage.results.scan import MOST_LISTED
from xtriage.wording import counted, listing

FEW_DOMAINS = 4
SHAPED_ALIKE = 5
DATA_LENGTH = 20
"""A name with this many characters below its domain carries data."""


def is_dns(traffic: Traffic, rows: np.ndarray) -> np.ndarray:
    """To DNS's port, unless the flow was seen to speak something else."""
    found = traffic.port[rows] == DNS_PORT
    if found.any() and traffic.has_events(PAYLOADS):
        found &= ~np.isin(rows, traffic.events(PAYLOADS, rows[found]).row)
    return found


def _queries(traffic: Traffic, rows: np.ndarray) -> pl.DataFrame:
    """row, name, result, domain and data (whether it carries some), for each DNS transaction of these rows."""
    frame = traffic.table.frame
    if DNS in traffic.table.events:
        asked = traffic.events(DNS, rows)
        found = pl.DataFrame([pl.Series("row", asked.row), asked.series("name"), asked.series("result")])
    else:
        names = frame["name"].gather(rows) if "name" in frame else pl.lit(None, pl.String)
        found = pl.DataFrame({"row": rows}).with_columns(name=names, result=pl.lit(None, pl.UInt8))
    found = found.drop_nulls("name")
    below = pl.col("name").str.len_bytes().cast(pl.Int32) - pl.col("domain").str.len_bytes()
    ids, different = text_ids(found["name"])
    return found.with_columns(owned_domains(different).gather(ids)).with_columns(data=below >= DATA_LENGTH)


def linked(traffic: Traffic, rows: np.ndarray) -> np.ndarray:
    """For each row, the first of the same domain, whoever asked, or of the same host's many domains."""
    client, server = traffic.client[rows], traffic.server[rows]
    counts = _queries(traffic, distinct(rows)).group_by("row", "domain")
    main = counts.agg(pl.col("data").any(), names=pl.col("name").n_unique()).sort("names", "domain")
    main = pl.DataFrame({"row": rows}, {"row": main.schema["row"]}).join(
        main.unique("row", keep="last"), on="row", how="left", maintain_order="left"
    )
    is_named = main["domain"].is_not_null().to_numpy()
    domain = np.where(is_named, text_ids(main["domain"].fill_null(""))[0], -1)
    kind = pair_ids(client, main["data"].fill_null(False).to_numpy())
    by_host = np.where(~is_named | (partners(kind, domain) > FEW_DOMAINS), kind, -1)
    # Where no name was captured, a resolver that passes queries on links its own flows to its client's.
    resolver = np.where(np.isin(client, server), client, np.where(np.isin(server, client), server.astype(int), -1))
    return components(domain, by_host, np.where(is_named, -1, resolver))


def describe_dns(traffic: Traffic, rows: np.ndarray, title: str, result: Result) -> Description:
    clients, servers = ends(traffic, rows)
    askers = np.setdiff1d(clients, servers) if len(np.setdiff1d(clients, servers)) else clients
    affected, relays = listed(traffic, askers), listed(traffic, np.setdiff1d(servers, askers))
    domains = (
        _queries(traffic, rows[np.isin(traffic.client[rows], askers)])
        .group_by("domain")
        .agg(
            pl.col("data").any(),
            names=pl.col("name").n_unique(),
            labels=pl.col("name").str.count_matches(".", literal=True).max(),
            missing=(pl.col("result") == NO_SUCH_NAME).any(),
            found=(pl.col("result") == 0).any(),
        )
        .sort("names", "domain", descending=[True, False])
    )
    who, carrying = crowd_text(affected), domains.filter("data")
    is_spread = len(domains) > MANY_HOSTS and 2 * domains["names"][0] < domains["names"].sum()
    if is_spread and 2 * len(carrying) < len(domains):
        suspect = _generated(domains)
        indicators = list(filter(is_safe_name, suspect["domain"][:MOST_LISTED]))
        summary = f"DGA  {who} → {counted(len(suspect) or len(domains), 'domain')}"
        result = _dga_result(suspect if len(suspect) else domains)
        return Description(summary, "T1568.002", result, [], affected, relays, indicators)
    # A flow may carry ordinary queries too, and some of those are long.
    used = carrying.filter(pl.col("names") >= pl.col("names").max() / 10) if len(carrying) else domains[:1]
    names = used["domain"][:MOST_LISTED].to_list()
    far_end = counted(len(names), "domain") if len(names) > 1 else names[0] if names else "a domain not captured"
    if len(names) > 1 and (answered := int(used["found"].sum())):
        result = (
            "succeeded",
            f"{'all' if answered == len(used) else f'{answered:,} of'} {len(used):,} answered; {result[1]}",
        )
    elif names and used["missing"].all() and not (len(carrying) or used["found"].any()):
        result = "failed", "no such name exists"
    summary, indicators = f"{title}  {who} → {far_end}", list(filter(is_safe_name, names))
    description = Description(summary, "T1071.004", result, [], affected, relays, indicators, names)
    is_direct = names and not any("." in name for name in names)  # no resolver could pass such names on
    if is_direct and len(traffic.rows_to(servers)) == len(rows):
        description.attackers, description.relays = relays, []
        description.indicators = [address for address in relays if not is_shared_address(address)]
        description.summary = f"{title}  {who} → {crowd_text(relays)}"
    return description


def _generated(domains: pl.DataFrame) -> pl.DataFrame:
    """Flagged flows may carry ordinary queries too, so a domain must be missing, or shaped like several that fail."""
    length = pl.col("domain").str.find(".", literal=True)
    is_example = ~pl.col("found")  # also where no answer was captured
    return domains.filter(pl.col("missing") | (is_example.sum().over(length, "labels") >= SHAPED_ALIKE))


def _dga_result(domains: pl.DataFrame) -> Result:
    if found := domains.filter("found")["domain"].to_list():
        return "succeeded", f"{listing(found, 3)} resolved"
    return ("failed", "none of them resolved") if domains["missing"].any() else ("unknown", "none was seen to resolve")
