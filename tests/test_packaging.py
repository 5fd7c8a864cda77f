import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [*PROJECT["dependencies"], *EXTRAS["cicflowmeter"], *EXTRAS["dask"]]
NOT_IMPORTED = {"lz4", "psutil", "pymispwarninglists"}  # loaded by name, by joblib, and as data files
BENCHMARK_PEERS = {"trustee", "woodelf"}  # they run in interpreters of their own


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("folder", ["xtriage", "tests", "lab", "scripts", "benchmarks"])
def test_every_import_is_declared(folder):
    requirements, known = FOR_USERS, {"xtriage", "compression", *sys.stdlib_module_names}  # compression: Python 3.14
    if folder != "xtriage":
        requirements = requirements + EXTRAS["test"]
        known |= {"tests", "lab", "scripts", "benchmarks", *BENCHMARK_PEERS}
        known |= {path.stem for each in ("scripts", "benchmarks") for path in (ROOT / each).glob("*.py")}
    declared = {canonicalize_name(Requirement(line).name) for line in requirements}
    providers = packages_distributions()
    undeclared = {
        (module, str(path.relative_to(ROOT)))
        for path in (ROOT / folder).rglob("*.py")
        for module in imported(path)
        if module not in known and not declared & set(map(canonicalize_name, providers.get(module, [module])))
    }
    assert not undeclared


def test_every_dependency_is_used():
    providers = packages_distributions()
    modules = {module for path in (ROOT / "xtriage").rglob("*.py") for module in imported(path)}
    used = {canonicalize_name(name) for module in modules for name in providers.get(module, [])}
    required = (each for each in map(Requirement, PROJECT["dependencies"]) if not each.marker)
    assert {canonicalize_name(each.name) for each in required} - used == NOT_IMPORTED


def test_every_requirement_has_a_floor():
    for requirement in map(Requirement, FOR_USERS + EXTRAS["test"]):
        assert requirement.name == "xtriage" or ">=" in {each.operator for each in requirement.specifier}, requirement


def test_the_notice_names_every_bundled_model():
    (notice,) = PROJECT["license-files"]
    named = set(re.findall(r"`([\w-]+)`", (ROOT / notice).read_text(encoding="utf-8")))
    assert {path.stem for path in (ROOT / "models").glob("*.xtm")} <= named
