"""The one derivative rule: the optimality condition on the face of the solution, differentiated.

The rule lies above the choice of schedule, so a plain `jax.grad` gets the concrete one. It calls
the function that it differentiates, which is what gives derivatives of every order.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxreg import compiling, schedule
from jaxreg.arrays import Array, as_jax, detach, is_traced, largest, pad
from jaxreg.problem import Lanes, Problem
from jaxreg.rules import Differentiate, with_rule
from jaxreg.schedule import Settings, Solution, plan
from jaxreg.solvers.face import face_at, smooth_gradient
from jaxreg.solvers.linear import conjugate_residuals

T = TypeVar("T")
#: The most features that polishing may drop from a support.
_MOST_KINKS = 8


def solve(problem: Problem, lanes: Lanes, start: Array, settings: Settings) -> Solution:
    """`schedule.solve`, differentiable in the problem and the lanes."""
    inputs = (problem, lanes, detach(start), settings)
    if not is_traced(inputs):
        return schedule.solve(*inputs)
    return with_rule(lambda inputs: schedule.solve(*inputs).widened(), _solve_jvp, inputs)


def solve_on_face(product: Callable[[T], T], right: T, unknowns: Array | int) -> T:
    """The least-norm solution of a face's Newton system, itself differentiable to any order."""

    def solve_flat(product: Callable[[T], T], right: T) -> T:
        flat, unravel = ravel_pytree(right)

        def flat_product(vector: Any) -> Array:
            return ravel_pytree(product(unravel(vector)))[0]

        solution = conjugate_residuals(flat_product, flat, 1e-13, 100 + 20 * unknowns)
        return unravel(jnp.asarray(solution))

    return jax.lax.custom_linear_solve(product, right, solve_flat, symmetric=True)


def tangents(
    pose: Callable[[T], tuple[Problem, Lanes]],
    differentiate: Differentiate[T],
    coef: Array,
) -> tuple[Array, Array, Array]:
    """The rule: how the optimum `coef` of what `pose` makes moves, and its loss and objective."""

    def conditions(inputs: T) -> tuple[Any, tuple[Problem, Lanes]]:
        posed = pose(inputs)
        return _conditions(*posed, coef), posed

    partials, posed = differentiate(conditions)
    return _follow(*posed, coef, *partials)


def _solve_jvp(
    inputs: tuple[Problem, Lanes, Array, Settings], differentiate: Differentiate[Any]
) -> tuple[Solution, Solution]:
    problem, lanes, start, settings = inputs
    # The gap bounds the objective, but a derivative is only as good as the coefficients.
    fine = 1e-12 if jnp.result_type(float) == jnp.float64 else 1e-6
    if not is_traced(detach(inputs)):
        fine = min(fine, 1e-9)
    settings = dataclasses.replace(settings, tol=min(settings.tol, fine))
    solution = solve(problem, lanes, start, settings).widened()

    dtype, count = jnp.result_type(float), solution.coef.shape[-1]
    features, size = _features_in_use(problem, lanes, solution.coef)
    coef = pad(solution.coef[..., features] if len(features) < count else solution.coef, size)
    coef = coef.astype(dtype)

    def restrict(inputs: tuple[Problem, Lanes, Array, Settings]) -> tuple[Problem, Lanes]:
        return inputs[0].take(features, size).astype(dtype), inputs[1].take(features, size)

    if dtype == jnp.float32 and is_traced(detach(coef)):
        coef = _polished(*detach((*restrict(inputs), coef)))
    coef_dot, loss_dot, objective_dot = tangents(restrict, differentiate, coef)
    place = np.full(count, size)
    place[features] = np.arange(len(features))
    coef_dot = jnp.take(coef_dot, place, axis=-1, fill_value=0)
    no_dot = np.zeros(solution.gap.shape, jax.dtypes.float0)
    gap_dot = np.zeros(solution.gap.shape, dtype)
    return as_jax(solution), Solution(coef_dot, loss_dot, objective_dot, gap_dot, no_dot, no_dot)


def _features_in_use(problem: Problem, lanes: Lanes, coef: Array) -> tuple[np.ndarray, int]:
    """The features that a derivative can involve, where that is known, and their padded count."""
    count = coef.shape[-1]
    penalty, l1, coef = detach((problem.penalty, lanes.l1, coef))
    if is_traced(penalty, l1, coef) or penalty.low is not None or not np.all(l1):
        return np.arange(count), count
    features = np.flatnonzero(jax.device_get(penalty).in_use(np.asarray(coef)))
    return features, plan.working_size(len(features), count)


