"""Tiny inputs on which penalised-regression libraries commonly go wrong, with answers by hand."""

import logging

import jax
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import jaxreg as jr

x, y, z = np.array([[1.0, 2, 3, 4], [1, 3, 2, 5], [1, -1, -1, 1]])
X = x[:, None]


def columns(*values):
    return np.column_stack(np.broadcast_arrays(*values))


def check(fit, coef, intercept=None, rtol=1e-6):
    assert fit.converged
    assert_allclose(fit.coef, coef, rtol=rtol)
    if intercept is not None:
        assert_allclose(fit.intercept, intercept, atol=2e-6)


def test_constant_columns():
    check(jr.solve(columns(x, 7, 0), y, alpha=0.1), [1.02, 0, 0], 0.2)
    check(jr.solve(columns(x, 7, 0), y, alpha=0.1, standardize=True), [1.010557, 0, 0], 0.223607)


def test_duplicate_columns():
    lasso = jr.solve(columns(x, x), y, alpha=0.1)
    assert lasso.converged
    assert (lasso.coef >= 0).all()
    assert_allclose(lasso.coef.sum(), 1.02)
    check(jr.solve(columns(x, x), y, alpha=0.5, l1_ratio=0.5), [0.409091, 0.409091])


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("holder", [np.asarray, scipy.sparse.csr_array])
def test_huge_offset(x64, holder):
    with jax.enable_x64(x64):
        fit = jr.solve(holder(X + 1.7e9), y, alpha=0.1)
        check(fit, [1.02])
        assert_allclose(fit.predict(X + 1.7e9), [1.22, 2.24, 3.26, 4.28], atol=1e-5)
        assert fit.coef.dtype == np.float64
        assert isinstance(fit.coef, jax.Array if x64 else np.ndarray)
        assert jax.enable_x64.value == x64


def test_columns_on_very_different_scales():
    check(jr.solve(columns(1e6 * x, 1e-6 * z), y, alpha=0.1), [1.1e-6, 0])
    check(
        jr.solve(columns(1e6 * x, 1e-6 * z), y, alpha=0.1, standardize=True), [1.010557e-6, 150000]
    )


def test_narrow_dtypes():
    check(jr.solve((X + 10000).astype(np.float32), y.astype(np.float32), alpha=0.1), [1.02])
    check(jr.solve((50 * X).astype(np.uint8), y, alpha=5), [0.0204], 0.2)
    check(jr.solve(X > 2, y, alpha=0.1), [1.1], 2.2)
    check(jr.solve(jax.numpy.asarray(X, "bfloat16"), y.tolist(), alpha=0.1), [1.02], 0.2)


def test_intercept_is_not_penalised():
    check(jr.solve(X, y + 1000, alpha=0.1), [1.02], 1000.2)


@pytest.mark.parametrize("standardize", [False, True])
def test_weights_equal_repeated_and_dropped_rows(standardize):
    counts = [1, 2, 1, 4]
    check(jr.solve(X, y, alpha=0.1, sample_weight=counts), [1.12], 0.265)
    wild = np.vstack([[1e6], X]), np.append(-1e6, y)
    check(jr.solve(*wild, alpha=0.1, sample_weight=[0, 1, 1, 1, 1]), [1.02], 0.2)
    options = {"standardize": standardize, "l1_ratio": [0, 1]}
    weighted = jr.path(*wild, sample_weight=[0, *counts], **options)
    repeated = jr.path(X.repeat(counts, axis=0), y.repeat(counts), **options)
    assert_allclose(weighted.alphas, repeated.alphas, rtol=1e-12)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-7)


def test_a_wild_row_of_no_weight_does_not_overflow():
    options = {"alpha": 0.1, "family": "poisson"}
    fit = jr.solve(np.vstack([X, [1e6]]), [*y, 0], sample_weight=[1, 1, 1, 1, 0], **options)
    check(fit, jr.solve(X, y, **options).coef)


