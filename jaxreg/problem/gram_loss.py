"""Least squares through its Gram matrix, at a cost that does not depend on the number of rows."""

import dataclasses
from typing import Self

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, matmul, namespace, pad, pytree
from jaxreg.problem.loss import Dual, Loss, Scan, least_norm_solve


@pytree
class GramLoss(Loss):
    """at_zero − cross·coef + ½ coef·gram·coef."""

    gram: Array
    cross: Array
    at_zero: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.cross.shape[0], self.cross.shape[1]

    @property
    def rows(self) -> int:
        return len(self.gram)

    @property
    def quadratic(self) -> bool:
        return True

    def value(self, coef: Array) -> Array:
        return self._value(coef, self.gradient(coef))

    def gradient(self, coef: Array) -> Array:
        return matmul(coef, self.gram) - self.cross

    def curvature(self, centres: Array, counted: Array) -> Array:
        return self.gram.astype(jnp.float32)

    def dual(self, centre: Array, free: Array) -> Dual:
        gradient = self.gradient(centre)
        if len(free):
            step = least_norm_solve(self.gram[free][:, free], gradient[:, free].T).T
            centre, gradient = (
                centre.at[:, free].add(-step),
                gradient - matmul(step, self.gram[free]),
            )
        return Dual(centre, gradient, None)

    def divergence(self, coef: Array, dual: Dual, scale: Array) -> Array:
        # Half the squared length of r(coef) − scale·r(centre) = (1 − scale)·r(centre) − X·offset.
        offset = coef - dual.centre
        mixed = jnp.sum(offset * ((1 - scale) * dual.gradient + matmul(offset, self.gram) / 2))
        return (1 - scale) ** 2 * self._value(dual.centre, dual.gradient) + mixed

    def take(self, features: np.ndarray, size: int) -> Self:
        gram = self.gram if len(features) == self.rows else self.gram[features][:, features]
        gram = pad(pad(gram, size), size, axis=0)
        return dataclasses.replace(self, gram=gram, cross=pad(self.cross[:, features], size))

    def scanner(self) -> Scan:
        def scan(features: np.ndarray, dual: Dual) -> tuple[Array, Array]:
            centres = dual.centre[..., : len(features)]
            lanes, outputs, _ = centres.shape
            product = matmul(centres.reshape(lanes * outputs, -1), self.gram[features])
            return self.cross - product.reshape(lanes, outputs, -1), namespace(self).zeros(lanes)

        return scan

    def _value(self, coef: Array, gradient: Array) -> Array:
        return self.at_zero + (coef * (gradient - self.cross)).sum() / 2
