import csv
import hashlib
import lzma
import subprocess
from base64 import b64encode
from collections import Counter

import communityid
import pytest

from lab import corpus
from lab.live.network import is_sealed
from lab.live.reading import frames
from lab.live.services import PASSWORD, USER
from lab.live.sites import SITE_OF
from lab.scripted.generate import SCENARIOS
from tests.cases.fixtures import needs

WHOLE = corpus.CAPTURES.with_name("whole")
RECORDED = list(csv.DictReader((corpus.CAPTURES / "manifest.csv").read_text().splitlines()))


def test_an_ordinary_process_does_not_count_as_sealed():
    assert not is_sealed()


@pytest.mark.parametrize(
    ("name", "families"),
    [
        ("incident.pcap", {"scan", "brute-force", "c2", "tunnel"}),
        ("intrusion.pcap.xz", {"malware-download", "c2", "credential-theft", "lateral-movement", "exfiltration"}),
    ],
)
def test_a_sample_holds_every_labelled_flow(sample, tmp_path, name, families):
    stored, path = sample.with_name(name), tmp_path / "sample.pcap"
    path.write_bytes(lzma.decompress(stored.read_bytes()) if name.endswith(".xz") else stored.read_bytes())
    listed = sample.with_name(name.partition(".")[0] + ".labels.csv")
    labels = dict(list(csv.reader(listed.read_text().splitlines()))[1:])
    keys = {key for _, _, key in frames(path) if key}
    flows = {communityid.CommunityID().calc(communityid.FlowTuple(*key)) for key in keys}
    assert set(labels) < flows
    assert set(labels.values()) == families
    assert stored.stat().st_size < 3e6


def test_the_manifest_has_each_recording_as_it_is_declared():
    declared = {f"lab-live-{name}": site.recordings[name].family for name, site in SITE_OF.items()}
    assert {row["source"]: row["family"] for row in RECORDED} == declared


@pytest.mark.parametrize("name", ["ftp-mirror", "stealer-mail", "office-mail"])
def test_recordings_hold_no_clear_password(name):
    held = lzma.decompress((corpus.CAPTURES / "live" / f"{name}.pcap.xz").read_bytes())
    assert USER.encode() in held or b64encode(USER.encode()) in held
    for form in (PASSWORD, f"\0{USER}\0{PASSWORD}"):
        assert form.encode() not in held and b64encode(form.encode()) not in held


def test_the_docs_count_the_captures():
    page = (corpus.CAPTURES.parents[1] / "docs" / "lab.md").read_text()
    scripted, recorded = Counter(), Counter(row["family"] for row in RECORDED)
    for scenario in SCENARIOS.values():
        scripted[scenario.family or corpus.BENIGN] += scenario.draws
    for family in scripted | recorded:
        assert f"| `{family}` | {scripted[family]} | {recorded[family]} |" in page


@needs("tshark")
def test_tshark_finds_the_files_that_were_sent(tmp_path):
    (tmp_path / "whole.pcap").write_bytes(lzma.decompress((WHOLE / "transfers.pcap.xz").read_bytes()))
    exports = [word for protocol in ("http", "smb", "tftp") for word in ("--export-objects", f"{protocol},found")]
    subprocess.run(["tshark", "-Qr", "whole.pcap", *exports], cwd=tmp_path, check=True, capture_output=True)
    found = {hashlib.sha256(path.read_bytes()).hexdigest() for path in (tmp_path / "found").iterdir()}
    sent = list(csv.DictReader((WHOLE / "transfers.csv").read_text().splitlines()))
    exportable = [row for row in sent if row["protocol"] in ("http", "smb", "tftp") and row["how"] != "multipart form"]
    assert len(exportable) == 10 and {row["sha256"] for row in exportable} <= found
