"""The two forms of a design matrix: the user's whole X, and columns cut from it for a kernel."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from jaxreg.arrays import Array, namespace, pytree, static


class Columns(abc.ABC):
    """Standardised columns that a kernel can multiply by."""

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, ...]:
        """(rows, columns)."""

    @abc.abstractmethod
    def dot(self, coef: Array) -> Array:
        """Map (..., columns) to (..., rows)."""

    @abc.abstractmethod
    def tdot(self, residual: Array) -> Array:
        """Map (..., rows) to (..., columns)."""

    @abc.abstractmethod
    def select(self, columns: Array) -> Array:
        """A few columns as a dense array of shape (len(columns), rows)."""


class Moments(NamedTuple):
    """Weighted moments of X − origin and a response. Weights sum to 1."""

    mean: Array
    #: Σ weight·x², or Σ weight·x·xᵀ where the Gram matrix was asked for.
    square: Array
    #: Σ weight·response·x, with shape (outputs, features).
    cross: Array


@pytree
class Design(abc.ABC):
    """The matrix (X − origin − centre) / scale, never formed, after an optional column of ones.

    `origin` lies near each column's mean and is exact for a constant column, so that X − origin
    loses no digits. Feature indices count the column of ones.
    """

    X: Any
    origin: Array
    centre: Array
    scale: Array
    intercept: bool = static(default=False)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[1] + self.intercept

    @abc.abstractmethod
    def moments(self, weights: Array, response: Array, gram: bool) -> Moments:
        """Read X once."""

    @abc.abstractmethod
    def take(self, features: np.ndarray, size: int, rows: int) -> Columns:
        """Cut out the sorted `features`, padded to (rows, size). Padding columns are zero."""

    @abc.abstractmethod
    def _cross(self, residual: Array) -> Array:
        """residual·(X − origin), for a residual of shape (count, rows)."""

    def correlate(self, residual: Array) -> Array:
        """Map (..., rows) to Σ residual·x for every feature, at full precision."""
        flat = residual.reshape(-1, residual.shape[-1])
        total, product = flat.sum(axis=1, keepdims=True), self._cross(flat)
        product = (product - total * self.centre) / self.scale
        if self.intercept:
            product = namespace(product).concatenate([total, product], axis=1)
        return product.reshape(*residual.shape[:-1], -1)

    def scanner(self) -> tuple[Callable[[Array], Array], float]:
        """A fast `correlate`, and its greatest error as a share of ‖x‖·‖residual‖."""
        return self.correlate, 0.0

    def standardised(self, centre: Array, scale: Array, intercept: bool) -> Self:
        return dataclasses.replace(self, centre=centre, scale=scale, intercept=intercept)

    def _sources(self, features: np.ndarray, size: int) -> tuple[np.ndarray, Array, Array]:
        """For each of `size` slots, a column of X and the gain and bias that standardise it."""
        xp = namespace(self.centre, self.scale)
        source = np.append(features - self.intercept, np.full(size - len(features), -2))
        is_real, is_ones = source >= 0, source == -1
        source = np.maximum(source, 0)
        gain = xp.where(is_real, 1 / self.scale[source], 0)
        return source, gain, is_ones - self.centre[source] * gain
