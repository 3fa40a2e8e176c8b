"""Softmax regression, with one row of coefficients for each of the K classes."""

import math

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, Condition, is_traced, namespace
from jaxreg.families.base import Family


class Multinomial(Family):
    name = "multinomial"
    classifies = True
    shift_invariant = True

    def loss(self, y: Array, eta: Array) -> Array:
        xp = namespace(y, eta)
        eta = _below_zero(eta)
        return xp.log(xp.exp(eta).sum(axis=-2)) - (y * eta).sum(axis=-2)

    def mean(self, eta: Array) -> Array:
        odds = namespace(eta).exp(_below_zero(eta))
        return odds / odds.sum(axis=-2, keepdims=True)

    def link(self, mean: Array) -> Array:
        return namespace(mean).log(mean)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def divergence(self, target: Array, eta: Array) -> Array:
        # The same two bounds as the binomial's; `surprise` is at least 1 and at least −log(mean).
        mean, eps = self.mean(eta), jnp.finfo(eta.dtype).eps
        distance = jnp.abs(target - mean)
        surprise = 1 + math.log(eta.shape[-2]) - _below_zero(eta)
        bound = distance * jnp.minimum(distance / (mean + eps), surprise)
        return jnp.where(target >= -2 * eps, bound, jnp.inf).sum(axis=-2)

    def requirements(self, y: Array, weights: Array) -> dict[str, Condition]:
        present = namespace(y, weights).any(y * weights > 0, axis=-1)
        return {
            "y in two dimensions must be one-hot": (
                ((y == 0) | (y == 1)).all() & (y.sum(axis=0) == 1).all()
            ),
            "y has one class only (among rows of positive weight)": present.sum() > 1,
            **{
                f"y has no row of class {k} with positive weight": present[k] for k in range(len(y))
            },
        }

    def encode(self, y: Array) -> Array:
        if y.ndim == 2 and y.shape[1] > 1:
            return y.T
        if is_traced(y):
            raise ValueError("A traced y does not tell the number of classes: pass it one-hot.")
        labels = np.unique(y)
        if labels[0] < 0 or (labels % 1).any():
            raise ValueError("y must hold the class labels 0, 1, ..., K - 1.")
        if (skipped := np.flatnonzero(labels != np.arange(len(labels)))).size:
            raise ValueError(
                f"y has no row of class {skipped[0]}: labels must be 0, 1, ..., K - 1."
            )
        return (y.ravel() == labels[:, None]).astype(y.dtype)

    def moderate(self, eta: Array, limit: Array) -> Array:
        return jnp.maximum(_below_zero(eta), -limit)


def _below_zero(eta: Array) -> Array:
    return eta - eta.max(axis=-2, keepdims=True)
