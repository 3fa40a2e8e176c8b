"""What solvers may ask of a penalty."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, Scalar, divide, namespace, pad, pytree


@pytree
class Penalty(abc.ABC):
    """Σ l1·‖block‖ + Σ l2·coef²/2, subject to low ≤ coef ≤ high.

    A subclass says which coefficients form a block. Features lie on the last axis, and every
    field broadcasts against the coefficients. The bounds are both given or both None.
    """

    l1: Scalar
    l2: Scalar
    low: Scalar | None = None
    high: Scalar | None = None

    @abc.abstractmethod
    def pool(self, values: Array) -> Array:
        """Give each coefficient the sum of `values` over its block."""

    @abc.abstractmethod
    def norm(self, values: Array) -> Array:
        """Give each coefficient the norm of its block."""

    @abc.abstractmethod
    def terms(self, coef: Array) -> Array:
        """Each coefficient's share of the penalty."""

    @abc.abstractmethod
    def shrink(self, values: Array, threshold: Scalar) -> Array:
        """The prox of threshold·‖block‖."""

    def value(self, coef: Array) -> Array:
        """The penalty at a feasible point."""
        return self.terms(coef).sum()

    def prox(self, values: Array, step_size: Scalar) -> Array:
        """argmin of value(coef) + ‖coef − values‖² / (2·step_size), with exact zeros.

        `step_size` may differ between blocks, but not within one.
        """
        shrunk = self.shrink(self._allowed(values), step_size * self.l1)
        return self.clip(shrunk * (1 / (1 + step_size * self.l2)))

    def clip(self, coef: Array) -> Array:
        if self.low is None:
            return coef
        return namespace(coef, self).clip(coef, self.low, self.high)

    def pull(self, dual: Array) -> Array:
        """The L1 strength that it takes to hold each block at zero against −gradient = `dual`."""
        return self.norm(self._allowed(dual))

    def feasible_scale(self, dual: Array, rounding: Array) -> Array:
        """The largest factor, up to 1, that brings `dual` into the conjugate's domain."""
        unchecked = (self.l2 == 0) & jnp.isinf(self._limit(dual))
        pull = jnp.where(unchecked, self._strain(dual), 0)
        # With no L1 term, a gradient that was merely scaled down to rounding level proves nothing.
        excess = jnp.where((self.l1 == 0) & (pull > rounding), jnp.inf, pull / (self.l1 + rounding))
        return 1 / jnp.maximum(1, jnp.max(excess))

    def fenchel_young(self, coef: Array, dual: Array, rounding: Array) -> Array:
        """value(coef) + conjugate(dual) − coef·dual, for `dual` in the conjugate's domain."""
        allowed, strain, limit = self._allowed(dual), self._strain(dual), self._limit(dual)
        excess = allowed * jnp.maximum(1 - divide(self.l1, strain, 1.0), 0)
        # An excess that rounding explains is taken off: with no L2 term, any would be infinite.
        explained = strain <= self.l1 + rounding
        # An L1 term below rounding level may not have been minimised at all, so it counts in full.
        forgiven = jnp.where(self.l1 > rounding, excess, allowed)
        dual, excess = jnp.where(explained, dual - forgiven, dual), jnp.where(explained, 0, excess)
        unbent = jnp.where((excess != 0) & jnp.isfinite(limit), limit, 0)
        best = self.clip(divide(excess, self.l2, unbent))
        return jnp.sum(self.terms(coef) - self.terms(best) - dual * (coef - best))

    def face(self, coef: Array) -> Array:
        """Which coefficients the penalty is smooth in: those off a kink and off the bounds."""
        smooth = (self.norm(coef) > 0) | (self.l1 == 0)
        if self.low is None or self.high is None:
            return smooth
        return smooth & (coef > self.low) & (coef < self.high)

    def reach(self, coef: Array, direction: Array) -> Array:
        """How far coef can move along `direction` before it meets a kink or a bound."""
        to_kink = divide(self.pool(coef**2), -self.pool(coef * direction), jnp.inf)
        to_bound = divide(jnp.abs(self._limit(direction) - coef), jnp.abs(direction), jnp.inf)
        return jnp.min(jnp.minimum(jnp.where(self.l1 > 0, to_kink, jnp.inf), to_bound))

    def confine(self, coef: Array, trial: Array) -> Array:
        """Stop a move from `coef` to `trial` at any kink or bound that it crosses."""
        crossed = (self.pool(coef * trial) <= 0) & (self.l1 > 0)
        return self.clip(jnp.where(crossed, 0, trial))

    def in_use(self, coef: Array) -> Array:
        """A mask of the features that cannot be left out, given `coef` on any leading axes."""
        moved = (coef != 0).any(axis=tuple(range(coef.ndim - 1)))
        forced = (self.l1 == 0) | (self.clip(np.zeros(coef.shape[-1], coef.dtype)) != 0)
        return self.share(1.0 * (moved | forced)) > 0

    def share(self, values: Array) -> Array:
        """Average one value per feature over each block of features."""
        return values

    def scaled(self, l1: Scalar, l2: Scalar) -> Self:
        return dataclasses.replace(self, l1=self.l1 * l1, l2=self.l2 * l2)

    def pinned(self, movable: Array, at: Scalar = 0.0) -> Self:
        """Hold fixed every coefficient that is not `movable`."""
        xp = namespace(self, movable, at)
        low = xp.where(movable, -np.inf if self.low is None else self.low, at)
        high = xp.where(movable, np.inf if self.high is None else self.high, at)
        return dataclasses.replace(self, low=low, high=high)

    def stretched(self, factor: Array) -> Self:
        """Multiply the bounds by a positive factor."""

        def stretch(bound: Scalar | None) -> Array | None:
            if bound is None:
                return None
            xp = namespace(bound, factor)
            finite = xp.isfinite(bound)
            return xp.where(finite, xp.where(finite, bound, 0) * factor, bound)

        return dataclasses.replace(self, low=stretch(self.low), high=stretch(self.high))

    def after_intercept(self) -> Self:
        """Put a feature with neither penalty nor bounds before the others."""
        first = {"l1": 0, "l2": 0, "low": -np.inf, "high": np.inf}
        return self._map(lambda name, field: namespace(field).insert(field, 0, first[name]))

    def take(self, features: Array, size: int) -> Self:
        """Keep `features`, which are whole blocks, and pad with inert ones up to `size`."""
        inert = {"l1": 1, "l2": 1, "low": 0, "high": 0}
        return self._map(lambda name, field: pad(field[..., features], size, inert[name]))

    def _map(self, change: Callable[[str, Array], Array]) -> Self:
        fields = {name: getattr(self, name) for name in ("l1", "l2", "low", "high")}
        changed: dict[str, Any] = {
            k: change(k, field) for k, field in fields.items() if field is not None
        }
        return dataclasses.replace(self, **changed)

    def _strain(self, dual: Array) -> Array:
        """`pull`, but coefficient by coefficient where no L1 term ties a block together."""
        return jnp.where(self.l1 > 0, self.pull(dual), jnp.abs(self._allowed(dual)))

    def _limit(self, direction: Array) -> Array:
        """The bound that lies ahead in each direction."""
        if self.low is None or self.high is None:
            return jnp.full_like(direction, jnp.inf)
        return jnp.where(direction > 0, self.high, self.low)

    def _allowed(self, values: Array) -> Array:
        """Drop the components whose sign a bound rules out."""
        if self.low is None or self.high is None:
            return values
        barred = ((values < 0) & (self.low >= 0)) | ((values > 0) & (self.high <= 0))
        return namespace(values, self).where(barred | (self.low == self.high), 0, values)
