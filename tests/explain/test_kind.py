"""A gate, which holds a sub-model to its kind of traffic, is never given as evidence."""

import numpy as np
import pytest

from xtriage.detectors.scoring import score_table
from xtriage.explain.counterfactual import changed, nearest_counterfactual
from xtriage.explain.donors import typical_values
from xtriage.explain.kind import scope_features
from xtriage.explain.local_fits import lime_part
from xtriage.explain.shap import shap_values
from xtriage.flows.evidence import read_evidence
from xtriage.model.store import load_model

PROTOCOL_FLAGS = {"is_ping", "is_ssh", "dns_port"}


@pytest.fixture(scope="module")
def flows(sample):
    model = load_model("triage")
    table = read_evidence([sample.with_name("intrusion.pcap.xz")], model.card.features)
    matrix = model.matrix(score_table(table, model).table)
    is_attack = model.score(matrix).attack
    return model, matrix[~is_attack][::20], matrix[is_attack][::4]


def test_scope_features_are_flags_with_no_shap_value(flows):
    model, _, flagged = flows
    is_scope = scope_features(model, flagged)
    assert is_scope[:, model.card.features.index("is_ping")].all()
    assert set(np.nan_to_num(flagged[is_scope])) <= {0, 1}
    assert shap_values(model, flagged).values[is_scope] == pytest.approx(0, abs=1e-5)


def test_a_counterfactual_keeps_the_protocol_and_what_is_seen(flows):
    model, normal, flagged = flows
    for row in (*normal, *flagged):
        other = nearest_counterfactual(model, row)
        assert model.score(other[None]).attack != model.score(row[None]).attack
        assert not PROTOCOL_FLAGS.intersection(np.array(model.card.features)[changed(row, other)])
        assert (np.isnan(row) == np.isnan(other)).all()


def test_a_normal_flow_is_set_against_attacks_of_its_own_kind(flows):
    model, normal, _ = flows
    for row in normal:
        part = lime_part(model, row)
        assert not [each for each in part.weights if each.feature in PROTOCOL_FLAGS and each.effect]
        assert (np.isnan(typical_values(model, row)) >= np.isnan(row)).all()


def test_being_seen_at_all_is_not_among_the_evidence(flows):
    model, _, flagged = flows
    parts = [lime_part(model, row) for row in flagged]
    assert any(part.of_scope() for part in parts)
    assert not [each for part in parts for each in part.by_effect() if each.interval == "any value"]
