"""Certified, differentiable lasso, ridge and elastic-net fits in JAX."""

from jaxreg.errors import ConvergenceWarning
from jaxreg.fitting import path, solve
from jaxreg.results import Fit, Path

__all__ = ["ConvergenceWarning", "Fit", "Path", "path", "solve"]
