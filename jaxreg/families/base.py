"""What solvers may ask of a family."""

import abc
import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array, Condition, namespace


@dataclasses.dataclass(frozen=True)
class Family(abc.ABC):
    """A convex loss whose gradient in the linear predictor is mean(eta) − y.

    `y`, `eta` and means have shape (..., outputs, rows).
    """

    name: ClassVar[str]
    #: Whether the Hessian is constant, so that a Gram matrix holds all there is to know.
    quadratic: ClassVar[bool] = False
    #: Whether y holds classes, by which folds are then stratified.
    classifies: ClassVar[bool] = False
    #: Whether the loss ignores a constant added to all of a row's outputs.
    shift_invariant: ClassVar[bool] = False

    @abc.abstractmethod
    def loss(self, y: Array, eta: Array) -> Array:
        """Half the unit deviance of each row, with shape (..., rows)."""

    @abc.abstractmethod
    def mean(self, eta: Array) -> Array:
        """The expected response."""

    @abc.abstractmethod
    def link(self, mean: Array) -> Array:
        """An inverse of `mean`."""

    @abc.abstractmethod
    def variance(self, mean: Array) -> Array:
        """The diagonal of the loss's Hessian in eta."""

    @abc.abstractmethod
    def divergence(self, target: Array, eta: Array) -> Array:
        """An upper bound, tight near mean(eta), on `loss(target, eta)` for any real target.

        This is the loss's Fenchel–Young term. It is infinite where `target` is no possible mean.
        """

    @abc.abstractmethod
    def requirements(self, y: Array, weights: Array) -> dict[str, Condition]:
        """Map each complaint about an encoded y to whether y is free of it."""

    def encode(self, y: Array) -> Array:
        """Turn the user's y into shape (outputs, rows)."""
        if y.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"y must have one dimension for the {self.name} family; got {y.shape}."
            )
        return y.reshape(1, -1)

    def tamed(self, eta: Array, weights: Array) -> Array:
        """A row of no weight may be wild enough to overflow, and 0·inf is not 0."""
        xp = namespace(eta, weights)
        return eta if self.quadratic else xp.where((weights > 0) | (xp.abs(eta) < 40), eta, 0)

    def moderate(self, eta: Array, limit: Array) -> Array:
        """Draw eta in until no mean is within exp(−limit) of the edge of its range."""
        return jnp.clip(eta, -limit, limit)

    def hessian(self, eta: Array) -> Array:
        """Each row's Hessian in eta, with shape (outputs, outputs, rows)."""
        units = jnp.eye(len(eta), dtype=eta.dtype)[:, :, None] + jnp.zeros_like(eta)
        return jax.vmap(lambda unit: self.hessian_product(eta, unit))(units)

    def hessian_product(self, eta: Array, direction: Array) -> Array:
        return jax.jvp(self.mean, (eta,), (direction,))[1]
