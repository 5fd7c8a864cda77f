"""What holds for every screen."""

import random
import re

import pytest
from rich.console import Console

from tests import wire
from tests.cases.examples import RESOLVER, VICTIM, get, incident
from tests.cases.fixtures import rules  # noqa: F401
from xtriage import api
from xtriage.render.text import plain_table

CLIENT, SERVER = "2001:db8:85a3:8d3:1319:8a2e:370:7348", "2001:db8:ffff:8d3:1319:8a2e:370:7349"
NAME = "telemetry-collector.updates.cloud-services.example"
SCREENS = [
    ("cases",), ("cases", "verify"), ("host",), ("host", VICTIM), ("host", CLIENT), ("events", "dns"),
    ("events", "http"), ("review", "--top", 5), ("review", "--attacks"), ("explain", "--finding", 1), ("models",),
]  # fmt: skip


def test_at_80_columns_nothing_is_broken_or_padded(cli, rules, tmp_path, monkeypatch):  # noqa: F811
    timed = (
        incident() + wire.lookup(0, VICTIM, RESOLVER, NAME, 7000) + get(9, CLIENT, SERVER, 41000, NAME.encode(), b"/")
    )
    capture = wire.save(tmp_path, timed + get(10, CLIENT, SERVER, 41001, NAME.encode(), b"/", port=4444))
    api.scan(capture, model=rules, case="wide", home=[CLIENT, "10.0.0.0/8"])
    monkeypatch.setenv("COLUMNS", "80")
    for line in [*SCREENS, ("flows", capture, "--format", "table")]:
        out = cli(*line).out
        assert out and not re.search(r" $|(?<![\d,.])1 (flows|rows|hosts|events|packets|groups)", out, re.MULTILINE), (
            line
        )
        for start, whole in ((CLIENT[:13], CLIENT), (SERVER[:13], SERVER), (NAME[:13], NAME)):
            assert out.count(start) == out.count(whole), (line, whole)
        assert all(
            len(each) <= 80 or "/" in each or "SHA-256" in each or "Wireshark" in each for each in out.splitlines()
        ), line
        assert all("--case wide" in each for each in re.findall(r"xtriage (?:explain|host|review).*", out)), line


@pytest.mark.parametrize("seed", range(20))
def test_a_table_keeps_every_word_whole(seed):
    chance, width = random.Random(seed), random.Random(seed).randint(60, 100)
    columns = chance.randint(1, 7)
    table, words = plain_table(*"ABCDEFG"[:columns]), []
    for _ in range(4):
        cells = [
            ["".join(chance.choices("ab.:1", k=chance.choice([3, 8, 15, 45]))) for _ in range(chance.randint(0, 4))]
            for _ in range(columns)
        ]
        table.add_row(*map(" ".join, cells))
        words += [word for cell in cells for word in cell]
    with (screen := Console(width=width, markup=False, emoji=False)).capture() as text:
        screen.print(table)
    assert set(words) <= set(text.get().split())
    assert max(map(len, text.get().splitlines())) <= width


@pytest.mark.parametrize(
    ("folders", "title"),
    [("aaaa", "4 files in a"), ("aaa", "0.pcap and 2 more"), ("aaab", "0.pcap and 3 more")],
)
def test_many_files_of_one_folder_are_named_by_it(cli, tmp_path, folders, title):
    paths = [tmp_path / folder / f"{number}.pcap" for number, folder in enumerate(folders)]
    for number, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(wire.pcap(wire.connection(number * 7, wire.A, wire.B, 40000 + number, 443)))
    assert cli("scan", *paths).out.startswith(f"{title}  ")
