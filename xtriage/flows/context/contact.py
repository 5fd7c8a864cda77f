"""How a client keeps in contact with a far end, and what kind of far end that is. A flow log shows most of this."""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.capture.packet import IPV4_HIGH, SECOND, SYN, UDP
from xtriage.flows.context.counts import IS_ODD_PORT
from xtriage.flows.context.dns import RE_UNSPEAKABLE
from xtriage.flows.context.relationships import Columns, Relationships, scattered
from xtriage.flows.context.rhythm import rhythm_of
from xtriage.flows.domains import RE_LOCAL, registered_domains
from xtriage.flows.grouping import Groups, ratio
from xtriage.protocols.dns import DNS, IS_DNS_QUERY, NO_ERROR
from xtriage.protocols.http import HTTP
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.rpc import RPC
from xtriage.protocols.smb import SMB
from xtriage.protocols.tls import TLS

CHEAP_ENDINGS = (
    "tk ml ga cf gq pw su ws cc to top xyz site club online info biz win bid icu shop store space website fun "
    "click link live life today world buzz monster cyou cfd sbs rest lol quest bond work loan date faith gdn men "
    "party review stream trade racing science download cricket accountant casa bar surf best uno pro digital "
)
"""Endings that are given away or sold for next to nothing, and so are favoured for domains that will be burnt."""
RE_THROWAWAY = r"\.([a-z]{1,6}-?dns|[a-z]+-ip|dynu|noip|hopto|zapto|sytes|ngrok[a-z-]*|portmap|onion)\.[a-z]+$|\.bit$"
"""Dynamic DNS, tunnel services, and gateways to other name systems."""
RE_ADDRESS_ECHO = (
    r"(what|my|check|get|show|haz|echo|external)-?(is)?-?(my)?-?ip|(^|\.)(ip-?(ify|info|api|echo)|ifconfig)"
)
"""Services that tell a host its public address, which malware asks before it reports."""
SMB_PORTS = (139, 445)
SWARM = 20
"""A host with this many UDP peers on unusual ports is sharing files."""
SOON, NEXT_FEW = 600 * SECOND, 8


def of_contact(each: Relationships) -> Columns:
    view = each.view
    sent, received = each.total(view.sent), each.total(view.received)
    outside, is_odd = ~each.to_inside & ~view.to_group[each.firsts], IS_ODD_PORT[each.port]
    is_bare = each.shown_name.is_null().to_numpy() & ~view.is_resolved[each.server]
    is_udp = view.protocol[each.firsts] == UDP
    seconds = view["duration"] if "duration" in view.frame else np.zeros(len(view.time))
    columns = {
        "contact_flows": each.flows,
        "contact_span": each.largest((view.time - each.start[each.ids]) / SECOND + seconds),
        "contact_sent": sent,
        "contact_received_mean": received / each.flows,
        "contact_sent_share": ratio(sent, sent + received),
        "outbound": outside & each.from_inside,
        "inbound": ~each.from_inside & each.to_inside,
        "same_subnet": _subnet(view.high, view.low, each.client) == _subnet(view.high, view.low, each.server),
        "far_odd_port": is_odd,
        "peer_to_peer": is_odd & is_bare & (each.peers(outside & is_udp & is_odd) >= SWARM),
        "logins_read": _logins_read(each),
    }
    if view.knows_flags:
        columns["contact_opened"] = each.largest(view["src_flags"] & SYN > 0)
    columns |= _of_naming(each, is_bare)
    rhythm = rhythm_of(view, Groups(each.ids, view.time), "contact")
    del rhythm["contact_gap"]  # a beacon may have any period
    for name, values in rhythm.items():
        columns[name] = ratio(each.total(np.nan_to_num(values)), each.total(~np.isnan(values)))
    columns["contact_visits"] = columns["contact_visits"].round()
    return {name: values.take(each.ids) for name, values in columns.items()}


