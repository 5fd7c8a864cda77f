"""Record real programs, as root: python -m lab.live [RECORDING ... | incident]"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lab import corpus
from lab.live.network import run_sealed
from lab.live.recordings import RECORDINGS

SAMPLES = Path(__file__).parents[2] / "samples"
AT_ONCE = 6


def record(folder: Path, name: str) -> dict[str, str] | None:
    with tempfile.NamedTemporaryFile("r") as row:
        failed = run_sealed("lab.live.recordings", [str(folder), name, row.name], seconds=120)
        return None if failed else json.load(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RECORDING", help=f"default: all of {', '.join(RECORDINGS)}")
    parser.add_argument("--output", type=Path, help="default: lab/captures, or samples for the incident")
    options = parser.parse_args()
    if options.names == ["incident"]:
        raise SystemExit(run_sealed("lab.live.incident", [str((options.output or SAMPLES).resolve())], seconds=400))
    if unknown := set(options.names) - set(RECORDINGS):
        parser.error(f"no such recording: {', '.join(sorted(unknown))}")
    folder, names = (options.output or corpus.CAPTURES).resolve(), options.names or list(RECORDINGS)
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        rows = dict(zip(names, pool.map(partial(record, folder), names), strict=True))
    corpus.update_manifest(folder, [row for row in rows.values() if row])
    if failed := [name for name, row in rows.items() if not row]:
        raise SystemExit(f"failed: {', '.join(failed)}")
    print(f"{len(rows)} recordings in {folder}")


if __name__ == "__main__":
    main()
