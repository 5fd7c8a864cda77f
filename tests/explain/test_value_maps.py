import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.explain.examples import summarised
from xtriage.explain.lime import lime_weights
from xtriage.explain.overview import Overview
from xtriage.explain.value_maps import value_map
from xtriage.explain.wording import Wording


@given(st.integers(0, 7), st.integers(2, 12))
def test_an_interval_holds_the_mean_of_its_flows(feature, intervals):
    model, matrix, _ = summarised()
    weights, flagged, column = lime_weights(model, matrix).weights, model.score(matrix).attack, matrix[:, feature]
    rows = value_map(Wording(model), Overview.of(model), feature, intervals)
    assert len(rows) == min(intervals, len(np.unique(column)))
    assert sum(row.count for row in rows) == len(matrix)
    for row in rows:
        low, high = -np.inf if row.low is None else row.low, np.inf if row.high is None else row.high
        inside = np.isnan(column) if row.interval == "not seen" else (column > low) & (column <= high)
        assert row.count == inside.sum()
        assert row.weight == pytest.approx(weights[inside, feature].mean(), abs=1e-5)
        assert row.flagged == pytest.approx(flagged[inside].mean(), abs=1e-5)


def test_the_map_points_the_way_that_the_labels_do():
    model, _, _ = summarised(gaps=False)
    weights = [row.weight for row in value_map(Wording(model), Overview.of(model), 2, 4)]
    assert weights == sorted(weights)
    assert weights[0] < -0.2 < 0.2 < weights[-1]
