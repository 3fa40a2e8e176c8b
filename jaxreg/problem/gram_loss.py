"""Least squares through its Gram matrix, at a cost that does not depend on the number of rows."""

import dataclasses
from typing import Self

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, apply, matmul, namespace, pad, pytree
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
        return self.at_zero + (coef * (self.gradient(coef) - self.cross)).sum() / 2

    def gradient(self, coef: Array) -> Array:
        return apply(self.gram, coef) - self.cross

    def curvature(self, centre: Array) -> Array:
        return self.gram.astype(jnp.float32)

    def dual(self, centre: Array, free: Array) -> Dual:
        gradient = self.gradient(centre)
        if len(free):
            step = least_norm_solve(self.gram[free][:, free], gradient[:, free].T).T
            centre, gradient = (
                jnp.asarray(centre).at[:, free].add(-step),
                gradient - matmul(step, self.gram[free]),
            )
        return Dual(centre, gradient, None)

    def divergence(self, coef: Array, dual: Dual, scale: Array) -> Array:
        # Half the squared length of r(coef) − scale·r(centre) = (1 − scale)·r(centre) − X·offset.
        offset, slack = coef - dual.centre, 1 - scale
        terms = offset * (slack * dual.gradient + apply(self.gram, offset) / 2)
        terms += slack**2 / 2 * dual.centre * (dual.gradient - self.cross)
        return slack**2 * self.at_zero + terms.sum()

    def take(self, features: Array, size: int) -> Self:
        gram = (
            self.gram if len(features) == self.rows else self.gram[features].take(features, axis=1)
        )
        gram = pad(pad(gram, size), size, axis=0)
        return dataclasses.replace(self, gram=gram, cross=pad(self.cross[:, features], size))

    def scanner(self) -> Scan:
        def scan(features: np.ndarray, dual: Dual) -> tuple[Array, Array]:
            centres = dual.centre[..., : len(features)]
            lanes, outputs, _ = centres.shape
            product = matmul(centres.reshape(lanes * outputs, -1), self.gram[features])
            return self.cross - product.reshape(lanes, outputs, -1), namespace(self).zeros(lanes)

        return scan
