"""Suricata's records of protocols."""

from __future__ import annotations

import polars as pl
from polars import col, lit

from xtriage.flows.files.events.log import (
    DST_PORT,
    LENDS,
    NAME_SERVICE,
    WHERE,
    EventLog,
    ftp_command,
    masked,
    number,
    outcome,
    responder,
    same,
    share_name,
    tls_version,
    windows_path,
)
from xtriage.protocols import dns
from xtriage.protocols.dhcp import DHCP
from xtriage.protocols.ftp import FTP
from xtriage.protocols.http import HTTP
from xtriage.protocols.logged_files import FILES, HASHES
from xtriage.protocols.logins import LOGINS
from xtriage.protocols.mail import MAIL
from xtriage.protocols.rpc import RPC
from xtriage.protocols.smb import SMB
from xtriage.protocols.ssh import SSH
from xtriage.protocols.tls import TLS

Rules = dict[str, pl.Expr]

MAGIC_WORDS = {
    "PE32": "Windows program", "ELF": "Linux program", "Mach": "macOS program", "Composite": "OLE document",
    "PDF": "PDF",
    "Zip": "zip archive", "RAR": "RAR archive", "gzip": "gzip archive", "HTML": "HTML", "PHP": "PHP script",
    "XML": "XML",
    "PNG": "image", "JPEG": "image", "GIF": "image", "ASCII": "text", "JSON": "JSON",
}  # fmt: skip
"""How libmagic's description of each type begins."""


def _dns() -> EventLog:
    """A query and its answer are records of their own, in any of three versions."""

    def of_question(field: str) -> pl.Expr:
        return pl.coalesce(col(f"dns.queries[].{field}").list.first(), f"dns.{field}").first(ignore_nulls=True)

    def code(name: pl.Expr, names: dict[int, str]) -> pl.Expr:
        return name.replace_strict({text: code for code, text in names.items()}, default=None, return_dtype=pl.Int64)

    is_query = col("dns.type").is_in(["query", "request"])
    grouped = [f"dns.grouped.{kind}" for kind in ("CNAME", "A", "AAAA", "TXT")]
    none = lit([], pl.List(pl.String))
    answers = pl.coalesce(
        "dns.answers[].rdata", pl.concat_list(*(col(name).fill_null(none) for name in grouped), "dns.rdata")
    )
    rules = {
        "time": col("time").first(),
        "protocol": NAME_SERVICE.first(),
        "name": of_question("rrname").str.to_lowercase(),
        "type": code(of_question("rrtype"), dns.TYPES),
        "result": code(col("dns.rcode").filter(~is_query).first(), dns.RESULTS),
        "answers": answers.explode().drop_nulls(),
        "asked": is_query.any(),
        "response_time": col("time").filter(~is_query).first(),
        "responder": responder(is_query.any()).filter(~is_query).first(),
    }
    lists = ("dns.queries[].rrname", "dns.queries[].rrtype", "dns.answers[].rdata", *grouped)
    return EventLog(
        "dns", [(dns.DNS, rules)], lists=lists, per=(col("dns.id"), is_query.cum_sum().over("flow", "dns.id"))
    )


def _distinguished_name(text: pl.Expr) -> pl.Expr:
    """Suricata writes the parts in the certificate's order, and RFC 4514 the other way round."""
    parts = text.str.replace_all(r"(?:, |/)([A-Za-z]+=)", "\n${1}").str.replace_all(",", r"\,", literal=True)
    return parts.str.split("\n").list.reverse().list.join(",")


def _calls(prefix: str) -> Rules:
    """The interface is named at the bind, and only in later versions at each call."""
    interface = col(f"{prefix}.interfaces[].uuid").list.first().forward_fill().over("flow")
    answer = col(f"{prefix}.response").replace_strict({"RESPONSE": "answered", "FAULT": "fault"}, default=None)
    opnum = pl.coalesce(number(f"{prefix}.opnum"), number(f"{prefix}.req.opnum"))
    return {WHERE: col(f"{prefix}.request") == "REQUEST", "interface": interface, "opnum": opnum, "result": answer}


def _banner(side: str) -> Rules:
    rules = same(version=f"ssh.{side}.proto_version", software=f"ssh.{side}.software_version")
    return rules | {WHERE: rules["version"].is_not_null(), "from_client": lit(side == "client")}


