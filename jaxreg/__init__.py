"""Certified, differentiable lasso, ridge and elastic-net fits in JAX."""

from jaxreg.constrained import solve_constrained
from jaxreg.cross_validation import CrossValidation, cross_validate
from jaxreg.errors import ConvergenceWarning
from jaxreg.fitting import path, solve
from jaxreg.results import Fit, Path

__all__ = [
    "ConvergenceWarning",
    "CrossValidation",
    "Fit",
    "Path",
    "cross_validate",
    "path",
    "solve",
    "solve_constrained",
]
