"""`solve`, `path` and `cross_validate` under `jit` and `vmap`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Objective, simulate

import jaxreg as jr

X, y = simulate(48, 8)


def test_vmap_over_a_grid_matches_path(x64):
    path = jr.path(X, y, l1_ratio=[0, 0.5, 1], alphas=[1, 0.1, 0.01, 0])
    traces = []

    def solve(alpha, l1_ratio):
        traces.append(None)
        return jr.solve(X, y, alpha=alpha, l1_ratio=l1_ratio)

    grid = jax.jit(jax.vmap(jax.vmap(solve)))
    fits = grid(path.alphas, path.l1_ratio)
    assert fits.converged.all()
    assert_allclose(fits.coef, path.coef, atol=1e-6)
    assert_allclose(fits.predict(X), path.predict(X), atol=1e-5)
    grid(2 * path.alphas, path.l1_ratio / 2)
    assert len(traces) == 1


@pytest.mark.parametrize("shape", [(48, 8), (30, 200)])
def test_vmap_over_data_sets_in_float32(shape):
    Xs, ys = (
        np.float32(arrays)
        for arrays in zip(*(simulate(*shape, seed=seed) for seed in range(3)), strict=True)
    )
    paths = jax.jit(jax.vmap(lambda X, y: jr.path(X, y, l1_ratio=[0.5, 1], alphas=30)))(Xs, ys)
    assert paths.converged.all()
    assert (paths.coef.dtype, paths.tol) == (np.float32, 1e-4)
    assert not paths.coef[:, :, 0].any()
    for seed in range(3):
        exact, fit = (
            jr.path(Xs[seed], ys[seed], l1_ratio=[0.5, 1], alphas=30),
            jax.device_get(paths[seed, 1, -1]),
        )
        assert_allclose(paths.alphas[seed], exact.alphas, rtol=1e-4)
        assert (
            Objective(Xs[seed], ys[seed], fit.alpha).error_of(fit, exact[1, -1]) <= fit.gap + 1e-6
        )


WIDE = {
    "lasso": {"alpha": 0.02},
    "more features than a working set holds": {"alpha": 0.1, "l1_ratio": 0.01},
    "groups": {"alpha": 0.05, "feature_groups": np.arange(400) % 133},
    "free and forced features": {
        "alpha": 0.03,
        "family": "binomial",
        "penalty_factor": np.arange(400) != 390,
        "bounds": (np.where(np.arange(400) == 200, 0.1, -np.inf), np.inf),
    },
}


@pytest.mark.parametrize("options", WIDE.values(), ids=WIDE)
def test_wide_fits_and_their_derivatives_under_jit(options, x64):
    X, y = simulate(40, 400, options.get("family", "gaussian"))

    def coef(alpha):
        fit = jr.solve(X, y, **options | {"alpha": alpha, "tol": 1e-12})
        return fit.coef, fit

    alpha = options["alpha"]
    slope, fit = jax.device_get(jax.jit(jax.jacfwd(coef, has_aux=True))(alpha))
    assert fit.converged
    assert Objective(X, y, **options).error_of(fit, coef(alpha)[1]) <= 1e-11
    assert (fit.n_nonzero > 128) == ("l1_ratio" in options)
    assert_allclose(slope, (coef(alpha + 1e-6)[0] - coef(alpha - 1e-6)[0]) / 2e-6, atol=1e-3)


@pytest.mark.parametrize(("span", "alpha"), [(6, 0.05), (2, 0.001)])
def test_a_float32_gap_covers_penalties_near_rounding_level(span, alpha):
    random = np.random.default_rng(1)
    X = np.float32(random.normal(size=(32, 400)) * 10 ** random.uniform(-span, span, 400))
    y = np.float32(random.normal(size=32))
    fit = jax.device_get(jax.jit(lambda X: jr.solve(X, y, alpha=alpha))(X))
    assert Objective(X, y, alpha).error_of(fit, jr.solve(X, y, alpha=alpha, tol=1e-10)) <= fit.gap


def test_traced_bad_input_is_not_converged():
    solve = jax.jit(
        lambda X, y, alpha, ratio, weights: jr.solve(
            X, y, alpha=alpha, l1_ratio=ratio, sample_weight=weights, family="binomial"
        )
    )
    good = [X, 1.0 * (y > 1), 0.1, 0.5, np.ones(48)]
    assert solve(*good).converged
    spoilt = np.where(X > 2, np.nan, X)
    for place, bad in [
        (0, spoilt),
        (1, y),
        (1, 0 * y),
        (2, -0.1),
        (2, np.nan),
        (3, 1.5),
        (4, -np.ones(48)),
    ]:
        assert not solve(*good[:place], bad, *good[place + 1 :]).converged
    assert not solve(X, 1.0 * (X[:, 0] > 0), 0.0, 0.5, np.ones(48)).converged


def test_a_concrete_call_inside_a_trace_keeps_float64():
    def scaled(factor):
        fit = jr.solve(X + 1e9, y, alpha=0.1)
        assert fit.tol == 1e-6
        return factor * fit.coef

    assert_allclose(jax.jit(scaled)(2.0), 2 * jr.solve(X, y, alpha=0.1).coef, atol=1e-5)


def test_sparse_x_is_a_constant_under_jit(x64):
    sparse = scipy.sparse.csr_array(np.maximum(X, 0))
    traced = jax.jit(lambda y, w: jr.solve(sparse, y, alpha=0.1, sample_weight=w).predict(sparse))(
        y, abs(y)
    )
    assert_allclose(
        traced, jr.solve(sparse, y, alpha=0.1, sample_weight=abs(y)).predict(sparse), atol=1e-6
    )


def test_cross_validate_under_jit(x64):
    def search(y):
        cv = jr.cross_validate(X, y, alphas=[1, 0.3, 0.1, 0.01], folds=3)
        return cv.loss, cv.best.coef, cv.one_se.alpha

    for traced, concrete in zip(jax.jit(search)(y), search(y), strict=True):
        assert_allclose(traced, concrete, atol=1e-6)


def test_a_compiled_path_moves_no_data():
    fit = jax.jit(lambda X, y: jr.path(X, y))
    on_device = jnp.asarray(X), jnp.asarray(y)
    expected = fit(*on_device)
    with jax.transfer_guard("disallow"):
        again = fit(*on_device)
    assert_array_equal(again.coef, expected.coef)
    assert "callback" not in fit.lower(*on_device).as_text()
