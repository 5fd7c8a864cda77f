import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire import A, B, connection, lookup, pcap, probe, table_of, udp
from xtriage.flows.context import CONTEXT_NAMES, add_context
from xtriage.flows.files.reducing import as_netflow
from xtriage.flows.grouping import Groups


def context_of(folder, timed):
    return table_of(folder, pcap(sorted(timed)), CONTEXT_NAMES).frame


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 3), st.integers(0, 5), st.integers(0, 2)), min_size=1))
def test_windows_equal_counting_by_hand(rows):
    times, ids, items, weights = map(np.array, zip(*sorted(rows), strict=True))
    groups = Groups(ids, times)
    near = (ids == ids[:, None]) & (abs(times - times[:, None]) <= 5)
    assert groups.total(10).tolist() == near.sum(axis=1).tolist()
    assert groups.total(10, weights).tolist() == (near @ weights).tolist()
    assert groups.distinct(10, items, weights).tolist() == [len(set(items[row & (weights > 0)])) for row in near]
    earlier = [np.flatnonzero(ids[:row] == ids[row]) for row in range(len(ids))]
    ranks = np.array(list(map(len, earlier)))
    neighbours = (ids == ids[:, None]) & (abs(ranks - ranks[:, None]) <= 2)
    assert (
        groups.by_row(groups.among_neighbours(2, groups.arranged(weights))).tolist() == (neighbours @ weights).tolist()
    )
    assert groups.previous().tolist() == [own[-1] if len(own) else -1 for own in earlier]


def test_a_slow_scan_shows_at_the_scale_of_an_hour(tmp_path):
    middle = context_of(tmp_path, [pair for n in range(41) for pair in probe(n * 20, A, B, n + 1)]).row(20, named=True)
    assert (middle["pair_failed_ports_minute"], middle["pair_failed_ports_hour"], middle["pair_failed_share"]) == (
        3,
        41,
        1,
    )


def test_rhythm_is_the_gap_and_its_steadiness(tmp_path):
    times = np.cumsum([10, 40] * 20)
    row = context_of(
        tmp_path, [pair for n, at in enumerate(times) for pair in connection(at, A, B, 40000 + n, 81)]
    ).row(20, named=True)
    assert (row["service_steadiness"], row["service_like_sizes"]) == (pytest.approx(0.25), 1)
    assert row["service_gap"] == pytest.approx((10**13 * 40**12) ** (1 / 25), rel=1e-4)


def test_dns_and_web_context(tmp_path):
    timed = [pair for n in range(9) for pair in lookup(n, A, B, f"{n:030}.t.example.co.uk", 5000 + n, kind=16)]
    timed += [pair for n in range(4) for pair in lookup(20 + n, A, B, f"xkqzvbw{n}.com", 6000 + n, missing=True)]
    timed += connection(
        30,
        A,
        B,
        40000,
        80,
        [(b"GET /%b HTTP/1.1\r\n" % path, b"HTTP/1.1 404 No\r\n") for path in (b"a?x=1%27", b"a?x=2", b"b", b"c")],
    )
    frame = context_of(tmp_path, timed)
    assert frame.select(
        "domain_names_hour", "domain_long_names_hour", "domain_data_types", "client_missing_domains"
    ).row(0) == (9, 9, 1, 4)
    assert frame.select("domain_missing", "domain_odd", "client_odd_domains").row(9) == (1, 1, 4)
    assert frame.select("web_paths", "web_targets", "web_injections", "web_errors", "web_error_share").row(13) == (
        3,
        4,
        1,
        4,
        1,
    )
    assert np.isnan(frame["web_paths"][0]) and np.isnan(frame["domain_names_hour"][13])


def test_unrelated_traffic_changes_no_context(tmp_path):
    scan = [pair for n in range(30) for pair in probe(n / 10, A, B, n + 1)]
    other = [
        pair
        for n in range(300)
        for pair in connection(n / 100 + 0.0001, f"10.9.0.{n % 50 + 1}", "10.9.1.1", 40000 + n, 22)
    ]
    alone, together = (
        context_of(tmp_path, scan),
        context_of(tmp_path, scan + other).sql("select * from self where src = 0"),
    )
    names = sorted(CONTEXT_NAMES.intersection(alone.columns))
    np.testing.assert_array_equal(alone.select(names), together.select(names))


def test_the_target_of_a_reflection_has_tried_nobody(tmp_path):
    frame = context_of(tmp_path, [(n / 1000, udp(f"192.0.2.{n + 1}", B, 123, 40000, bytes(400))) for n in range(200)])
    assert frame.select("source_replies_second", "port_targets_minute").unique().rows() == [(200, 0)]


def test_one_way_records_are_paired(tmp_path):
    timed = [pair for n in range(20) for pair in connection(n, A, B, 40000 + n, 443, [(bytes(500), bytes(900))])]
    log = add_context(as_netflow(table_of(tmp_path, pcap(timed)))).frame
    assert len(log) == 20
    assert log.select("service_flows_hour", "pair_ports_minute", "failed").unique().rows() == [(20, 1, 0)]


def test_relationships_are_worked_out_only_for_a_model_that_reads_one(tmp_path):
    capture = pcap(sorted(pair for n in range(5) for pair in probe(n * 20, A, B, 22)))
    whole, fewer = (table_of(tmp_path, capture, names).frame for names in (CONTEXT_NAMES, ["service_flows_hour"]))
    assert "contact_flows" in whole and "contact_flows" not in fewer
    assert fewer.equals(whole.select(fewer.columns))


def test_attempts_are_the_connections_as_large_and_long_as_a_refused_login(tmp_path):
    shapes = [(900, 2), (900, 2), (900, 0.01), (30, 2)]
    timed = [
        pair
        for n, (size, gap) in enumerate(shapes)
        for pair in connection(n * 10, A, B, 40000 + n, 22, [(bytes(size), bytes(size))], gap=gap)
    ]
    timed += connection(50, A, B, 41000, 22, [(bytes(1000), bytes(500))] * 17, gap=0.5)
    frame = context_of(tmp_path, timed)
    assert frame["unlike_login"].to_list() == [False, False, False, True, True]
    assert frame["service_waits_hour"].to_list() == [2] * 5
    assert frame["service_like_answers"].to_list() == [0.5] * 5


def test_long_queries_leave_out_the_size_of_a_reverse_look_up(tmp_path):
    timed = [(n, udp(A, B, 5000 + n, 53, bytes(size))) for n, size in enumerate((89, 90, 91, 101, 200, 129))]
    assert context_of(tmp_path, timed)["service_long_queries"].to_list() == [0, 0, 2, 0, 2, 0]
