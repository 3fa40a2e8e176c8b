"""The implicit rule against closed forms and finite differences, at the default tolerance."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from jax.test_util import check_grads
from numpy.testing import assert_allclose
from oracle import FAMILIES, simulate

import jaxreg as jr

X, y = simulate(16, 4)


def check_first_order(function, *point):
    """Forward and reverse mode against central differences, along one random direction."""
    random = np.random.default_rng(0)
    direction = [random.normal(size=np.shape(x)) * np.minimum(abs(np.asarray(x)), 1) for x in point]
    ahead, behind = (
        function(*(x + h * d for x, d in zip(point, direction, strict=True))) for h in (1e-4, -1e-4)
    )
    _, forward = jax.jvp(function, point, tuple(direction))
    reverse = sum(
        np.sum(g * d)
        for g, d in zip(jax.grad(function, range(len(point)))(*point), direction, strict=True)
    )
    assert abs(forward) > 1e-4
    assert_allclose([forward, reverse], (ahead - behind) / 2e-4, rtol=2e-4)


def summary(fit):
    parts = fit.coef, fit.intercept, fit.objective, fit.deviance_explained
    return sum(jnp.sum(part * jnp.cos(jnp.arange(part.size)).reshape(part.shape)) for part in parts)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_input(family, x64):
    X, y = simulate(16, 4, family)

    def fit(X, change, alpha, ratio, factor, low, high, weights, offset):
        response = y * change if family in ("gaussian", "poisson") else y
        options = {
            "penalty_factor": factor,
            "bounds": (low, high),
            "sample_weight": weights,
            "offset": offset,
        }
        return jr.solve(
            X, response, alpha=alpha, l1_ratio=ratio, family=family, standardize=True, **options
        )

    rows = np.linspace(0.5, 1.5, 16)
    point = (
        X,
        rows,
        0.03,
        0.7,
        np.array([1.0, 2, 9, 0.5]),
        np.full(4, -0.3),
        np.full(4, 0.35),
        rows,
        rows / 4,
    )
    coef = fit(*point).coef
    assert ((coef == -0.3) | (coef == 0.35)).any()
    check_first_order(lambda *point: summary(fit(*point)), *point)


@pytest.mark.parametrize(
    "options",
    [{}, {"family": "binomial", "feature_groups": [0, 0, 1, 1]}],
    ids=["gaussian", "binomial groups"],
)
def test_second_order(options, x64):
    response = y > 1 if options else y

    @jax.jit
    def coef(alpha, ratio, X):
        return jr.solve(X, response, alpha=alpha, l1_ratio=ratio, **options).coef

    check_grads(
        coef,
        (0.05, 0.6, X),
        order=2,
        modes=["fwd", "rev"][len(options) > 0 :],
        eps=1e-5,
        atol=1e-3,
        rtol=1e-3,
    )


def test_third_derivative_of_ridge(x64):
    def closed_form(alpha):
        centred = X - X.mean(axis=0)
        return jnp.linalg.solve(centred.T @ centred / 16 + alpha * jnp.eye(4), centred.T @ y / 16)[
            0
        ]

    def third(function):
        return jax.grad(jax.jacfwd(jax.grad(function)))(0.3)

    assert_allclose(
        third(lambda alpha: jr.solve(X, y, alpha=alpha, l1_ratio=0).coef[0]), third(closed_form)
    )


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("x64_mode", [True, False])
def test_wide_lasso_against_its_closed_form(wrap, x64_mode):
    X, y = simulate(40, 600)
    coef = jr.solve(X, y, alpha=0.1, tol=1e-12).coef
    active = (X - X.mean(axis=0))[:, coef != 0]
    expected = np.zeros(600)
    expected[coef != 0] = -np.linalg.solve(active.T @ active / 40, np.sign(coef[coef != 0]))
    with jax.enable_x64(x64_mode):
        slope = wrap(jax.jacfwd(lambda alpha: jr.solve(X, y, alpha=alpha).coef))(0.1)
    assert_allclose(slope, expected, atol=1e-9 if x64_mode else 1e-4)


def test_collinear_columns_get_the_least_norm_derivative(x64):
    doubled = np.c_[X, X[:, 0]]
    for jacobian in (jax.jacfwd, jax.jacrev):
        slope = jacobian(lambda y: jr.solve(doubled, y, alpha=0).coef)(y)
        assert_allclose(slope, np.linalg.pinv(doubled - doubled.mean(axis=0), 1e-10), atol=1e-7)


def test_an_empty_support(x64):
    slopes = jax.grad(lambda X, y, alpha: summary(jr.solve(X, y, alpha=alpha)), (0, 1, 2))(
        X, y, 50.0
    )
    assert not slopes[0].any()
    assert np.isfinite(slopes[1]).all()
    assert slopes[2] == 0


@pytest.mark.parametrize(
    "options", [{"l1_ratio": [0, 0.6]}, {"penalty_factor": [0, 1, 1, 1]}, {"relax": True}]
)
def test_an_automatic_grid_is_part_of_the_function(options, x64):
    check_first_order(lambda X, y: summary(jr.path(X, y, alphas=4, **options)[..., 1:]), X, y)


def test_cross_validated_loss(x64):
    def loss(y, alphas):
        cv = jr.cross_validate(X, y, alphas=alphas, l1_ratio=0.5, folds=3)
        return cv.loss[cv.best_index] + cv.one_se.coef.sum()

    check_first_order(loss, y, np.array([0.3, 0.03]))


def test_constrained(x64):
    def fit(budget, y):
        fit = jr.solve_constrained(X, y, budget=budget, l1_ratio=0.7)
        return summary(fit) + fit.alpha

    check_first_order(fit, 0.4, y)
    assert jax.grad(fit)(100.0, y) == 0


def test_sparse_x_is_a_constant(x64):
    sparse = scipy.sparse.csc_array(np.maximum(X, 0))
    check_first_order(
        lambda y, w: summary(jr.solve(sparse, y, alpha=0.02, sample_weight=w, standardize=True)),
        y,
        1 + y**2,
    )


def test_nested_with_jit_and_vmap(x64):
    def loss(alpha):
        return jr.solve(X, y, alpha=alpha, l1_ratio=0.5).coef.sum()

    alphas = jnp.array([0.01, 0.1, 9])
    expected = [jax.grad(loss)(alpha) for alpha in alphas]
    assert_allclose(jax.jit(jax.vmap(jax.grad(loss)))(alphas), expected, rtol=1e-5)
    assert_allclose(
        jax.grad(lambda a: jax.vmap(jax.jit(loss))(a).sum())(alphas), expected, rtol=1e-5
    )


def test_a_float32_trace_finds_the_support_at_small_alphas(dataset):
    data = dataset("leukemia")

    def coef(alpha, **options):
        return jr.solve(data["X"], data["y"], alpha=alpha, family="binomial", **options).coef

    slope = jax.jit(jax.jacfwd(lambda alpha: coef(alpha, standardize=True)))
    for alpha in 0.00484, 0.00364, 0.0005:
        ahead, behind = (coef(alpha * m, standardize=True, tol=1e-13) for m in (1.0001, 0.9999))
        exact = (ahead - behind) / (2e-4 * alpha)
        assert np.linalg.norm(slope(alpha) - exact) <= 1e-3 * np.linalg.norm(exact)
