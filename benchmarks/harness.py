"""Timing whole processes side by side, and making the captures that they read."""

from __future__ import annotations

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

XTRIAGE = f"{sys.executable} -m xtriage"
SCRATCH = Path(os.environ.get("XTRIAGE_BENCH", Path(tempfile.gettempdir()) / "xtriage-bench"))
PEER_PYTHON = os.environ.get("XTRIAGE_PEER_PYTHON", sys.executable)
"""An interpreter that has the peers installed."""
ARGUS_FIELDS = (
    "stime dur proto saddr sport daddr dport state spkts dpkts sbytes dbytes sttl dttl sloss dloss sload dload rate "
    "swin dwin stcpb dtcpb smeansz dmeansz sjit djit sintpkt dintpkt tcprtt synack ackdat"
)


@dataclass
class Cost:
    seconds: float
    megabytes: float
    """Peak resident memory of the largest process."""
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(command: str, runs: int = 1, **environment: str) -> Cost:
    """Run a shell command with its output discarded, and give the cost of the median run."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    costs = []
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    for _ in range(runs):
        began = time.perf_counter()
        process = subprocess.Popen(
            command,
            shell=True,
            stdout=subprocess.DEVNULL,
            env={**os.environ, "XTRIAGE_HOME": str(SCRATCH / "home"), **environment},
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {command}")
        costs.append(Cost(time.perf_counter() - began, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime))
    return sorted(costs, key=lambda cost: cost.seconds)[runs // 2]


def public_data(*parts: str) -> Path:
    if not os.environ.get("XTRIAGE_DATA"):
        raise SystemExit("Set XTRIAGE_DATA to the folder of public data.")
    return Path(os.environ["XTRIAGE_DATA"], *parts)


def made(name: str, write: Callable[..., None], *arguments: object) -> Path:
    """A capture in the scratch folder, written if it is not there, and then read into the page cache."""
    path = SCRATCH / f"{name}.pcap"
    if not path.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        # In another process: a measured command inherits this one's peak memory.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write, path.with_suffix(".part"), *arguments).result()
        path.with_suffix(".part").rename(path)
    measure(f"cat {path}")
    return path


def argus(capture: Path, piped: bool = True) -> str:
    """A pipe is the faster, but Argus gives up if flows end faster than `ra` prints them."""
    # -X ignores the system's configuration, which also writes a log.
    meter, records = f"argus -X -J -m -A -R -r {capture} -w", "-" if piped else SCRATCH / "argus.out"
    printer = f"ra -n -c , -r {records} -s {ARGUS_FIELDS} > {SCRATCH}/argus.csv"
    return f"{meter} - | {printer}" if piped else f"rm -f {records}; {meter} {records} && {printer}"


def argus_packets() -> int:
    """In the flows of its last run. It ends with status 0 even when its queue overflows and it gives up."""
    with (SCRATCH / "argus.csv").open() as file:
        return sum(
            int(row["SrcPkts"] or 0) + int(row["DstPkts"] or 0) for row in csv.DictReader(file) if row["Proto"] != "man"
        )


def ndpi(capture: Path) -> str:
    return f"ndpiReader -q -C {SCRATCH}/ndpi.csv -i {capture}"


def tshark(capture: Path) -> str:
    return f"tshark -n -q -z io,phs -r {capture} 2>/dev/null"


def nfstream(capture: Path) -> str:
    streamer = f"NFStreamer(source='{capture}', statistical_analysis=True, n_dissections=0)"
    return f"{PEER_PYTHON} -c \"from nfstream import NFStreamer; {streamer}.to_csv('{SCRATCH}/nfstream.csv')\""


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(headings) + " |\n|" + "---|" * len(headings), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
