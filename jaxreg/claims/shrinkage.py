"""Claims about what a penalty does to the fit."""

from collections.abc import Iterator

import jax
import numpy as np

from jaxreg.arrays import Array, Scalar
from jaxreg.claims.trial import SAME, Trial, distance
from jaxreg.claims.verdicts import Finding, all_of, claim
from jaxreg.constrained import solve_constrained
from jaxreg.penalties import ElasticNet

_LASSO, _RIDGE = 1.0, 0.0


@claim(
    "alpha = 0 gives least squares, and a large alpha drives the weights to zero: exactly for the"
    " lasso, never exactly for ridge.",
    "Given full-rank X and X'y ≠ 0, the lasso is zero from alpha = max|X'y|/n on, and ridge only"
    " decays like 1/alpha.",
)
def limits_of_alpha(
    trial: Trial, small: float = 0.0, exact: float = _LASSO, never_exact: float = _RIDGE
) -> Finding:
    """`exact` and `never_exact` are the l1_ratios of which those things are said."""
    least_squares, pull = trial.least_squares(), trial.pull()
    apart = distance(trial.X @ trial.fit(alpha=small).coef, trial.X @ least_squares)
    zeroed = trial.fit(alpha=1.01 * pull, l1_ratio=exact).coef
    large, larger = (
        float(np.linalg.norm(trial.fit(alpha=alpha, l1_ratio=never_exact).coef))
        for alpha in trial.svd[1][0] ** 2 / trial.n * np.array([1e2, 1e4])
    )
    evidence = {
        "distance from least squares": apart,
        "gradient at zero": pull,
        "non-zero weights just above that alpha": float(np.count_nonzero(zeroed)),
        "norm at a large alpha": large,
        "norm at 100 times that": larger,
    }
    return Finding(apart <= SAME and not zeroed.any() and 0 < larger < large / 50, evidence)


@claim(
    "Each penalised fit solves a constrained problem, and the reverse.",
    "It holds for the constraint penalty ≤ budget, with a positive budget. One that least squares"
    " does not exhaust corresponds to alpha = 0.",
)
def penalty_is_a_constraint(trial: Trial, equality: bool = False) -> Finding:
    """With `equality`, the constraint is that the penalty equals the budget."""
    pull = trial.pull()

    def solves(coef: Array, l1_ratio: float, budget: float) -> Finding:
        # By convexity, no feasible point lowers the loss by more than its tangent plane does
        # (the Frank–Wolfe gap). This owes nothing to the way `solve_constrained` searches.
        gradient = np.asarray(jax.grad(trial.rss)(coef)) / trial.n
        if l1_ratio == _LASSO:
            deepest = budget * abs(gradient).max()
        else:
            deepest = np.sqrt(2 * budget) * np.linalg.norm(gradient)
        gain, spent = (gradient @ coef + deepest) / pull**2, _spending(coef, l1_ratio) / budget
        feasible = abs(spent - 1) <= SAME if equality else spent <= 1 + SAME
        evidence = {"share of budget spent": spent, "most that the loss can fall": gain}
        return Finding(feasible and gain <= SAME, evidence)

    def cases() -> Iterator[tuple[str, Finding]]:
        for name, l1_ratio in (("lasso", _LASSO), ("ridge", _RIDGE)):
            coef = trial.fit(alpha=pull / 2, l1_ratio=l1_ratio).coef
            own = _spending(coef, l1_ratio)
            yield f"{name}, own budget", solves(coef, l1_ratio, own)
            budgets = {"half that": own / 2}
            if trial.rank == trial.X.shape[1]:
                budgets["slack budget"] = 2 * _spending(trial.least_squares(), l1_ratio)
            for label, budget in budgets.items():
                alpha = trial.fit(solve_constrained, budget=budget, l1_ratio=l1_ratio).alpha
                coef = trial.fit(alpha=alpha, l1_ratio=l1_ratio).coef
                yield f"{name}, {label}", solves(coef, l1_ratio, budget)

    return all_of(cases())


@claim(
    "Some alpha > 0 gives ridge a lower expected error than least squares.",
    "With noise and full-rank X, E‖w − β‖² falls as alpha leaves 0 (Hoerl and Kennard, 1970). How"
    " far it keeps falling depends on the unknown β and σ².",
)
def ridge_beats_least_squares(trial: Trial, noise_variance: float | None = None) -> Finding:
    """β is the least-squares fit, and σ² its residual variance (at least 0.01) unless given."""
    beta, (_, singular, right) = trial.least_squares(), trial.svd
    if noise_variance is None:
        noise_variance = max(float(trial.rss(beta)) / max(trial.n - trial.rank - 1, 1), 0.01)
    spectrum, rotated = singular**2, right @ beta

    def variance(alpha: Scalar) -> Array:
        return noise_variance * (spectrum / (spectrum + trial.n * alpha) ** 2).sum()

    def risk(alpha: Scalar) -> Array:
        bias = rotated * trial.n * alpha / (spectrum + trial.n * alpha)
        return (bias**2).sum() + variance(alpha)

    # The risk falls at least until n·alpha = σ² / max(rotated²), which this grid begins below.
    first = max(noise_variance, 1e-4) / (trial.n * (1 + (rotated**2).max()))
    alpha = min(np.geomspace(first, 1e4 * first, 41), key=lambda alpha: float(risk(alpha)))
    # Ridge is linear in y, so its expected value is its fit to the noiseless response.
    expected = trial.fit(y=trial.X @ beta, alpha=alpha, l1_ratio=_RIDGE).coef
    ridge, least_squares = float(((expected - beta) ** 2).sum() + variance(alpha)), float(risk(0.0))
    evidence = {
        "‖β‖": float(np.linalg.norm(beta)),
        "σ²": noise_variance,
        "slope of the risk at alpha = 0": float(jax.grad(risk)(0.0)),
        "alpha": alpha,
        "risk of ridge": ridge,
        "risk of least squares": least_squares,
    }
    return Finding(ridge < least_squares, evidence)


def _spending(coef: Array, l1_ratio: float) -> float:
    return float(ElasticNet(l1_ratio, 1 - l1_ratio).value(coef))
