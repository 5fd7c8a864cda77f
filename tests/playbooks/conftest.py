from tests.cases.fixtures import capture, rules, scanned  # noqa: F401
