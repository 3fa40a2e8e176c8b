"""Positive semi-definite systems: an inverse to share, and least-norm solutions from products."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array, divide, matmul, pad


def invert(matrix: Array, diagonal: Array) -> Array:
    """The inverse of `matrix` + diag(`diagonal`), by Gauss–Jordan sweeps over blocks of rows.

    All but a sliver of the work is matrix products, which XLA runs several times as fast as it
    does a Cholesky factorisation and the triangular solves that must follow.
    """
    count = len(matrix)
    even = (block for block in (128, 64) if count % block == 0 and count >= 4 * block)
    block = count if count <= 64 else next(even, 32)
    size = -(-count // block) * block
    identity, gain = jnp.eye(size, dtype=matrix.dtype), jax.lax.rsqrt(jnp.diag(matrix) + diagonal)
    unit = jnp.where(identity > 0, 1, pad(pad(matrix * gain * gain[:, None], size), size, axis=0))

    def sweep(index: Array, swept: Array) -> Array:
        rows: Array = jax.lax.dynamic_slice_in_dim(swept, index * block, block)
        pivot = jax.lax.dynamic_slice_in_dim(rows, index * block, block, axis=1)
        lower = jax.lax.linalg.cholesky(pivot, symmetrize_input=False)
        whiten = jax.lax.linalg.triangular_solve(
            lower, identity[:block, :block], left_side=True, lower=True
        )
        # Less the identity, the pivot's rows and columns obey the same update as all others,
        # but for an extra 2 on the diagonal.
        rows = matmul(
            whiten, rows - (jnp.arange(size) == index * block + jnp.arange(block)[:, None])
        )
        return swept - matmul(rows.T, rows)

    swept = jax.lax.fori_loop(0, size // block, sweep, unit)
    return (2 * identity - swept)[:count, :count] * gain * gain[:, None]


class _Search(NamedTuple):
    solution: Array
    residual: Array
    direction: Array
    image: Array
    #: residual·product(residual)
    energy: Array
    steps: Array


def conjugate_residuals(
    product: Callable[[Array], Array], right: Array, tol: float, max_iter: Array | int
) -> Array:
    """Apply the pseudo-inverse of an operator of about unit scale to `right`.

    If `right` is not in the operator's range, the residual ends as its part in the null space.
    The iterate's own part there is a multiple of that, and is projected off at the end.
    """
    eps = jnp.finfo(right.dtype).eps
    size = jnp.max(jnp.abs(right))
    right = divide(right, size)

    def length(vector: Array) -> Array:
        return jnp.sum(vector**2)

    def unsolved(search: _Search) -> Array:
        return length(search.residual) > max(tol, 4 * eps) ** 2 * length(right)

    def in_range(search: _Search) -> Array:
        return search.energy > 4 * eps * length(search.residual)

    def step(search: _Search) -> _Search:
        step_size = divide(search.energy, length(search.image))
        residual = search.residual - step_size * search.image
        image = product(residual)
        energy = jnp.sum(residual * image)
        keep = energy / search.energy
        return _Search(
            search.solution + step_size * search.direction,
            residual,
            residual + keep * search.direction,
            image + keep * search.image,
            energy,
            search.steps + 1,
        )

    image = product(right)
    first = _Search(
        jnp.zeros_like(right), right, right, image, jnp.sum(right * image), jnp.zeros((), int)
    )
    last = jax.lax.while_loop(
        lambda s: unsolved(s) & in_range(s) & (s.steps < max_iter), step, first
    )
    # A residual near rounding level has no direction worth trusting.
    stuck = ~in_range(last) & (length(last.residual) > eps * length(right))
    null_part = divide(jnp.sum(last.solution * last.residual), length(last.residual))
    return size * (last.solution - jnp.where(stuck, null_part, 0) * last.residual)
