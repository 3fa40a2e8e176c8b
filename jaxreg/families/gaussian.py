"""Least squares, with one response or several."""

from jaxreg.arrays import Array, Condition, namespace
from jaxreg.families.base import Family


class Gaussian(Family):
    name = "gaussian"
    quadratic = True

    def loss(self, y: Array, eta: Array) -> Array:
        return ((y - eta) ** 2).sum(axis=-2) / 2

    def mean(self, eta: Array) -> Array:
        return eta

    def link(self, mean: Array) -> Array:
        return mean

    def variance(self, mean: Array) -> Array:
        return namespace(mean).ones_like(mean)

    def divergence(self, target: Array, eta: Array) -> Array:
        return self.loss(target, eta)

    def requirements(self, y: Array, weights: Array) -> dict[str, Condition]:
        return {}

    def encode(self, y: Array) -> Array:
        return y[None] if y.ndim == 1 else y.T