def test_scaling_does_not_leak_across_folds():
    data = columns([1, 2, 3, 4, 5, 20]), [1, 3, 2, 5, 4, 9]
    cv = jr.cross_validate(*data, folds=[0, 1, 2, 0, 1, 2], alphas=[0.5], standardize=True)
    assert_allclose(cv.loss, [2.135803], rtol=1e-6)


def test_automatic_ridge_grid(dataset):
    path = jr.path(X, y, l1_ratio=0)
    assert (np.diff(path.alphas) < 0).all()
    assert path.alphas[-1] > 0
    assert_allclose(jr.path(X, 1000 * y, l1_ratio=0).alphas, path.alphas)
    assert_allclose(path.coef[:, 0], 1.375 / (1.25 + path.alphas))
    assert path.coef[0, 0] < 0.02 * 1.1 < 0.98 * 1.1 < path.coef[-1, 0]
    pollution = dataset("pollution")
    cv = jr.cross_validate(pollution["X"], pollution["y"], l1_ratio=0, standardize=True)
    assert 0 < cv.best_index < 99
    assert cv.best.alpha < 1


def test_grid_respects_unpenalised_features():
    path = jr.path(columns(x, [0, 1, 0, 1]), y, penalty_factor=[0, 1])
    assert_allclose(path.alphas[0], 0.35)
    check(path[0], [1.1, 0])
    assert path.coef[1, 1] != 0


def test_penalty_factors_are_not_rescaled():
    check(jr.solve(columns(x, z), y, alpha=0.1, penalty_factor=[2, 2]), [0.94, 0.05])


def test_no_l1_term():
    check(jr.solve(X, y, alpha=0), [1.1])
    check(jr.solve(X, y, alpha=0.1, penalty_factor=[0]), [1.1])
    check(jr.solve(X, y, alpha=0.25, l1_ratio=0), [0.916667])


def test_degenerate_data():
    check(jr.solve(X, [3, 3, 3, 3], alpha=0.1), [0], 3)
    path = jr.path(X, [3, 3, 3, 3], l1_ratio=[0, 1])
    assert all(np.isfinite(field).all() for field in jax.tree.leaves(path))
    check(jr.solve([[2]], [5], alpha=0.1), [0], 5)
    check(jr.solve([[2]], [5], alpha=0.1, fit_intercept=False), [2.475], 0)


def test_nearly_collinear_least_squares():
    check(jr.solve(columns(x, x + 0.001 * z), y, alpha=0), [-248.9, 250])


@pytest.mark.parametrize("distance", [1e-11, 1e-12])
def test_stopping_early_is_not_success(distance):
    with pytest.warns(jr.ConvergenceWarning, match="rounding"):
        assert not jr.solve(columns(x, x + distance * z), y, alpha=0).converged


@pytest.mark.parametrize(("first_year", "degree"), [(1990, 3), (2010, 4), (1990, 5)])
@pytest.mark.filterwarnings("ignore::jaxreg.ConvergenceWarning")
def test_the_gap_is_a_bound_on_raw_polynomials(first_year, degree):
    years = np.linspace(first_year, 2020, 200)
    response = np.linspace(-1, 1, 200) ** degree + 0.1 * np.sin(50 * years)
    design = years[:, None] ** np.arange(1, degree + 1)
    fit, best = (
        jr.solve(design, response, alpha=0),
        np.polynomial.Polynomial.fit(years, response, degree),
    )
    error = np.mean((response - fit.predict(design)) ** 2 - (response - best(years)) ** 2)
    assert error / response.var() <= fit.gap


@pytest.mark.parametrize(("name", "family"), [("spam", "binomial"), ("pollution", "poisson")])
def test_a_terrible_warm_start(name, family, dataset):
    data = dataset(name)
    cold = jr.solve(data["X"], data["y"], alpha=0.01, family=family)
    warm = jr.solve(data["X"], data["y"], alpha=0.01, family=family, init=np.ones_like(cold.coef))
    assert_allclose(warm.objective, cold.objective, rtol=1e-5)


