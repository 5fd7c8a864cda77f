import numpy as np

from xtriage.model.card import Card
from xtriage.training.balancing import smote
from xtriage.training.scaling import fit_scaling, summary_rows


def test_smote_stays_between_real_rows_in_their_own_units():
    random = np.random.default_rng(0)
    size = np.append(random.uniform(0, 10, 60), random.uniform(1e6, 2e6, 12))
    matrix = np.column_stack([size, size * 3, random.choice([0, 2], 72), np.full(72, np.nan)]).astype(np.float32)
    classes = np.repeat([0, 1, 2], [60, 11, 1])
    card = Card(name="", features=["size", "triple", "kind", "unseen"], categories={"kind": ["a", "b", "c"]})
    grown, labels = smote(matrix, classes, fit_scaling(card, matrix), 60, seed=0)
    assert np.bincount(labels).tolist() == [60, 60, 1]
    made = grown[72:]
    assert matrix[60:71, 0].min() <= made[:, 0].min() < made[:, 0].max() <= matrix[60:71, 0].max()
    np.testing.assert_allclose(made[:, 1], made[:, 0] * 3, rtol=1e-6)
    assert set(made[:, 2]) == {0, 2}
    assert np.isnan(made[:, 3]).all()


def test_summary_rows_keep_the_mean_and_hold_no_row():
    inputs = np.random.default_rng(0).normal(size=(640, 3))
    rows = summary_rows(inputs)
    assert len(rows) == 32
    np.testing.assert_allclose(rows.mean(axis=0), inputs.mean(axis=0), atol=1e-12)
    assert not np.isin(rows, inputs).any()
