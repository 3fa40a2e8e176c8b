"""The group elastic net: coefficients enter and leave in blocks."""

import dataclasses
from typing import Self

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import (
    Array,
    Scalar,
    divide,
    namespace,
    pytree,
    safe_sqrt,
    segment_sum,
    static,
)
from jaxreg.penalties.base import Penalty


@pytree
class GroupElasticNet(Penalty):
    """Σ l1·‖block‖₂ + Σ l2·coef²/2, on coefficients of shape (outputs, features).

    `groups` gives each feature an id below the feature count; None leaves features apart. With
    `across_outputs`, a block spans all outputs. `l1` and `l2` are equal within a block, `l1`
    includes any weight for its size, and bounds are 0 or infinite.
    """

    groups: Array | None = None
    across_outputs: bool = static(default=False)

    def pool(self, values: Array) -> Array:
        if self.across_outputs:
            values = values.sum(axis=-2, keepdims=True)
        return self._pool_features(values)

    def norm(self, values: Array) -> Array:
        return namespace(values).broadcast_to(safe_sqrt(self.pool(values**2)), values.shape)

    def terms(self, coef: Array) -> Array:
        # Each coefficient carries coef² / ‖block‖ of its block's norm.
        return (divide(self.l1, self.norm(coef)) + self.l2 / 2) * coef**2

    def shrink(self, values: Array, threshold: Scalar) -> Array:
        norm = jnp.sqrt(self.pool(values**2))
        return jnp.where(norm > threshold, values * (1 - divide(threshold, norm)), 0)

    def share(self, values: Array) -> Array:
        sizes = self._pool_features(np.ones(values.shape, values.dtype))
        return self._pool_features(values) / sizes

    def after_intercept(self) -> Self:
        groups = None if self.groups is None else np.append(0, self.groups + 1)
        return dataclasses.replace(super().after_intercept(), groups=groups)

    def take(self, features: Array, size: int) -> Self:
        taken = super().take(features, size)
        if self.groups is None:
            return taken
        # A group's new id is its first place in sorted order, which is below the new count.
        old, xp = self.groups[features], namespace(self.groups, features)
        groups = xp.append(xp.searchsorted(xp.sort(old), old), np.arange(len(features), size))
        return dataclasses.replace(taken, groups=groups)

    def _pool_features(self, values: Array) -> Array:
        if self.groups is None:
            return values
        return segment_sum(values, self.groups, len(self.groups))[..., self.groups]
