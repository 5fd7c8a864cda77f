"""Grouped help, and wildcards that no shell has expanded."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest
import typer

from xtriage.cli.command import OWN_GROUPS, Command
from xtriage.cli.main import build_app

COMMANDS = typer.main.get_command(build_app()).commands
LINES = {(name,): command for name, command in COMMANDS.items() if name != "cases"}
LINES["cases", "show"] = COMMANDS["cases"].commands["show"]


def flags_by_heading(text):
    sections = re.findall(r"^(\w.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {heading: re.findall(r"^  (?:-\w, )?(--[\w-]+)", body, re.MULTILINE) for heading, body in sections}


@pytest.mark.parametrize("words", LINES, ids=" ".join)
def test_help_lists_each_option_once_in_a_short_group(cli, words):
    groups = flags_by_heading(cli(*words, "--help").out)
    declared = [each.opts[0] for each in LINES[words].params if each.param_type_name == "option"]
    assert sorted(flag for flags in groups.values() for flag in flags) == sorted([*declared, "--help"])
    assert max(map(len, groups.values())) <= 8
    for heading, flags in OWN_GROUPS.get(words[-1], {}).items():
        assert sorted(groups[heading]) == sorted(flags.split())


@pytest.fixture
def received(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.pcap", "a.pcap", "c.log", "day[1]-x.pcap", "day1-x.pcap"):
        Path(name).touch()
    app = typer.Typer()

    @app.command(cls=Command)
    def command(paths: list[Path], intel: Annotated[list[Path] | None, typer.Option()] = None, match: str = ""):
        return [str(path) for path in (*paths, *(intel or ()))], match

    return lambda *words: app(list(words), standalone_mode=False)


@pytest.mark.parametrize(
    ("words", "paths"),
    [
        (["?.pcap", "c.log"], ["a.pcap", "b.pcap", "c.log"]),
        (["-", "--intel", "*.log"], ["-", "c.log"]),
        (["day[1]*"], ["day[1]-x.pcap"]),
        (["*.zip"], ["*.zip"]),
    ],
)
def test_wildcards_in_paths(received, words, paths):
    assert received(*words)[0] == paths


def test_other_text_is_not_expanded(received):
    assert received("c.log", "--match", "*.pcap") == (["c.log"], "*.pcap")


def test_a_pattern_that_matches_nothing_is_named(cli, tmp_path):
    result = cli("scan", tmp_path / "*.pcap")
    assert result.status == 2
    assert "*.pcap" in result.err


def outcome(process, *arguments):
    try:
        return process(*arguments)
    except typer.TyperException as error:
        return str(error)


@pytest.mark.parametrize("words", LINES, ids=" ".join)
def test_every_value_is_converted_as_typer_converts_it(words):
    context = typer.Context(LINES[words])
    for parameter in LINES[words].get_params(context)[:-1]:  # the last is --help
        texts = ["", "0", "42", "-1", "70000", "٣", "1.5", "json", "classic", "a b", "-", "/", "\udcff", "9" * 30]
        values = [(text,) for text in texts] if parameter.type_descriptor.is_variadic else texts
        for value in [*values, parameter.default]:
            theirs = outcome(type(parameter).process_value, parameter, context, value)
            assert outcome(parameter.process_value, context, value) == theirs, (parameter.name, value)


@pytest.mark.parametrize("line", ["cases show", "events dns", "host", "host 10.10.1.20 --format json"])
def test_reading_a_case_imports_neither_numba_nor_pydantic(cli, sample, line):
    cli("scan", sample)
    words = [sys.executable, "-Ximporttime", "-m", "xtriage", *line.split()]
    ran = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {each.rpartition("|")[2].strip() for each in ran.stderr.splitlines()}
    assert "polars" in imported and not imported & {"numba", "pydantic"}
