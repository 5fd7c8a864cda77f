"""Zeek's logs of protocols."""

from __future__ import annotations

import polars as pl
from polars import col, lit

from xtriage.capture.packet import UDP
from xtriage.flows.files.dialect import is_true
from xtriage.flows.files.events.log import (
    LENDS,
    NAME_SERVICE,
    PROTOCOL,
    WHERE,
    EventLog,
    file_type,
    ftp_command,
    later_by,
    masked,
    number,
    outcome,
    responder,
    same,
    share_name,
    tls_version,
    windows_path,
)
from xtriage.protocols.dhcp import DHCP
from xtriage.protocols.dns import DNS
from xtriage.protocols.ftp import FTP
from xtriage.protocols.http import HTTP
from xtriage.protocols.logged_files import FILES, HASHES
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.mail import MAIL
from xtriage.protocols.rpc import RPC
from xtriage.protocols.smb import SMB
from xtriage.protocols.ssh import SSH
from xtriage.protocols.tls import TLS

_ASKED = col("qtype").is_not_null() | col("qtype_name").is_not_null() | col("rcode").is_null()
_DNS = {
    "protocol": NAME_SERVICE,
    "name": col("query").str.to_lowercase(),
    "type": number("qtype"),
    "result": number("rcode"),
    "answers": col("answers").list.eval(pl.element().str.replace(r"^TXT \d+ ", "")),
    "asked": _ASKED,
    "response_time": later_by(number("rtt")),
    "responder": pl.when(col("rcode").is_not_null()).then(responder(_ASKED)),
    "operation": pl.when(col("opcode_name") != "query").then(
        col("opcode_name").str.replace("^(dynamic-|netbios-)", "")
    ),
}
_HTTP = {
    **same("method", "user_agent", "version"),
    "host": col("host").str.to_lowercase(),
    "uri": masked(col("uri")),
    "referer": masked(col("referrer")),
    "status": number("status_code"),
    "request_length": pl.when(col("method").is_not_null()).then(number("request_body_len")),
    "response_length": pl.when(col("status_code").is_not_null()).then(number("response_body_len")),
    # Zeek finds these types from the content. It does not log the one that a header claims.
    "request_type": file_type(col("orig_mime_types").list.first()),
    "response_type": file_type(col("resp_mime_types").list.first()),
}
_HTTP_LOGINS = {
    WHERE: col("username").is_not_null(),
    "protocol": lit("http"),
    "user": col("username"),
    "result": outcome(~number("status_code").is_in([401.0, 403.0, 407.0])),
}
_CHAIN = pl.coalesce("cert_chain_fps", "cert_chain_fuids")
CERTIFICATE = "_certificate"
"""A row of ssl.log and one of x509.log that share this are joined."""
_SSL = {
    **same("ja3", "ja4", "subject", "issuer"),
    "server_name": col("server_name").str.to_lowercase(),
    "version": tls_version(col("version")),
    "transport": pl.when(PROTOCOL == UDP).then(lit("quic")).otherwise(lit("tcp")),
    "established": pl.when(PROTOCOL != UDP).then(is_true(col("established"))),
    "chain_length": _CHAIN.list.len().replace(0, None),
    "fingerprint": col("cert_chain_fps").list.first(),
    CERTIFICATE: _CHAIN.list.first(),
}
_X509 = {
    LENDS: lit(True),
    **same(subject="certificate.subject", issuer="certificate.issuer", alt_names="san.dns"),
    **same(not_before="certificate.not_valid_before", not_after="certificate.not_valid_after"),
    CERTIFICATE: pl.coalesce("id", "fingerprint"),
}
X509 = EventLog(
    "x509",
    [(TLS, _X509)],
    marks=("certificate.subject", "certificate.serial"),
    lists=("san.dns",),
    times=("certificate.not_valid_before", "certificate.not_valid_after"),
)
_SMB_FILES = {
    WHERE: col("action").str.contains("_(OPEN|READ|WRITE|DELETE|RENAME)$"),
    "action": col("action").str.extract("_([A-Z]+)$").str.to_lowercase(),
    "share": share_name(col("path")),
    "path": windows_path(pl.coalesce("prev_name", "name")).replace("<share_root>", ""),
    "new_path": pl.when(col("prev_name").is_not_null()).then(windows_path(col("name"))),
}
# By default smb_files.log leaves reads and writes to files.log.
_SMB_TRANSFERS = {
    WHERE: col("source") == "SMB",
    "action": pl.when(is_true(col("is_orig"))).then(lit("write")).otherwise(lit("read")),
    "path": windows_path(col("filename")),
    "bytes": number("seen_bytes"),
    "file_type": file_type(col("mime_type")),
}
_FILES = {
    WHERE: col("source") != "SSL",  # certificates
    **same(*HASHES),
    "name": windows_path(col("filename")),
    "protocol": col("source").str.to_lowercase().str.strip_suffix("_data"),
    "type": file_type(col("mime_type")),
    "bytes": number("seen_bytes"),
    "complete": (number("missing_bytes") == 0)
    & ~is_true(col("timedout")).fill_null(False)
    & (number("seen_bytes") >= number("total_bytes").fill_null(0)),
    "from_client": is_true(col("is_orig")),
}
_CLIENT = col("client").str.extract_groups("^(.*?)(?:/([^/]*))?$").struct
_KERBEROS = {
    **same("service", request="request_type", reason="error_msg", encryption="cipher"),
    "protocol": lit("kerberos"),
    "user": _CLIENT[0],
    "domain": _CLIENT[1],
    "result": pl.when(
        ~col("error_msg").str.contains("PREAUTH_REQUIRED|NEEDED_PREAUTH|RESPONSE_TOO_BIG").fill_null(False)
    ).then(outcome(is_true(col("success")))),
}
_NTLM = {
    **same(user="username", domain="domainname", workstation="hostname"),
    "protocol": lit("ntlm"),
    "result": outcome(is_true(col("success"))),
}
_FROM_SERVER = col("msg_types").is_in(["OFFER", "ACK", "NAK"])
_DHCP = {
    **same("mac", "host_name", "domain"),
    "type": col("msg_types").str.to_lowercase(),
    "address": pl.when(_FROM_SERVER).then("assigned_addr").otherwise(pl.coalesce("requested_addr", "client_addr")),
    "server": pl.when(_FROM_SERVER).then("server_addr"),
    "lease": pl.when(_FROM_SERVER).then(number("lease_time")),
}
_FTP = {
    **same("user", data_address="data_channel.resp_h"),
    **ftp_command(col("command"), col("arg").str.replace("^ftp://[^/]*", "")),
    "reply": number("reply_code"),
    "data_port": number("data_channel.resp_p"),
}
# It logs no login, only the commands that follow one.
_FTP_LOGINS = {
    WHERE: col("flow").is_first_distinct() & (col("user") != "<unknown>"),
    "protocol": lit("ftp"),
    "user": col("user"),
    "result": outcome(number("reply_code") != 530),
}
_SMTP = {
    **same("helo", "subject", sender="mailfrom", recipients="rcptto"),
    "result": col("last_reply").str.extract(r"^(\d{3})"),
}
_PIPE = windows_path(col("named_pipe")).str.replace(r"(?i)^pipe\\", "")
_DCE_RPC = same("operation", interface="endpoint") | {"pipe": pl.when(~_PIPE.str.contains(r"^\d+$")).then(_PIPE)}
_RDP = {WHERE: col("cookie").is_not_null(), "protocol": lit("rdp"), "user": col("cookie")}


