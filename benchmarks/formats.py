"""Reading one capture in other wrappings: pcapng, rotated files, compressed. Needs editcap and the compressors."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator

from harness import SCRATCH, XTRIAGE, measure, print_table
from traffic import capture

FLOWS = 100_000
COMPRESSORS = ("gzip", "zstd", "lz4", "xz", "bzip2")


def rows() -> Iterator[tuple[object, ...]]:
    plain, folder = capture("office", FLOWS), SCRATCH / "formats"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "rotated").mkdir(parents=True)

    def seconds(evidence: object) -> float:
        return measure(f"{XTRIAGE} flows {evidence} --features unsw -o {SCRATCH}/flows.csv 2>&1", 3).seconds

    def row(name: str, evidence: object, floor: float) -> tuple[object, ...]:
        own = seconds(evidence)
        return name, f"{own:.2f} s", f"{floor:.2f} s", f"{own / floor - 1:+.0%}"

    baseline = seconds(plain)
    subprocess.run(["editcap", "-F", "pcapng", plain, folder / "one.pcapng"], check=True)
    yield row("pcapng", folder / "one.pcapng", baseline)
    subprocess.run(["editcap", "-F", "pcap", "-c", "20000", plain, folder / "rotated" / "part.pcap"], check=True)
    yield row("93 rotated files", folder / "rotated", baseline)
    for tool in filter(shutil.which, COMPRESSORS):
        subprocess.run(f"{tool} -1 -c {plain} > {folder}/packed", shell=True, check=True)
        yield row(tool, folder / "packed", max(baseline, measure(f"{tool} -dc < {folder}/packed").seconds))
    shutil.rmtree(folder)


if __name__ == "__main__":
    print_table(["Input", "`flows`", "The plain pcap, or decompression alone if slower", "Difference"], rows())
