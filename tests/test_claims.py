import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxreg as jr
from jaxreg.claims import Trial, factors, libraries, shrinkage

EXPECTED = [True, False, False, False, False, False, False, False, True, True, True, True]
rng = np.random.default_rng(1)
# The shape of the default data, so that JAX compiles nothing new.
X = rng.normal(size=(60, 6))
y = X[:, 0] - X[:, 1] + rng.normal(size=60)


def holds(*data):
    return [verdict.holds for verdict in jr.claims.check(*data)]


def from_keras(l1, l2, n, family):
    return jr.convert({"l1": l1, "l2": l2}, "keras", family=family)


def test_default_verdicts():
    verdicts, others = jr.claims.check(), jr.claims.check(seed=1)
    assert [verdict.holds for verdict in verdicts] == EXPECTED
    assert [verdict.holds for verdict in others] == EXPECTED
    for verdict, other in zip(verdicts[1:], others[1:], strict=True):
        assert np.isfinite(list(verdict.evidence.values())).all()
        assert verdict.evidence != other.evidence
        assert verdict.correction in repr(verdict)
    assert repr(verdicts).count(" false ") == 7


@pytest.mark.parametrize(
    ("judge", "form"),
    [
        (factors.half_cancels_two, {"factor": 1}),
        (factors.one_term_may_be_scaled, {"every_term": True}),
        (factors.any_multiple_has_the_same_argmin, {"multiples": (1e-3, 7)}),
        (libraries.paper_special_cases, {"ridge": "lambda1", "lasso": "lambda2"}),
        (
            libraries.paper_to_sklearn,
            {
                "recipe": lambda a, b, n, _: {
                    "alpha": (a + 2 * b) / (2 * n),
                    "l1_ratio": a / (a + 2 * b),
                }
            },
        ),
        (libraries.paper_to_keras, {"recipe": lambda a, b, n, _: {"l1": a / n, "l2": b / n}}),
        (
            libraries.keras_to_sklearn,
            {"recipe": from_keras, "classifier": "binomial"},
        ),
        (factors.ridge_closed_form, {"diagonal": lambda alpha, n: n * alpha}),
        (factors.penalty_factor_rescales_alpha, {"penalty": lambda w, n: abs(w).sum() / (2 * n)}),
        (shrinkage.limits_of_alpha, {"small": 0.01}),
        (shrinkage.limits_of_alpha, {"exact": 0}),
        (shrinkage.limits_of_alpha, {"never_exact": 1}),
        (shrinkage.penalty_is_a_constraint, {"equality": True}),
        (shrinkage.ridge_beats_least_squares, {"noise_variance": 0}),
    ],
)
def test_each_verdict_flips_with_the_form_of_the_claim(judge, form):
    trial = Trial.of(X, y)
    assert {judge(trial).holds, judge(trial, **form).holds} == {True, False}


def test_half_a_correction_is_not_enough():
    trial = Trial.of(X, y)
    assert libraries.keras_to_sklearn(trial, recipe=from_keras).holds is False
    assert libraries.keras_to_sklearn(trial, classifier="binomial").holds is False
    for k in (0, -2):
        assert factors.any_multiple_has_the_same_argmin(trial, [k]).holds is False


def test_units_and_weak_signal_change_nothing():
    assert holds(X * np.geomspace(1e-6, 1e6, 6) + 3, 1e-8 * y) == EXPECTED
    assert holds(X, np.random.default_rng(2).normal(size=60)) == EXPECTED
    assert holds(X, X[:, 0]) == EXPECTED


def test_what_the_data_cannot_decide():
    assert holds(X, np.full(60, 0.1))[:11] == [True] + [None] * 10
    duplicated = jr.claims.check(np.c_[X[:, :5], X[:, 0]], y)
    assert [verdict.holds for verdict in duplicated] == [*EXPECTED[:9], None, True, None]
    assert "full column rank" in duplicated[9].reason
    assert duplicated[9].evidence == {"rank": 5, "features": 6}


def test_the_risk_is_exact():
    trial = Trial.of(X, y)
    evidence = shrinkage.ridge_beats_least_squares(trial, noise_variance=0.5).evidence
    beta = np.linalg.lstsq(trial.X, trial.y)[0]
    for name, alpha in (("ridge", evidence["alpha"]), ("least squares", 0)):
        estimator = np.linalg.solve(trial.X.T @ trial.X + 60 * alpha * np.eye(6), trial.X.T)
        risk = ((estimator @ trial.X @ beta - beta) ** 2).sum() + 0.5 * (estimator**2).sum()
        assert_allclose(evidence[f"risk of {name}"], risk)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X,), "both X and y"),
        ((X * np.nan, y), "X contains NaN"),
        ((X, y[1:]), "y must have one value"),
        ((X, X), "one response"),
        ((X, y, -1), "seed"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        jr.claims.check(*arguments)