def _banner(side: str) -> dict[str, pl.Expr]:
    parts = col(side).str.extract_groups(r"^SSH-([\d.]+)-(.*)").struct
    return {
        WHERE: parts[0].is_not_null(),
        "from_client": lit(side == "client"),
        "version": parts[0],
        "software": parts[1],
    }


LOGS = [
    EventLog("dns", [(DNS, _DNS)], ("trans_id", "query"), lists=("answers",)),
    EventLog("smtp", [(MAIL, _SMTP)], ("helo", "mailfrom", "rcptto"), lists=("rcptto",)),
    # Those with no tables are here so as not to be taken for the one that follows.
    EventLog("sip", [], ("call_id", "request_from")),
    EventLog("websocket", [], ("subprotocol", "client_protocols")),
    EventLog(
        "http",
        [(HTTP, _HTTP), (LOGINS, _HTTP_LOGINS)],
        ("trans_depth", "uri"),
        lists=("orig_mime_types", "resp_mime_types"),
    ),
    EventLog("quic", [], ("client_initial_dcid",)),  # ssl.log has its hellos too
    EventLog("ssl", [(TLS, _SSL)], ("established", "server_name"), lists=("cert_chain_fps", "cert_chain_fuids")),
    X509,
    EventLog(
        "files",
        [(FILES, _FILES), (SMB, _SMB_TRANSFERS)],
        ("seen_bytes",),
        ("conn_uids",),
        link=pl.coalesce("uid", col("conn_uids").list.first()),
    ),
    EventLog("smb_mapping", [(SMB, {"action": lit("connect"), "share": share_name(col("path"))})], ("share_type",)),
    EventLog("tunnel", [], ("tunnel_type",)),
    EventLog("smb_files", [(SMB, _SMB_FILES)], ("times.modified", "prev_name", "action")),
    EventLog("dce_rpc", [(RPC, _DCE_RPC)], ("named_pipe", "endpoint")),
    EventLog("kerberos", [(LOGINS, _KERBEROS)], ("request_type",)),
    EventLog("ntlm", [(LOGINS, _NTLM)], ("domainname", "server_nb_computer_name")),
    EventLog(
        "dhcp",
        [(DHCP, _DHCP)],
        ("msg_types",),
        ("uids", "msg_types"),
        link=col("uids").list.first(),
        explodes="msg_types",
    ),
    EventLog("ftp", [(FTP, _FTP), (LOGINS, _FTP_LOGINS)], ("reply_code",)),
    EventLog("ssh", [(SSH, _banner(side)) for side in ("client", "server")], ("auth_attempts", "kex_alg")),
    EventLog("rdp", [(LOGINS, _RDP)], ("security_protocol", "cookie")),
]
