"""Dense X: a NumPy array or memmap read in pieces, or a JAX array used where it lies."""

import operator
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from jaxreg.arrays import Array, divide, matmul, namespace, pad, pytree
from jaxreg.design.base import Columns, Design, Moments

#: Entries per piece of X: a piece stays in cache between the passes made over it.
_PIECE = 2**17
#: BLAS needs this many rows at a time to form a Gram matrix at full speed.
_GRAM_ROWS = 2048
#: Past this many rows, float32's worst-case error in a dot product would let too much through.
_FLOAT32_ROWS = 8192


@pytree
class DenseColumns(Columns):
    values: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def dot(self, coef: Array) -> Array:
        return matmul(coef, self.values.T)

    def tdot(self, residual: Array) -> Array:
        return matmul(residual, self.values)

    def select(self, columns: Array) -> Array:
        return self.values[:, columns].T


@pytree
class DenseDesign(Design):
    @classmethod
    def of(cls, X: Array, weights: Array) -> Self:
        xp = namespace(X, weights)
        anchor = xp.asarray(X)[xp.argmax(weights)].astype(xp.result_type(float))
        sample = slice(None, None, max(len(X) // 16, 1))
        drift = divide(matmul(weights[sample], X[sample] - anchor), weights[sample].sum())
        return cls(X, anchor + drift, xp.zeros_like(anchor), xp.ones_like(anchor))

    def moments(self, weights: Array, response: Array, gram: bool) -> Moments:
        on_host = namespace(self, weights, response) is np
        pieces = (
            self._pieces(_GRAM_ROWS if gram else 1)
            if on_host
            else [(slice(None), self.X - self.origin)]
        )
        weighted, total = weights * response, None
        for rows, piece in pieces:
            square = _gram(piece, weights[rows]) if gram else matmul(weights[rows], piece**2)
            part = Moments(matmul(weights[rows], piece), square, matmul(weighted[:, rows], piece))
            total = part if total is None else Moments(*map(operator.iadd, total, part))
        assert total is not None
        return total

    def take(self, features: np.ndarray, size: int, rows: int) -> DenseColumns:
        source, gain, bias = self._sources(features, size)
        whole = size == len(features) == self.X.shape[1] and not self.intercept
        values = (self.X if whole else self.X[:, source]) - self.origin[source]
        values *= gain
        values += bias
        return DenseColumns(pad(values, rows, axis=0))

    def scanner(self) -> tuple[Callable[[Array], Array], float]:
        xp, rows = namespace(self), len(self.X)
        dtype = np.float32 if rows <= _FLOAT32_ROWS else self.origin.dtype
        gain, bias = 1 / self.scale, self.centre / self.scale
        if xp is np:
            copy = np.empty(self.X.shape, dtype)
            for where, piece in self._pieces(1):
                piece *= gain
                np.subtract(piece, bias, out=copy[where], casting="same_kind")
        else:
            copy = ((self.X - self.origin) * gain - bias).astype(dtype)

        def tdot(residual: Array) -> Array:
            flat = residual.reshape(-1, rows).astype(dtype)
            product = matmul(flat, copy).reshape(*residual.shape[:-1], -1)
            return xp.insert(product, 0, 0, axis=-1) if self.intercept else product

        return tdot, (rows + 2) * float(np.finfo(dtype).eps) / 2

    def _pieces(self, fewest_rows: int) -> Iterator[tuple[slice, Array]]:
        """X − origin on the host, a few rows at a time, each piece overwriting the last."""
        rows, features = self.X.shape
        step = min(max(_PIECE // features, fewest_rows), rows)
        buffer = np.empty_like(self.X, np.float64, shape=(step, features), subok=False)
        for start in range(0, rows, step):
            where = slice(start, start + step)
            yield where, np.subtract(self.X[where], self.origin, out=buffer[: rows - start])


def _gram(piece: Array, weights: Array) -> Array:
    if namespace(piece, weights) is not np:
        return matmul(piece.T * weights, piece)
    # NumPy halves the work of AᵀA if both operands are the one array.
    if weights.min() == weights.max():
        return piece.T @ piece * weights[0]
    root = piece * np.sqrt(weights)[:, None]
    return root.T @ root
