"""The estimators among scikit-learn's tools, and what they say when something is wrong."""

import inspect
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jaxreg import estimators

FRAME, y = load_diabetes(return_X_y=True, as_frame=True)
X, LABELS = FRAME.to_numpy(), y > 140
x, RESPONSE = [[1], [2], [3], [4]], [1, 3, 2, 5]
#: Deprecated parameters, and the defaults that scikit-learn is in the middle of changing.
DROPPED = {"LogisticRegression": {"penalty", "n_jobs"}, "LogisticRegressionCV": {"penalty"}}
SETTLED = {"l1_ratios": (0.0,), "scoring": None, "use_legacy_attributes": False}


@pytest.mark.parametrize("name", estimators.__all__)
def test_parameters_are_scikit_learns(name):
    ours, theirs = (
        inspect.signature(getattr(home, name)).parameters for home in (estimators, linear_model)
    )
    added = {"penalty_factor", "standardize"} | ({"rule"} if name.endswith("CV") else set())
    assert ours.keys() - theirs.keys() == added
    for key, parameter in theirs.items():
        if key not in DROPPED.get(name, ()) and parameter.default != "deprecated":
            default = SETTLED[key] if parameter.default == "warn" else parameter.default
            assert (ours[key].default, ours[key].kind) == (default, parameter.kind)


def test_summed_losses():
    assert estimators.Ridge(alpha=1).fit(x, RESPONSE).coef_ == pytest.approx([0.916667], abs=1e-6)
    model = estimators.LogisticRegression(C=1).fit(x, [0, 1, 0, 1])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [0.452875, -1.132188], atol=1e-6)


def test_fresh_estimators_compile_nothing(caplog):
    def fit(alpha, l1_ratio):
        estimators.ElasticNet(alpha, l1_ratio=l1_ratio).fit(x, RESPONSE)
        estimators.LogisticRegression(C=1 / alpha, l1_ratio=l1_ratio).fit(x, [0, 1, 0, 1])

    fit(0.1, 0.5)
    with jax.log_compiles():
        for alpha in (0.1, 0.2, 0.3):
            for l1_ratio in (0.2, 0.7, 1.0):
                fit(alpha, l1_ratio)
        assert not caplog.records
        jax.jit(lambda value: value + 1)(0)
        assert caplog.records


def test_a_missed_tolerance_warns_with_a_gap_that_is_a_true_bound():
    random = np.random.default_rng(0)
    wide, target = random.normal(size=(60, 90)), 100 * random.normal(size=60)

    def objective(model):
        return np.mean((target - model.predict(wide)) ** 2) / 2 + 0.01 * abs(model.coef_).sum()

    with pytest.warns(ConvergenceWarning, match="max_iter=1;") as caught:
        model = estimators.Lasso(0.01, max_iter=1, tol=1e-10).fit(wide, target)
    (warning,) = caught
    assert f"gap is {model.dual_gap_ / (target.var() / 2):.2e}" in str(warning.message)
    assert model.n_iter_ == 1
    best = linear_model.LassoLars(0.01).fit(wide, target)
    assert 0 < objective(model) - objective(best) <= model.dual_gap_


def test_grid_search_over_a_pipeline_in_two_processes():
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), home.Lasso(tol=1e-10, max_iter=100_000)),
            {"lasso__alpha": [0.1, 1, 10]},
            cv=2,
            n_jobs=n_jobs,
        ).fit(X, y)
        for home, n_jobs in ((estimators, 2), (linear_model, None))
    )
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    assert_allclose(*scores, atol=1e-6)


