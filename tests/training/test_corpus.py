import pytest

from tests.training.test_label_files import TABLE
from xtriage import progress
from xtriage.errors import InputError
from xtriage.flows.identity import identity_frame
from xtriage.training.corpus import labels_of, read_manifests


@pytest.fixture
def entries(tmp_path):
    def read(*rows, labels=""):
        (tmp_path / "a.csv").write_text(f"community_id,label\n{labels}")
        (tmp_path / "manifest.csv").write_text("\n".join(["file,labels,source,rest,family", *rows, ""]))
        return read_manifests([tmp_path / "manifest.csv"])

    return read


def test_benign_and_unknown_may_be_spelled_as_anywhere_else(entries):
    ids = identity_frame(TABLE)["community_id"]
    attacked, clean = entries(
        "a.pcap,a.csv,here,Unknown,Scan", "b.pcap,,here,Benign,Benign", labels=f"{ids[1]},scan\n{ids[2]},BENIGN\n"
    )
    assert labels_of(attacked, TABLE).to_list() == [None, "scan", "normal", None, None]
    assert clean.is_benign


def test_any_row_of_a_capture_may_name_its_labels(entries):
    (entry,) = entries("a.pcap,,here,benign,poisoning", "a.pcap,a.csv,here,benign,scan")
    assert entry.labels.name == "a.csv"


def test_labels_of_another_capture_are_noticed(entries, monkeypatch):
    monkeypatch.setattr(progress, "notice_listeners", [(notices := []).append])
    labels_of(*entries("a.pcap,a.csv,here,benign,", labels="1:other=,scan\n"), TABLE)
    assert "none of its 1 labels matches" in notices[0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(["a.pcap,a.csv,here,attack,"], "benign or unknown"), (["a.pcap,a.csv,x,,", "a.pcap,b.csv,x,,"], "several files")],
)
def test_a_manifest_that_would_mislabel_flows_is_refused(entries, rows, cause):
    with pytest.raises(InputError, match=cause):
        entries(*rows)
