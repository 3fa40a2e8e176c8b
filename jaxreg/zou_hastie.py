"""Zou and Hastie's (2005) elastic-net estimate, which is a rescaled minimiser."""

import dataclasses
from typing import Any

from jaxreg.arrays import deliver, divide, is_traced, precision_of
from jaxreg.conventions import convert
from jaxreg.fitting import as_one, solve
from jaxreg.inputs import Checks, as_matrix, as_real
from jaxreg.inputs.options import as_tolerance
from jaxreg.inputs.values import as_flag
from jaxreg.results import Fit

_SMALLEST_TOL = 1e-13


def solve_zou_hastie(
    X: Any, y: Any, /, *, lambda1: Any, lambda2: Any, rescale: bool = True, tol: float | None = None
) -> Fit:
    """The paper's estimate: (1 + lambda2) · argmin ‖y − Zβ‖² + lambda2·‖β‖² + lambda1·‖β‖₁.

    Z is X with its columns centred and scaled to unit norm, and y is centred. The result is in
    X's own units. Its `alpha`, `l1_ratio`, `objective` and `gap` are those of the minimiser, which
    `solve` finds with `standardize=True`.

    Args:
        rescale: If false, leave out the factor 1 + lambda2: the paper's naive elastic net.
        tol: As for `solve`. The default of a concrete call is divided by 1 + lambda2, since the
            rescaling magnifies errors too.
    """
    inputs = (X, y, lambda1, lambda2)
    with precision_of(inputs):
        rows, checks = as_matrix(X)[0].shape[0], Checks()
        lambda1 = checks.non_negative("lambda1", as_one("lambda1", lambda1))[0, 0]
        lambda2 = checks.non_negative("lambda2", as_one("lambda2", lambda2))[0, 0]
        y = as_real("y", y)
        if y.ndim != 1 or not rows:
            raise ValueError(f"y must be one response, and X have rows; got y of shape {y.shape}.")
        factor = 1 + lambda2 * as_flag("rescale", rescale)
        if tol is None and not is_traced(inputs):
            tol = max(as_tolerance(None, False) / float(factor), _SMALLEST_TOL)

        # A column of unit variance is √n times one of unit norm, so its coefficient is β / √n.
        standardised = {"lambda1": lambda1 * rows**0.5, "lambda2": lambda2 * rows}
        penalty = convert(standardised, "zou_hastie", n_samples=rows)
        naive = solve(X, y, **penalty, standardize=True, tol=tol)
        fit = dataclasses.replace(
            naive,
            coef=factor * naive.coef,
            intercept=y.mean() + factor * (naive.intercept - y.mean()),
        )
        unexplained = divide(((y - fit.predict(X)) ** 2).mean(), y.var(), 1.0)
        fit = dataclasses.replace(fit, deviance_explained=1 - unexplained)
    return deliver(fit)
