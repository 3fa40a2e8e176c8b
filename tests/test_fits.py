"""Coefficients against scikit-learn, skglm and closed forms, on each route through the schedule."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import FAMILIES, Objective, simulate
from sklearn.linear_model import (
    ElasticNet,
    LogisticRegression,
    MultiTaskElasticNet,
    PoissonRegressor,
    enet_path,
)

import jaxreg as jr


@pytest.mark.parametrize(
    "shape", [(200, 20), (400, 300), (40, 600)], ids=["all features", "gram sets", "row sets"]
)
def test_path_matches_scikit_learn(shape):
    X, y = simulate(*shape)
    X, y = X - X.mean(axis=0), y - y.mean()
    path = jr.path(X, y, l1_ratio=[0.2, 1.0], alphas=30, tol=1e-12)
    for ratio, row in zip([0.2, 1.0], path, strict=True):
        depth = 1e-3 if shape[0] > shape[1] else 1e-2
        alphas, coef, _ = enet_path(
            X, y, l1_ratio=ratio, alphas=30, eps=depth, tol=1e-13, max_iter=10**6
        )
        assert_allclose(row.alphas, alphas)
        assert_allclose(row.coef, coef.T, atol=2e-5)
        assert_array_equal(row.coef[1:] == 0, coef.T[1:] == 0)
        assert not row.coef[0].any()


@pytest.mark.parametrize("method", ["auto", "ista", "fista"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_solve_matches_scikit_learn(method, fit_intercept):
    X, y = simulate(60, 10)
    X = (X + 0.5) * np.geomspace(0.1, 100, 10)
    fit = jr.solve(
        X, y, alpha=0.1, l1_ratio=0.7, fit_intercept=fit_intercept, method=method, tol=1e-13
    )
    other = ElasticNet(
        0.1, l1_ratio=0.7, fit_intercept=fit_intercept, tol=1e-14, max_iter=10**5
    ).fit(X, y)
    assert_allclose(fit.predict(X), other.predict(X), atol=1e-5)
    assert_array_equal(fit.coef == 0, other.coef_ == 0)
    assert_allclose(
        fit.deviance_explained,
        1 - ((y - fit.predict(X)) ** 2).sum() / ((y - y.mean() * fit_intercept) ** 2).sum(),
    )


def test_a_cold_start_on_wide_data():
    X, y = simulate(40, 600)
    other = ElasticNet(0.02, l1_ratio=0.5, tol=1e-12, max_iter=10**6).fit(X, y)
    assert_allclose(
        jr.solve(X, y, alpha=0.02, l1_ratio=0.5, tol=1e-12).coef, other.coef_, atol=1e-5
    )


@pytest.mark.parametrize("shape", [(50, 10), (12, 14), (20, 600)])
def test_ridge_is_in_closed_form(shape):
    X, y = simulate(*shape)
    path = jr.path(X, y, l1_ratio=0, alphas=[10, 0.1, 1e-3, 0])
    centred = X - X.mean(axis=0)
    for fit in path:
        gram = centred.T @ centred / len(y) + fit.alpha * np.eye(shape[1])
        assert_allclose(fit.coef, np.linalg.pinv(gram, 1e-12) @ centred.T @ y / len(y), atol=1e-8)
    assert (path.n_iter == 1).all()  # The certificate alone.


def test_orthogonal_columns_are_soft_thresholded():
    X = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 8)))[0] * np.sqrt(30)
    y = X @ np.linspace(-2, 2, 8)
    alphas = np.array([0.1, 3, 0, 0.9])  # In no order, and with least squares among them.
    path = jr.path(X, y, l1_ratio=[0.5, 1], alphas=alphas, fit_intercept=False)
    for ratio, row in zip([0.5, 1], path, strict=True):
        shrunk = np.maximum(abs(X.T @ y / 30) - ratio * alphas[:, None], 0) * np.sign(X.T @ y)
        assert_allclose(row.coef, shrunk / (1 + (1 - ratio) * alphas[:, None]), atol=1e-7)


def test_nearly_singular_spectra_converge():
    random = np.random.default_rng(0)
    peaks = np.exp(-(((np.linspace(0, 1, 300) - random.uniform(size=(20, 1))) / 0.1) ** 2))
    X = random.normal(size=(400, 20)) @ peaks + 1e-4 * random.normal(size=(400, 300))
    y = X[:, 50] - X[:, 90] + X[:, 200] + random.normal(size=400)
    path = jr.path(X, y, l1_ratio=[0.2, 1], alphas=30)
    assert path.converged.all()
    assert Objective(X, y, path.alphas[1, -1]).error_of(path[1, -1]) <= 1e-6


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_logistic_matches_scikit_learn(family):
    X, y = simulate(48, 8, family)
    other = LogisticRegression(
        C=1 / (48 * 0.03), l1_ratio=0.5, solver="saga", tol=1e-11, max_iter=10**5
    ).fit(X, y)
    fit = jr.solve(X, y, alpha=0.03, l1_ratio=0.5, family=family)
    assert_allclose(np.atleast_2d(fit.coef), other.coef_, atol=1e-5)
    assert_allclose(
        fit.predict(X),
        other.predict_proba(X)[:, 1 if family == "binomial" else slice(None)],
        atol=1e-5,
    )


def test_poisson_matches_scikit_learn():
    X, y = simulate(48, 8, "poisson")
    for alpha in (0.1, 0):
        other = PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-12).fit(X, y)
        fit = jr.solve(X, y, alpha=alpha, l1_ratio=0, family="poisson")
        assert_allclose(fit.predict(X), other.predict(X), rtol=1e-4)
        assert_allclose(fit.deviance_explained, other.score(X, y), rtol=1e-6)


def test_several_responses():
    X, y = simulate(48, 8, outputs=3)
    together = MultiTaskElasticNet(0.2, l1_ratio=0.8, tol=1e-14).fit(X, y)
    apart = ElasticNet(0.2, l1_ratio=0.8, tol=1e-14).fit(X, y)
    assert_allclose(jr.solve(X, y, alpha=0.2, l1_ratio=0.8).coef, together.coef_, atol=1e-6)
    assert_allclose(
        jr.solve(X, y, alpha=0.2, l1_ratio=0.8, grouped=False).coef, apart.coef_, atol=1e-6
    )


def test_groups_match_skglm():
    from skglm import GroupLasso

    X, y = simulate(40, 600)
    labels = np.random.default_rng(0).integers(0, 150, 600)
    members = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
    path = jr.path(X, y, feature_groups=[f"g{label}" for label in labels], alphas=30, tol=1e-11)
    assert path.n_nonzero[0] == 0 < path.n_nonzero[1]
    sizes = np.sqrt([len(group) for group in members])
    other = GroupLasso(members, alpha=path.alphas[12], weights=sizes, tol=1e-11).fit(X, y)
    assert_allclose(path.coef[12], other.coef_, atol=1e-6)
    assert_array_equal(path.coef[12] == 0, other.coef_ == 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_options_combine_on_working_sets(family):
    X, y = simulate(32, 400, family)
    groups = np.arange(400) // 2
    options = {
        "family": family,
        "l1_ratio": 0.8,
        "standardize": True,
        "sample_weight": 1.0 + np.arange(32) % 3,
        "offset": np.linspace(-0.3, 0.3, 32),
        "feature_groups": groups,
        "penalty_factor": groups % 3 + 1.0 * (groups > 0),
        "bounds": (np.where(groups % 2, 0, -np.inf), np.inf),
    }
    path = jr.path(X * np.geomspace(0.1, 10, 400), y, alphas=6, alpha_min_ratio=0.3, **options)
    assert path.n_nonzero[0] == 2 < path.n_nonzero[1]
    objective = Objective(X * np.geomspace(0.1, 10, 400), y, path.alphas[-1], **options)
    assert objective.error_of(path[-1]) <= path.gap[-1] + 1e-12
    assert_allclose(path.objective[-1], objective(path.coef[-1], path.intercept[-1]))


@pytest.mark.parametrize("max_iter", [1, 4, 15])
@pytest.mark.parametrize("shape", [(400, 300), (40, 600)])
def test_the_gap_bounds_the_error_of_a_fit_cut_short(shape, max_iter):
    X, y = simulate(*shape)
    exact = jr.path(X, y, l1_ratio=[0.2, 1], alphas=30, tol=1e-12)
    with pytest.warns(jr.ConvergenceWarning, match=f"max_iter={max_iter}.* gap is"):
        early = jr.path(X, y, l1_ratio=[0.2, 1], alphas=30, max_iter=max_iter)
    assert early.n_iter.max() == max_iter
    assert_array_equal(early.converged, early.gap <= 1e-6)
    for index in np.ndindex(2, 30):
        fit, best = early[index], exact[index]
        objective = Objective(X, y, fit.alpha, fit.l1_ratio)
        error = objective(fit.coef, fit.intercept) - objective(best.coef, best.intercept)
        assert error / objective.null() <= fit.gap + 1e-13


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_warm_starts(family):
    X, y = simulate(400, 300, family)
    X += 3
    cold = jr.solve(X, y, alpha=0.01, family=family, tol=1e-10)
    for init in (cold, cold.coef):
        warm = jr.solve(X, y, alpha=0.01, family=family, init=init, tol=1e-8)
        assert warm.n_iter < cold.n_iter
        assert_allclose(warm.coef, cold.coef, atol=1e-5)
    assert_allclose(
        jr.solve(X, y, alpha=0.01, family=family, init=np.full(300, 50)).coef, cold.coef, atol=1e-3
    )


def test_relax_refits_each_support():
    X, y = simulate(40, 600)
    plain = jr.path(X, y, alphas=8, alpha_min_ratio=0.2)
    relaxed = jr.path(X, y, alphas=8, alpha_min_ratio=0.2, relax=True)
    assert_allclose(relaxed.gap, plain.gap)
    for fit, support in zip(relaxed, plain.coef != 0, strict=True):
        expected = np.linalg.lstsq(np.c_[np.ones(40), X[:, support]], y)[0]
        assert_allclose(np.r_[fit.intercept, fit.coef[support]], expected, atol=1e-7)
        assert not fit.coef[~support].any()


def test_grid_with_bounds_that_exclude_zero():
    X, y = simulate(48, 8)
    options = {"l1_ratio": 0.5, "bounds": (0.05, 0.07)}
    path = jr.path(X, y, **options)
    assert_array_equal(path.coef[0], 0.05)
    assert (jr.solve(X, y, alpha=0.999 * path.alphas[0], **options).coef > 0.05).any()
    assert path.coef.max() == 0.07


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr"])
def test_every_sparse_format(layout):
    X, y = simulate(48, 8)
    counts = np.maximum(X * 3, 0).astype(np.uint8)
    sparse = scipy.sparse.coo_matrix(counts).asformat(layout)
    fit, dense = (jr.solve(held, y, alpha=0.05, standardize=True) for held in (sparse, counts))
    assert_allclose(fit.predict(sparse), dense.predict(counts), atol=1e-7)


@pytest.mark.parametrize("hold", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_working_sets_in_units_beyond_float32(unit, hold):
    X, y = simulate(40, 600)
    coef = jr.solve(X, y, alpha=0.1, tol=1e-12).coef
    options = {"alpha": 0.1 * unit, "tol": 1e-12}
    assert_allclose(jr.solve(hold(X), y * unit, **options).coef / unit, coef, atol=1e-6)
    assert_allclose(jr.solve(hold(X * unit), y, **options).coef * unit, coef, atol=1e-6)
    path = jr.path(hold(X), y * unit, alphas=10, tol=1e-12)
    assert_allclose(path.coef / unit, jr.path(X, y, alphas=10, tol=1e-12).coef, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_wide_poisson_rates_in_any_unit(unit):
    X, y = simulate(40, 600, "poisson")
    fit, plain = (jr.solve(X, y * u, alpha=0.2 * u, family="poisson") for u in (unit, 1))
    assert_allclose(fit.coef, plain.coef, atol=1e-3)


@pytest.mark.parametrize("hold", [np.asarray, scipy.sparse.csc_array])
def test_a_huge_row_of_no_weight_is_ignored(hold):
    X, y = simulate(40, 600)
    X[0, 100:300] = 1e45
    fit = jr.solve(hold(X), y, alpha=0.1, sample_weight=np.arange(40) > 0)
    assert_allclose(fit.coef, jr.solve(X[1:], y[1:], alpha=0.1).coef, atol=1e-4)


def test_unpenalised_multinomial_coefficients_are_centred_within_their_bounds():
    X, y = simulate(48, 8, "multinomial")
    options = {"alpha": 0.02, "family": "multinomial", "penalty_factor": np.arange(8) > 1}
    free = jr.solve(X, y, **options).coef
    coef = jr.solve(X, y, **options, bounds=([0] + [-np.inf] * 7, np.inf)).coef
    assert_allclose(coef[:, 0], free[:, 0] - free[:, 0].min(), atol=1e-3)
    assert_allclose(coef[:, 1:], free[:, 1:], atol=1e-3)


def test_a_sign_bound_without_a_penalty_does_not_stall():
    X, y = simulate(48, 8, "binomial")
    options = {"family": "binomial", "bounds": (0, np.inf), "alpha": 1e-9}
    assert Objective(X, y, **options).error_of(jr.solve(X, y, **options, max_iter=500)) <= 1e-6


def test_sparse_text_stays_sparse(dataset):
    reviews = dataset("movie_reviews")
    X, y = reviews["X"], reviews["y"]
    fit = jr.solve(X, y, alpha=0.02, l1_ratio=0.5, family="binomial", standardize=True, tol=1e-9)
    residual = (y - fit.predict(X)) / len(y)
    spread = np.sqrt(X.astype(float).power(2).mean(axis=0) - X.mean(axis=0) ** 2)
    pull, active = residual @ X / spread - 0.01 * fit.coef * spread, fit.coef != 0
    assert active.sum() > 500
    assert_allclose(pull[active], 0.01 * np.sign(fit.coef[active]), atol=1e-5)
    assert abs(pull[~active]).max() <= 0.01 + 1e-5
