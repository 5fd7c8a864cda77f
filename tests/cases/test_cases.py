import csv
import io
import ipaddress
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cases.examples import ATTACKER, contents
from xtriage import api
from xtriage.cases.selection import hosts_in


def names(cli):
    return [(case["case"], case["current"]) for case in cli("cases", "--format", "json").json["cases"]]


def test_list_select_and_remove(cli, scanned, capture, rules, home):
    evidence = capture.read_bytes()
    api.scan([capture], model=rules, case="second")
    assert names(cli) == [("second", True), ("first", False)]
    assert cli("cases", "select", "first").status == 0
    assert names(cli) == [("second", False), ("first", True)]
    assert api.show_case().case == "first"
    api.scan([capture], model=rules, case="third")
    assert api.show_case().case == "third"

    assert cli("cases", "remove", "first", "nonesuch").status == 2
    assert len(names(cli)) == 3
    assert cli("cases", "remove", "first", "third").status == 0
    assert [path.name for path in (home / "cases").iterdir()] == ["second"]
    assert capture.read_bytes() == evidence


def test_the_next_steps_do_not_lead_into_another_case(cli, scanned, capture, rules):
    api.scan([capture], model=rules)
    assert "xtriage explain --finding 1 --case first" in cli("cases", "show", "first").out


def test_sizes_and_formats(cli, scanned, home):
    (row,) = csv.DictReader(io.StringIO(cli("cases", "list", "--format", "csv").out))
    assert int(row["bytes"]) == sum(map(len, contents(home / "cases" / "first").values()))
    assert (row["findings"], row["evidence"]) == ("3", scanned.evidence[0].path)
    assert json.loads(cli("cases", "--format", "jsonl", "list").out)["case"] == "first"
    assert "incident.pcap" in cli("cases").out


def test_an_empty_store(cli):
    assert "No case is stored" in cli("cases").out
    assert cli("cases", "--format", "csv").out.startswith("case,")
    assert cli("cases", "show").status == 2


@pytest.mark.parametrize("name", ["", ".", "..", "../cases", "first/.."])
def test_only_a_case_is_removed(cli, scanned, name):
    assert cli("cases", "remove", name).status == 2
    assert names(cli) == [("first", True)]


@pytest.mark.parametrize("form", ["table", "json", "csv", "jsonl"])
def test_shown_again_without_the_evidence(cli, capture, rules, form):
    first = cli("scan", capture, "--model", rules, "--case", "kept", "--format", form)
    capture.unlink()
    assert cli("cases", "show", "kept", "--format", form) == first


@pytest.mark.parametrize(
    ("options", "flows", "families"),
    [
        (["--host", ATTACKER], 30, ["scan"]),
        (["--host", "10.0.1.0/24"], 11, []),
        (["--host", "2001:db8::/48", "--host", ATTACKER], 31, ["scan"]),
        (["--port", 4444, "--port", 100], 11, ["c2", "scan"]),
        (["--family", "C2"], 10, ["c2"]),
        (["--family", "normal"], 16, []),
        (["--min-score", 0.5], 70, ["c2", "scan", "tunnel"]),
        (["--since", "22:18:25", "--until", "2023-11-14T23:18:35+01:00", "--family", "c2"], 3, ["c2"]),
        (["--host", ATTACKER, "--port", 4444], 0, []),
    ],
)
def test_narrowed(cli, scanned, options, flows, families):
    shown = cli("cases", "show", *options, "--format", "json").json
    assert (shown["totals"]["flows"], sorted(each["family"] for each in shown["findings"])) == (flows, families)
    rows = [json.loads(line) for line in cli("cases", "show", *options, "--format", "jsonl").out.splitlines()]
    assert len(rows) == flows
    assert {flow["flow"] for flow in shown["top_flows"]} <= {row["flow"] for row in rows}
    assert len(cli("cases", "show", *options, "--format", "csv").out.splitlines()) == flows + 1
    assert f"{flows} of 86 flows" in cli("cases", "show", *options).out


@pytest.mark.parametrize(
    "options",
    [
        ["--host", "10.0.0"],
        ["--since", "noon"],
        ["--since", "0001-01-01T00:00+01:00"],
        ["--family", "worm"],
        ["--since", "23:00", "--until", "9:00"],
    ],
)
def test_a_bad_filter(cli, scanned, options):
    ran = cli("cases", "show", *options)
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)


@given(st.lists(st.ip_addresses(), min_size=1, max_size=8), st.integers(0, 128))
def test_networks_match_as_in_the_standard_library(addresses, bits):
    network = ipaddress.ip_network((addresses[0], bits % (addresses[0].max_prefixlen + 1)), strict=False)
    found = hosts_in(pl.Series([str(address) for address in addresses]), str(network))
    assert found.tolist() == [at for at, address in enumerate(addresses) if address in network]


def test_narrowed_rows_keep_their_marks_and_allowances(cli, scanned, tmp_path):
    (tmp_path / "allow.csv").write_text(f"address,port,family,reason\n{ATTACKER},,scan,ours\n")
    line = ("cases", "show", "--port", 100, "--port", 4444, "--allow", tmp_path / "allow.csv", "--format", "jsonl")
    rows = [json.loads(row) for row in cli(*line).out.splitlines()]
    assert [row["allowed"] for row in rows] == ["ours", *[None] * 10]
    api.mark("normal", flows=[rows[1]["flow"]])
    assert [json.loads(row)["mark"] for row in cli(*line).out.splitlines()] == [None, "normal", *[None] * 9]


def test_a_damaged_case_is_listed_reported_and_removable(cli, scanned, home):
    assert cli("cases", "verify", "--format", "json").json["intact"]
    (home / "cases/first/verdicts.parquet").write_bytes(b"PAR1")
    ran = cli("cases", "verify")
    assert (ran.status, "verdicts.parquet is missing, or has changed" in ran.out) == (2, True)
    (home / "cases/first/manifest.json").write_text('{"format": 99}')
    assert "newer xtriage" in cli("cases").out
    assert "newer xtriage" in cli("cases", "show").err
    assert cli("cases", "remove", "first").status == 0