def _over_lanes(function: Callable[..., T]) -> Callable[..., T]:
    """Map a function of one grid point's problem over (rows, alphas) lanes."""

    def at_lane(problem: Problem, lane: Lanes, *arguments: Array) -> T:
        return function(problem.at(lane), *arguments)

    def over_lanes(problem: Problem, *batched: Any) -> T:
        return jax.vmap(jax.vmap(functools.partial(at_lane, problem)))(*batched)

    return over_lanes


@_over_lanes
def _face_step(problem: Problem, coef: Array, gradient: Array) -> Array:
    face = face_at(problem, coef)
    unknowns = jnp.count_nonzero(face.scale)
    return -face.scale * solve_on_face(face.hessian_product, face.scale * gradient, unknowns)


def _newton_step(problem: Problem, lanes: Lanes, coef: Array, gradient: Array) -> Array:
    """The move within each lane's face that cancels `gradient`."""
    size = plan.traced_working_size(problem.loss)
    if size is None:
        return _face_step(problem, lanes, coef, gradient)
    in_use = problem.penalty.in_use(coef) | jnp.any(lanes.l1 == 0)
    features, fits = largest(in_use, size), in_use.sum() <= size
    cut = problem.take(features, size), lanes.take(features, size), coef[..., features]
    # One system gets a right side of zero, which takes no iterations. Reverse mode transposes
    # the step, so it is masked on both sides.
    narrow = fits * _face_step(*cut, fits * gradient[..., features])
    wide = ~fits * _face_step(problem, lanes, coef, ~fits * gradient)
    return wide.at[..., features].add(narrow)


@compiling.kernel
def _polished(problem: Problem, lanes: Lanes, coef: Array) -> Array:
    """Newton steps, each as far as the next kink: a gap in float32 vouches for three digits."""

    @_over_lanes
    def move(problem: Problem, coef: Array, step: Array) -> tuple[Array, Array]:
        reach = problem.penalty.reach(coef, step) * (1 + 8 * jnp.finfo(coef.dtype).eps)
        return problem.penalty.confine(coef, coef + jnp.minimum(reach, 1) * step), reach < 1

    def polish(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        coef, _, count = carry
        gradient = _over_lanes(smooth_gradient)(problem, lanes, coef)
        coef, stopped = move(problem, lanes, coef, _newton_step(problem, lanes, coef, gradient))
        return coef, stopped.any(), count + 1

    first: tuple[Any, ...] = (coef, jnp.asarray(True), 0)
    return jax.lax.while_loop(lambda c: c[1] & (c[2] < _MOST_KINKS), polish, first)[0]


@compiling.kernel
@_over_lanes
def _conditions(problem: Problem, coef: Array) -> tuple[Array, Array, Array, Array]:
    """How the inputs act with the face held still: only a bound carries its coefficient along."""
    penalty = problem.penalty
    if penalty.low is not None and penalty.high is not None:
        # At zero, a bound holds the coefficient only if the L1 term would not.
        dual = -problem.loss.gradient(coef)
        pressed = (coef != 0) | (jnp.abs(dual) > penalty.l1)
        at_high = pressed & (coef == penalty.high) & ((coef != penalty.low) | (dual > 0))
        coef = jnp.where(
            at_high, penalty.high, jnp.where(pressed & (coef == penalty.low), penalty.low, coef)
        )
    loss = problem.loss.value(coef)
    return coef, smooth_gradient(problem, coef), loss, loss + penalty.value(coef)


@compiling.kernel
def _follow(
    problem: Problem,
    lanes: Lanes,
    coef: Array,
    carried: Array,
    gradient_dot: Array,
    loss_dot: Array,
    objective_dot: Array,
) -> tuple[Array, Array, Array]:
    """Move along the face so that the gradient stays zero. The objective is flat along it."""
    move = _newton_step(problem, lanes, coef, gradient_dot)
    slope = jax.vmap(jax.vmap(problem.loss.gradient))(coef)
    return carried + move, loss_dot + jnp.sum(slope * move, axis=(-2, -1)), objective_dot
