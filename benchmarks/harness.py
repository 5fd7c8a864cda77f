"""Timing whole processes side by side, and making the captures that they read."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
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

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(command: str, runs: int = 1, **environment: str) -> Cost:
    """Run a shell command with its output discarded, and give the cost of the median run."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    costs = []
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
        costs.append(Cost(time.perf_counter() - began, usage.ru_maxrss / 1024))
    return sorted(costs, key=lambda cost: cost.seconds)[runs // 2]


def argus(capture: Path) -> str:
    # -X ignores the system's configuration, which also writes a log.
    return f"argus -X -J -m -A -R -r {capture} -w - | ra -n -c , -r - -s {ARGUS_FIELDS} > {SCRATCH}/argus.csv"


def nfstream(capture: Path) -> str:
    streamer = f"NFStreamer(source='{capture}', statistical_analysis=True, n_dissections=0)"
    return f"{PEER_PYTHON} -c \"from nfstream import NFStreamer; {streamer}.to_csv('{SCRATCH}/nfstream.csv')\""


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(headings) + " |\n|" + "---|" * len(headings), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
