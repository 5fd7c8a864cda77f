import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from tests.model.examples import boosted, labelled_rows, model_of
from xtriage.errors import InputError
from xtriage.explain.shap import shap_values
from xtriage.model.store import load_model, save_model
from xtriage.training.convert import from_sklearn

MATRIX, LABELS = labelled_rows(gaps=False)


@pytest.fixture(scope="module")
def model():
    model = model_of(boosted(MATRIX, LABELS, n_estimators=3, max_depth=3))
    model.arrays["lime/bins"] = np.arange(6.0).reshape(2, 3).T
    model.estimators["second"] = from_sklearn(LogisticRegression().fit(MATRIX, LABELS))
    return model


@pytest.fixture
def saved(model, tmp_path):
    save_model(model, tmp_path / "example.xtm")
    return tmp_path / "example.xtm"


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(target := path.with_name("changed.xtm"), "w") as copy:
        for member in source.namelist():
            copy.writestr(member, change(source.read(member)) if member == name else source.read(member))
    return target


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_a_model_comes_back_whole_and_saves_to_the_same_bytes(model, saved, tmp_path):
    loaded = load_model(saved)
    assert loaded.card == model.card
    assert loaded.arrays["lime/bins"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert loaded.probability(MATRIX).tolist() == model.probability(MATRIX).tolist()
    assert loaded.estimators["second"].raw(MATRIX).tolist() == model.estimators["second"].raw(MATRIX).tolist()
    save_model(loaded, tmp_path / "again.xtm")
    assert (tmp_path / "again.xtm").read_bytes() == saved.read_bytes()


def test_loading_imports_no_heavy_library(saved):
    heavy = {"sklearn", "xgboost", "scipy", "numba", "polars"}
    script = f"import sys, xtriage.model.store as s; s.load_model({str(saved)!r}); print(set(sys.modules) & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_newer_format_asks_for_an_update(saved):
    with pytest.raises(InputError, match=r"format 9.*update xtriage"):
        load_model(rewritten(saved, "card.json", lambda _: b'{"format": 9, "features": "changed"}'))


def test_an_unknown_name_or_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such model"):
        load_model("unsw-svn")
    with pytest.raises(InputError, match="cannot be read"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    "content",
    [b"", npy(np.array([print], object)), npy(np.zeros(9)).replace(b"(9,), }" + b" " * 12, b"(9999999999999,), }")],
)
def test_pickles_and_lying_headers_are_damage(saved, content):
    with pytest.raises(InputError, match="damaged"):
        load_model(rewritten(saved, "arrays/lime/bins.npy", lambda _: content))


reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)


@reusing_fixtures
@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_a_changed_byte_is_refused_or_harmless(model, saved, where, flip, cut):
    content = bytearray(saved.read_bytes())
    content[position := int(where * len(content))] ^= flip
    (damaged := saved.with_name("damaged.xtm")).write_bytes(content[:position] if cut else content)
    try:
        loaded = load_model(damaged)
    except InputError as error:
        assert "damaged.xtm" in str(error)
    else:
        assert loaded.probability(MATRIX).tolist() == model.probability(MATRIX).tolist()


@reusing_fixtures
@given(st.sampled_from(["left", "feature", "roots", "first_output"]), st.integers(0, 99), st.integers(-3, 50))
def test_a_wrong_index_never_reaches_a_kernel(model, saved, name, position, number):
    array = getattr(model.detector, name).copy()
    array[position % len(array)] = number
    try:
        loaded = load_model(rewritten(saved, f"estimators/detector/{name}.npy", lambda _: npy(array)))
    except InputError:
        return
    trees, row = loaded.detector, MATRIX[0]
    by_hand = trees.base[0] + sum(trees.value[trees.path(row, tree)[-1], 0] for tree in range(3))
    assert shap_values(loaded, row[None]).output[0] == pytest.approx(by_hand)
