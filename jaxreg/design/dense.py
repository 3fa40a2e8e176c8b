"""Dense X: a NumPy array or memmap read in pieces, or a JAX array used where it lies."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import (
    Array,
    aligned_empty,
    apply,
    detach,
    divide,
    is_traced,
    matmul,
    namespace,
    pad,
    pytree,
    within_float32,
)
from jaxreg.design.base import Columns, Design, Moments
from jaxreg.threads import in_parallel, steps

#: Entries per piece of X: a piece stays in cache between the passes made over it.
_PIECE = 2**16
#: BLAS needs this many rows at a time to form a Gram matrix at full speed.
_GRAM_ROWS = 1024
#: Reading an entry from memory takes about as long as this many multiplications.
_READ = 64
#: Past this many rows, float32's worst-case error in a dot product would let too much through.
_FLOAT32_ROWS = 8192


@pytree
class DenseColumns(Columns):
    values: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def dot(self, coef: Array) -> Array:
        return apply(self.values, coef)

    def tdot(self, residual: Array) -> Array:
        return matmul(residual, self.values)

    def select(self, columns: Array) -> Array:
        return self.values[:, columns].T

    def take(self, features: Array, size: int, rows: int) -> Self:
        """As `Design.take`, for a trace, in which nothing needs padding."""
        return type(self)(self.values[:, features])


@pytree
class DenseDesign(Design):
    @classmethod
    def of(cls, X: Array, weights: Array) -> Self:
        known, sample = detach(X), slice(None, None, max(len(X) // 16, 1))
        xp = namespace(known, weights)
        anchor = xp.asarray(known)[weights.argmax()].astype(xp.result_type(float))
        drift = divide(matmul(weights[sample], known[sample] - anchor), weights[sample].sum())
        return cls(X, anchor + drift, xp.zeros_like(anchor), xp.ones_like(anchor))

    def moments(self, weights: Array, response: Array, gram: bool) -> Moments:
        weighted = weights * response

        def of_piece(rows: slice, piece: Array) -> Moments:
            square = _gram(piece, weights[rows]) if gram else matmul(weights[rows], piece**2)
            return Moments(matmul(weights[rows], piece), square, matmul(weighted[:, rows], piece))

        def of_part(part: slice) -> Moments:
            with np.errstate(invalid="ignore", over="ignore"):
                return _total(
                    of_piece(*piece) for piece in self._pieces(part, _GRAM_ROWS if gram else 1)
                )

        if isinstance(self.X, jax.Array) and not is_traced(weights):
            return _moments_from_root(self.X, self.origin, weights**0.5, response, gram)
        if namespace(self, weights, response) is not np:
            return of_piece(slice(None), self.X - self.origin)
        work = self.X.size * (_READ + gram * self.X.shape[1])
        return _total(in_parallel(of_part, len(self.X), work))

    def take(self, features: np.ndarray, size: int, rows: int) -> DenseColumns:
        source, gain, bias = self._sources(features, size)
        if namespace(self) is not np:
            whole = size == len(features) == self.X.shape[1] and not self.intercept
            values = (self.X if whole else self.X[:, source]) - self.origin[source]
            return DenseColumns(pad(values * gain + bias, rows, axis=0))
        values, origin = aligned_empty((rows, size)), self.origin[source]
        values[len(self.X) :] = 0

        def fill(part: slice) -> None:
            for where in steps(part, _PIECE // size):
                piece = np.subtract(_gather(self.X[where], source), origin, out=values[where])
                piece *= gain
                piece += bias

        in_parallel(fill, len(self.X), values.size * _READ * 4)
        return DenseColumns(values)

    def scanner(self) -> tuple[Callable[[Array], Array], float]:
        rows = len(self.X)
        if rows > _FLOAT32_ROWS:
            return super().scanner()
        dtype, gain, bias = np.float32, 1 / self.scale, self.centre / self.scale
        error = (rows + 2) * float(np.finfo(dtype).eps) / 2
        if namespace(self) is not np:
            copy = _float32_copy(self, gain, bias)
            return lambda residual: matmul(residual.astype(dtype), copy), error
        copy = np.zeros(self.shape, dtype)

        def fill(part: slice) -> None:
            for where, piece in self._pieces(part, 1):
                piece *= gain
                piece -= bias
                copy[where, self.intercept :] = within_float32(piece)

        def tdot(residual: Array) -> Array:
            flat = np.asarray(residual, dtype).reshape(-1, rows)
            product = np.empty((len(flat), copy.shape[1]), dtype)
            work = copy.size * (len(flat) + 8)
            in_parallel(
                lambda part: np.matmul(flat, copy[:, part], out=product[:, part]),
                copy.shape[1],
                work,
            )
            return product.reshape(*residual.shape[:-1], -1)

        in_parallel(fill, rows, self.X.size * _READ)
        return tdot, error

    def _cross(self, residual: Array) -> Array:
        if namespace(self, residual) is not np:
            return matmul(residual, self.X - self.origin)

        def of_part(part: slice) -> np.ndarray:
            pieces = self._pieces(part, 4 * len(residual))
            return functools.reduce(operator.iadd, (residual[:, at] @ x for at, x in pieces))

        work = self.X.size * (_READ + len(residual))
        return functools.reduce(operator.iadd, in_parallel(of_part, len(self.X), work))

    def _pieces(self, part: slice, fewest_rows: int) -> Iterator[tuple[slice, np.ndarray]]:
        """X − origin on the host, a few rows at a time, each piece overwriting the last."""
        features = self.X.shape[1]
        if self.X.flags.fnc:
            fewest_rows = max(fewest_rows, 32)  # Whole cache lines of each column.
        step = min(max(_PIECE // features, fewest_rows), part.stop - part.start)
        buffer = np.empty_like(self.X, np.float64, shape=(step, features), subok=False)
        for where in steps(part, step):
            yield (
                where,
                np.subtract(self.X[where], self.origin, out=buffer[: where.stop - where.start]),
            )


def _gather(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # `take` is the faster, but would first copy anything that is not contiguous.
    return rows.take(columns, axis=1) if rows.flags.c_contiguous else rows[:, columns]


def _total(parts: Iterable[Moments]) -> Moments:
    return functools.reduce(lambda a, b: Moments(*map(operator.iadd, a, b)), parts)


@functools.partial(jax.jit, static_argnames="gram")
def _moments_from_root(
    X: Array, origin: Array, root: Array, response: Array, gram: bool
) -> Moments:
    """From one copy of X, scaled by the `root` of the weights, which has no derivative at 0."""
    columns = (X - origin).T * root
    if gram:
        # XLA would fold the transpose into the product, which then takes half as long again.
        columns = jax.lax.optimization_barrier(columns)
    square = matmul(columns, columns.T) if gram else (columns * columns).sum(axis=1)
    sums = matmul(jnp.vstack([root, response * root]), columns.T)
    return Moments(sums[0], square, sums[1:])


@jax.jit
def _float32_copy(design: DenseDesign, gain: Array, bias: Array) -> Array:
    copy = within_float32((design.X - design.origin) * gain - bias)
    return jnp.pad(copy, ((0, 0), (design.intercept, 0)))


def _gram(piece: Array, weights: Array) -> Array:
    if namespace(piece, weights) is not np:
        return matmul(piece.T * weights, piece)
    # NumPy halves the work of AᵀA if both operands are the one array.
    if weights.min() == weights.max():
        return piece.T @ piece * weights[0]
    root = piece * np.sqrt(weights)[:, None]
    return root.T @ root
