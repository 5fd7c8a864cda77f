import numpy as np
import pytest

from tests.explain.examples import anomaly_model, summarised, window_tree
from xtriage.explain.near_miss import near_miss
from xtriage.explain.reasons import reason_column, reasons_of
from xtriage.explain.shap import shap_values
from xtriage.model.store import load_model


def named(model, values, sizes, **options):
    row, contributions = (
        np.array([[given.get(name, 0) for name in model.card.features]], np.float32) for given in (values, sizes)
    )
    return [reason.feature for reason in reasons_of(model, row, contributions, **options)[0]]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_missing_value_is_a_reason_only_if_there_is_no_other(sign):
    model, values = summarised()[0], {"a": np.nan, "b": 1}
    assert named(model, values, {"a": 5 * sign, "b": sign}, toward_attack=sign > 0) == ["b"]
    assert named(model, values, {"a": 5 * sign}, toward_attack=sign > 0) == ["a"]


def test_what_nearly_all_benign_flows_share_is_no_reason_for_attack():
    model, sizes = load_model("unsw-xgb"), {"trans_depth": 5, "ct_ftp_cmd": 9, "sttl": 1}
    assert "ct_ftp_cmd" not in named(model, {"sttl": 254}, sizes)


def test_rows_and_columns_give_the_same_reasons():
    model, matrix, _ = summarised()
    rows = matrix[:300]
    column = reason_column(model, rows, np.ones(len(rows), bool), as_text=True)
    each = reasons_of(model, rows, shap_values(model, rows).values)
    assert column.to_list() == ["; ".join(reason.text for reason in reasons) or None for reasons in each]


def test_a_normal_flow_is_told_what_it_lacked():
    model, row = window_tree()[0], np.array([1, 0, -2, 0, 0, 0, 0, 0], np.float32)
    miss = near_miss(model, row, shap_values(model, row[None]).values[0])
    assert [reason.feature for reason in miss.toward] == ["a"]
    (lacking,) = miss.lacking
    before, _, after = lacking.text.partition(" would point to attack")
    assert (before.rpartition(" ")[0], after) == ("c: -2, where >", "")
    assert float(before.rpartition(" ")[2]) == pytest.approx(-0.5, abs=0.01)


def test_an_anomaly_detector_says_where_the_strangest_value_would_be_flagged():
    model, row = anomaly_model([0, -2, 0, 0, 0, 0, 0, 0]), np.array([0, -0.2, 0, 0, 0, 0, 0, 0], np.float32)
    (lacking,) = near_miss(model, row, shap_values(model, row[None]).values[0]).lacking
    assert lacking.text in [f"b: -0.2, where ≤ {edge} would point to attack" for edge in (-0.5, -0.52)]


def test_an_anomaly_detector_names_what_held_the_score_down():
    model, row = anomaly_model([3, -2, 0, 0, 0, 0, 0, 0]), np.array([-0.9, -0.2, 0, 0, 0, 0, 0, 0], np.float32)
    miss = near_miss(model, row, shap_values(model, row[None]).values[0])
    assert [reason.feature for reason in miss.toward] == ["b"]
    assert miss.lacking[0].text.startswith("a: -0.9, where > 0.")
