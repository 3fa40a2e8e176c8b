"""Penalties chosen by gradient descent on held-out loss."""

from jaxreg.tuning.result import Tuning
from jaxreg.tuning.search import tune

__all__ = ["Tuning", "tune"]