def _logins_read(each: Relationships) -> np.ndarray:
    """Whether the evidence shows what came of its logins, or that there were none. Rules then judge them."""
    answered = each.events(LOGINS).drop_nulls("result")["relationship"].to_numpy()
    is_read = each.has(SMB) | each.has(RPC) | (np.bincount(answered, minlength=len(each)) > 0)
    if "app" in each.view.table.frame:
        is_read |= np.isin(each.port, SMB_PORTS) & (each.largest(each.view.table.frame["app"].to_numpy()) > 0)
    return is_read


def _subnet(high: np.ndarray, low: np.ndarray, hosts: np.ndarray) -> np.ndarray:
    return np.where(high[hosts] == IPV4_HIGH, low[hosts] >> 8, high[hosts])


def _of_naming(each: Relationships, is_bare: np.ndarray) -> Columns:
    queries = each.events(DNS).filter(IS_DNS_QUERY, pl.col("result") == NO_ERROR)
    uses_dns = np.zeros(len(each.view.high), bool)
    uses_dns[each.view.client[queries["row"].to_numpy()]] = True
    # A name would have been seen if the client's DNS was, or its request.
    is_known = ~is_bare | uses_dns[each.client] | each.has(HTTP) | each.has(TLS)
    if not is_known.any():
        return {}
    is_borrowed = each.claimed.is_not_null().to_numpy() & each.view.is_resolved[each.server]
    columns = {"bare_address": ratio(is_bare, is_known), "borrowed_name": ratio(is_borrowed, ~is_bare)}
    named = pl.DataFrame({"name": each.shown_name}).with_row_index("relationship").drop_nulls()
    about = _about_names(named["name"].unique(), queries)
    columns |= scattered(named.join(about, on="name").drop("name"), "relationship", len(each))
    if "address_echo" in columns:
        asked = columns.pop("address_echo") == 1
        columns["after_address_check"] = follows(each, each.client[asked], each.start[asked]) & ~asked
    return columns


def _about_names(names: pl.Series, queries: pl.DataFrame) -> pl.DataFrame:
    name, domain, answer = pl.col("name"), pl.col("domain"), pl.col("answers")
    answers = queries.select("name", "answers").filter(answer.list.len() > 0).unique("name", keep="first")
    aliased = answers.select("name", aliased=answer.list.first().str.contains(r"^[^:]*[a-z][^:]*$"))
    label, is_public = domain.str.extract(r"^([^.]*)"), ~name.str.contains(RE_LOCAL)
    below = name.str.strip_suffix(domain).str.strip_prefix("www.")
    return (
        pl.DataFrame({"name": names, "domain": registered_domains(names)})
        .join(aliased, on="name", how="left")
        .select(
            "name",
            name_aliased="aliased",
            name_depth=below.str.count_matches(".", literal=True),
            name_random=is_public & (label.str.len_bytes() > 5) & label.str.contains(RE_UNSPEAKABLE),
            name_cheap=name.str.extract(r"\.([a-z]+)$").is_in(CHEAP_ENDINGS.split()).fill_null(False),
            name_throwaway=name.str.contains(RE_THROWAWAY),
            address_echo=name.str.contains(RE_ADDRESS_ECHO),
        )
    )


def follows(each: Relationships, hosts: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each relationship is among the next few that its client began, soon after one of these moments."""
    if not len(hosts):
        return np.zeros(len(each), bool)
    moments = pl.DataFrame({"host": hosts, "moment": times}).sort("moment")
    latest = pl.DataFrame({"host": each.client, "start": each.start}).join_asof(
        moments,
        left_on="start",
        right_on="moment",
        by="host",
        tolerance=SOON,
        allow_exact_matches=False,
        check_sortedness=False,
    )
    turn = pl.int_range(pl.len()).over("host", "moment")
    return latest.select(pl.col("moment").is_not_null() & (turn < NEXT_FEW)).to_series().to_numpy()
