"""What must hold on any problem. `benchmarks/trust.py` runs the same checks on many more."""

import warnings

import jax
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Objective, random_problem, simulate

import jaxreg as jr

pytestmark = pytest.mark.filterwarnings("ignore:.*no optimum exists:jaxreg.ConvergenceWarning")
ROW_OPTIONS = ("sample_weight", "offset")


def for_random_problems(test):
    """Every test sees the same few problems, since each combination of options compiles anew."""
    seeded = settings(max_examples=10, deadline=None, derandomize=True, database=None)
    return seeded(given(seed=st.integers(0, 9))(test))


def assert_same_optimum(X, y, options, fit, coef, intercept):
    objective = Objective(X, y, **options)
    difference = objective(coef, intercept) - objective(fit.coef, fit.intercept)
    assert abs(difference) / objective.null() <= 1e-6


@for_random_problems
def test_certificates_are_true_and_inputs_unchanged(seed):
    X, y, options = random_problem(seed)
    fit = jr.solve(X, y, **options)
    with warnings.catch_warnings(action="ignore", category=jr.ConvergenceWarning):
        early = [jr.solve(X, y, **options, max_iter=steps) for steps in (1, 3, 10)]
    assert fit.gap <= 1e-6
    for result in (fit, *early):
        assert all(np.isfinite(field).all() for field in jax.tree.leaves(result))
        assert Objective(X, y, **options).error_of(result, fit) <= result.gap * (1 + 1e-12) + 1e-12
    np.testing.assert_equal((X, y, options), random_problem(seed))


@pytest.mark.parametrize("seed", [969, 1164], ids=["groups with bounds", "a group of mixed scales"])
def test_certificates_where_blocks_are_awkward(seed):
    X, y, options = random_problem(seed, ("gaussian",))
    with pytest.warns(jr.ConvergenceWarning):
        early = jr.solve(X, y, **options, max_iter=10)
    for fit in (jr.solve(X, y, **options), early):
        assert Objective(X, y, **options).error_of(fit) <= fit.gap + 1e-12


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_an_optimum_exists_when_only_penalised_features_separate(family):
    X, _ = simulate(16, 14)
    y = X[:, 1] > 0 if family == "binomial" else X[:, 1:4].argmax(axis=1)
    factor = np.arange(14) > 0
    assert jr.solve(X, y, alpha=1e-10, family=family, penalty_factor=factor, tol=1e-9).converged


def test_the_gap_covers_all_the_loss_under_complete_separation():
    X, y, options = random_problem(124, ("binomial",))
    fit = jr.solve(X, y, **options)
    assert fit.gap >= fit.objective / Objective(X, y, **options).null() * (1 - 1e-9)


@for_random_problems
def test_weights_equal_repeated_rows(seed):
    X, y, options = random_problem(seed)
    counts = options.get("sample_weight", np.arange(len(y)) % 2 + 1)
    options["sample_weight"] = counts
    repeated = {
        k: v.repeat(counts, axis=0) if k == "offset" else v
        for k, v in options.items()
        if k != "sample_weight"
    }
    other = jr.solve(X.repeat(counts, axis=0), y.repeat(counts, axis=0), **repeated)
    assert_same_optimum(X, y, options, jr.solve(X, y, **options), other.coef, other.intercept)


@for_random_problems
def test_sparse_equals_dense(seed):
    X, y, options = random_problem(seed)
    X[np.random.default_rng(seed).uniform(size=X.shape) < 0.4] = 0
    other = jr.solve(scipy.sparse.csr_array(X), y, **options)
    assert_same_optimum(X, y, options, jr.solve(X, y, **options), other.coef, other.intercept)


@for_random_problems
def test_order_of_rows_and_columns_is_immaterial(seed):
    X, y, options = random_problem(seed)
    rows, columns = (np.random.default_rng(seed).permutation(size) for size in X.shape)
    shuffled = {
        name: jax.tree.map(
            lambda a, name=name: a[rows if name in ROW_OPTIONS else columns] if np.ndim(a) else a,
            value,
        )
        for name, value in options.items()
    }
    other = jr.solve(X[rows][:, columns], y[rows], **shuffled)
    coef = other.coef[..., np.argsort(columns)]
    assert_same_optimum(X, y, options, jr.solve(X, y, **options), coef, other.intercept)


@pytest.mark.parametrize("seed", range(4))
def test_traced_equals_concrete(seed, x64):
    X, y, options = random_problem(seed)
    fit = jax.device_get(jr.solve(X, y, **options))
    other = jax.jit(lambda X, alpha: jr.solve(X, y, **options | {"alpha": alpha}))(
        X, options["alpha"]
    )
    assert other.converged == fit.converged
    assert_same_optimum(X, y, options, fit, np.asarray(other.coef), np.asarray(other.intercept))
