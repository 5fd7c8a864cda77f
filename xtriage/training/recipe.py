"""Every choice that goes into training a model."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from xtriage.errors import InputError

ALGORITHMS = ("tree", "forest", "xgboost", "mlp", "logistic", "svm")
ALIASES = {
    "dt": "tree",
    "decision-tree": "tree",
    "rf": "forest",
    "random-forest": "forest",
    "xgb": "xgboost",
    "lr": "logistic",
    "logistic-regression": "logistic",
    "linear-svm": "svm",
}


class Recipe(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Each field is the option of `xtriage train` that has its name."""

    algorithm: str = "xgboost"
    multiclass: bool = False
    rename: dict[str, str] = {}
    """New names for labels, by which classes are merged or one is called normal."""
    features: list[str] = []
    """The columns to use, or one of the sets all, cic and unsw. Empty: those that the data holds."""
    drop: list[str] = []
    drop_correlated: float | None = None
    top: int | None = None
    balance: Literal["none", "weights", "smote"] = "none"
    cap: int | None = None
    split: Literal["stratified", "group", "day"] = "stratified"
    group_by: str | None = None
    holdout: float = 0.2
    folds: int | None = None
    search: Literal["random", "grid"] | None = None
    trials: int = 12
    parameters: dict[str, list[Any]] = {}
    """Values for the library's own parameters (`--set`): one each, or several for a search to choose from."""
    seed: int = 0

    def __post_init__(self) -> None:
        self.algorithm = ALIASES.get(self.algorithm.lower(), self.algorithm.lower())
        if self.group_by and self.split == "stratified":
            self.split = "group"
        faults = {
            f"--algorithm {self.algorithm}: choose from {', '.join(ALGORITHMS)}": self.algorithm not in ALGORITHMS,
            "--holdout: give a share from 0 to 0.9": not 0 <= self.holdout <= 0.9,
            "--drop-correlated: give a correlation above 0 and at most 1": not (
                self.drop_correlated is None or 0 < self.drop_correlated <= 1
            ),
            "--top: keep at least 1 feature": self.top is not None and self.top < 1,
            "--cap: keep at least 2 rows a class": self.cap is not None and self.cap < 2,
            "--folds: give 2 or more": self.folds is not None and self.folds < 2,
            "--trials: give 1 or more": self.trials < 1,
            f"--seed: give a number from 0 to {2**31 - 1}": not 0 <= self.seed < 2**31,
            "--group-by does not go with --split day": bool(self.group_by) and self.split == "day",
            "--set: several values need --search": not self.search
            and any(len(values) > 1 for values in self.parameters.values()),
        }
        for message, found in faults.items():
            if found:
                raise InputError(message)

    def options(self) -> list[str]:
        """The command-line words that give this recipe."""
        words = ["--algorithm", self.algorithm]
        for name, value in msgspec.to_builtins(self).items():
            option = f"--{name.replace('_', '-')}"
            if name == "parameters":
                for parameter, values in value.items():
                    listed = ",".join(v if isinstance(v, str) else msgspec.json.encode(v).decode() for v in values)
                    words += ["--set", f"{parameter}={listed}"]
            elif name == "rename":
                words += [word for old, new in value.items() for word in (option, f"{old}={new}")]
            elif value is True:
                words.append(option)
            elif name != "algorithm":
                words += [option, ",".join(value) if isinstance(value, list) else str(value)]
        return words


def parse_pairs(texts: list[str], option: str, example: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        if not name or not value:
            raise InputError(f"{option} {text}: write two parts joined by =, such as {example}")
        pairs[name.strip()] = value.strip()
    return pairs


def parse_parameters(settings: list[str]) -> dict[str, list[Any]]:
    """Read NAME=VALUE[,VALUE...]. Values are JSON, such as 0.1, null or [64,32], or else plain words."""
    parameters = {}
    for name, text in parse_pairs(settings, "--set", "max_depth=6").items():
        listed = _json_or_word(f"[{text}]")
        parameters[name] = listed if isinstance(listed, list) else [_json_or_word(word) for word in text.split(",")]
    return parameters


def _json_or_word(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return {"True": True, "False": False, "None": None}.get(text, text)