def test_separation():
    data = columns([-1, -1, 1, 1]), [0, 0, 1, 1]
    check(jr.solve(*data, alpha=0.1, family="binomial"), [np.log(9)], 0)
    with pytest.warns(jr.ConvergenceWarning, match="no optimum"):
        fit = jr.solve(*data, alpha=0, family="binomial")
    assert np.isfinite(fit.coef).all()
    assert not fit.converged


@pytest.mark.parametrize(
    ("family", "response"),
    [
        ("binomial", [0, 1, 0, 1, 1, 1]),
        ("poisson", [1, 2, 0, 3, 0, 0]),
        ("multinomial", [0, 1, 2, 0, 1, 1]),
    ],
)
@pytest.mark.parametrize(
    "options",
    [{"alpha": 0}, {"alpha": 0.1, "penalty_factor": [0, 1]}, {"alpha": 1e-3, "relax": True}],
)
def test_partial_separation(family, response, options):
    design = columns([0, 0, 0, 0, 1, 1], [1, 1, 0, 0, 1, 0])
    with pytest.warns(jr.ConvergenceWarning, match="no optimum"):
        assert not jr.solve(design, response, family=family, **options).converged


def test_class_missing_from_a_training_fold():
    with pytest.raises(ValueError, match="class 2"):
        jr.cross_validate(
            columns(np.arange(9)), [0] * 4 + [1] * 4 + [2], family="multinomial", folds=3
        )


def test_poisson_zero_and_large_counts():
    fit = jr.solve(columns([0, 0, 1, 1]), [0, 2, 3000, 5000], alpha=0.1, family="poisson")
    check(fit, [np.log(3999.8 / 1.2)], np.log(1.2))


def test_sparse_duplicates_add_up_and_inputs_are_unchanged():
    parts = np.array([4, 1, 1.5, 2, 1.5]), np.array([3, 0, 2, 1, 2]), np.array([0, 5])
    sparse = scipy.sparse.csc_array(tuple(part.copy() for part in parts), shape=(4, 1))
    inputs = X.copy(), y.copy(), np.ones(4)
    for array in (*inputs, sparse.data, sparse.indices, sparse.indptr):
        array.flags.writeable = False
    check(jr.solve(sparse, inputs[1], alpha=0.1), [1.02], 0.2)
    check(jr.solve(*inputs[:2], alpha=0.1, sample_weight=inputs[2]), [1.02], 0.2)
    for after, before in zip((sparse.data, sparse.indices, sparse.indptr), parts, strict=True):
        assert_array_equal(after, before)


def slope(alpha, l1_ratio=1.0, y=y):
    return jr.solve(X, y, alpha=alpha, l1_ratio=l1_ratio).coef[0]


def test_gradients_at_and_off_zero():
    assert_allclose([jax.grad(slope)(0.1), jax.grad(slope)(2.0)], [-0.8, 0], rtol=1e-5)
    assert_allclose(jax.grad(slope, 2)(0.1, 1.0, y), [-0.3, -0.1, 0.1, 0.3], rtol=1e-5)


def test_forward_mode_and_second_order():
    assert_allclose([jax.grad(slope)(0.25, 0), jax.jacfwd(slope)(0.25, 0)], -0.611111, rtol=1e-5)
    second = [jax.hessian(slope)(0.25, 0), jax.grad(jax.grad(slope))(0.25, 0)]
    assert_allclose(second, 0.814815, rtol=1e-5)


def test_new_penalties_and_similar_shapes_compile_nothing(caplog):
    random = np.random.default_rng(0)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        jax.jit(lambda a: a + 1)(0)
        assert caplog.records
        slope(0.1)
        jr.path(random.normal(size=(200, 50)), random.normal(size=200))
        caplog.clear()
        for alpha, l1_ratio in [(0.2, 1), (0.3, 0.5), (2, 0.1), (0.1, 0), (0, 1)]:
            slope(alpha, l1_ratio)
        for extra in range(1, 11):
            jr.path(random.normal(size=(200 + extra, 50 + extra)), random.normal(size=200 + extra))
    assert not caplog.records
