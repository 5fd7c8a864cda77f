"""Who says, by ARP or neighbour discovery, that an address is at a MAC, and who disagrees."""

from __future__ import annotations

import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.detectors.rules.scene import Scene, View
from xtriage.protocols.arp import ARP
from xtriage.protocols.columns import mac_texts
from xtriage.protocols.hosts import MACS

REPLY_WAIT = 3 * SECOND
ADDRESSES = ("src_ip", "dst_ip", "address", "mac", "target", "src_mac", "dst_mac")
CLAIM = ("vlan", "address", "mac")
"""Each VLAN may give one address to a different host."""
IS_IPV6 = pl.col("address").str.contains(":", literal=True).alias("is_ipv6")
operation, address, mac, time = pl.col("operation"), pl.col("address"), pl.col("mac"), pl.col("time")
unasked, announced, asks_all = pl.col("unasked"), pl.col("announced"), pl.col("asks_all")


def _messages(events: pl.DataFrame) -> pl.LazyFrame:
    """announced: said to all. unasked: a reply to one host that had not asked. asks_all: an ordinary request."""
    messages = events.select("row", "time", "flow", "protocol", "operation", "vlan", *ADDRESSES).with_columns(
        pl.col("vlan").fill_null(0),
        announced=(pl.col("dst_ip") == address) | pl.col("dst_ip").is_in(("ff02::1", "0.0.0.0", "255.255.255.255")),
    )
    requests = messages.lazy().filter(operation == "request")  # most messages are, and few of them are ever copied
    replies = messages.filter(operation == "reply").with_columns(mac=pl.coalesce(mac, "src_mac")).sort("time")
    answered = requests.filter(pl.col("target").is_in(replies["address"].unique().implode()))
    asking = answered.select("time", dst_ip="src_ip", address="target", asked=True).sort("time").collect()
    replies = replies.join_asof(
        asking, on="time", by=["dst_ip", "address"], tolerance=REPLY_WAIT, check_sortedness=False
    )
    # A tool that is stopped puts caches right again, in the true holders' names.
    is_hearsay = ((mac != pl.col("src_mac")) & mac.is_in(messages["src_mac"].unique().implode())).fill_null(False)
    to_all = pl.col("dst_mac").str.head(5).is_in(("ff:ff", "33:33")).fill_null(True)
    claims = (
        replies.lazy().with_columns(unasked=pl.col("asked").is_null() & ~announced & ~is_hearsay, asks_all=False),
        requests.with_columns(unasked=False, asks_all=~announced & to_all),
    )
    return pl.concat(claims, how="diagonal").drop_nulls(["address", "mac"])


