"""SASL's mechanisms (RFC 4422), as mail and LDAP use them, and HTTP's schemes, which are much the same."""

from __future__ import annotations

import binascii
import re

from xtriage.protocols.gss import Exchange
from xtriage.protocols.hosts import NAMES
from xtriage.protocols.logins import LOGINS, account
from xtriage.protocols.protocol import Chunk, Output, Protocol

RE_USER = {
    b"PLAIN": re.compile(rb"^[^\0]*\0([^\0]*)\0"),
    b"LOGIN": re.compile(rb"^(.+)"),
    b"CRAM-MD5": re.compile(rb"^(.+) [0-9a-fA-F]{32}$"),
    b"DIGEST": re.compile(rb'\busername="([^"]*)"'),
    b"SCRAM": re.compile(rb"^[^,]*,[^,]*,n=([^,]*)"),
    b"XOAUTH2": re.compile(rb"^user=([^\1]*)\1"),
    b"OAUTHBEARER": re.compile(rb"^[^,]*,a=([^,]*),"),
    b"BASIC": re.compile(rb"^([^:]*):"),
}
RE_CREDENTIALS = re.compile(rb"^(proxy-)?authorization:[ \t]*(\w+)[ \t]+([^\r\n]*)", re.IGNORECASE | re.MULTILINE)
RE_CHALLENGE = re.compile(rb"^(?:www|proxy)-authenticate:[ \t]*(?:ntlm|negotiate) +(\S+)", re.IGNORECASE | re.MULTILINE)
# Some services take a key as the user, with an empty or fixed password.
RE_KEY_AS_USER = re.compile(rb"^[^:]{20,}:(x|x-oauth-basic|api_token)?$", re.IGNORECASE)
RE_BASE64_END = re.compile(rb"=+")
NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))


def from_base64(text: bytes) -> bytes:
    """As mail programs read it: other characters are passed over, and it may go on after padding or be cut short."""
    runs = RE_BASE64_END.split(text.translate(None, NOT_BASE64))
    return b"".join(binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs)


def sasl_user(mechanism: bytes, token: bytes) -> bytes | None:
    """The user that the client's first token names."""
    pattern = RE_USER.get(mechanism) or RE_USER.get(mechanism.partition(b"-")[0])
    found = pattern.search(token) if pattern else None
    return found[1] if found else None


def read_http(out: Output, request: Chunk, response: Chunk | None) -> None:
    """NTLM takes two requests, so a connection's exchange is kept from its challenge to the request that answers it."""
    exchanges = out.shared.setdefault("http logins", {})
    status = response.data[9:12].decode("latin-1") if response else ""
    for to_proxy, scheme, value in RE_CREDENTIALS.findall(request.data):
        scheme = scheme.upper()
        token = value if scheme == b"DIGEST" else from_base64(value.strip())
        exchange = exchanges.pop(request.flow, None) or Exchange(out, "http")
        if scheme in (b"BASIC", b"DIGEST"):
            if (user := sasl_user(scheme, token)) is not None:
                exchange.attempt(request, "http", {"user": None} if RE_KEY_AS_USER.match(token) else account(user))
        elif scheme in (b"NTLM", b"NEGOTIATE", b"KERBEROS"):
            exchange.read(request, token)
        if exchange.login:
            # A proxy that refuses a request says nothing of the credentials meant for the server.
            if status.isdecimal() and (to_proxy or status != "407"):
                exchange.settle(status != ("407" if to_proxy else "401"), status)
        elif response and (challenge := RE_CHALLENGE.search(response.data)):
            exchange.read(response, from_base64(challenge[1]))
            exchanges[request.flow] = exchange


PROTOCOL = Protocol("http logins", (LOGINS, NAMES), headers=read_http)
