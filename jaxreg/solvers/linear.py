"""Least-norm solutions of positive semi-definite systems, from products alone."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array, divide


class _Search(NamedTuple):
    solution: Array
    residual: Array
    direction: Array
    image: Array
    #: residual·product(residual)
    energy: Array
    count: Array


def conjugate_residuals(
    product: Callable[[Array], Array], right: Array, tol: float, max_iter: Array | int
) -> Array:
    """Apply the pseudo-inverse of an operator of about unit scale to `right`.

    If `right` is not in the operator's range, the residual ends as its part in the null space.
    The iterate's own part there is a multiple of that, and is projected off at the end.
    """
    eps = jnp.finfo(right.dtype).eps
    size = jnp.max(abs(right))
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
            search.count + 1,
        )

    image = product(right)
    first = _Search(
        jnp.zeros_like(right), right, right, image, jnp.sum(right * image), jnp.zeros((), int)
    )
    last = jax.lax.while_loop(
        lambda s: unsolved(s) & in_range(s) & (s.count < max_iter), step, first
    )
    # A residual near rounding level has no direction worth trusting.
    stuck = ~in_range(last) & (length(last.residual) > eps * length(right))
    null_part = divide(jnp.sum(last.solution * last.residual), length(last.residual))
    return size * (last.solution - jnp.where(stuck, null_part, 0) * last.residual)
