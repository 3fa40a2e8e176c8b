"""The weighted mean of a family's loss over the rows of a design."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import (
    Array,
    Scalar,
    apply,
    matmul,
    namespace,
    pad,
    padded_size,
    pytree,
    static,
    within_float32,
)
from jaxreg.design import DenseColumns
from jaxreg.families import Family
from jaxreg.problem.loss import Dual, Loss, Scan, least_norm_solve

#: The largest matrix that is worth inverting.
LARGEST_INVERSE = 6144
#: A Hessian that couples the outputs is formed up to this size, and this much scratch space.
_LARGEST_JOINT = 2048
_JOINT_ENTRIES = 2**27


@pytree
class RowLoss(Loss):
    """Σ weight·loss(y, X·coef + offset), with weights that sum to 1."""

    #: A `Design`, until `take` turns it into the `Columns` that the arithmetic needs.
    X: Any
    y: Array
    weights: Array
    offset: Array | None
    family: Family = static()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), self.X.shape[1]

    @property
    def rows(self) -> int:
        return len(self.weights)

    @property
    def quadratic(self) -> bool:
        return self.family.quadratic

    @property
    def magnitude(self) -> Scalar:
        return 1.0 if self.quadratic else (self.weights * self.y**2).sum() ** 0.5

    def predictor(self, coef: Array) -> Array:
        eta = self.X.dot(coef) if self.offset is None else self.X.dot(coef) + self.offset
        return self.family.tamed(eta, self.weights)

    def value(self, coef: Array) -> Array:
        return (self.weights * self.family.loss(self.y, self.predictor(coef))).sum()

    def gradient(self, coef: Array) -> Array:
        return self.X.tdot(self.weights * (self.family.mean(self.predictor(coef)) - self.y))

    def curvature(self, centre: Array) -> Array | None:
        if not isinstance(self.X, DenseColumns) or min(self.X.shape) > LARGEST_INVERSE:
            return None
        values, weights = within_float32(self.X.values), self.weights.astype(jnp.float32)
        outputs, features = self.shape
        if not self.quadratic:
            eta, unknowns = self.predictor(centre).astype(jnp.float32), outputs * features
            fits = unknowns <= _LARGEST_JOINT and self.rows * outputs * unknowns <= _JOINT_ENTRIES
            if outputs > 1 and fits:
                coupled = (weights * self.family.hessian(eta))[:, None] * values.T[:, None]
                return matmul(coupled, values).reshape(unknowns, unknowns)
            weights *= self.family.variance(self.family.mean(eta)).max(axis=0)
        root = jnp.sqrt(weights)[:, None] * values
        return root if 1.4 * self.rows < features else matmul(root.T, root)

    def dual(self, centre: Array, free: Array) -> Dual:
        eta = self.predictor(centre)
        residual = self.y - self.family.mean(eta)
        if len(free):
            step, change = self._settle(eta, residual, self.X.select(free))
            centre, residual = jnp.asarray(centre).at[:, free].add(step), residual - change
        return Dual(centre, -self.X.tdot(self.weights * residual), residual)

    def divergence(self, coef: Array, dual: Dual, scale: Array) -> Array:
        assert dual.residual is not None
        terms = self.family.divergence(self.y - scale * dual.residual, self.predictor(coef))
        return jnp.where(self.weights > 0, self.weights * terms, 0).sum()

    def take(self, features: Array, size: int) -> Self:
        # Rows on a device stay as they are: padding would move a sharded X.
        rows = padded_size(self.rows, per_octave=4) if namespace(self) is np else self.rows
        y, weights, offset = jax.tree.map(
            lambda a: pad(a, rows), (self.y, self.weights, self.offset)
        )
        X = self.X.take(features, size, rows)
        return dataclasses.replace(self, X=X, y=y, weights=weights, offset=offset)

    def scanner(self) -> Scan:
        (tdot, error), magnitude = self.X.scanner(), self.magnitude

        def scan(features: np.ndarray, dual: Dual) -> tuple[Array, Array]:
            assert dual.residual is not None
            residual = dual.residual[..., : self.rows] / magnitude
            weighted = self.weights * residual
            return tdot(weighted), error * (weighted * residual).sum(axis=(1, 2)) ** 0.5

        return scan

    def _settle(self, eta: Array, residual: Array, columns: Array) -> tuple[Array, Array]:
        """The Newton step on `columns`, shaped (count, rows), and the change it makes in the mean.

        The change is linearised, so the new residual is orthogonal to the columns to rounding.
        """
        weighted, size = self.weights * columns, len(eta) * len(columns)
        hessian = apply(columns, self.family.hessian(eta)[:, None] * weighted[:, None])
        step = least_norm_solve(hessian.reshape(size, size), apply(weighted, residual).ravel())
        step = step.reshape(len(eta), len(columns))
        return step, self.family.hessian_product(eta, (step[..., None] * columns).sum(axis=1))
