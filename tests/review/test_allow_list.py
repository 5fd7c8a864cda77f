import io
import ipaddress
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xtriage import api
from xtriage.errors import InputError
from xtriage.flows.addresses import address_halves
from xtriage.review.allow_list import Rule, _first_rules, covering_roles, read_allow_list

SCANNER, VICTIM, CONTROLLER, RESOLVER = "203.0.113.66", "10.10.1.20", "203.0.113.140", "10.10.0.53"


@pytest.fixture
def listing(tmp_path):
    def write(text):
        (tmp_path / "allow.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "allow.csv"

    return write


def test_a_rule_hides_what_a_host_does_and_not_what_is_done_to_it(sample, listing):
    whole = api.scan([sample])
    families = {finding.family for finding in whole.findings}
    assert {"scan", "c2", "tunnel"} <= families
    for text, hidden in {
        SCANNER: {"scan", "brute-force"},
        f"{SCANNER},,scan": {"scan"},
        f"{SCANNER},22,scan": set(),  # a part of a finding is never hidden
        VICTIM: {"c2", "tunnel"},
        f"{CONTROLLER},7443": {"c2"},
        RESOLVER: set(),
        "*,*,TUNNEL": {"tunnel"},
        "::/0": set(),
    }.items():
        result = api.stored_scan(allow=listing(text))
        assert result.findings == [finding for finding in whole.findings if finding.family not in hidden], text
        gone = [finding for finding in whole.findings if finding.family in hidden]
        assert (result.allowed.findings, result.allowed.flows) == (len(gone), sum(each.flows for each in gone))
        assert result.totals.attack == whole.totals.attack


def test_a_rule_for_a_server_hides_what_an_analyst_marked(sample, listing):
    api.scan([sample])
    normal = pl.concat(api.flow_rows()).filter(pl.col("dst_port") == 80, verdict="normal").row(0, named=True)
    api.mark("attack", flows=[normal["flow"]])
    assert "analyst" in {each.basis for each in api.stored_scan().findings}
    assert "analyst" not in {each.basis for each in api.stored_scan(allow=listing(normal["dst_ip"])).findings}


def test_the_list_decides_fail_on_and_leaves_the_case_whole(cli, sample, listing):
    allow = listing(f"203.0.113.0/24,,,red team\n{VICTIM},53,tunnel,canary")
    ran = cli("scan", sample, "--allow", allow, "--fail-on", "low")
    assert ran.status == 0
    assert "Nothing else found" in ran.out
    assert "red team" in ran.out
    stored = api.stored_scan()
    assert len(stored.findings) >= 3
    assert stored.allowed is None

    ran = cli("scan", sample, "--allow", listing(f"{SCANNER},,,red team"), "--fail-on", "low", "--format", "csv")
    assert ran.status == 1
    assert "The allow-list hid" in ran.err
    rows = pl.read_csv(io.StringIO(ran.out), infer_schema_length=None)
    own = rows.filter(src_ip=SCANNER)
    assert own.select("allowed", "finding", "review").unique().rows() == [("red team", None, False)]
    assert (own["verdict"] == "attack").sum() >= 1000
    assert rows["allowed"].count() == len(own)


@pytest.mark.parametrize(
    "text",
    [
        "10.0.0.0/8,22,scan,ours",
        "address,port,family,reason,ticket\n10.0.0.0/8,22.0,scan,ours,CHG-1",
        "\ufeff# a comment, with a comma\r\n\r\n10.1.2.3/8 ; 22 ; Scan ; ours\r\n;;;\r\n",
        'Known scanners\nReason\tFamily\tPort\tIP\n"ours"\tscan\t22\t10.0.0.0/8\n',
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(listing, text):
    (rule,) = read_allow_list(listing(text))
    assert (str(rule.network), rule.port, rule.family, rule.reason) == ("10.0.0.0/8", 22, "scan", "ours")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("10.0.0.1\n10.0.0.999", "line 2.*not an IP address"),
        ("10.0.0.1,our scanner", "not a port"),
        ("10.0.0.1,65536", "not a port"),
        ("*,*,*,all", "would hide everything"),
        ('10.0.0.1,22,scan,"ours', "line 1: a quote is out of place"),
    ],
)
def test_a_wrong_list_is_refused_before_the_scan(sample, listing, home, text, cause):
    with pytest.raises(InputError, match=cause):
        api.scan([sample], allow=listing(text))
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("text", "is_hidden"),
    [
        ("02-00-00-00-00-6A", True),
        ("10.0.0.0/24,,poisoning", True),
        ("*,*,poisoning", True),
        ("02:00:00:00:00:01", False),
        ("10.0.0.7,53", False),
        ("10.0.1.1", False),
    ],
)
def test_a_finding_without_flows_is_covered_by_its_attacker(listing, text, is_hidden):
    finding = SimpleNamespace(id=3, family="poisoning", attackers=["10.0.0.7", "02:00:00:00:00:6a"])
    assert covering_roles(read_allow_list(listing(text)), [finding]) == ({3: 0} if is_hidden else {})


@given(st.lists(st.ip_addresses(), min_size=1), st.integers(0, 128))
def test_ranges_agree_with_the_standard_library(addresses, length):
    network = ipaddress.ip_network((addresses[0], length % (addresses[0].max_prefixlen + 1)), strict=False)
    addresses = [address for address in addresses if address.version == 4 or int(address) >> 64 != 2**64 - 1]
    texts = pl.Series([address.exploded if address.version == 4 else _hex(address) for address in addresses], dtype=str)
    kinds = pl.DataFrame({"port": [0] * len(texts), "family": [""] * len(texts)})
    found = _first_rules([Rule(network, None, None, "", 1)], kinds, *address_halves(texts))
    assert found.is_not_null().to_list() == [address in network for address in addresses]


def _hex(address):
    return address.packed.hex(":", 2)


@pytest.mark.parametrize("typed", ["Brute Force", "brute_force", "brute-force.", "\uff42rute-force"])
def test_a_family_is_known_however_it_is_typed(tmp_path, typed):
    (tmp_path / "allow.csv").write_text(f"10.0.0.5,,{typed}\n10.0.0.6,,DoS Hulk\n", "utf-8")
    assert [rule.family for rule in read_allow_list(tmp_path / "allow.csv")] == ["brute-force", "dos hulk"]
