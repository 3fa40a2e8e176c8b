"""The regressors against scikit-learn's own."""

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose
from sklearn import config_context, linear_model
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jaxreg import estimators
from jaxreg.estimators import leave_one_out

random = np.random.default_rng(0)
X = random.normal(size=(60, 8)) * random.uniform(0.5, 3, 8) + 1
Y = X @ (random.normal(size=(8, 3)) * (np.arange(8) < 4)[:, None]) + random.normal(size=(60, 3)) * 3
y, WEIGHTS, GROUPS = Y[:, 0], random.uniform(0.2, 3, 60), np.arange(60) % 7
WIDE = random.normal(size=(60, 90)) + y[:, None] * 0.1
ALPHAS = np.geomspace(0.1, 1000, 13)
EXACT = {"tol": 1e-12, "max_iter": 100_000}

DATA = {
    "plain": (X, y, None),
    "weights": (X, y, WEIGHTS),
    "sparse": (scipy.sparse.csr_array(X * (X > 1)), y, WEIGHTS),
    "targets": (X, Y, WEIGHTS),
    "column": (X, Y[:, :1], None),
}


def fit_both(name, data, **parameters):
    return [getattr(home, name)(**parameters).fit(*data) for home in (estimators, linear_model)]


def assert_same(ours, theirs, *attributes, atol=1e-6):
    for name in ("coef_", "intercept_", *attributes):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, atol, err_msg=name)
    assert np.any(ours.coef_)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}], ids=str)
@pytest.mark.parametrize("name", ["ElasticNet", "Lasso", "Ridge"])
def test_same_model(name, options, data):
    ours, theirs = fit_both(name, DATA[data], alpha=0.4, **options, **EXACT)
    assert_same(ours, theirs)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5, strict=True)
    if name != "Ridge":
        assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
        assert np.shape(ours.dual_gap_) == np.shape(theirs.dual_gap_)
        assert_allclose(ours.sparse_coef_.toarray(), theirs.sparse_coef_.toarray(), atol=1e-6)


@pytest.mark.parametrize("name", ["ElasticNet", "Lasso", "Ridge"])
def test_default_tolerance_gives_four_digits(name):
    exact = getattr(linear_model, name)(alpha=0.05, **EXACT).fit(WIDE, y)
    assert_same(getattr(estimators, name)(alpha=0.05).fit(WIDE, y), exact, atol=1e-4)


def test_float32_is_kept():
    for model in fit_both("Lasso", (X.astype(np.float32), y)):
        assert model.coef_.dtype == model.predict(X.astype(np.float32)).dtype == np.float32


def test_ridge_takes_an_alpha_for_each_target_whatever_its_scale():
    units = np.array([1e6, 1, 1e-6])
    ours = estimators.Ridge(alpha=[30, 0.1, 5], positive=True).fit(X, Y * units)
    theirs = linear_model.Ridge(alpha=[30, 0.1, 5], positive=True, **EXACT).fit(X, Y)
    assert_allclose(ours.coef_ / units[:, None], theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("name", ["ElasticNet", "Ridge"])
def test_standardize_equals_a_scaler(name):
    ours = getattr(estimators, name)(standardize=True, **EXACT).fit(X, y)
    theirs = make_pipeline(StandardScaler(), getattr(linear_model, name)(**EXACT)).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


def test_penalty_factor_equals_rescaled_columns():
    factor = np.linspace(0.5, 4, 8)
    ours = estimators.Lasso(0.3, penalty_factor=factor, **EXACT).fit(X, y)
    theirs = linear_model.Lasso(0.3, **EXACT).fit(X / factor, y)
    assert_allclose(ours.coef_ * factor, theirs.coef_, atol=1e-6)


def test_warm_start_resumes_from_the_last_fit():
    model = estimators.Lasso(0.01, warm_start=True, tol=1e-6)
    cold = model.fit(WIDE, y).n_iter_
    assert model.fit(WIDE, y).n_iter_ == 1 < cold
    assert_same(model, linear_model.Lasso(0.01, **EXACT).fit(WIDE, y))
    with pytest.raises(ValueError, match="warm_start needs the last fit's shape"):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("LassoCV", "plain", {}),
        ("LassoCV", "sparse", {"cv": 3, "eps": 0.01, "alphas": 20}),
        ("LassoCV", "weights", {"cv": TimeSeriesSplit(3), "positive": True, "alphas": 20}),
        ("ElasticNetCV", "plain", {"fit_intercept": False, "alphas": 20}),
        ("ElasticNetCV", "weights", {"l1_ratio": [0.2, 0.9, 0.5], "alphas": 20}),
        (
            "ElasticNetCV",
            "weights",
            {
                "l1_ratio": [0.5, 1],
                "alphas": [0.1, 3, 0.5],
                "cv": ShuffleSplit(4, test_size=0.4, train_size=0.5, random_state=0),
            },
        ),
    ],
)
def test_same_search(name, data, options):
    ours, theirs = fit_both(name, DATA[data], **options, **EXACT)
    assert_same(ours, theirs, "alpha_", "alphas_", "mse_path_")
    assert ours.l1_ratio_ == getattr(theirs, "l1_ratio_", 1)


