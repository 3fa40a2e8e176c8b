"""The elastic net: every coefficient is a block of its own."""

import jax.numpy as jnp

from jaxreg.arrays import Array, Scalar, namespace, pytree
from jaxreg.penalties.base import Penalty


@pytree
class ElasticNet(Penalty):
    """Σ l1·|coef| + l2·coef²/2, on an array of any shape."""

    def pool(self, values: Array) -> Array:
        return values

    def norm(self, values: Array) -> Array:
        return namespace(values).abs(values)

    def terms(self, coef: Array) -> Array:
        # coef·sign(coef) has derivative 0 at the kink, where JAX gives abs the derivative 1.
        return coef * (self.l1 * namespace(coef).sign(coef) + self.l2 / 2 * coef)

    def shrink(self, values: Array, threshold: Scalar) -> Array:
        return values - jnp.clip(values, -threshold, threshold)
