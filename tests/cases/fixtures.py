"""Fixtures that the tests of several folders import."""

import shutil

import pytest

from tests import wire
from tests.cases.examples import incident, rule_model
from xtriage import api


@pytest.fixture(scope="session")
def rules(tmp_path_factory):
    return rule_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def capture(tmp_path):
    (tmp_path / "evidence").mkdir()
    return wire.save(tmp_path / "evidence", incident(), "incident.pcap")


@pytest.fixture
def scanned(capture, rules):
    """The small incident, stored as the case "first"."""
    return api.scan([capture], model=rules, case="first")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
