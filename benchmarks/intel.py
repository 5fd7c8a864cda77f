"""What an indicator list adds to a scan of the sample, in each form that a list may have.

python benchmarks/intel.py [ENTRIES]
"""

from __future__ import annotations

import random
import sys
from pathlib import Path

import msgspec
from harness import SCRATCH, XTRIAGE, measure, print_table

SAMPLE = Path(__file__).parent.parent / "samples" / "incident.pcap"
STIX_PATHS = {
    "ip-dst": "ipv4-addr:value",
    "domain": "domain-name:value",
    "url": "url:value",
    "sha256": "file:hashes.'SHA-256'",
}
REQUIRED = {
    "spec_version": "2.1",
    "id": "indicator--00000000-0000-4000-8000-000000000000",
    "pattern_type": "stix",
    **dict.fromkeys(("created", "modified", "valid_from"), "2024-01-01T00:00:00.000Z"),
}


def entries(count: int) -> list[tuple[str, str]]:
    """MISP's type and the value: addresses, networks, domains, URLs and hashes in equal parts."""
    bits = random.Random(0).getrandbits
    makers = (
        lambda: ("ip-dst", f"{11 + bits(6)}.{bits(8)}.{bits(8)}.{bits(8)}"),
        lambda: ("ip-dst", f"{11 + bits(6)}.{bits(8)}.{bits(8)}.0/24"),
        lambda: ("domain", f"d{bits(40):x}.example.com"),
        lambda: ("url", f"http://h{bits(30):x}.example.net/{bits(20)}.exe?id=1"),
        lambda: ("sha256", f"{bits(256):064x}"),
    )
    return [makers[number % len(makers)]() for number in range(count)]


def forms(listed: list[tuple[str, str]]) -> dict[str, bytes]:
    indicators = [{"type": "indicator", "pattern": f"[{STIX_PATHS[kind]} = '{value}']"} for kind, value in listed]
    attributes = [{"type": kind, "value": value, "to_ids": True} for kind, value in listed]
    plain = "\n".join(value for _, value in listed)
    return {
        "plain": plain.encode(),
        "defanged": plain.replace(".", "[.]").replace("http", "hxxp").encode(),
        "CSV": ("type,value,comment\n" + "".join(f"{kind},{value},a note\n" for kind, value in listed)).encode(),
        "STIX": msgspec.json.encode({"type": "bundle", "objects": indicators}),
        "STIX, all required properties": msgspec.json.encode(
            {"type": "bundle", "objects": [each | REQUIRED for each in indicators]}
        ),
        "MISP": msgspec.json.encode({"Event": {"Attribute": attributes}}),
    }


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path, without, rows = SCRATCH / "indicators", measure(f"{XTRIAGE} scan {SAMPLE}", runs=3), []
    for form, content in forms(entries(count)).items():
        path.write_bytes(content)
        scan = measure(f"{XTRIAGE} scan {SAMPLE} --intel {path}", runs=3)
        rows.append((form, scan, f"{scan.seconds - without.seconds:.1f} s"))
    path.unlink()
    print_table((f"{count:,} entries", "scan --intel", "More than without"), rows)


if __name__ == "__main__":
    main()
