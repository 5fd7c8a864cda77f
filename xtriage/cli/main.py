"""The entry point: registers the commands, and turns every ending into an exit status."""

from __future__ import annotations

import atexit
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from xtriage import __version__
from xtriage.cli.command import Command, Group
from xtriage.cli.status import Status
from xtriage.errors import InputError
from xtriage.memory import share_one_heap

COMMANDS = (
    "scan", "explain", "host", "events", "files", "follow", "review", "mark", "extract", "report",
    "flows", "models", "global", "train", "evaluate", "audit", "cases",
)  # fmt: skip


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"xtriage {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Say what happened in a packet capture or flow log, and why the model thinks so.

    Example: xtriage scan incident.pcap
    """


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=Group, callback=_root, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    for name in names:
        command = import_module(f"xtriage.cli.{'global_' if name == 'global' else name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=Command)(command)
    return app


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        try:
            # Declaring the commands that are not run would only cost time.
            build_app([name for name in arguments[:1] if name in COMMANDS] or COMMANDS)(arguments, prog_name="xtriage")
        finally:
            sys.stdout.flush()  # here, where a closed pipe or a full disk still sets the status
    except SystemExit as ending:
        # typer ends a closed pipe with 1, which here means a finding.
        return Status.CLOSED_PIPE if isinstance(ending.__context__, BrokenPipeError) else int(ending.code or 0)
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except InputError as error:
        return _fail(str(error), Status.BAD_INPUT)
    except BaseException as error:  # a panic in polars is no Exception, and would end with 1
        if os.environ.get("XTRIAGE_DEBUG"):
            raise
        if _was_interrupted(error):
            return Status.INTERRUPTED
        if "Broken pipe" in str(error):  # polars has no class for it
            return Status.CLOSED_PIPE
        if cause := _unusable_argument(error, arguments):
            return _fail(cause, Status.BAD_INPUT)
        cause = str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
        return _fail(cause, Status.FAILURE)
    return Status.DONE


def _unusable_argument(error: BaseException, arguments: list[str]) -> str | None:
    """Any option may be given what a library or the system refuses, so that is told apart here."""
    if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
        return f"{error.filename2 or error.filename}: the name is too long"
    if isinstance(error, UnicodeEncodeError) and error.encoding == "utf-8":
        is_typed = any(error.object[error.start] in each for each in arguments)
        return "an argument holds bytes that are not UTF-8 text" if is_typed else None
    return None


def _was_interrupted(error: BaseException | None) -> bool:
    """Compiled code reports Ctrl-C as an error of its own, caused by it."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _was_interrupted(error.__cause__ or error.__context__)
    )


def _fail(message: str, status: Status) -> int:
    from xtriage.render.status import say

    with suppress(OSError):  # with no way to say it, the status still tells
        say(f"xtriage: {message}")
    return status


def main() -> None:
    # Imports make objects that live to the end; collecting among them costs a tenth of a small scan.
    gc.set_threshold(500_000)
    # The parsers' buffers are sized for the worst case and sparsely used, so huge pages would be cleared in vain.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    # OpenBLAS's idle threads would otherwise spin for a tenth of a second from the moment that numpy is imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    share_one_heap()
    # Leaving by an exception removes the drafts.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(Status.TERMINATED))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a legacy code page has no arrows or bars
    status: int = Status.FAILURE
    # Registered first, it runs after every other clean-up, and skips taking the imported modules apart.
    atexit.register(lambda: os._exit(status))
    status = run(sys.argv[1:])
