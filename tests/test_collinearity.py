"""Unpenalised columns that are nearly collinear, against fits in a better basis."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import simulate

import jaxreg as jr

x, y, z = np.array([[1.0, 2, 3, 4], [1, 3, 2, 5], [1, -1, -1, 1]])


def powers_of_years(rows, degree):
    """X, y, and a function that gives a fit's error as a share of the null objective."""
    random = np.random.default_rng(0)
    years = random.uniform(1990, 2020, rows)
    y = np.polynomial.Legendre(np.ones(degree + 1), [1990, 2020])(years)
    y += random.normal(size=rows) / 5
    X = years[:, None] ** np.arange(1, degree + 1)
    least = np.var(y - np.polynomial.Legendre.fit(years, y, degree)(years))
    return X, y, lambda fit: (np.mean((y - fit.predict(X)) ** 2) - least) / y.var()


@pytest.mark.parametrize("distance", [2**-15, 2**-22, 2**-28])
def test_ill_conditioned_least_squares(distance):
    fit = jr.solve(np.c_[x, x + distance * z], y, alpha=0)
    assert fit.converged
    assert_allclose(fit.coef, [1.1 - 0.25 / distance, 0.25 / distance], rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_ill_conditioned_free_features_beside_penalised_ones(family):
    X, y = simulate(48, 8, family)
    X = X.round(1) * 10
    mixed = np.c_[X[:, 0], X[:, 0] + 2**-24 * X[:, 1], X[:, 2:]]
    options = {"alphas": [1, 0.3], "family": family, "penalty_factor": np.arange(8) > 1}
    options["bounds"] = (-1e12, 1e12)
    path, plain = (jr.path(held, y, **options) for held in (mixed, X))
    assert path.converged.all()
    assert_allclose(path.predict(mixed), plain.predict(X), atol=1e-3)


def test_a_budget_holds_on_ill_conditioned_columns():
    fit = jr.solve_constrained(np.c_[x, x + 2**-28 * z], y, budget=5)
    assert abs(fit.coef).sum() <= 5 * (1 + 1e-9)


@pytest.mark.filterwarnings("ignore::jaxreg.ConvergenceWarning")
@pytest.mark.parametrize(("rows", "lowest"), [(20_000, -np.inf), (120, 0)])
def test_a_fit_too_ill_conditioned_to_certify_is_still_close(rows, lowest):
    X, y, error = powers_of_years(rows, 5)
    fit = jr.solve(X, y, alpha=0, bounds=([lowest] + [-np.inf] * 4, np.inf))
    assert error(fit) <= fit.gap < 1e-2


@pytest.mark.parametrize("penalty", [{"alpha": 0}, {"alpha": 0.1, "l1_ratio": 0.01}])
def test_a_relaxed_refit(penalty):
    X, y, error = powers_of_years(120, 4)
    assert error(jr.solve(X, y, relax=True, standardize=True, **penalty)) <= 1e-6


@pytest.mark.filterwarnings("ignore::jaxreg.ConvergenceWarning")
def test_the_gap_counts_the_rounding_of_float32_results():
    X, y, error = powers_of_years(120, 3)

    def objective(alpha):
        fit = jr.solve(X, y, alpha=alpha, l1_ratio=0, max_iter=300)
        return fit.objective, fit

    _, fit = jax.grad(objective, has_aux=True)(0.0)
    assert error(fit) <= fit.gap
