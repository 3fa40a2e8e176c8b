"""Sparse X: a SciPy matrix on the host, centred implicitly so that it stays sparse."""

from collections.abc import Callable
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import (
    Array,
    aligned_empty,
    is_traced,
    namespace,
    pad,
    padded_size,
    pytree,
    segment_sum,
    static,
    within_float32,
)
from jaxreg.design.base import Columns, Design, Moments
from jaxreg.design.dense import DenseColumns

#: A cut is made dense if it has at most this many entries, or is hardly sparse anyway.
_DENSE_ENTRIES = 2**24
_DENSE_SHARE = 0.2
#: The most rounding error that a check of features may allow for, as a correlation.
_LARGEST_ERROR = 2e-3


@pytree
class SparseColumns(Columns):
    """The matrix with `values` at (`rows`, `columns`), plus `bias` on every row."""

    values: Array
    rows: Array
    columns: Array
    bias: Array
    n_rows: int = static()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.n_rows, len(self.bias)

    def dot(self, coef: Array) -> Array:
        terms = jnp.take(coef, self.columns, axis=-1, mode="clip") * self.values
        level = (coef * self.bias).sum(-1, keepdims=True)
        return segment_sum(terms, self.rows, self.n_rows) + level

    def tdot(self, residual: Array) -> Array:
        terms = jnp.take(residual, self.rows, axis=-1, mode="clip") * self.values
        total = residual.sum(-1, keepdims=True)
        return segment_sum(terms, self.columns, len(self.bias)) + total * self.bias

    def select(self, columns: Array) -> Array:
        return self.dot((columns[:, None] == jnp.arange(len(self.bias))).astype(self.values.dtype))


@pytree
class SparseDesign(Design):
    """`X` is in canonical CSC form, with `origin` already taken off."""

    @classmethod
    def of(cls, X: Any, weights: Array) -> Self:
        origin = np.zeros(X.shape[1])
        # Only a column with no zero can be constant or far from zero, and it may be shifted freely.
        counted = np.ones(X.shape[0], bool) if is_traced(weights) else np.asarray(weights > 0)
        entries = np.diff(np.append(0, np.cumsum(counted[X.indices]))[X.indptr])
        full = np.flatnonzero(entries == counted.sum())
        if full.size:
            origin[full] = X[:, full][[np.argmax(counted)]].toarray()[0]
            shifted = X.data - np.repeat(origin, np.diff(X.indptr))
            X = type(X)((shifted, X.indices, X.indptr), X.shape)
        return cls(X, origin, np.zeros_like(origin), np.ones_like(origin))

    def moments(self, weights: Array, response: Array, gram: bool) -> Moments:
        X, xp = self.X, namespace(weights, response)
        columns = np.repeat(np.arange(X.shape[1]), np.diff(X.indptr))
        weighted = weights[X.indices] * X.data
        if gram:
            square = (X.T @ X.multiply(weights[:, None])).toarray()
        else:
            square = segment_sum(weighted * X.data, columns, X.shape[1])
        cross = [segment_sum(weighted * row[X.indices], columns, X.shape[1]) for row in response]
        return Moments(segment_sum(weighted, columns, X.shape[1]), square, xp.stack(cross))

    def take(self, features: np.ndarray, size: int, rows: int) -> Columns:
        source, gain, bias = self._sources(features, size)
        lead = int(self.intercept and len(features) > 0 and features[0] == 0)
        cut = self.X[:, source[lead : len(features)]].tocoo()
        cut.resize(rows, size)
        cut.col = cut.col + lead
        entries = cut.data * gain[cut.col]
        if rows * size <= max(_DENSE_ENTRIES, cut.nnz / _DENSE_SHARE):
            if namespace(entries, bias) is not np:
                return DenseColumns(cut.toarray() * gain + bias)
            dense = aligned_empty((rows, size))
            dense[:] = bias
            dense.reshape(-1)[cut.row.astype(int) * size + cut.col] = entries + bias[cut.col]
            return DenseColumns(dense)
        values, row, column = (pad(part, padded_size(cut.nnz)) for part in (entries, *cut.coords))
        return SparseColumns(values, row, column, bias, rows)

    def scanner(self) -> tuple[Callable[[Array], Array], float]:
        """In float32, with the centring as one more row, unless the two would cancel too much."""
        import scipy.sparse

        X, bias = self.X, self.centre / self.scale
        counts = np.diff(X.indptr)
        error = np.max((counts + 4) * (1 + 2 * np.abs(bias))) * float(np.finfo(np.float32).eps) / 2
        if error > _LARGEST_ERROR:
            return super().scanner()
        rows, ends = X.shape[0], X.indptr[1:]
        values = within_float32(np.insert(X.data / np.repeat(self.scale, counts), ends, -bias))
        starts = np.append([0] * self.intercept, X.indptr + np.arange(len(X.indptr)))
        parts = values, np.insert(X.indices, ends, rows), starts.astype(int)
        transposed = scipy.sparse.csr_array(parts, shape=(self.shape[1], rows + 1))

        def tdot(residual: Array) -> Array:
            flat = np.reshape(residual, (-1, rows))
            padded = np.concatenate([flat.T, flat.sum(axis=1)[None]], dtype=np.float32)
            product = np.ascontiguousarray((transposed @ padded).T)
            return product.reshape(*residual.shape[:-1], -1)

        return tdot, float(error)

    def _cross(self, residual: Array) -> Array:
        return sparse_product(self.X.T, residual)


def sparse_product(X: Any, vectors: Array) -> Array:
    """A SciPy matrix times each row of `vectors`, which may be JAX's."""
    if namespace(vectors) is np:
        return (X @ vectors.T).T
    entries = X.tocoo()
    bias = np.zeros(X.shape[1])
    return SparseColumns(entries.data, entries.row, entries.col, bias, X.shape[0]).dot(vectors)
