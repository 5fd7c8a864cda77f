"""Command shells over bare TCP and through web pages, the code that starts them, and miners' logins."""

from __future__ import annotations

from functools import partial

import polars as pl

from xtriage.capture.packet import SYN
from xtriage.detectors.rules.rule import Rule, Seen
from xtriage.detectors.rules.scene import Scene, View
from xtriage.detectors.rules.web_attack import IS_TO_SCRIPT, SUSPECTS, WORKED
from xtriage.detectors.rules.web_text import latin1
from xtriage.protocols.file_types import PROGRAMS
from xtriage.protocols.http import HTTP
from xtriage.protocols.payload_contents import CODE, COMMAND, MASKED, MINING, OUTPUT, PROMPT, STAGE
from xtriage.protocols.payloads import PAYLOADS

TERMINAL_PORTS = (23, 512, 513, 514, 992, 2323)
content, from_client = pl.col("content"), pl.col("from_client")


def _marked(payloads: pl.DataFrame, _: Scene) -> pl.DataFrame:
    """The turns of the flows in which any has a telling content, or a program."""
    is_telling = content.is_in((PROMPT, COMMAND, OUTPUT, CODE, STAGE, MASKED, MINING))
    marked = payloads.filter(is_telling | pl.col("file_type").is_in(list(PROGRAMS)))
    return payloads.join(marked.select("flow"), on="flow", how="semi")


def _turns(turns: pl.DataFrame, _: Scene) -> pl.DataFrame:
    """`other` is the end that did not send the turn."""
    return turns.with_columns(
        sender=pl.when(from_client).then("client").otherwise("server"),
        other=pl.when(from_client).then("server").otherwise("client"),
        answered=pl.when(from_client).then("dst_payload").otherwise("src_payload") > 0,
        spoke_first=pl.col("time") == pl.col("time").min().over("flow"),
        is_text=(pl.col("printable_share") > 0.7).filter(pl.col("size") > 8).all().over("flow"),
    ).filter(~pl.col("dst_port").is_in(TERMINAL_PORTS), ~pl.col("src_port").is_in(TERMINAL_PORTS))


def _opaque_posts(http: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """Posts to an inside server's script whose whole body, or only field, is base64 or looks encrypted."""
    posts = http.filter(pl.col("method") == "POST", pl.col("request_length") >= 32, IS_TO_SCRIPT)
    posts = posts.filter(~scene.is_outbound(posts))
    return posts.filter(
        (posts["request_type"] == "random")
        | latin1(posts["request_body"]).str.contains(r"^([A-Za-z0-9_]{1,16}=)?([A-Za-z0-9+/%]{32,}=*|\*\*\*)\s*$")
    )


TURNS, OPAQUE_POSTS = View(PAYLOADS, _turns, _marked), View(HTTP, _opaque_posts)
rule = partial(Rule, family="shell")
IS_SHELL = (content == PROMPT) | ((content == OUTPUT) & pl.col("answered"))
IS_ORDER = (content == COMMAND) & pl.col("answered") & pl.col("is_text")
# A connection that was open before the capture began may be a terminal session whose login was missed.
IS_FROM_START = (pl.col("src_flags") & SYN > 0).fill_null(True)
IS_DIALOGUE = ((content == COMMAND).sum() >= 2).over("flow") & pl.col("spoke_first")
RAN = pl.when(IS_SHELL).then(True)

RULES = (
    rule(
        name="reverse shell",
        technique="T1059",
        condition="The host that connects sends a shell's prompt or output, or is sent commands and answers.",
        when=(
            Seen(
                TURNS,
                pl.when(from_client).then(IS_SHELL).otherwise(IS_ORDER & pl.col("spoke_first")),
                "{client} called out and serves a shell in the clear (seen: {content})",
                worked=RAN,
            ),
        ),
        attackers=("server",),
        affected=("client",),
        innocent=("an FTP server sends a listing", "a script is copied with netcat"),
    ),
    rule(
        name="bind shell",
        technique="T1059",
        condition="A server gives a shell's prompt with no login, or answers shell commands.",
        by=("flow",),
        when=(
            Seen(
                TURNS,
                IS_FROM_START
                & pl.when(from_client)
                .then(IS_ORDER & IS_DIALOGUE)
                .otherwise(IS_SHELL & ((pl.col("turn") == 1) | (content == OUTPUT))),
                "port {dst_port} serves a shell in the clear, with no login (seen: {content})",
                worked=RAN,
            ),
            Seen(
                TURNS,
                (pl.col("turn") == 1) & pl.when(from_client).then(content == COMMAND).otherwise(content == PROMPT),
            ),
        ),
        innocent=("an administrator logs in by Telnet", "a cache is queried by hand"),
    ),
    rule(
        name="staged payload",
        technique="T1105",
        condition="A bare connection opens with shellcode, or its server sends a program unasked and is answered.",
        by=("sender", "other"),
        when=(
            Seen(
                TURNS,
                pl.col("spoke_first")
                & (
                    content.is_in((CODE, STAGE))
                    | (pl.col("file_type").is_in(list(PROGRAMS)) & pl.col("answered") & ~from_client)
                ),
                "{sender} sent code to run, as the first bytes of a bare connection",
                worked=pl.when("answered").then(True),
            ),
        ),
        attackers=("sender",),
        affected=("other",),
        innocent=("a program is fetched by FTP or netcat",),
    ),
    rule(
        name="masked command channel",
        technique="T1573.001",
        condition="Both ends of a bare connection hide each message's length with a key that the message begins with.",
        by=("flow",),
        when=(
            Seen(
                TURNS,
                (content == MASKED) & pl.col("spoke_first"),
                "{sender} gives orders in messages whose headers are masked with XOR",
            ),
            Seen(TURNS, content == MASKED, at_least=2, distinct="from_client", worked=pl.lit(True)),
        ),
        attackers=("sender",),
        affected=("other",),
        innocent=("an unknown protocol is encrypted",),
    ),
    rule(
        name="web shell",
        technique="T1505.003",
        condition="A server-side script is given a shell command, or code to evaluate, as a field's whole value.",
        when=(
            Seen(
                SUSPECTS,
                IS_TO_SCRIPT
                & pl.col("place").is_in(("URL", "body"))
                & (
                    pl.col("evaluated").is_not_null()
                    | pl.col("shell_argument").is_not_null() & (~pl.col("is_outbound") | pl.col("shows_output"))
                ),
                "sent commands or code to {page}",
                worked=WORKED,
            ),
        ),
        innocent=("a user searches for a command", "a table is sorted by id"),
    ),
    rule(
        name="encrypted web shell",
        technique="T1505.003",
        condition="An inside server's script gets 3 opaque posts in varying sizes, one of 2 kB or more.",
        by=("client", "server", "uri"),
        when=(
            Seen(OPAQUE_POSTS, says="posted {count} opaque bodies to {uri}", at_least=3),
            Seen(OPAQUE_POSTS, pl.col("request_length") >= 2000),
            Seen(
                OPAQUE_POSTS,
                pl.col("user_agent").str.contains("^(Mozilla|Java)/"),
                at_least=2,
                distinct="request_length",
            ),
        ),
        innocent=("an agent reports to its inventory server",),
    ),
    rule(
        name="mining pool login",
        family="c2",
        technique="T1496",
        condition="A connection speaks Stratum, the protocol of mining pools.",
        when=(Seen(TURNS, content == MINING, "works for a mining pool", worked=pl.when(~from_client).then(True)),),
        attackers=("server",),
        affected=("client",),
        innocent=("an application logs in by JSON-RPC",),
    ),
)
