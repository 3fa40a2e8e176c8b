"""`jaxreg.path` under scikit-learn's meanings of `tol`, `max_iter` and the duality gap."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import sklearn.exceptions

from jaxreg.errors import ConvergenceWarning
from jaxreg.families import Family
from jaxreg.fitting import path
from jaxreg.inputs.options import as_tolerance
from jaxreg.inputs.values import as_count
from jaxreg.results import Path

#: scikit-learn's limits count epochs or L-BFGS iterations, each worth many of the solver's steps.
STEPS_PER_ITERATION = 100
_DEFAULT_ITERATIONS = 1000
#: Gaps much below this are rounding error.
_LEAST_AIM = 1e-13


class Fits(NamedTuple):
    """Fitted attributes, each over the leading axes (l1_ratios, alphas)."""

    #: Ends in (outputs, features), even with one output.
    coef: np.ndarray
    #: Ends in (outputs,).
    intercept: np.ndarray
    #: A bound on objective − optimum, in the units of the mean loss.
    gap: np.ndarray
    n_iter: np.ndarray
    alpha: np.ndarray

    def at(self, *index: Any) -> "Fits":
        return Fits(*(field[index] for field in self))


def fit_grid(
    X: Any,
    y: np.ndarray,
    weights: np.ndarray,
    *,
    alphas: Any,
    l1_ratios: Any,
    fit_intercept: bool,
    tol: float = 1e-4,
    max_iter: int | None = None,
    **options: Any,
) -> Fits:
    """Fit every pair of `l1_ratios` and `alphas`, and warn if a gap is left above `tol`."""
    tol = as_tolerance(tol, traced=False)
    max_iter = _DEFAULT_ITERATIONS if max_iter is None else as_count("max_iter", max_iter, 1)
    options |= {"alphas": alphas, "l1_ratio": l1_ratios, "sample_weight": weights}
    options |= {"fit_intercept": fit_intercept, "max_iter": max_iter * STEPS_PER_ITERATION}
    # scikit-learn's tolerances also bound gradients or changes in the coefficients, and an
    # objective within tol² of its optimum is what puts those within about tol.
    aim = min(tol, max(tol**2, _LEAST_AIM))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = path(X, y, tol=aim, **options)
        exists = _optima_exist(fits, X, y, options)
    _warn_of_failure(fits, exists, tol, max_iter)
    grid = fits.alphas.shape
    return Fits(
        coef=np.array(fits.coef).reshape(*grid, -1, X.shape[1]),
        intercept=np.array(fits.intercept).reshape(*grid, -1),
        gap=np.asarray(fits.gap) * _null_objective(fits.family, y, weights, fit_intercept),
        n_iter=np.clip(-(-np.asarray(fits.n_iter) // STEPS_PER_ITERATION), 1, max_iter),
        alpha=np.asarray(fits.alphas),
    )


def _optima_exist(fits: Path, X: Any, y: np.ndarray, options: dict[str, Any]) -> bool:
    """A fit that has closed its gap and is still not `converged` has no optimum."""
    factor = options.get("penalty_factor")
    if fits.family.quadratic or (fits.alphas.all() and (factor is None or np.all(factor))):
        return True
    if np.any(fits.gap > fits.tol):
        # The aim was out of reach, which hides the answer: ask at the usual tolerance.
        fits = path(X, y, **options)
    return bool(np.all(fits.converged | (fits.gap > fits.tol)))


def _null_objective(family: Family, y: np.ndarray, weights: np.ndarray, centred: bool) -> float:
    """The unit in which `Fit.gap` is measured."""
    encoded = family.encode(y.astype(float))
    mean = np.average(encoded, axis=1, weights=weights, keepdims=True)
    eta = family.link(mean) if centred else np.zeros_like(mean)
    return float(np.average(family.loss(encoded, eta), weights=weights)) or 1.0


def _warn_of_failure(fits: Path, exists: bool, tol: float, max_iter: int) -> None:
    gap, steps = np.ravel(fits.gap), np.ravel(fits.n_iter)
    worst = gap.argmax()
    if not exists:
        cause = "no optimum exists, as when unpenalised features separate the classes"
    elif gap[worst] <= tol:
        return
    elif steps[worst] >= max_iter * STEPS_PER_ITERATION:
        cause = f"it reached max_iter={max_iter}; raise max_iter or tol"
    else:
        cause = "rounding error keeps the gap from closing; raise tol or the penalty"
    warnings.warn(
        f"The fit did not converge: {cause}. The duality gap is {gap[worst]:.2e} of the null"
        f" model's objective, against tol={tol:g}.",
        sklearn.exceptions.ConvergenceWarning,
        stacklevel=2,
    )
