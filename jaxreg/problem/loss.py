"""What solvers and schedules may ask of the smooth part of the objective."""

import abc
from collections.abc import Callable
from typing import NamedTuple, Self, TypeAlias

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, Scalar, matmul


class Dual(NamedTuple):
    """A dual point: the residual at `centre`, made orthogonal to the unpenalised columns."""

    centre: Array
    #: The loss's gradient at `centre`, which is −Xᵀ·residual.
    gradient: Array
    #: y − mean for each row; None in Gram form, which has no rows.
    residual: Array | None


#: Maps (features, their dual points by lane) to Xᵀ·residual over all features, and its error,
#: both as multiples of the loss's `magnitude`.
Scan: TypeAlias = Callable[[np.ndarray, Dual], tuple[Array, Array]]


class Loss(abc.ABC):
    """A convex, non-negative function of coefficients of shape (outputs, features)."""

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, int]:
        """The shape of the coefficients."""

    @property
    @abc.abstractmethod
    def rows(self) -> int:
        """The number of rows that a product with this loss's matrix runs over."""

    @property
    @abc.abstractmethod
    def quadratic(self) -> bool:
        """Whether the Hessian is constant."""

    @property
    def magnitude(self) -> Scalar:
        """The order of size of the Hessian, and of the terms that cancel in the gradient."""
        return 1.0

    @abc.abstractmethod
    def value(self, coef: Array) -> Array: ...

    @abc.abstractmethod
    def gradient(self, coef: Array) -> Array: ...

    @abc.abstractmethod
    def curvature(self, centre: Array) -> Array | None:
        """A float32 stand-in for the Hessian at `centre`.

        It spans the features, for each output alike, or else all coefficients in their order.
        A matrix A that is not square stands for AᵀA. None if it won't fit.
        """

    @abc.abstractmethod
    def dual(self, centre: Array, free: Array) -> Dual:
        """The dual point at `centre`, after a Newton step on the `free` features alone."""

    @abc.abstractmethod
    def divergence(self, coef: Array, dual: Dual, scale: Array) -> Array:
        """Bound the loss's Fenchel–Young term between `coef` and `scale` times the dual point."""

    @abc.abstractmethod
    def take(self, features: Array, size: int) -> Self:
        """Restrict to the sorted `features`, in a form fit for kernels, padded to `size`."""

    @abc.abstractmethod
    def scanner(self) -> Scan:
        """Prepare to check dual points of restricted problems against every feature."""


def least_norm_solve(matrix: Array, right: Array) -> Array:
    """Solve a small positive semi-definite system, singular or not."""
    if len(matrix) == 1:
        return jnp.where(matrix[0] > 0, right / matrix[0], 0)
    return matmul(jnp.linalg.pinv(matrix, hermitian=True), right)
