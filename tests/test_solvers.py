"""ISTA and FISTA as users drive them, and the linear algebra beneath the tuned methods."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import simulate
from sklearn.linear_model import Lasso

import jaxreg as jr
from jaxreg.penalties import ElasticNet
from jaxreg.solvers import fista, ista
from jaxreg.solvers.linear import conjugate_residuals, invert

pytestmark = pytest.mark.usefixtures("x64")
X, y = simulate(60, 30, correlation=0.995)
ALPHA = 1e-3


def smooth(coef):
    return jnp.mean((y - X @ coef) ** 2) / 2


def history(make, steps):
    solver = make(smooth, ElasticNet(ALPHA, 0.0).prox)
    return jax.lax.scan(
        lambda s, _: (solver.step(s),) * 2, solver.init(jnp.zeros(30)), length=steps
    )[1]


def test_rates_of_convergence():
    best = Lasso(ALPHA, fit_intercept=False, tol=1e-13, max_iter=10**6).fit(X, y).coef_
    objective = jax.vmap(lambda coef: smooth(coef) + ALPHA * abs(coef).sum())
    slow, fast = (
        objective(history(make, 1000).coef) - objective(best[None]) for make in (ista, fista)
    )
    k, scale = np.arange(1, 1001), np.linalg.eigvalsh(X.T @ X / 60)[-1] * best @ best
    # Backtracking by halves may double the constant of a known step size.
    assert np.all(slow <= scale / k)
    assert np.all(np.diff(slow) <= 1e-14)
    assert np.all(fast <= 4 * scale / (k + 1) ** 2)
    assert np.any(slow > 4 * scale / (k + 1) ** 2)


@pytest.mark.parametrize("method", ["ista", "fista"])
def test_named_methods_take_the_textbook_steps(method):
    unit_X, unit_y = X / np.sqrt((X**2).mean(axis=0)), y / np.sqrt((y**2).mean())
    with pytest.warns(jr.ConvergenceWarning):
        fit = jr.solve(unit_X, unit_y, alpha=ALPHA, fit_intercept=False, method=method, max_iter=13)
    lipschitz = np.linalg.eigvalsh(unit_X.T @ unit_X / 60)[-1]
    coef = point = np.zeros(30)
    t = 1.0
    for _ in range(13):
        moved = point - unit_X.T @ (unit_X @ point - unit_y) / 60 / lipschitz
        new, next_t = (
            np.sign(moved) * np.maximum(abs(moved) - ALPHA / lipschitz, 0),
            0.5 + np.sqrt(0.25 + t * t),
        )
        coef, point, t = new, new + (method == "fista") * (t - 1) / next_t * (new - coef), next_t
    assert_allclose(fit.coef, coef, atol=1e-10)


@pytest.mark.parametrize("size", [5, 100, 256])
def test_invert(size):
    root = np.random.default_rng(0).normal(size=(size // 2, size))
    diagonal = np.geomspace(0.01, 10, size)
    expected = np.linalg.inv(root.T @ root + np.diag(diagonal))
    assert_allclose(jax.jit(invert)(root.T @ root, diagonal), expected, atol=1e-8)


@pytest.mark.parametrize("rank", [12, 7])
def test_conjugate_residuals_apply_the_pseudo_inverse(rank):
    random = np.random.default_rng(0)
    root, right = random.normal(size=(rank, 12)) / 3, jnp.asarray(random.normal(size=12))
    solution = conjugate_residuals(lambda v: root.T @ (root @ v), right, 1e-13, 500)
    assert_allclose(solution, np.linalg.pinv(root.T @ root, 1e-12) @ right, rtol=1e-6)
