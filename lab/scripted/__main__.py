"""Write the scripted captures: python -m lab.scripted [SCENARIO ...]"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from lab import corpus
from lab.scripted import covert, desktops, floods, guessing, operations, scans, servers  # noqa: F401  (they register)
from lab.scripted.scene import SCENARIOS


def write(folder: Path, name: str) -> list[dict[str, str]]:
    scenario, rows = SCENARIOS[name], []
    for number in range(scenario.draws):
        scene = scenario.draw(number)
        row = corpus.store(
            folder,
            f"scripted/{name}/{number:02}",
            scene.packets,
            scene.labels,
            source=f"lab-{name}",
            evidence=f"Scripted. {scenario.script.__doc__}",
            attackers=scene.attackers,
            affected=scene.affected,
        )
        rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"default: all of {', '.join(SCENARIOS)}")
    parser.add_argument("--output", type=Path, default=corpus.CAPTURES)
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    with ProcessPoolExecutor() as pool:
        written = pool.map(partial(write, options.output), options.scenarios or SCENARIOS)
        rows = [row for rows in written for row in rows]
    corpus.update_manifest(options.output, rows)
    print(f"{len(rows)} captures, {sum(int(row['packets']) for row in rows):,} packets in {options.output}")


if __name__ == "__main__":
    main()
