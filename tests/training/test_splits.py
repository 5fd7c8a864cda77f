import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from xtriage.training.recipe import Recipe
from xtriage.training.splits import GROUP, fold_numbers, held_out


@given(st.integers(0, 1000), st.integers(5, 40), st.sampled_from(["group", "day"]))
def test_no_group_is_on_both_sides(seed, groups, split):
    random = np.random.default_rng(seed)
    group = np.append(np.arange(groups), random.integers(0, groups, 100))
    rows = pl.DataFrame({GROUP: group, "label": random.choice(["normal", "x"], len(group))})
    recipe = Recipe(split=split, seed=seed)
    held, folds = held_out(rows, recipe), fold_numbers(rows, recipe, 5)
    assert len(set(group[held])) == round(groups / 5)
    assert not set(group[held]) & set(group[~held])
    assert split != "day" or group[held].min() > group[~held].max()
    assert set(folds) == set(range(5))
    assert len(set(zip(group, folds, strict=True))) == groups


@given(st.integers(0, 1000))
def test_a_stratified_split_keeps_each_classs_share(seed):
    labels = np.repeat(["normal", "x", "y", "lone"], [200, 50, 10, 1])
    held = held_out(pl.DataFrame({GROUP: np.arange(261), "label": labels}), Recipe(seed=seed))
    assert [held[labels == name].sum() for name in ("normal", "x", "y", "lone")] == [40, 10, 2, 0]
