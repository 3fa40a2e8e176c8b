"""Douglas–Rachford splitting on a quadratic model of the loss.

A step is a prox and one product with (H + P)⁻¹, for a diagonal P. It costs what a gradient step
does, but large eigenvalues of H do not slow it, and every lane shares the one inverse. Products
are in float32 and act on the distance from a centre at which the gradient is exact, so moving
the centre is iterative refinement; it also re-centres the model of a loss that is not quadratic.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array, apply, divide, matmul, select
from jaxreg.problem import Problem
from jaxreg.solvers.linear import invert
from jaxreg.solvers.loop import Iterate, Method

_RELAXATION = 1.8
#: The least share of H's diagonal that P has on a bounded feature.
_BOUNDED_FLOOR = 0.1


class _Carry(NamedTuple):
    gradient: Array
    #: The model's gradient at the centre, which is the splitting's dual variable.
    slope: Array
    #: The multiple of the shared H, and of P, that fits this lane.
    stiffness: Array


def douglas_rachford(problem: Problem, curvature: Array, strength: Array) -> Method:
    """Factorise `curvature` (see `Loss.curvature`) for penalties of about this `strength`."""
    metric = _choose_metric(curvature, problem, strength)
    solve, quadratic = _factorise(curvature, metric), problem.loss.quadratic

    def init(problem: Problem, coef: Array, centre: Array) -> Iterate:
        dual = problem.loss.dual(centre, problem.free[:0])
        return Iterate(
            coef,
            dual,
            None if quadratic else _Carry(dual.gradient, dual.gradient, jnp.ones((), coef.dtype)),
        )

    def advance(problem: Problem, iterate: Iterate, steps: Array) -> Iterate:
        centre, gradient, _ = iterate.dual
        gradient, slope, stiffness = (gradient, gradient, 1) if quadratic else iterate.carry
        step_size = 1 / (stiffness * metric.astype(centre.dtype))
        anchor = centre + step_size * gradient

        def split(shadow: Array) -> tuple[Array, Array]:
            coef = problem.penalty.prox(shadow, step_size)
            return coef, centre + solve((2 * coef - shadow - anchor).astype(jnp.float32))

        def step(_: int, shadow: Array) -> Array:
            coef, minimiser = split(shadow)
            return shadow + _RELAXATION * (minimiser - coef)

        shadow = jax.lax.fori_loop(1, steps, step, centre - step_size * slope)
        coef, minimiser = split(shadow)
        dual = problem.dual(minimiser)
        new_slope = (2 * coef - shadow - minimiser) / step_size
        if len(problem.free):
            coef = jnp.asarray(coef).at[:, problem.free].set(dual.centre[:, problem.free])
        if quadratic:
            return Iterate(coef, dual, None)

        # Compare the curvature met along the move with the model's, and go back if it was far more.
        met = jnp.sum((dual.gradient - gradient) * (dual.centre - centre))
        expected = jnp.sum((new_slope - gradient) * (minimiser - centre))
        excess = jnp.where(jnp.isfinite(met + expected), divide(met, expected, 1.0), jnp.inf)
        moved, stayed = (
            (coef, dual.centre, dual.gradient, new_slope),
            (iterate.coef, centre, gradient, slope),
        )
        coef, centre, gradient, slope = select(excess < 2, moved, stayed)
        # A dual point is one whether or not the move to it stands.
        carry = _Carry(gradient, slope, stiffness * jnp.clip(excess, 0.5, 4))
        return Iterate(coef, dual._replace(centre=centre), carry)

    return Method(init, advance)


def _choose_metric(curvature: Array, problem: Problem, strength: Array) -> Array:
    """P's diagonal. Measured step counts are least near 2·√(strength·H's diagonal)."""
    rows, features = curvature.shape
    diagonal: Array = jnp.diag(curvature) if rows == features else jnp.sum(curvature**2, axis=0)
    diagonal = problem.penalty.share(diagonal.reshape(-1, problem.loss.shape[1]).mean(axis=0))
    diagonal = jnp.maximum(diagonal, 1e-3 * diagonal.max() + 1e-20)
    # The floor keeps H + P fit for a float32 factorisation, even if every column is the same.
    floor: Array | float = 1e-3 + 4e-6 * features
    low, high = problem.penalty.low, problem.penalty.high
    if low is not None and high is not None:
        # However weak the penalty, a bound is a kink that has to be felt.
        bounded = problem.penalty.share(1.0 * jnp.isfinite(jnp.minimum(-low, high))) > 0
        floor = jnp.where(bounded, jnp.maximum(floor, _BOUNDED_FLOOR), floor)
    ratio = jnp.clip(2 * jnp.sqrt(strength / diagonal), floor, 3)
    return (ratio * diagonal).astype(jnp.float32)


def _factorise(curvature: Array, metric: Array) -> Callable[[Array], Array]:
    """The map v ↦ (H + P)⁻¹·P·v."""
    rows, features = curvature.shape
    if rows == features:
        metric = jnp.tile(metric, rows // len(metric))
        operator = invert(curvature, metric) * metric
        return lambda v: apply(operator, v.reshape(-1, rows)).reshape(v.shape)
    # Woodbury's identity trades the inverse over features for the smaller one over rows.
    scaled = curvature / metric
    inverse = invert(matmul(scaled, curvature.T), jnp.ones(rows, jnp.float32))
    return lambda v: v - matmul(apply(inverse, apply(curvature, v)), scaled)
