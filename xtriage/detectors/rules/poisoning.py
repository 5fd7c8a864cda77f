"""Drawing a network's traffic to oneself with false answers."""

from __future__ import annotations

from functools import partial

import polars as pl

from xtriage.capture.packet import SECOND
from xtriage.detectors.rules.claims import CLAIMS, CLAIMS_BOTH_WAYS
from xtriage.detectors.rules.impostors import ADVERTISEMENTS, COMPETING_LEASES, DHCP_MESSAGES, NAME_ANSWERS
from xtriage.detectors.rules.rule import Rule, Seen

rule = partial(Rule, family="poisoning")
spoofing = partial(
    rule,
    technique="T1557.002",
    by=("mac",),
    attackers=("own", "mac"),
    affected=("told", "address"),
    filter="arp.src.hw_mac == {mac} or icmpv6.opt.linkaddr == {mac}",
)

unasked, has_rival = pl.col("unasked"), pl.col("rival").is_not_null()
has_own, times, gap = pl.col("has_own"), pl.col("times"), pl.col("gap")
is_repeated = (times >= 4) & (gap <= 35)  # often enough to keep a cache wrong
is_kept_up = unasked.sum().over("mac", "address", "dst_ip") >= 3  # one alone may be a damaged frame
FORGED_REPLIES = Seen(
    CLAIMS,
    unasked & (has_rival & (has_own | is_kept_up) | has_own & (is_repeated | pl.col("primed"))),
    "{mac} said that it has {address}, in replies that nobody asked for",
)
BOTH_WAYS = Seen(
    CLAIMS_BOTH_WAYS, says="{mac} told each of {address} that it is the other, in {count} replies", at_least=4
)
HELD_BY = Seen(CLAIMS, has_rival & unasked, "the other claim is from {rival}", optional=True)
IS_DIVERTING = pl.col("dns_servers").list.contains(pl.col("server")) | (pl.col("rival_router") != pl.col("rival"))
IS_TAKEN = pl.col("type") == "ack"
IS_INSISTENT = (pl.col("time").sort().diff(5).min() <= 30 * SECOND).over("src_ip")
is_lease_6 = pl.col("type").is_in(("advertise", "reply"))

RULES = (
    spoofing(
        name="forged ARP or neighbour replies",
        condition="A MAC tells a host, unasked, that it has an address that is another MAC's or is not its own.",
        when=(FORGED_REPLIES, HELD_BY),
        innocent=(
            "a router fails over",
            "a router does proxy ARP",
            "an address passes to a new machine",
            "a server balances two ports",
        ),
    ),
    spoofing(
        name="two-way ARP or neighbour spoofing",
        condition="A MAC repeatedly tells each of two hosts, unasked, that it is the other.",
        when=(BOTH_WAYS,),
        unless=(FORGED_REPLIES,),
        innocent=("a router does proxy ARP",),
    ),
    spoofing(
        name="address takeover",
        condition="A MAC announces another's address 6 times, 1 to 10 seconds apart, and never uses it.",
        when=(
            Seen(
                CLAIMS,
                (times >= 6) & (gap <= 10) & has_rival & (has_own | pl.col("announced") & pl.col("rival_stays")),
                "{mac} claimed {address} {count} times, against {rival}",
            ),
        ),
        unless=(FORGED_REPLIES, BOTH_WAYS),
        innocent=("a router fails over", "two hosts are given one address", "a host answers on both of its ports"),
    ),
    spoofing(
        name="neighbour discovery race",
        condition="A MAC answers neighbour solicitations three times for an address whose holder answers too.",
        when=(
            Seen(
                CLAIMS,
                (pl.col("protocol") == "ndp") & pl.col("raced") & has_own & ~pl.col("address").str.ends_with("::"),
                "{mac} answered for {address}, which {rival} also did",
                at_least=3,
                within=600,
            ),
        ),
        unless=(FORGED_REPLIES, BOTH_WAYS),
        innocent=("a router fails over",),
    ),
    rule(
        name="name poisoning",
        technique="T1557.001",
        condition="A host answers LLMNR or NBNS for `wpad`, for several names, or for a name that is not its own.",
        by=("responder",),
        when=(Seen(NAME_ANSWERS, pl.col("is_false"), "answered queries for {label} with its own address"),),
        attackers=("responder",),
        affected=("asker",),
        innocent=("a workgroup's server answers for its own name", "a WINS server answers for others"),
    ),
    rule(
        name="rogue DHCP server",
        technique="T1557.003",
        condition="A second DHCP server on a network names itself for DNS or takes the router's place.",
        by=("server",),
        when=(
            Seen(COMPETING_LEASES, says="offered leases with other settings than those of {rival}"),
            Seen(COMPETING_LEASES, says="its router is {router}", optional=True),
            Seen(
                COMPETING_LEASES,
                IS_DIVERTING,
                worked=pl.when(IS_TAKEN).then(True),
            ),
        ),
        attackers=("server",),
        affected=("address",),
        innocent=(
            "two DHCP servers share a network",
            "a laptop moves to another network",
            "a second home router is plugged in",
        ),
    ),
    rule(
        name="competing DHCP servers",
        technique="T1557.003",
        condition="Two DHCP servers on one network each name themselves as the router, and neither for DNS.",
        by=("server",),
        when=(Seen(COMPETING_LEASES, ~IS_DIVERTING, "offers itself as the router, as {rival} does"),),
        attackers=("server",),
        affected=("address",),
        innocent=("two DHCP servers share a network",),
        is_lead=True,
    ),
    rule(
        name="rogue DHCPv6 server",
        technique="T1557.003",
        condition="A DHCPv6 lease names a link-local name server, and is link-local or lasts 10 minutes at most.",
        by=("serving",),
        when=(
            Seen(
                DHCP_MESSAGES,
                is_lease_6
                & pl.col("dns_servers").list.first().str.starts_with("fe80:")
                & (pl.col("address").str.starts_with("fe80:") | pl.col("lease").is_between(1, 600)),
                "handed out {address}, with a link-local name server",
            ),
        ),
        attackers=("serving",),
        affected=("served",),
        innocent=("a home router serves DHCPv6",),
    ),
    rule(
        name="DHCP starvation",
        technique="T1557.003",
        condition="100 MACs that give no vendor or name ask for a lease within 30 seconds.",
        by=("segment",),
        when=(
            Seen(
                DHCP_MESSAGES,
                pl.col("type").is_in(("discover", "request"))
                & pl.col("vendor").is_null()
                & pl.col("host_name").is_null(),
                "{mac:n} nameless clients asked for leases",
                at_least=100,
                distinct="mac",
                within=30,
            ),
        ),
        attackers=(),
        affected=(),
        innocent=("an office starts up after a power cut",),
    ),
    rule(
        name="rogue router advertisement",
        technique="T1557",
        condition="A second default router appears with other prefixes, and names DNS servers or keeps repeating.",
        by=("src_ip",),
        when=(
            Seen(ADVERTISEMENTS, has_rival, "advertised itself as the router for {prefix}, against {rival}"),
            Seen(ADVERTISEMENTS, IS_INSISTENT | (pl.col("dns_servers").list.len() > 0)),
        ),
        attackers=("src_ip", "mac"),
        affected=("rival",),
        innocent=(
            "two routers advertise one prefix",
            "a smart-home hub advertises its own network",
            "a laptop moves to another network",
        ),
    ),
)
