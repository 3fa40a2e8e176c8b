"""Tell the user why a concrete fit did not converge."""

import warnings
from typing import Any

import numpy as np

from jaxreg.arrays import detach, is_traced
from jaxreg.errors import ConvergenceWarning, depth_of_caller
from jaxreg.results import Fit

_NO_OPTIMUM = (
    "no optimum exists, as when the classes are separated by features that have no penalty, or"
    " none in a relaxed refit"
)
_ROUNDING = (
    "rounding error keeps the gap from closing, as with nearly collinear unpenalised features;"
    " add a penalty, or orthogonalise them"
)


def warn_unless_converged(result: Fit, max_iter: Any, prefix: str = "") -> bool:
    """Warn of a concrete result's worst fit, if any failed, and say whether one did."""
    if is_traced(result.converged) or result.converged.all():
        return False
    failed = ~np.ravel(result.converged)
    gaps, steps, alphas = map(np.ravel, detach((result.gap, result.n_iter, result.alpha)))
    worst = np.flatnonzero(failed)[gaps[failed].argmax()]
    cause = _NO_OPTIMUM if gaps[worst] <= result.tol else _ROUNDING
    if steps[worst] >= max_iter:
        cause = f"it reached max_iter={max_iter}; raise max_iter or tol"
    subject = "The fit" if failed.size == 1 else f"{failed.sum()} of {failed.size} fits"
    warnings.warn(
        f"{prefix}{subject} did not converge: {cause}."
        f" The gap is {gaps[worst]:.2e} at alpha={alphas[worst]:.4g}, against tol={result.tol:g}.",
        ConvergenceWarning,
        stacklevel=depth_of_caller(),
    )
    return True
