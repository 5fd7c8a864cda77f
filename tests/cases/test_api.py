"""Where a list is taken, one text is one item. Its letters would be others: "/" is the whole disk."""

from tests.cases.examples import VICTIM
from xtriage import api


def test_one_name_removes_one_case(capture, rules):
    for name in ("a", "b", "ab"):
        api.scan(capture, model=rules, case=name)
    api.remove_cases("ab")
    assert {entry.case for entry in api.cases().cases} == {"a", "b"}


def test_one_path_one_host_and_one_family(scanned, capture, rules, tmp_path):
    assert api.show_case(hosts=VICTIM, families="c2").totals.flows == 10
    assert api.events("http", hosts=VICTIM).matched == 12
    moved = str(capture.rename(tmp_path / "moved.pcap"))
    assert api.extract(tmp_path / "out.pcap", flows=[1], evidence=moved).packets == 2
    rows = "".join(f"{n},{'attack' if n % 3 else 'normal'}\n" for n in range(100, 700, 5))
    (tmp_path / "labelled.csv").write_text("size,label\n" + rows)
    api.train(str(tmp_path / "labelled.csv"), tmp_path / "mine.xtm", algorithm="tree")
    assert api.evaluate(str(tmp_path / "labelled.csv"), tmp_path / "mine.xtm").rows == 120
