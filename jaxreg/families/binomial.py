"""Logistic regression on labels 0 and 1."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, Condition, namespace
from jaxreg.families.base import Family


class Binomial(Family):
    name = "binomial"
    classifies = True

    def loss(self, y: Array, eta: Array) -> Array:
        xp = namespace(y, eta)
        return (xp.logaddexp(0, eta) - y * eta).sum(axis=-2)

    def mean(self, eta: Array) -> Array:
        if isinstance(eta, jax.Array):
            return jax.nn.sigmoid(eta)
        return np.exp(-np.logaddexp(0, -eta))

    def link(self, mean: Array) -> Array:
        return namespace(mean).log(mean / (1 - mean))

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def divergence(self, target: Array, eta: Array) -> Array:
        # Two bounds on the Kullback–Leibler divergence, neither of which needs a logarithm:
        # chi-squared, and a linear one for rows whose variance has all but vanished.
        mean, eps = self.mean(eta), jnp.finfo(eta.dtype).eps
        distance = jnp.abs(target - mean)
        bound = distance * jnp.minimum(distance / (self.variance(mean) + eps), jnp.abs(eta) + 2)
        return jnp.where(jnp.abs(target - 0.5) <= 0.5 + 2 * eps, bound, jnp.inf).sum(axis=-2)

    def requirements(self, y: Array, weights: Array) -> dict[str, Condition]:
        return {
            "y must hold only the labels 0 and 1": ((y == 0) | (y == 1)).all(),
            "y has one class only (among rows of positive weight)": (
                ((y == 0) & (weights > 0)).any() & ((y == 1) & (weights > 0)).any()
            ),
        }
