"""The table of logins, which many protocols fill. It never holds a password, or anything made from one."""

from __future__ import annotations

import re

import polars as pl

from xtriage.protocols.events import IN_FLOW, EventKind
from xtriage.protocols.protocol import Row, printable

SUCCESS, FAILURE = "success", "failure"
RE_CONTROL = re.compile(r"[\x01-\x1f\x7f-\x9f]")

LOGINS = EventKind(
    "logins",
    IN_FLOW
    | {
        "protocol": pl.String,  # kerberos, ntlm, smb, ldap, ftp, smtp, pop3, imap, http or rdp
        "user": pl.String,  # empty if anonymous; null if encrypted or not captured
        "domain": pl.String,
        "result": pl.String,  # success or failure; null if no answer was seen, or the server only asked for more
        "reason": pl.String,  # the server's error, such as KDC_ERR_PREAUTH_FAILED, STATUS_LOGON_FAILURE or 530
        "carrier": pl.String,  # what NTLM or a Kerberos ticket travelled in: smb, rpc, http, ldap, smtp...
        "workstation": pl.String,  # the name that the client gives itself
        "request": pl.String,  # Kerberos: AS (log in), TGS (ask for a service ticket) or AP (present one)
        "service": pl.String,  # Kerberos: whom the ticket is for; NTLM: whom the client meant to reach
        "encryption": pl.String,  # Kerberos: the ticket's type, such as rc4-hmac; NTLM: NTLMv1 or NTLMv2
        "offered": pl.String,  # Kerberos: the types that the client accepts, best first, with commas between
        "preauth": pl.Boolean,  # Kerberos AS: whether the client proved that it has the key
        "challenge": pl.String,  # NTLM: the server's random challenge, in hex, which a relay repeats
    },
)


def windows_text(raw: bytes, wide: bool = False) -> str:
    """A name or path up to any terminator. Backslashes stay as they are, as Windows separates names with them."""
    if wide:
        return _from_wide(raw).partition("\0")[0]
    return printable(raw.partition(b"\0")[0]).replace("\\x5c", "\\")


def wide_texts(raw: bytes) -> pl.Series:
    """As `windows_text`, for names that each end with a terminator."""
    return pl.Series([_from_wide(raw)]).str.split("\0").explode()[:-1]


def _from_wide(raw: bytes) -> str:
    return RE_CONTROL.sub(lambda control: printable(control[0]), raw.decode("utf-16-le", "replace"))


def account(name: bytes) -> Row:
    """The user and domain in a login name, which may be written DOMAIN\\user."""
    domain, _, user = windows_text(name).rpartition("\\")
    return {"user": user, "domain": domain or None}


def settle(login: Row | None, accepted: bool, reason: str | None = None) -> None:
    """Record the server's answer."""
    if login is not None:
        login["result"], login["reason"] = (SUCCESS, None) if accepted else (FAILURE, reason)
