"""Certified, differentiable lasso, ridge and elastic-net fits in JAX."""

from jaxreg.errors import ConvergenceWarning

__all__ = ["ConvergenceWarning"]
