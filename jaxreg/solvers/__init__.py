"""Solvers as pure `init` and `step`. ISTA and FISTA are public, for loops of your own."""

from jaxreg.solvers.proximal_gradient import ProximalState, Solver, fista, ista

__all__ = ["ProximalState", "Solver", "fista", "ista"]
