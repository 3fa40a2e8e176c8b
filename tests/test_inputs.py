"""Bad input is refused with its cause, and data frames are read by name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from oracle import simulate

import jaxreg as jr

X, y = simulate(12, 3)
labels = np.arange(12) % 2


def spoilt(array, value):
    array = array.astype(np.result_type(array, type(value)))
    array.flat[7] = value
    return array


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": spoilt(X, np.nan)}, "X contains NaN.*column 1, row 2"),
        ({"X": spoilt(X, np.inf)}, "X contains infinity"),
        ({"X": scipy.sparse.csr_array(spoilt(X, np.nan))}, "X contains NaN"),
        ({"X": spoilt(X, np.nan), "sample_weight": np.arange(12) != 2}, "X contains NaN"),
        ({"X": X * 1e200}, "X has values too large"),
        ({"X": X * 1e-200}, "X has values too small"),
        ({"X": spoilt(X, 1j)}, "X must hold real numbers.*complex"),
        ({"X": X.astype(str)}, "X must hold real numbers.*text"),
        ({"X": [[1, None]] * 12}, "X must hold real numbers.*missing"),
        ({"X": np.ma.masked_greater(X, 1)}, "X has masked"),
        ({"X": [[1, 2], [3]]}, "X must be a rectangular"),
        ({"X": X[:, 0]}, "X must have two dimensions"),
        ({"X": X[:0], "y": y[:0]}, "X has no rows"),
        ({"X": X[:, :0]}, "X has no columns"),
        ({"y": y[1:]}, "y must have one value.*12 rows"),
        ({"y": spoilt(y, np.nan)}, "y contains NaN"),
        ({"y": y * 1e200}, "y has values too large"),
        ({"y": y * 1e-200}, "y has values too small"),
        ({"y": ["a"] * 12}, "y must hold real numbers"),
        ({"alpha": -1}, "alpha must not be negative"),
        ({"alpha": np.inf}, "alpha contains NaN or infinity"),
        ({"alpha": [1, 2]}, "alpha must be one number"),
        ({"l1_ratio": 1.1}, r"l1_ratio must lie in \[0, 1\]"),
        ({"standardise": True}, "Unknown option 'standardise'. Did you mean 'standardize'"),
        ({"standardize": "no"}, "standardize must be True or False"),
        ({"method": "sgd"}, "method must be"),
        ({"family": "cox"}, "family must be one of"),
        ({"tol": -1}, "tol must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"init": [1, 2]}, "init must be"),
        ({"family": "binomial", "y": 2 * labels - 1}, "labels 0 and 1"),
        ({"family": "binomial", "y": 0 * labels}, "one class"),
        ({"family": "binomial", "y": labels, "sample_weight": labels}, "one class"),
        ({"family": "multinomial", "y": 0 * labels}, "one class"),
        ({"family": "multinomial", "y": labels + 1}, "no row of class 0"),
        ({"family": "multinomial", "y": labels / 2}, "class labels"),
        ({"family": "poisson", "y": -labels}, "negative"),
        ({"family": "poisson", "y": 0 * labels}, "all zero"),
        ({"sample_weight": -labels}, "sample_weight must not be negative"),
        ({"sample_weight": 0 * labels}, "sample_weight is all zero"),
        ({"sample_weight": [1, 2]}, "sample_weight must have one value"),
        ({"offset": [1, 2]}, "offset must have one value"),
        ({"penalty_factor": [1, -1, 1]}, "penalty_factor must not be negative"),
        ({"penalty_factor": [1, 1]}, "penalty_factor must have one value"),
        ({"bounds": (1, 0)}, "bounds are crossed"),
        ({"bounds": (np.nan, 0)}, "bounds contain NaN"),
        ({"bounds": 0}, "bounds must be a pair"),
        ({"feature_groups": [0, 0]}, "feature_groups must have one label"),
        ({"feature_groups": [0, 0, None]}, "feature_groups has a missing label"),
        ({"feature_groups": [0, 0, 1], "penalty_factor": [1, 2, 1]}, "equal within"),
        ({"feature_groups": [0, 0, 1], "bounds": (-1, 1)}, "0 or infinite"),
    ],
)
def test_solve_refuses(changes, message):
    arguments = {"X": X, "y": y, "alpha": 0.1} | changes
    with pytest.raises(ValueError, match=message):
        jr.solve(arguments.pop("X"), arguments.pop("y"), **arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": 0}, "alphas must be a whole number"),
        ({"alphas": 0.5}, "alphas must be a whole number"),
        ({"alphas": []}, "alphas must be"),
        ({"alphas": [1, -1]}, "alphas must not be negative"),
        ({"alphas": np.ones((3, 4)), "l1_ratio": [0.5, 1]}, "one row for each l1_ratio"),
        ({"alphas": 10**12}, "GiB"),
        ({"alpha_min_ratio": 2}, "alpha_min_ratio"),
        ({"l1_ratio": []}, "l1_ratio must be"),
        ({"folds": 13}, "only 12 rows"),
        ({"folds": 1}, "folds must be a whole number"),
        ({"folds": [0] * 12}, "at least two folds"),
        ({"folds": [0, 1]}, "folds must have one label"),
        ({"metric": "r2"}, "metric must be"),
        ({"metric": "auc"}, "does not apply"),
    ],
)
def test_grids_and_folds_refuse(options, message):
    with pytest.raises(ValueError, match=message):
        jr.cross_validate(X, y, **options)


def test_memory_layouts_and_memmaps(tmp_path):
    X, y = simulate(3000, 40)
    np.save(tmp_path / "X.npy", X)
    expected = jr.solve(X, y, alpha=0.01).coef
    for held in (
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        X.tolist(),
        X.astype(object),
        np.load(tmp_path / "X.npy", "r"),
    ):
        assert_allclose(jr.solve(held, y, alpha=0.01).coef, expected, atol=1e-8)


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def library(request):
    return request.param


COLUMNS = {"$a<b": X[:, 0], "count": np.arange(12), "flag": X[:, 2] > 0}


def test_frames_are_matched_by_name(library):
    frame, matrix = library.DataFrame(COLUMNS), np.column_stack(list(COLUMNS.values()))
    fit = jr.solve(frame, library.Series(y), alpha=0.01, sample_weight=library.Series(1 + labels))
    expected = jr.solve(matrix, y, alpha=0.01, sample_weight=1 + labels).predict(matrix)
    assert fit.feature_names == tuple(COLUMNS)
    assert "flag" in repr(fit)
    assert_allclose(fit.predict(frame[["flag", "$a<b", "count"]]), expected)
    assert_allclose(fit.predict(library.DataFrame({"note": ["text"] * 12} | COLUMNS)), expected)
    with pytest.raises(ValueError, match=r"lacks columns.*'count'"):
        fit.predict(frame[["flag", "$a<b"]])
    assert jr.cross_validate(frame, library.Series(y), folds=3).best.feature_names == tuple(COLUMNS)


@pytest.mark.parametrize(
    "column",
    [
        ["1.5"] * 12,
        [None] + [1.0] * 11,
        [None] + [True] * 11,
        np.arange(12).astype("datetime64[D]"),
    ],
)
def test_a_bad_column_is_named(library, column):
    with pytest.raises(ValueError, match="'odd'"):
        jr.solve(library.DataFrame(COLUMNS | {"odd": column}), y, alpha=0.1)


def test_nullable_pandas_columns():
    frame = pd.DataFrame(COLUMNS)
    assert_allclose(
        jr.solve(frame.convert_dtypes(), y, alpha=0.01).coef, jr.solve(frame, y, alpha=0.01).coef
    )


def test_a_labelled_option_is_matched_by_name():
    frame, factor = pd.DataFrame(COLUMNS), pd.Series({"flag": 1, "count": 1, "$a<b": 0})
    by_position = jr.solve(frame, y, alpha=1, penalty_factor=[0, 1, 1])
    assert_allclose(jr.solve(frame, y, alpha=1, penalty_factor=factor).coef, by_position.coef)
    assert_allclose(
        jr.solve(frame[["flag", "count", "$a<b"]], y, alpha=1, penalty_factor=factor).coef,
        by_position.coef[::-1],
        atol=1e-8,
    )


def test_predict_refuses():
    fit = jr.solve(X, y, alpha=10)
    with pytest.raises(ValueError, match=r"2 columns.*3 features"):
        fit.predict(X[:, :2])
    with pytest.raises(ValueError, match="X contains NaN"):
        fit.predict(spoilt(X, np.nan))
    with pytest.raises(ValueError, match="offset must have"):
        fit.predict(X, offset=[1, 2])