def test_select_from_model():
    ours, theirs = (
        SelectFromModel(home.Lasso(0.5)).fit(FRAME, y).get_feature_names_out()
        for home in (estimators, linear_model)
    )
    assert_array_equal(ours, theirs)
    assert 0 < len(ours) < 10


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames(library):
    columns = {name: column.tolist() for name, column in FRAME.items()}
    frame = library.DataFrame(columns)
    model = estimators.Lasso(0.5).fit(frame, library.Series(y.tolist()))
    assert model.feature_names_in_.tolist() == list(columns)
    assert_allclose(model.predict(frame), estimators.Lasso(0.5).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list(columns)[::-1]])
    for spoiled in (["high"] * len(y), [None, *columns["bp"][1:]]):
        with pytest.raises(ValueError, match="column 'bp'"):
            model.predict(library.DataFrame(columns | {"bp": spoiled}))
        with pytest.raises(ValueError, match="column 'bp'"):
            estimators.Lasso().fit(library.DataFrame(columns | {"bp": spoiled}), y)


@pytest.mark.parametrize(
    ("name", "parameters", "fit", "message"),
    [
        ("Lasso", {"alpha": -1}, {}, "alpha must not be negative"),
        ("Lasso", {"alpha": [1, 2]}, {}, "alpha must be one number"),
        ("Lasso", {"max_iter": 0}, {}, "max_iter must be a whole number"),
        ("Lasso", {"tol": -1}, {}, "tol must be"),
        ("Lasso", {"positive": "yes"}, {}, "positive must be True or False"),
        ("Lasso", {"penalty_factor": [1, 2]}, {}, "each of the 10 features"),
        ("Lasso", {}, {"sample_weight": -y}, "sample_weight must not be negative"),
        ("ElasticNet", {"l1_ratio": 2}, {}, "l1_ratio must lie in"),
        ("ElasticNetCV", {"l1_ratio": 0}, {}, "no automatic grid"),
        ("LassoCV", {"eps": 0}, {}, "eps must be positive"),
        ("LassoCV", {"rule": "1se"}, {}, "rule must be one of"),
        ("LassoCV", {"cv": []}, {}, "no splits"),
        ("LassoCV", {}, {"group": y}, "got group"),
        ("LassoCV", {}, {"sample_weight": y.index > 100}, "Split 0 of cv"),
        ("Ridge", {"alpha": [1, 2]}, {}, "each of the 1 targets"),
        ("Ridge", {"solver": "qr"}, {}, "solver must be one of"),
        ("RidgeCV", {"alphas": [0, 1]}, {}, "positive for leave-one-out"),
        ("RidgeCV", {"cv": 3, "alpha_per_target": True}, {}, "need cv=None"),
        ("RidgeCV", {"rule": "one_se", "scoring": "r2"}, {}, "set cv"),
        ("RidgeCV", {}, {"groups": y}, "groups needs a splitter"),
        ("RidgeCV", {}, {"sample_weight": y.index == 0}, "one row alone"),
        ("LogisticRegression", {"C": 0}, {}, "C must be positive"),
        ("LogisticRegression", {"class_weight": "even"}, {}, "class_weight must be one of"),
        ("LogisticRegression", {"solver": "liblinear", "standardize": True}, {}, "liblinear"),
        ("LogisticRegressionCV", {"Cs": [1, -1]}, {}, "Cs must be positive"),
        ("LogisticRegressionCV", {"use_legacy_attributes": True}, {}, "use_legacy_attributes"),
        ("LogisticRegressionCV", {"rule": "one_se", "refit": False}, {}, "needs refit"),
    ],
)
def test_bad_input_is_named(name, parameters, fit, message):
    with pytest.raises(ValueError, match=message):
        getattr(estimators, name)(**parameters).fit(X, LABELS, **fit)


@pytest.mark.parametrize(
    ("part", "package", "extra"),
    [("estimators", "sklearn", "sklearn"), ("plot", "matplotlib", "plot")],
)
def test_a_part_without_its_extra_names_it(part, package, extra):
    script = f"import sys; sys.modules[{package!r}] = None; import jaxreg; import jaxreg.{part}"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stderr.strip().endswith(f"install the extra jaxreg[{extra}].")
