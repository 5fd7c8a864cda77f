import pytest


@pytest.mark.parametrize("line", [("scan",), ("flows",), ("flows", "any.pcap", "-o")])
def test_a_path_that_cannot_be_looked_up_is_bad_input(cli, line):
    ran = cli(*line, "x" * 300 + ".csv")
    assert (ran.status, "file name too long" in ran.err.lower()) == (2, True)
