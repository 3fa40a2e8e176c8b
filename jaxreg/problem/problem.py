"""A penalised problem, the grid points on which it is solved, and their certificates."""

import dataclasses
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, namespace, pad, pytree
from jaxreg.penalties import Penalty
from jaxreg.problem.loss import Dual, Loss

#: Dual constraints need hold only to this many units of rounding in the gradient.
_ROUNDING_UNITS = 8


class Lanes(NamedTuple):
    """Grid points: the multiples of the penalty's L1 and L2 factors."""

    l1: Array
    l2: Array
    #: If given, only these coefficients may move from the feasible point nearest zero.
    support: Array | None = None

    def select(self, index: np.ndarray) -> Self:
        support = None if self.support is None else self.support[index]
        return type(self)(self.l1[index], self.l2[index], support)

    def take(self, features: Array, size: int) -> Self:
        if self.support is None:
            return self
        return self._replace(support=pad(self.support[..., features], size))


@pytree
class Problem:
    """Minimise loss(coef) + penalty(coef), at unit scale."""

    loss: Loss
    penalty: Penalty
    #: Indices of the features known to have neither penalty nor bounds.
    free: Array
    #: What a gap is a share of: the null model's objective, or 1 if that is 0.
    unit: Array
    #: Each column's root mean square: 1, except in a group, whose columns share one scale.
    spread: Array

    def at(self, lane: Lanes) -> Self:
        """The problem at one grid point."""
        penalty = self.penalty.scaled(lane.l1, lane.l2)
        if lane.support is not None:
            penalty = penalty.pinned(lane.support, at=penalty.clip(jnp.zeros_like(penalty.l1)))
        return dataclasses.replace(self, penalty=penalty)

    def take(self, features: Array, size: int) -> Self:
        """Restrict to the sorted `features`, which include the free ones, padded to `size`."""
        loss, penalty = self.loss.take(features, size), self.penalty.take(features, size)
        free = namespace(features, self.free).searchsorted(features, self.free)
        spread = pad(self.spread[features], size, 1)
        return dataclasses.replace(self, loss=loss, penalty=penalty, free=free, spread=spread)

    def astype(self, dtype: np.dtype) -> Self:
        """A restricted problem with its real numbers in `dtype`."""

        def convert(leaf: Array) -> Array:
            return leaf.astype(dtype) if leaf.dtype.kind == "f" and leaf.dtype != dtype else leaf

        return jax.tree.map(convert, self)

    def objective(self, coef: Array) -> Array:
        return self.loss.value(coef) + self.penalty.value(coef)

    def dual(self, centre: Array) -> Dual:
        return self.loss.dual(centre, self.free)

    def rounding(self, coef: Array) -> Array:
        """How much of the gradient at `coef` may be rounding error."""
        size = self.loss.magnitude * (1 + jnp.sum(jnp.abs(coef) * self.spread))
        return _ROUNDING_UNITS * jnp.finfo(coef.dtype).eps * size

    def resolution(self, coef: Array) -> Array:
        """The least gap that this precision can vouch for: huge coefficients cancel in the fit."""
        size = self.loss.magnitude * jnp.sum((coef * self.spread) ** 2)
        return jnp.finfo(coef.dtype).eps * size / self.unit

    def gap(self, coef: Array, dual: Dual) -> Array:
        """Bound objective(coef) − optimum, as a share of `unit`, by weak duality.

        The gap is summed from two Fenchel–Young terms. Neither is negative, so little cancels.
        """
        # Long sums add an error of their own, which matters where no L1 term can absorb it.
        summation = self.rounding(jnp.zeros_like(coef)) * self.loss.rows**0.5 / 2
        rounding = self.rounding(dual.centre) + jnp.where(self.penalty.l1 < summation, summation, 0)
        rounding *= jnp.where(self.penalty.l1 > 0, 1, self.spread)
        # What is forgiven goes uncounted, and an L1 term that can absorb rounding needs less.
        rounding *= jnp.where(self.penalty.l1 > rounding, 1 / _ROUNDING_UNITS, 1)
        scale = self.penalty.feasible_scale(-dual.gradient, rounding)
        gap = self.loss.divergence(coef, dual, scale)
        gap += self.penalty.fenchel_young(coef, -scale * dual.gradient, rounding)
        return jnp.where(jnp.isnan(gap), jnp.inf, jnp.abs(gap) / self.unit + self.resolution(coef))