def test_groups_reach_the_splitter_directly_and_by_routing():
    splits = list(GroupKFold(3).split(X, y, GROUPS))
    theirs = linear_model.LassoCV(cv=splits, alphas=20, **EXACT).fit(X, y, WEIGHTS)
    ours = estimators.LassoCV(cv=GroupKFold(3), alphas=20, **EXACT)
    assert_same(ours.fit(X, y, WEIGHTS, groups=GROUPS), theirs, "mse_path_")
    with config_context(enable_metadata_routing=True):
        ours = estimators.LassoCV(cv=GroupKFold(3), alphas=20, **EXACT)
        pipeline = make_pipeline(ours.set_fit_request(sample_weight=True))
        pipeline.fit(X, y, sample_weight=WEIGHTS, groups=GROUPS)
    assert_same(ours, theirs, "mse_path_")


def test_one_standard_error_rule():
    theirs = linear_model.LassoCV(alphas=20, **EXACT).fit(X, y)
    mean, error = theirs.mse_path_.mean(axis=1), scipy.stats.sem(theirs.mse_path_, axis=1)
    expected = theirs.alphas_[mean <= (mean + error)[mean.argmin()]].max()
    ours = estimators.LassoCV(alphas=20, rule="one_se", **EXACT).fit(X, y)
    assert ours.alpha_ == pytest.approx(expected)
    assert expected > theirs.alpha_
    assert_same(ours, linear_model.Lasso(expected, **EXACT).fit(X, y))


def test_one_standard_error_rule_over_left_out_rows():
    theirs = linear_model.RidgeCV(ALPHAS, store_cv_results=True).fit(X, y)
    mean, error = theirs.cv_results_.mean(axis=0), scipy.stats.sem(theirs.cv_results_)
    expected = ALPHAS[mean <= (mean + error)[mean.argmin()]].max()
    assert estimators.RidgeCV(ALPHAS, rule="one_se").fit(X, y).alpha_ == expected > theirs.alpha_


@pytest.mark.parametrize("data", [*DATA, "wide"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fit_intercept": False},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_absolute_error"},
    ],
    ids=str,
)
def test_same_leave_one_out(options, data):
    data = DATA.get(data, (WIDE, y, WEIGHTS))
    ours, theirs = fit_both("RidgeCV", data, alphas=ALPHAS, store_cv_results=True, **options)
    assert_same(ours, theirs, "alpha_", "cv_results_")
    assert_allclose(ours.best_score_, theirs.best_score_)


def test_leave_one_out_scores_each_target_with_a_scorer():
    both = fit_both("RidgeCV", (X, Y), alphas=ALPHAS, alpha_per_target=True, scoring="r2")
    assert_same(*both, "alpha_", "best_score_")
    assert len(set(both[0].alpha_)) > 1


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("features", [X, WIDE], ids=["tall", "wide"])
def test_leave_one_out_equals_refitting(features, container, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_BLOCK", 100)
    factor, weights = np.arange(features.shape[1]) % 5, WEIGHTS * (np.arange(60) != 3)
    model = estimators.RidgeCV(
        [2.0], penalty_factor=factor, standardize=True, store_cv_results=True
    )
    model.fit(container(features), y, weights)

    variance = np.cov(features.T, aweights=weights, ddof=0).diagonal()
    design, penalty = np.c_[features, np.ones(60)], np.diag(np.append(2 * factor * variance, 0))
    for row in range(60):
        weighted = design.T * weights * (np.arange(60) != row)
        coef = np.linalg.solve(weighted @ design + penalty, weighted @ y)
        expected = weights[row] * (y[row] - design[row] @ coef) ** 2
        assert model.cv_results_[row, 0] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("data", ["plain", "weights", "targets"])
@pytest.mark.parametrize(
    "options",
    [
        {"cv": KFold(7)},
        {"cv": ShuffleSplit(3, random_state=0), "scoring": "neg_mean_absolute_error"},
        {"cv": 3, "scoring": lambda model, X, y, sample_weight=None: -abs(model.coef_.sum() - 1)},
    ],
    ids=["folds", "named scorer", "function"],
)
def test_same_ridge_search_over_splits(options, data):
    assert_same(*fit_both("RidgeCV", DATA[data], alphas=ALPHAS, **options), "alpha_", "best_score_")
