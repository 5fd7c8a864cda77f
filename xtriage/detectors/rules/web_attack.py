"""Exploits in HTTP requests. One request is enough."""

from __future__ import annotations

from functools import partial

import polars as pl

from xtriage.detectors.rules import web_patterns as patterns
from xtriage.detectors.rules.rule import Rule, Seen
from xtriage.detectors.rules.scene import Scene, View
from xtriage.detectors.rules.web_text import ascii_only, decoded, latin1, request_parts
from xtriage.protocols.http import HTTP

SOUGHT = {
    name: ascii_only(getattr(patterns, name.upper()))
    for name in (
        "sql", "shell", "traversal", "inclusion", "code", "deserialisation", "script", "upload",
        "shell_argument", "evaluated", "loose",
    )
}  # fmt: skip
LONGEST_LEAK, TEXTS = 4096, ("text", "HTML", "JSON", "XML", "form")
EXCERPT = "[ -~]*"
"""The rest of the line. The evidence shortens it, and shows that it did: an address cut short is another address."""


def _suspects(http: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """A row for each part of a request that matches any pattern, with what it matched under each one's name."""
    is_outbound = scene.is_outbound(http)
    parts = request_parts(http, is_outbound)
    texts = parts.select(pl.col("raw").unique())
    text = pl.col("text")
    # As one pattern they outgrow the regex engine's cache, and take ten times as long.
    matches_any = pl.any_horizontal(text.str.contains(pattern) for pattern in SOUGHT.values())
    texts = texts.with_columns(text=decoded(texts["raw"])).filter(matches_any)
    sources = dict.fromkeys(("sql", "loose"), text.str.replace_all(ascii_only(patterns.WHOLE_STATEMENT), "="))
    texts = texts.with_columns(
        (sources.get(name, text).str.extract(f"((?:{pattern}){EXCERPT})") if len(texts) else text)
        .str.replace_all("[^ -~]+", " ")
        .str.strip_chars()
        .alias(name)
        for name, pattern in SOUGHT.items()
    )
    found = parts.join(texts, on="raw").drop("raw", "text").join(http.with_columns(is_outbound=is_outbound), on="row")
    return found.with_columns(
        page=pl.col("uri").str.extract("^([^?]*)"),
        shows_output=latin1(found["response_body"]).str.contains(patterns.COMMAND_OUTPUT),
    )


def _leaks(http: pl.DataFrame, _: Scene) -> pl.DataFrame:
    """Responses that hold a command's output or a system file. A long page may only be writing about one."""
    is_short = (pl.col("response_length") < LONGEST_LEAK) & pl.col("response_type").is_in(TEXTS)
    is_hinted = pl.any_horizontal(pl.col("response_body").bin.contains(hint) for hint in patterns.OUTPUT_HINTS)
    hinted = http.filter(is_short & is_hinted)
    return hinted.filter(latin1(hinted["response_body"]).str.contains(patterns.COMMAND_OUTPUT))


SUSPECTS, REQUESTS, LEAKS = View(HTTP, _suspects), View(HTTP), View(HTTP, pick=_leaks)
MATCHES_ANOTHER = Seen(SUSPECTS, pl.any_horizontal(pl.col(SOUGHT.keys() - {"loose", "shell_argument"}).is_not_null()))
WORKED = pl.when("shows_output").then(True).when(pl.col("status").is_in((400, 401, 403, 404, 405, 501))).then(False)
rule = partial(Rule, family="web-attack", technique="T1190")
uri = pl.col("uri")
IS_TO_SCRIPT = uri.str.contains(patterns.SCRIPT_PATH)


def holds(name: str, what: str) -> tuple[Seen]:
    return (Seen(SUSPECTS, pl.col(name).is_not_null(), f"{what} in the {{place}}: {{{name}:1}}", worked=WORKED),)


RULES = (
    rule(
        name="SQL injection",
        condition="A value breaks out into a union, a tautology, a delay, a comment or a function that leaks data.",
        when=holds("sql", "SQL"),
        innocent=("an analytics URL has quotes", "a query API is sent a statement", "a user searches for SQL"),
    ),
    rule(
        name="command injection",
        condition="A shell's separator, substitution or function definition is followed by a command.",
        when=holds("shell", "a shell command"),
        innocent=("a URL separates fields with bars and semicolons", "a script is pasted to a website"),
    ),
    rule(
        name="path traversal",
        condition="A path climbs to a system file, or climbs six levels.",
        when=holds("traversal", "a path out of the site"),
        innocent=("a page has sloppy relative links",),
    ),
    rule(
        name="encoded path traversal",
        condition="The dots of `..` in a path are percent-encoded, or a null byte ends a file's name.",
        when=(
            Seen(
                REQUESTS,
                uri.str.contains(f"{patterns.HIDDEN_TRAVERSAL}|{patterns.NULL_BYTE}"),
                "an encoding that slips past checks in {uri:1}",
            ),
        ),
        unless=holds("traversal", ""),
        innocent=("a page has sloppy relative links",),
    ),
    rule(
        name="file or request inclusion",
        condition="A value names a PHP stream, an external XML entity or a cloud's metadata address.",
        when=holds("inclusion", "a resource for the server to load"),
        innocent=("a redirect carries another URL",),
    ),
    rule(
        name="code injection",
        condition="A value holds a JNDI look-up, or Java, PHP, Python or template code that reaches the runtime.",
        when=holds("code", "code"),
        innocent=("an advert's macros are left unfilled", "a script is pasted to a website"),
    ),
    rule(
        name="unsafe deserialisation",
        condition="A serialised object names a class that runs code when it is loaded.",
        when=holds("deserialisation", "a serialised object that runs code"),
        innocent=("a Java page posts its view state",),
    ),
    rule(
        name="cross-site scripting",
        technique="T1189",
        condition="A script tag or event handler in a value opens a dialog or reads cookies.",
        when=holds("script", "a script"),
        innocent=("an advert's markup is passed in a URL",),
    ),
    rule(
        name="probe of an inside server",
        condition="A value for an inside server is a probing command, a script tag, or a file to include.",
        when=(
            Seen(
                SUSPECTS,
                pl.col("loose").is_not_null() & ~pl.col("is_outbound"),
                "a probe in the {place}: {loose:1}",
                worked=WORKED,
            ),
        ),
        unless=(MATCHES_ANOTHER, Seen(SUSPECTS, IS_TO_SCRIPT & pl.col("shell_argument").is_not_null())),
        innocent=("a user searches for a command", "a build server is given a job"),
    ),
    rule(
        name="command output in a response",
        condition="A short response holds the output of `id` or `dir`, or a system file, whatever the request was.",
        when=(Seen(LEAKS, says="{uri:1} was answered with a command's output or a system file", worked=pl.lit(True)),),
        unless=(Seen(SUSPECTS, pl.col("shows_output")),),
        innocent=("a tutorial quotes a command's output",),
    ),
    rule(
        name="web shell upload",
        technique="T1505.003",
        condition="A form uploads a file that is named as a server-side script.",
        when=holds("upload", "a server-side script"),
        innocent=("a form uploads a picture",),
    ),
    rule(
        name="web shell upload by PUT",
        technique="T1505.003",
        condition="A server-side script is PUT under a name with a suffix that the file system drops.",
        when=(
            Seen(
                REQUESTS,
                (pl.col("method") == "PUT") & uri.str.contains(patterns.DISGUISED_PUT),
                "put a script at {uri}",
                worked=pl.col("status") < 300,
            ),
        ),
        innocent=("a developer publishes over WebDAV",),
    ),
)
