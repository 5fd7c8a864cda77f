from math import inf

import pytest

from xtriage.explain.wording import ONLY_MISSING, Range, Wording
from xtriage.model.store import load_model


@pytest.mark.parametrize(
    ("feature", "values", "text"),
    [
        ("sttl", Range(-inf, 253.5), "≤ 253"),
        ("sttl", Range(31, 254), "32 to 254"),
        ("sttl", Range(61.5, 62.5), "62"),
        ("sttl", Range(62, inf, missing=True), "> 62 (or not seen)"),
        ("sttl", ONLY_MISSING, "not seen"),
        ("dur", Range(2, 30), "> 2 to 30 s"),
        ("dur", Range(-inf, 0.49999997), "< 0.5 s"),
        ("dur", Range(1.9999999, inf), "≥ 2 s"),
        ("dur", Range(1.9999999, 29.999998), "2 to < 30 s"),
        ("sttl", Range(61.999996, 253.99998), "62 to 253"),
        ("dur", Range(2.001, 2.002), "> 2.001 to 2.002"),
        ("is_sm_ips_ports", Range(-inf, 0.5), "no"),
        ("is_sm_ips_ports", Range(0, inf), "yes"),
        ("proto", Range(-inf, 1.5), "tcp, udp"),
        ("proto", Range(0.5, inf), "not tcp"),
    ],
)
def test_intervals_are_in_real_units(feature, values, text):
    model = load_model("unsw-dt")
    assert Wording(model).interval(model.card.features.index(feature), values) == text
