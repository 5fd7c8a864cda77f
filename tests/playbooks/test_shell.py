import os
import subprocess

import pytest
import typer

from tests.cases.examples import VICTIM, XTRIAGE, run
from xtriage import __version__
from xtriage.cli.main import build_app


def command_lines(command, words=()):
    yield words
    for name, below in getattr(command, "commands", {}).items():
        yield from command_lines(below, (*words, name))


@pytest.mark.parametrize("words", list(command_lines(typer.main.get_command(build_app()))), ids=" ".join)
def test_help_has_an_example(cli, words):
    assert " ".join(["Example: xtriage", *words]) in " ".join(cli(*words, "--help").out.split())


def test_version(cli):
    assert cli("--version").out == f"xtriage {__version__}\n"


@pytest.mark.parametrize(("typed", "offered"), [("ex", ["explain", "extract"]), ("cases show --min", ["--min-score"])])
def test_completion(cli, monkeypatch, typed, offered):
    monkeypatch.setenv("_XTRIAGE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"xtriage {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert cli().out.split() == offered


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(scanned, no_color):
    screen, terminal = pytest.importorskip("pty").openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([*XTRIAGE, "cases"], stdout=terminal, env=environment, check=True)
    shown = os.read(screen, 4096)
    os.close(screen), os.close(terminal)
    assert b"first" in shown
    assert any(colour in shown for colour in (b"31m", b"33m")) != bool(no_color)


def test_a_code_page_without_arrows(scanned):
    ran = run("host", VICTIM, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (ran.returncode, "/implant.bin" in ran.stdout) == (0, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("host", "\udcff"), "not UTF-8"),
        (("cases", "show", "--host", "\udcff"), "not UTF-8"),
        (("explain", "--flow", "1", "--model", "m" * 300), "the name is too long"),
        (("files", "--save", "f" * 300), "the name is too long"),
    ],
)
def test_an_argument_that_the_system_refuses_is_bad_usage(scanned, tmp_path, words, cause):
    ran = run(*words, cwd=tmp_path)
    assert (ran.returncode, cause in ran.stderr) == (2, True)
