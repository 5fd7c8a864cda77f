"""Stealers' reports, which say what they hold and which computer they are from, so that their owner can sort them."""

from __future__ import annotations

from functools import partial

import polars as pl

from xtriage.detectors.rules.rule import Rule, Seen
from xtriage.detectors.rules.scene import Scene, View
from xtriage.protocols.ftp import FTP
from xtriage.protocols.mail import MAIL

LOOT = r"(?i)(^|[^a-z])(pw|passwords|credentials|cookies|key ?(logs?|logger|strokes?)|stealer|wallets)([^a-z]|$)"
subject, helo, argument = pl.col("subject").str.to_lowercase(), pl.col("helo").str.to_lowercase(), pl.col("argument")


def _outbound(events: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    return events.filter(scene.is_outbound(events))


rule = partial(Rule, family="exfiltration", technique="T1048.003", attackers=(), affected=())
NAMES_ITSELF = subject.str.contains(helo, literal=True) & helo.str.contains(r"^[0-9A-Za-z_-]{3,15}$")
NAMES_ACCOUNT = pl.col("subject").str.contains(r"\w/[A-Z][A-Z0-9-]{3,14}\b")  # user/COMPUTER
NAMES_USER = subject.str.contains("/" + helo, literal=True)

RULES = (
    rule(
        name="stealer's report by mail",
        condition="A mail to an outside server names the sending computer in its subject, with a user or stolen data.",
        when=(
            Seen(
                View(MAIL, _outbound),
                NAMES_ITSELF & NAMES_USER | (NAMES_ITSELF | NAMES_ACCOUNT) & subject.str.contains(LOOT),
                "mailed “{subject:1}”, a subject that names a computer",
                worked=pl.col("result") == "250",
            ),
        ),
        innocent=("a backup job mails its result",),
    ),
    rule(
        name="stealer's report by FTP",
        condition="A file uploaded to an outside server is named for stolen data, with a date or a computer's name.",
        when=(
            Seen(
                View(FTP, _outbound),
                pl.col("command").is_in(("STOR", "APPE"))
                & argument.str.contains(LOOT)
                & argument.str.contains(r"\d{4}|[A-Z]{2}-[A-Z0-9]{2}"),
                "uploaded {argument}",
                worked=pl.when(pl.col("reply") >= 200).then(pl.col("reply") < 300),
            ),
        ),
        innocent=("a website is published by FTP",),
    ),
)
