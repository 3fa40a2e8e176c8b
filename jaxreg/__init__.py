"""Certified, differentiable lasso, ridge and elastic-net fits in JAX."""

from jaxreg import claims, objectives, solvers
from jaxreg.constrained import solve_constrained
from jaxreg.conventions import convert
from jaxreg.cross_validation import CrossValidation, cross_validate
from jaxreg.errors import ConvergenceWarning
from jaxreg.fitting import path, solve
from jaxreg.identification import identify
from jaxreg.minimization import Minimum, minimize
from jaxreg.results import Fit, Path
from jaxreg.tuning import Tuning, tune
from jaxreg.zou_hastie import solve_zou_hastie

__all__ = [
    "ConvergenceWarning",
    "CrossValidation",
    "Fit",
    "Minimum",
    "Path",
    "Tuning",
    "claims",
    "convert",
    "cross_validate",
    "identify",
    "minimize",
    "objectives",
    "path",
    "solve",
    "solve_constrained",
    "solve_zou_hastie",
    "solvers",
    "tune",
]
