"""What every command shares: help with grouped options, wildcards in paths, and a quick start."""

from __future__ import annotations

import glob
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperGroup

# Headings in --help, with their options. A command's own come first, and take an option from the shared ones.
OWN_GROUPS = {
    "scan": {
        "Detection": "--model --allow --intel --baseline",
        "Many files": "--each --jobs --scheduler",
    },
    "show": {"Narrowing": "--host --port --since --until --family --min-score"},
    "explain": {"Methods": "--model --lime --lemna", "Packets": "--packets --max-packets"},
    "train": {
        "Adapting to marks": "--from-case --case --model",
        "Algorithm": "--algorithm --multiclass --set --search --trials --balance --cap",
        "Features": "--features --drop --drop-correlated --top",
        "Testing": "--split --group-by --holdout --test --folds",
    },
    "audit": {
        "Surrogate tree": "--top --full",
        "Evasion probes": "--rate --pad --ttl",
        "Someone else's detector": "--scores --threshold --allow-pickle --feature --trained-on",
    },
}
SHARED_GROUPS = {
    "Labels": "--labels --label-column --rename",
    "Reading evidence": "--home --timezone --column --password --evidence",
    "Output": "--format --output --save --plots --indicators --stix --timeline --fail-on --force",
}


class _Quick:
    """typer passes every value through pydantic, whose import would be a fifth of a short command's time."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            parameter.process_value = partial(_processed, parameter)
        return parameters


def _processed(parameter: Any, ctx: Any, value: Any) -> Any:
    """A value that needs no check is taken as it is. All others, and all errors, are typer's."""
    declared = parameter.type_descriptor
    if parameter.required or value is not parameter.default:
        texts = value or () if declared.is_variadic else [value]
        if not texts or not all(_needs_no_check(parameter, text) for text in texts):
            return type(parameter).process_value(parameter, ctx, value)
        values = list(map(str if declared.is_choice else declared.item_type, texts))
        value = values if declared.is_variadic else values[0]
    return parameter.callback(ctx, parameter, value) if parameter.callback else value


def _needs_no_check(parameter: Any, text: object) -> bool:
    declared = parameter.type_descriptor
    if not isinstance(text, str) or not text.isprintable():
        return False
    if declared.item_type is Path:
        return not declared.parameter_info.readable
    if declared.item_type is int:
        return parameter.min is parameter.max is None and bool(re.fullmatch("[0-9]{1,18}", text))
    return declared.item_type is str or text in (declared.choices or ())


class Group(_Quick, TyperGroup):
    pass


class Command(_Quick, TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = OWN_GROUPS.get(self.name or "", {}) | SHARED_GROUPS
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in ("Arguments", "Options", *groups, "Help")}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                grouped = (name for name, flags in groups.items() if set(parameter.opts) & set(flags.split()))
                other = "Arguments" if parameter.param_type_name == "argument" else "Options"
                usage = re.sub(r"<list\[(\w+)\]>", lambda kind: f"<{kind[1].lower()}>", record[0])  # not Python's type
                sections["Help" if "--help" in parameter.opts else next(grouped, other)].append((usage, record[1]))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

    def invoke(self, ctx: Any) -> Any:
        # Windows' shells pass wildcards on. Only lists of paths are expanded: never a password, a note or --match.
        for name, value in ctx.params.items():
            if isinstance(value, list | tuple) and value and isinstance(value[0], Path):
                ctx.params[name] = [Path(match) for path in value for match in _expanded(str(path))]
        return super().invoke(ctx)


def _expanded(path: str) -> list[str]:
    """What * and ? match, in order. A path that exists or matches nothing stays, and brackets stand for themselves."""
    if os.path.lexists(path):
        return [path]
    return sorted(glob.glob(path.replace("[", "[[]"))) or [path]  # noqa: PTH207  (Path.glob takes no absolute pattern)
