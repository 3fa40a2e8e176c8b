"""An active-set Newton method, for grid points on which first-order steps stall.

Each step minimises a quadratic model on the current face and backtracks along the path that
stops at kinks and bounds. Once a face is exhausted, the features that want to enter are admitted.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array
from jaxreg.problem import Problem
from jaxreg.solvers.face import Face, face_at
from jaxreg.solvers.linear import conjugate_residuals
from jaxreg.solvers.loop import Iterate, Method

#: Form the Hessian for at most this many unknowns, and this many entries of its square root.
_DIRECT_UNKNOWNS = 1024
_DIRECT_ENTRIES = 2**24
_MOST_BACKTRACKS = 60


class _Carry(NamedTuple):
    damping: Array
    #: Whether the last step ended inside its face.
    exhausted: Array
    #: The share of the strongest urge to enter that admits a feature. Near-copies of a column
    #: all want in, only to be dropped one by one, so it falls only while no step meets a kink.
    cutoff: Array


def is_direct(rows: int, outputs: int, features: int) -> bool:
    """Whether a step factorises the Hessian, or else only multiplies by it."""
    unknowns = outputs * features
    return unknowns <= _DIRECT_UNKNOWNS and rows * outputs * unknowns <= _DIRECT_ENTRIES


def _init(problem: Problem, coef: Array, fallback: Array) -> Iterate:
    """Start from the best of three points: another method may have left `coef` in ruins."""
    points = problem.penalty.clip(jnp.stack([coef, fallback, jnp.zeros_like(coef)]))
    values = jax.vmap(problem.objective)(points)
    coef = points[jnp.argmin(jnp.nan_to_num(values, nan=jnp.inf))]
    damping = jnp.asarray(jnp.finfo(coef.dtype).eps ** 0.6)
    return Iterate(
        coef, problem.dual(coef), _Carry(damping, jnp.asarray(True), jnp.ones_like(damping))
    )


def _advance(problem: Problem, iterate: Iterate, steps: Array) -> Iterate:
    eps, (damping, exhausted, cutoff) = jnp.finfo(iterate.coef.dtype).eps, iterate.carry
    # So short a proximal step does little but give each entering feature its sign.
    nudge = eps**0.6 / problem.loss.magnitude
    nudged = problem.penalty.prox(iterate.coef - nudge * iterate.dual.gradient, nudge)
    urge = problem.penalty.norm(
        jnp.where(problem.penalty.face(iterate.coef), 0, nudged - iterate.coef)
    )
    admitted = exhausted & ~problem.penalty.face(iterate.coef) & (urge >= cutoff * urge.max())
    coef = jnp.where(admitted, nudged, iterate.coef)

    direction = _direction(face_at(problem, coef), damping, problem.loss.rows)
    reach = problem.penalty.reach(coef, direction) * (1 + 8 * eps)
    trial, step_size, found = _backtrack(problem, coef, direction, reach)
    coef = jnp.where(found, trial, iterate.coef)
    damping = jnp.clip(jnp.where(found, damping / 4, damping * 100), 4 * eps, 1)
    exhausted = ~found | (step_size < reach)
    cutoff = jnp.where(exhausted, cutoff / 2, 1)
    return Iterate(coef, problem.dual(coef), _Carry(damping, exhausted, cutoff))


def _direction(face: Face, damping: Array, rows: int) -> Array:
    """Damping makes a singular face solvable: the step then runs along it, to the next kink."""
    shape, size = face.gradient.shape, face.gradient.size

    def product(vector: Array) -> Array:
        return face.hessian_product(vector) + damping * vector

    if not is_direct(rows, *shape):
        return -face.scale * conjugate_residuals(product, face.gradient, tol=1e-4, max_iter=500)
    units = jnp.eye(size, dtype=damping.dtype).reshape(size, *shape)
    hessian = jnp.reshape(jax.vmap(product)(units), (size, size))
    lower = jax.lax.linalg.cholesky(hessian, symmetrize_input=False)
    step = jax.scipy.linalg.cho_solve((lower, True), face.gradient.ravel())
    return -face.scale * step.reshape(shape)


def _backtrack(
    problem: Problem, coef: Array, direction: Array, reach: Array
) -> tuple[Array, Array, Array]:
    """Halve the step until the objective does not rise, trying `reach` on the way down."""
    noise = problem.rounding(coef) + problem.resolution(coef) * problem.unit
    ceiling = problem.objective(coef) + jnp.minimum(noise, 1e-4 * problem.unit)

    def shorten(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, size, _, count = search
        size = jnp.where((count > 0) & (size / 2 < reach) & (reach < size), reach, size / 2)
        trial = problem.penalty.confine(coef, coef + size * direction)
        return trial, size, problem.objective(trial) <= ceiling, count + 1

    first: tuple[Any, ...] = (
        coef,
        jnp.asarray(2, coef.dtype),
        jnp.asarray(False),
        jnp.zeros((), int),
    )
    trial, size, found, _ = jax.lax.while_loop(
        lambda search: ~search[2] & (search[3] < _MOST_BACKTRACKS), shorten, first
    )
    return trial, size, found


newton = Method(_init, _advance)