def _address(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars("<> ")


_HOST = pl.concat_str("http.hostname", "http.http_port", separator=":", ignore_nulls=True)
_HTTP = {
    **same(method="http.http_method", user_agent="http.http_user_agent", content_type="http.http_content_type"),
    "host": pl.when(col("http.hostname").is_not_null()).then(_HOST.str.to_lowercase()),
    **{
        name: masked(col(f"http.{key}"))
        for name, key in (("uri", "url"), ("referer", "http_refer"), ("location", "redirect"))
    },
    "status": number("http.status"),
    "version": col("http.protocol").str.strip_prefix("HTTP/"),
    "response_length": pl.when(col("http.status").is_not_null()).then(number("http.length")),
}
_TLS = {
    **same(ja3="tls.ja3.hash", ja4="tls.ja4", not_before="tls.notbefore", not_after="tls.notafter"),
    **same(alt_names="tls.subjectaltname", alpn="tls.client_alpns"),
    "server_name": col("tls.sni").str.to_lowercase(),
    "subject": _distinguished_name(col("tls.subject")),
    "issuer": _distinguished_name(col("tls.issuerdn")),
    "version": tls_version(col("tls.version")),
    "transport": lit("tcp"),
}
_QUIC = {
    WHERE: col("quic.sni").is_not_null(),
    **same(ja3="quic.ja3.hash", ja4="quic.ja4"),
    "server_name": col("quic.sni").str.to_lowercase(),
    "transport": lit("quic"),
}
_COMMAND, _SUCCEEDED = col("smb.command"), col("smb.status") == "STATUS_SUCCESS"
_ACTION = (
    pl.when(_COMMAND.str.contains("TREE_CONNECT")).then(lit("connect"))
    .when(col("smb.rename.to").is_not_null()).then(lit("rename"))
    .when((col("smb.access") == "delete on close") | _COMMAND.str.contains("_DELETE")).then(lit("delete"))
    .when(col("smb.disposition").str.contains("CREATE|OVERWRITE|SUPERSEDE")).then(lit("create"))
    .when(_COMMAND.str.contains("CREATE|OPEN")).then(lit("open"))
    .when(_COMMAND.str.contains("WRITE") & col("smb.dcerpc.request").is_null()).then(lit("write"))
    .when(_COMMAND.str.contains("READ") & col("smb.dcerpc.request").is_null()).then(lit("read"))
)  # fmt: skip
_SMB = {
    WHERE: _ACTION.is_not_null(),
    "action": _ACTION,
    "share": share_name(pl.coalesce("smb.share", "smb.named_pipe")).forward_fill().over("flow", "smb.tree_id"),
    "path": windows_path(pl.coalesce("smb.rename.from", "smb.filename")).replace("<share_root>", ""),
    "new_path": windows_path(col("smb.rename.to")),
    "result": pl.when(_SUCCEEDED).then(lit("success")).otherwise("smb.status"),
    "version": pl.when(_COMMAND.str.starts_with("SMB1"))
    .then(1)
    .when(col("smb.dialect").str.starts_with("3"))
    .then(3)
    .otherwise(2),
}
_SMB_LOGINS = {
    WHERE: col("smb.ntlmssp.user").is_not_null() | col("smb.kerberos.realm").is_not_null(),
    **same(user="smb.ntlmssp.user", workstation="smb.ntlmssp.host"),
    "protocol": pl.when(col("smb.kerberos.realm").is_not_null()).then(lit("kerberos")).otherwise(lit("ntlm")),
    "request": pl.when(col("smb.kerberos.realm").is_not_null()).then(lit("AP")),
    "domain": pl.coalesce("smb.ntlmssp.domain", "smb.kerberos.realm"),
    "service": col("smb.kerberos.snames").list.join("/"),
    "carrier": lit("smb"),
    "result": outcome(_SUCCEEDED),
    "reason": pl.when(~_SUCCEEDED).then("smb.status"),
}
_ERROR = col("krb5.error_code")
_KERBEROS = {
    WHERE: ~col("krb5.msg_type").str.ends_with("_REQ") | _ERROR.is_not_null(),
    **same(domain="krb5.realm", service="krb5.sname", reason="krb5.error_code", encryption="krb5.ticket_encryption"),
    "protocol": lit("kerberos"),
    "user": col("krb5.cname").replace("<empty>", None),
    "request": pl.coalesce("krb5.failed_request", "krb5.msg_type").str.extract("_(AS|TGS|AP)_"),
    "result": pl.when(~_ERROR.str.contains("PREAUTH_REQUIRED|RESPONSE_TOO_BIG").fill_null(False)).then(
        outcome(_ERROR.is_null())
    ),
}
_DHCP = {
    **same(type="dhcp.dhcp_type", mac="dhcp.client_mac", host_name="dhcp.hostname", dns_servers="dhcp.dns_servers"),
    "address": pl.coalesce(
        col(f"dhcp.{key}_ip").replace("0.0.0.0", None) for key in ("assigned", "requested", "client")
    ),
    "server": pl.when(col("dhcp.type") == "reply").then("src_ip"),
    "router": col("dhcp.routers").list.first(),
    "vendor": col("dhcp.vendor_class_identifier"),
    "lease": number("dhcp.lease_time"),
    "transaction": number("dhcp.id"),
}
_REPLY = col("ftp.completion_code").list.last()
_FTP_USER = pl.when(col("ftp.command") == "USER").then("ftp.command_data").forward_fill().over("flow")
_FTP = {
    **ftp_command(col("ftp.command"), col("ftp.command_data")),
    "reply": _REPLY.cast(pl.Float64, strict=False),
    "user": _FTP_USER,
    "data_port": number("ftp.dynamic_port"),
}
_FTP_LOGINS = {
    WHERE: col("ftp.command") == "PASS",
    "protocol": lit("ftp"),
    "user": _FTP_USER,
    "result": outcome(_REPLY.str.starts_with("2")),
    "reason": pl.when(~_REPLY.str.starts_with("2")).then(_REPLY),
}
_SMTP = {
    **same(helo="smtp.helo", subject="email.subject", attachments="email.attachment"),
    "sender": _address(col("smtp.mail_from")),
    "recipients": col("smtp.rcpt_to").list.eval(_address(pl.element())),
}
_RDP = {WHERE: col("rdp.cookie").is_not_null(), "protocol": lit("rdp"), "user": col("rdp.cookie")}

FILE_TYPE = col("fileinfo.magic").str.extract(r"^(\w+)").replace_strict(MAGIC_WORDS, default=None)
BODY = "_body"
"""A row of `http` and one of `fileinfo` that share this are joined."""
_FROM_CLIENT = number("src_port") != DST_PORT
_RESPONSE_TYPES = {
    WHERE: (col("app_proto") == "http") & ~_FROM_CLIENT & FILE_TYPE.is_not_null(),
    BODY: pl.format("{} {}", "flow", "fileinfo.tx_id"),
    "response_type": FILE_TYPE,
    LENDS: lit(True),
}
_FILES = {
    **{name: col(f"fileinfo.{name}") for name in HASHES},
    "protocol": col("app_proto").str.strip_suffix("-data"),
    "name": windows_path(masked(col("fileinfo.filename"))),
    "type": FILE_TYPE,
    "bytes": number("fileinfo.size"),
    "complete": (col("fileinfo.state") == "CLOSED") & col("fileinfo.gaps").ne_missing("true"),
    "from_client": _FROM_CLIENT,
}

LOGS = [
    _dns(),
    EventLog("http", [(HTTP, _HTTP | {BODY: pl.format("{} {}", "flow", "tx_id")})]),
    EventLog("fileinfo", [(FILES, _FILES), (HTTP, _RESPONSE_TYPES)]),
    EventLog(
        "tls", [(TLS, _TLS)], lists=("tls.subjectaltname", "tls.client_alpns"), times=("tls.notbefore", "tls.notafter")
    ),
    EventLog("quic", [(TLS, _QUIC)]),
    EventLog(
        "smb",
        [(SMB, _SMB), (RPC, _calls("smb.dcerpc")), (LOGINS, _SMB_LOGINS)],
        lists=("smb.dcerpc.interfaces[].uuid", "smb.kerberos.snames"),
    ),
    EventLog("dcerpc", [(RPC, _calls("dcerpc"))], lists=("dcerpc.interfaces[].uuid",)),
    EventLog("krb5", [(LOGINS, _KERBEROS)]),
    EventLog("dhcp", [(DHCP, _DHCP)], lists=("dhcp.routers", "dhcp.dns_servers")),
    EventLog("ftp", [(FTP, _FTP), (LOGINS, _FTP_LOGINS)], lists=("ftp.completion_code",)),
    EventLog("smtp", [(MAIL, _SMTP)], lists=("smtp.rcpt_to", "email.attachment")),
    EventLog("ssh", [(SSH, _banner(side)) for side in ("client", "server")]),
    EventLog("rdp", [(LOGINS, _RDP)]),
]
