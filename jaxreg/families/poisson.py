"""Log-linear regression on counts or rates."""

import jax.numpy as jnp

from jaxreg.arrays import Array, Condition, namespace
from jaxreg.families.base import Family


class Poisson(Family):
    name = "poisson"

    def loss(self, y: Array, eta: Array) -> Array:
        xp = namespace(y, eta)
        log_y = xp.log(xp.where(y > 0, y, 1))
        return (xp.exp(eta) - y + y * (log_y - eta)).sum(axis=-2)

    def mean(self, eta: Array) -> Array:
        return namespace(eta).exp(eta)

    def link(self, mean: Array) -> Array:
        return namespace(mean).log(mean)

    def variance(self, mean: Array) -> Array:
        return mean

    def divergence(self, target: Array, eta: Array) -> Array:
        # Chi-squared bounds the Kullback–Leibler divergence, and needs no logarithm.
        mean = self.mean(eta)
        bound = (target - mean) ** 2 / (mean + jnp.finfo(eta.dtype).tiny)
        return jnp.where(target >= 0, bound, jnp.inf).sum(axis=-2)

    def requirements(self, y: Array, weights: Array) -> dict[str, Condition]:
        return {
            "y must hold counts, and has a negative value": (y >= 0).all(),
            "y is all zero (among rows of positive weight)": (y * weights > 0).any(),
        }

    def moderate(self, eta: Array, limit: Array) -> Array:
        return jnp.maximum(eta, eta.max() - limit)
