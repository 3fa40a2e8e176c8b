"""Claims about constant factors: the 1/2, the 1/n, and where they may be put."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxreg.arrays import Array
from jaxreg.claims.trial import SAME, Objective, Trial, distance, same_model
from jaxreg.claims.verdicts import Finding, all_of, claim


@claim(
    "The 1/2 on a squared term cancels the 2 from its derivative.",
    "The gradient of RSS/2 is X'(Xw − y), and that of w'w/2 is w. This is about the gradient's"
    " form, and says nothing of the solution.",
)
def half_cancels_two(trial: Trial, factor: float = 0.5) -> Finding:
    X, y, w = trial.X, trial.y, trial.point
    loss = distance(jax.grad(lambda w: factor * trial.rss(w))(w), X.T @ (X @ w - y))
    penalty = distance(jax.grad(lambda w: factor * w @ w)(w), w)
    evidence = {"distance from X'(Xw − y)": loss, "distance from w": penalty}
    return Finding(max(loss, penalty) <= SAME, evidence)


@claim(
    "So putting 1/2 or 1/(2n) on a single term leaves the solution alone.",
    "A factor k on the loss alone divides the penalty's strength by k. It must go on every term.",
)
def one_term_may_be_scaled(trial: Trial, every_term: bool = False) -> Finding:
    # Weak enough to leave a fit when the RSS is divided by 2n.
    lambda1, lambda2 = 0.4 * trial.pull(), 0.3 * trial.n

    def scaled(k: float) -> Objective:
        on_penalty = k if every_term else 1
        return lambda w: k * trial.rss(w) + on_penalty * (lambda1 * abs(w).sum() + lambda2 * w @ w)

    original = trial.minimise(scaled(1))
    return all_of(
        (name, same_model(original, trial.minimise(scaled(k))))
        for name, k in (("1/2", 1 / 2), ("1/(2n)", 1 / (2 * trial.n)))
    )


@claim(
    "argmin L = argmin kL for any real k.",
    "Only for k > 0, on the whole objective. At k = 0 every point is a minimum, and at k < 0 the"
    " minimum becomes the maximum.",
)
def any_multiple_has_the_same_argmin(
    trial: Trial, multiples: Sequence[float] = (10, 0.5, 0, -1)
) -> Finding:
    def ridge(w: Any) -> Array:
        return trial.rss(w) + trial.n * w @ w

    best = trial.minimise(ridge).coef
    steepest = np.linalg.norm(jax.grad(ridge)(0 * best))

    def still_best(k: float) -> Finding:
        # The gradient vanishes for every k: it takes the values to tell a minimum from the rest.
        slope = np.linalg.norm(jax.grad(lambda w: k * ridge(w))(best))
        rise = float(k * ridge(best + trial.point) - k * ridge(best))
        holds = bool(slope <= SAME * abs(k) * steepest) and rise > 0
        return Finding(holds, {"gradient at argmin L": float(slope), "rise away from it": rise})

    return all_of((f"k = {k:g}", still_best(k)) for k in multiples)


@claim(
    "RSS/n + alpha·w'w is minimised by (X'X + alpha·I)⁻¹X'y.",
    "It is minimised by (X'X + n·alpha·I)⁻¹X'y.",
)
def ridge_closed_form(
    trial: Trial, diagonal: Callable[[float, int], float] = lambda alpha, n: alpha
) -> Finding:
    trial.require_signal()
    left, singular, right = trial.svd
    # Of the size of X'X/n, so that it matters to the fit.
    alpha = singular[0] ** 2 / trial.n

    def cost(w: Any) -> Array:
        return trial.rss(w) / trial.n + alpha * w @ w

    formula = trial.y @ left * singular / (singular**2 + diagonal(alpha, trial.n)) @ right
    slope, steepest = (float(np.linalg.norm(jax.grad(cost)(w))) for w in (formula, 0 * formula))
    apart = distance(formula, trial.minimise(cost).coef)
    evidence = {"gradient there / at zero": slope / steepest, "distance from the fit": apart}
    return Finding(max(evidence.values()) <= SAME, {"alpha": alpha, **evidence})


@claim(
    "Writing the penalty as alpha/(2n)·w'w only rescales alpha.",
    "At 2n·alpha it gives the fit that alpha·w'w gives: the same path, with other labels.",
)
def penalty_factor_rescales_alpha(
    trial: Trial, penalty: Callable[[Any, int], Array] = lambda w, n: w @ w / (2 * n)
) -> Finding:
    def rewritten(alpha: float) -> Objective:
        return lambda w: trial.rss(w) / trial.n + alpha * penalty(w, trial.n)

    def plain(alpha: float) -> Objective:
        return lambda w: trial.rss(w) / trial.n + alpha * w @ w

    # Measure the rescaling at one alpha, and see whether it carries over to others.
    rescaling = trial.minimise(plain(1)).alpha / trial.minimise(rewritten(1)).alpha
    holds, evidence = all_of(
        (
            f"at {alpha:g}",
            same_model(trial.minimise(plain(alpha)), trial.minimise(rewritten(rescaling * alpha))),
        )
        for alpha in (0.1, 3)
    )
    return Finding(holds, {"rescaling": rescaling, **evidence})
