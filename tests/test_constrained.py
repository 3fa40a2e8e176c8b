import jax
import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose
from oracle import simulate

import jaxreg as jr

X, y = simulate(48, 8)


def spending(coef, ratio):
    return ratio * abs(coef).sum() + (1 - ratio) * (coef**2).sum() / 2


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_matches_a_general_constrained_solver(ratio):
    centred, budget = X - X.mean(axis=0), 0.2
    parts = scipy.optimize.minimize(
        lambda v: np.mean((y - y.mean() - centred @ (v[:8] - v[8:])) ** 2),
        np.zeros(16),
        bounds=[(0, None)] * 16,
        constraints={"type": "ineq", "fun": lambda v: budget - spending(v, ratio)},
        tol=1e-13,
    ).x
    fit = jr.solve_constrained(X, y, budget=budget, l1_ratio=ratio)
    assert_allclose(fit.coef, parts[:8] - parts[8:], atol=1e-5)
    assert_allclose(spending(fit.coef, ratio), budget)
    assert_allclose(jr.solve(X, y, alpha=fit.alpha, l1_ratio=ratio).coef, fit.coef, atol=1e-7)


def test_other_families_and_options():
    factor = np.arange(8) % 3
    options = {"family": "binomial", "standardize": True, "penalty_factor": factor}
    fit = jr.solve_constrained(5 * X, y > 1, budget=1.5, **options)
    assert_allclose(factor @ abs(fit.coef * 5 * X.std(axis=0)), 1.5, rtol=1e-6)
    assert_allclose(jr.solve(5 * X, y > 1, alpha=fit.alpha, **options).coef, fit.coef, atol=1e-6)


def test_the_ends_of_the_range():
    slack = jr.solve_constrained(X, y, budget=100)
    assert slack.alpha == 0
    assert_allclose(slack.coef, np.linalg.lstsq(X - X.mean(axis=0), y)[0], atol=1e-8)
    none = jr.solve_constrained(X, y, budget=0)
    assert not none.coef.any()
    assert_allclose(none.alpha, jr.path(X, y).alphas[0])
    wide = jr.solve_constrained(X[:6], y[:6], budget=100)
    assert wide.alpha == 0
    assert_allclose(wide.predict(X[:6]), y[:6], atol=1e-6)


@pytest.mark.parametrize("budget", [20, 100, 1e4])
def test_separable_classes_have_a_constrained_optimum(budget):
    fit = jr.solve_constrained(X, X[:, 0] > 0, budget=budget, family="binomial")
    assert fit.converged
    assert abs(fit.coef).sum() <= budget * (1 + 1e-6)
    assert abs(fit.coef).sum() >= budget * (1 - 1e-6) or fit.deviance_explained > 1 - 1e-7


def test_under_jit_and_vmap():
    budgets = np.array([0.1, 1.0, 100, -1])
    fits = jax.jit(jax.vmap(lambda budget: jr.solve_constrained(X, y, budget=budget)))(budgets)
    assert fits.converged.tolist() == [True, True, True, False]
    expected = [jr.solve_constrained(X, y, budget=budget).coef for budget in budgets[:3]]
    assert_allclose(fits.coef[:3], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": -1}, "budget must not be negative"),
        ({"budget": 0, "l1_ratio": 0}, "no finite alpha"),
        ({"budget": 1, "bounds": (1, 2)}, "less than the bounds force"),
        ({"budget": 1, "relax": True}, "relax"),
    ],
)
def test_impossible_budgets(options, message):
    with pytest.raises(ValueError, match=message):
        jr.solve_constrained(X, y, **options)
