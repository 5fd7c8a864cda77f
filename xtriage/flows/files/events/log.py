"""What is declared about a log of events, and the expressions that declarations share."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl
from polars import col

from xtriage.capture.packet import SECOND
from xtriage.protocols import dns, ftp, passwords
from xtriage.protocols.events import EventKind

WHERE = "_where"
"""In a table's rules: which rows it takes."""
LENDS = "_lends"
"""Marks rules whose rows are no events, but add to the events with which they share a key, such as `_body`."""
SRC_IP, DST_IP, SRC_PORT, DST_PORT, PROTOCOL = (
    col(f"_{name}") for name in ("src", "dst", "src_port", "dst_port", "protocol")
)
"""Of the row's flow. Rules may also use `time` and `flow`."""

FILE_TYPES = {
    "Windows program": "x-dosexec", "Linux program": "x-executable x-sharedlib", "macOS program": "x-mach-o-executable",
    "Windows shortcut": "x-ms-shortcut", "Java class": "x-java-applet", "Java archive": "java-archive",
    "Flash": "x-shockwave-flash", "OLE document": "msword", "Office document": "vnd.openxmlformats",
    "RTF document": "rtf",
    "PDF": "pdf", "zip archive": "zip", "RAR archive": "x-rar", "7z archive": "x-7z-compressed",
    "gzip archive": "x-gzip",
    "bzip2 archive": "x-bzip2", "xz archive": "x-xz", "cabinet": "vnd.ms-cab-compressed", "RPM package": "x-rpm",
    "Debian package": "x-debian-package", "browser extension": "chrome-ext", "image": "image", "media": "audio video",
    "font": "font font-woff font-woff2 x-font-ttf vnd.ms-opentype vnd.ms-fontobject", "PHP script": "x-php",
    "certificate data": "ocsp-request ocsp-response pkix-cert x-x509-user-cert x-x509-ca-cert x-pem",
    "shell script": "x-shellscript", "HTML": "html", "XML": "xml soap+xml rss+xml atom+xml", "JSON": "json",
    "JavaScript": "javascript", "text": "plain",
}  # fmt: skip
"""Each of the protocols' file types, and the MIME subtypes or, for media, types that Zeek gives it."""


@dataclass(frozen=True, eq=False)
class EventLog:
    name: str
    """Zeek's path, or Suricata's event type."""
    tables: Sequence[tuple[EventKind, Mapping[str, pl.Expr]]]
    """Each column's rule. The log's own columns are all text, and null where it lacks them."""
    marks: Collection[str] = ()
    """Any of these headings tells this log from the others."""
    lists: Collection[str] = ()
    times: Collection[str] = ()
    link: pl.Expr | None = None
    """The id of the row's flow, if it is not in the usual column."""
    per: Sequence[pl.Expr] = ()
    """If several rows make one event, what they share. The rules then aggregate."""
    explodes: str | None = None
    """A list that has an item for each event."""

    @cached_property
    def columns(self) -> list[str]:
        rules = [*(rule for _, table in self.tables for rule in table.values()), *self.per]
        roots = {
            root for rule in (*rules, *([] if self.link is None else [self.link])) for root in rule.meta.root_names()
        }
        return sorted(root for root in roots - {"time", "flow", ""} if root[0] != "_")


def same(*names: str, **renamed: str) -> dict[str, pl.Expr]:
    return {name: col(source) for name, source in (dict(zip(names, names, strict=True)) | renamed).items()}


def number(name: str) -> pl.Expr:
    return col(name).cast(pl.Float64, strict=False)


def later_by(seconds: pl.Expr) -> pl.Expr:
    return col("time") + (seconds * SECOND).round().cast(pl.Int64, strict=False)


def outcome(succeeded: pl.Expr) -> pl.Expr:
    return pl.when(succeeded).then(pl.lit("success")).when(~succeeded).then(pl.lit("failure"))


def windows_path(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"\x5c", "\\", literal=True).str.strip_chars_start("\\")


def share_name(text: pl.Expr) -> pl.Expr:
    path = windows_path(text)
    return pl.when(path.str.contains("\\", literal=True)).then("\\\\" + path).when(path != "").then(path)


def tls_version(text: pl.Expr) -> pl.Expr:
    """From TLSv12, TLSv1, TLS 1.2 or SSLv3."""
    parts = text.str.extract_groups(r"^(TLS|SSL)[v ](\d)\.?(\d)?").struct
    return pl.concat_str(parts[0], pl.lit(" "), parts[1], pl.lit("."), parts[2].fill_null("0"))


def file_type(mime_type: pl.Expr) -> pl.Expr:
    names = {mime: name for name, mimes in FILE_TYPES.items() for mime in mimes.split()}
    key = mime_type.str.extract(r"(^image|^audio|^video|^font|vnd\.openxmlformats|[^/]+$)")
    return key.replace_strict(names, default=None, return_dtype=pl.String)


def masked(uri: pl.Expr) -> pl.Expr:
    return uri.map_batches(passwords.masked, pl.String)


def ftp_command(command: pl.Expr, argument: pl.Expr) -> dict[str, pl.Expr]:
    """As from a capture: with nothing that may be a password."""
    verb = command.str.to_uppercase()
    shown = pl.when(verb == "SITE").then(argument.str.extract("^([^ ]+)")).otherwise(argument)
    return {
        "command": pl.when(verb.is_in([each.decode() for each in ftp.COMMANDS])).then(verb),
        "argument": pl.when(verb.is_in([each.decode() for each in ftp.COMMANDS - ftp.SECRET])).then(shown),
    }


NAME_SERVICE = pl.coalesce(
    *(port.replace_strict(dns.PORTS, default=None, return_dtype=pl.String) for port in (DST_PORT, SRC_PORT)),
    pl.lit("dns"),
)


def responder(is_asked: pl.Expr) -> pl.Expr:
    """The answer to a multicast query opens a flow of its own, from the service's port."""
    return pl.when(~is_asked & SRC_PORT.is_in(list(dns.PORTS))).then(SRC_IP).otherwise(DST_IP)