def _claims(messages: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """The claims of MACs that do not use the address as a holder does, by asking everyone for other hosts from it.

    rival: another MAC that holds the address; `rival_stays` if it does so after this claim was first made.
    own: the MAC's true address of the same version, if it has just one; `has_own` if it has any.
    raced: a reply to a request that another MAC answered too, unless this one had the address well before the other.
    times, gap: in how many separate seconds the claim was volunteered to this host, and their usual distance.
    primed: the host was also sent a request with the claim, in the same second.
    """
    every_claim = _messages(messages)
    held = (
        every_claim.with_columns(asked_for=pl.when(asks_all).then(pl.col("target").hash()))
        .group_by(CLAIM)
        .agg(
            first=time.min(),
            last=time.max(),
            pushed=unasked.any(),
            announcements=announced.sum(),
            asks=asks_all.sum(),
            has_one_target=pl.col("asked_for").min() == pl.col("asked_for").max(),
        )
        .collect()
    )
    is_shared = pl.len().over("vlan", "address") > 1
    # Asking for one host again and again, from another's address, is a way to poison it.
    is_nagging = pl.col("has_one_target") & (pl.col("asks") > 5) & is_shared
    held = held.with_columns(uses=(pl.col("asks") > 0) & ~is_nagging)
    suspects = held.filter(~pl.col("uses"), pl.col("pushed") | (pl.col("announcements") > 5) | is_shared)
    contested = every_claim.filter(address.is_in(suspects["address"].implode())).collect()
    since = pl.col("since")
    is_incumbent = ((since == since.min()) & (since + SECOND < since.max())).over("vlan", "address")
    is_raced = mac.filter(pl.col("asked")).n_unique().over("vlan", "address", "dst_ip", time // SECOND) > 1
    contested = contested.with_columns(since=time.min().over(CLAIM))
    contested = contested.with_columns(IS_IPV6, raced=is_raced & ~is_incumbent)
    claims = contested.join(suspects.select(CLAIM), on=CLAIM, how="semi")
    sources = _frame_sources(scene, suspects)
    second, told = (time // SECOND).alias("second"), ("mac", "address", "dst_ip")
    seconds = claims.filter(unasked | announced | (operation == "request")).select(*told, second).unique()
    rhythm = seconds.group_by(told).agg(times=pl.len(), gap=pl.col("second").sort().diff().median())
    return (
        claims.join(_rivals(suspects, held, sources), on=CLAIM, how="left")
        .join(_own_addresses(held, sources), on=["mac", "is_ipv6"], how="left")
        .join(rhythm, on=told, how="left")
        .with_columns(
            has_own=((pl.col("owned") > 1) | (pl.col("first_owned") != address)).fill_null(False),
            own=pl.when(pl.col("own") != address).then("own"),
            told=pl.when(~announced).then("dst_ip"),
            primed=(operation == "request").any().over(*told, second),
        )
    )


def _frame_sources(scene: Scene, suspects: pl.DataFrame) -> pl.DataFrame:
    """The MACs that inside hosts' IP packets came from, where the MAC or the address is a suspect's."""
    sent = scene.table.events.get(MACS, MACS.empty())
    numbers = suspects["mac"].str.replace_all(":", "").str.to_integer(base=16)
    disputed = scene.table.hosts.is_in(suspects["address"].implode()).arg_true()
    sent = sent.filter(mac.is_in(numbers.implode()) | pl.col("host").is_in(disputed.implode())).unique()
    sent = sent.filter(scene.is_inside(sent["host"])) if len(sent) else sent
    return pl.DataFrame({"address": scene.table.addresses(sent["host"]), "mac": mac_texts(sent["mac"].to_numpy())})


def _rivals(suspects: pl.DataFrame, held: pl.DataFrame, sources: pl.DataFrame) -> pl.DataFrame:
    """MACs that a maker numbered in a row are the ports of one server, and no rivals."""
    # Only two holders of an address are compared with the rest, so that the work stays linear.
    holders = held.sort("uses", "last", "mac").group_by("vlan", "address").tail(2)
    # Only its own claim says which VLAN a sender is on. One that made none may be on any.
    senders = sources.unique("address", keep="none").join(held, on=["address", "mac"], how="anti")
    senders = suspects.select("vlan", "address").unique().join(senders, on="address")
    holders = pl.concat([holders, senders], how="diagonal").select("vlan", "address", rival="mac", until="last")
    is_makers = mac.str.contains("^.[048c]") & ~mac.str.starts_with("00:00:00")
    is_team = is_makers & (mac.str.head(15) == pl.col("rival").str.head(15))
    return (
        suspects.join(holders, on=["vlan", "address"])
        .filter(mac != pl.col("rival"), ~is_team)
        .group_by(CLAIM)
        .agg(pl.col("rival").min(), rival_stays=(pl.col("until") > pl.col("first") + SECOND // 2).any())
    )


def _own_addresses(held: pl.DataFrame, sources: pl.DataFrame) -> pl.DataFrame:
    """`own` is null where there are several: it becomes an indicator, and must not be a victim's."""
    known = pl.concat(
        [held.select("address", "mac", "uses", "pushed"), sources.filter(pl.len().over(mac, IS_IPV6) == 1)],
        how="diagonal",
    )
    known = known.group_by("address", "mac").agg(pl.col("uses", "pushed").any())
    known = known.filter(pl.col("uses") | (address.is_unique() & ~pl.col("pushed")))
    return known.group_by("mac", IS_IPV6).agg(
        own=pl.when(pl.len() == 1).then(address.first()),
        owned=pl.len(),
        first_owned=address.first(),
    )


def _both_ways(_: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """Unasked replies by which one MAC tells each of two hosts that it is the other."""
    told = scene.view(CLAIMS).filter(unasked)
    return told.join(
        told.select("mac", address="dst_ip", dst_ip="address"), on=["mac", "address", "dst_ip"], how="semi"
    )


CLAIMS = View(ARP, pick=_claims)
CLAIMS_BOTH_WAYS = View(ARP, _both_ways, pick=lambda messages, _: messages.clear())
