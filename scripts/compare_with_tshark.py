"""How much of what tshark reads in the train captures is also in xtriage's event tables.

usage: XTRIAGE_DATA=... python scripts/compare_with_tshark.py CACHE

tshark's output is kept in the folder CACHE, as making it takes minutes. What xtriage lacks is listed in
CACHE/differences.txt.
"""

from __future__ import annotations

import base64
import hashlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import polars as pl
from pages import table
from public_data import manifest

from xtriage.errors import InputError
from xtriage.flows.evidence import read_evidence
from xtriage.protocols.passwords import masked
from xtriage.protocols.protocol import printable

USERS = (
    "ntlmssp.auth.username",
    "kerberos.CNameString",
    "rdp.rt_cookie",
    "smtp.auth.username",
    "imap.request.username",
)
FIELDS = (
    *("tcp.stream", "http.request.method", "http.request.uri", "dns.qry.name", "dns.flags.response"),
    *("tls.handshake.extensions_server_name", "tls.handshake.ja3", "tls.handshake.type", "tls.handshake.certificate"),
    *("dcerpc.pkt_type", "dcerpc.opnum", "dcerpc.cn_flags.first_frag", "ftp.request.command", "ftp.request.arg"),
    *("http.authbasic", "ldap.name", *USERS),
)
WANTED = "!icmp && !icmpv6 && (http.request || dns || mdns || llmnr || tls.handshake || dcerpc || ldap || kerberos"
WANTED += " || ntlmssp || ftp || rdp || smtp || imap)"
APART = "\x1f"
Found = dict[str, Counter[object]]


def tshark_rows(capture: Path, cached: Path) -> list[dict[str, list[str]]]:
    if not cached.exists():
        # Bodies are cut in these captures, and tshark would wait for their ends before showing the request.
        command = ["tshark", "-n", "-r", str(capture), "-o", "http.desegment_body:FALSE", "-Y", WANTED, "-T", "fields"]
        command += ["-E", f"aggregator={APART}", *(f"-e{field}" for field in FIELDS)]
        cached.write_bytes(subprocess.run(command, capture_output=True).stdout)
    lines = cached.read_bytes().decode(errors="replace").split("\n")[:-1]
    cells = [[cell.split(APART) if cell else [] for cell in line.split("\t")] for line in lines]
    return [dict(zip(FIELDS, row, strict=False)) for row in cells]


def ascii_part(name: str) -> str:
    """The two write other bytes differently: xtriage as \\xNN, and tshark as UTF-8 or a replacement character."""
    return re.sub(r"\\x..|\\.|[^!-~]", "", name).lower()


def by_tshark(rows: list[dict[str, list[str]]]) -> Found:
    """Requests and operations are counted each time, and the rest once in each capture."""
    found: Found = defaultdict(Counter)
    clients = set()
    for row in rows:
        if row["tcp.stream"] and row["http.request.uri"]:
            uris = masked(pl.Series([printable(uri) for uri in row["http.request.uri"]]))
            found["HTTP requests"].update(zip(row["http.request.method"], uris, strict=False))
        if row["dcerpc.pkt_type"][:1] == ["0"] and row["dcerpc.cn_flags.first_frag"][:1] != ["0"]:
            found["RPC operations"].update(map(int, row["dcerpc.opnum"]))
        row["smtp.auth.username"] = [base64.b64decode(user).decode() for user in row["smtp.auth.username"]]
        users = [user.removeprefix("Cookie: mstshash=") for field in USERS for user in row[field] if user != "NULL"]
        users += row["ldap.name"] + [pair.partition(":")[0] for pair in row["http.authbasic"] if ":" in pair]
        users += row["ftp.request.arg"][:1] if row["ftp.request.command"][:1] == ["USER"] else []
        once = {
            "DNS names": [ascii_part(name) for name in row["dns.qry.name"] if name != "<Root>"],
            "Server names": [name.lower() for name in row["tls.handshake.extensions_server_name"]],
            "JA3": row["tls.handshake.ja3"],
            "Users": [user.rpartition("\\")[2].lower() for user in users if user],
        }
        if row["tls.handshake.certificate"] and (stream := tuple(row["tcp.stream"])) not in clients:
            clients.add(stream)  # a second chain is the client's
            once["Certificates"] = [hashlib.sha256(bytes.fromhex(row["tls.handshake.certificate"][0])).hexdigest()]
        for subject, values in once.items():
            found[subject] |= Counter(set(values))
    return found


def by_xtriage(capture: Path) -> Found:
    try:
        events = {kind.name: frame for kind, frame in read_evidence([capture], ()).events.items()}
    except InputError:
        return defaultdict(Counter)
    users = events["logins"]["user"].drop_nulls().str.to_lowercase()
    once = {
        "DNS names": events["dns"].filter(pl.col("protocol") != "nbns")["name"].map_elements(ascii_part, pl.String),
        "Server names": events["tls"]["server_name"],
        "JA3": events["tls"]["ja3"],
        "Certificates": events["tls"].drop_nulls("subject")["fingerprint"],
        "Users": pl.concat([users, users.str.split("/").explode()]),  # tshark lists a principal's parts
    }
    return {
        "HTTP requests": Counter(events["http"].drop_nulls("method").select("method", "uri").rows()),
        "RPC operations": Counter(events["rpc"]["opnum"].drop_nulls()),
        **{subject: Counter(set(values.drop_nulls())) for subject, values in once.items()},
    }


def main(cache: Path) -> None:
    folder, train = manifest().parent, pl.scan_csv(manifest(), infer_schema=False).filter(split="train").collect()
    cache.mkdir(parents=True, exist_ok=True)
    theirs, shared, differences = Counter[str](), Counter[str](), []
    for name in sorted(set(train["file"])):
        expected = by_tshark(tshark_rows(folder / name, cache / f"{name.replace('/', '_')}.tsv"))
        found = by_xtriage(folder / name)
        for subject, values in expected.items():
            theirs[subject] += values.total()
            shared[subject] += (values & found[subject]).total()
            differences += [
                f"{subject}\t{name}\t{count}\t{value}" for value, count in (values - found[subject]).items()
            ]
    (cache / "differences.txt").write_text("\n".join(sorted(differences)) + "\n")
    rows = [(name, f"{count:,}", f"{shared[name]:,}", f"{shared[name] / count:.2%}") for name, count in theirs.items()]
    print(table([("", "tshark reads", "Also in xtriage", "Share"), *sorted(rows)]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))
