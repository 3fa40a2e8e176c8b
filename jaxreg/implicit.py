"""The one derivative rule: the optimality condition on the face of the solution, differentiated.

The rule lies above the choice of schedule, so a plain `jax.grad` gets the concrete one. It calls
the function that it differentiates, which is what gives derivatives of every order.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from jaxreg import schedule
from jaxreg.arrays import Array, detach, is_traced, pad
from jaxreg.problem import Lanes, Problem
from jaxreg.schedule import Settings, Solution, plan
from jaxreg.solvers.face import face_at, smooth_gradient
from jaxreg.solvers.linear import conjugate_residuals

T = TypeVar("T")
#: Maps a function of the inputs to its directional derivative.
Differentiate = Callable[[Callable[[T], Any]], Any]


def with_rule(
    function: Callable[[T], Any], rule: Callable[[T, Differentiate[T]], tuple[Any, Any]], inputs: T
) -> Any:
    """Call `function(inputs)`, with `rule` giving its value and tangent under differentiation.

    Only tracers pass through JAX, so NumPy data keep their precision and SciPy's are allowed.
    """
    leaves, tree = jax.tree.flatten(inputs)
    traced = [i for i, leaf in enumerate(leaves) if is_traced(leaf)]
    if not traced:
        return function(inputs)
    constants = [None if is_traced(leaf) else leaf for leaf in leaves]

    def rebuild(values: Sequence[Array]) -> T:
        known = dict(zip(traced, values, strict=True))
        return jax.tree.unflatten(tree, [known.get(i, leaf) for i, leaf in enumerate(constants)])

    @jax.custom_jvp
    def call(*values: Array) -> Any:
        return jax.tree.map(jnp.asarray, function(rebuild(values)))

    def call_jvp(values: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        moving = {i: dot for i, dot in enumerate(tangents) if not isinstance(dot, SymbolicZero)}

        def differentiate(other: Callable[[T], Any]) -> Any:
            def of_moving(moved: dict[int, Array]) -> Any:
                return other(rebuild([moved.get(i, value) for i, value in enumerate(values)]))

            return jax.jvp(of_moving, ({i: values[i] for i in moving},), (moving,))[1]

        return rule(rebuild(values), differentiate)

    call.defjvp(call_jvp, symbolic_zeros=True)
    return call(*(leaves[i] for i in traced))


def solve(problem: Problem, lanes: Lanes, start: Array, settings: Settings) -> Solution:
    """`schedule.solve`, differentiable in the problem and the lanes."""
    inputs = (problem, lanes, detach(start), settings)
    return with_rule(lambda inputs: schedule.solve(*inputs), _solve_jvp, inputs)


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
    inputs: T,
    differentiate: Differentiate[T],
    coef: Array,
) -> tuple[Array, Array, Array]:
    """The rule: how the optimum `coef` of `pose(inputs)` moves, and its loss and objective."""
    partials = differentiate(lambda inputs: _conditions(*pose(inputs), coef))
    return _follow(*pose(inputs), coef, *partials)


def _solve_jvp(
    inputs: tuple[Problem, Lanes, Array, Settings], differentiate: Differentiate[Any]
) -> tuple[Solution, Solution]:
    problem, lanes, start, settings = inputs
    # The gap bounds the objective, but a derivative is only as good as the coefficients.
    fine = 1e-12 if jnp.result_type(float) == jnp.float64 else 1e-5
    if not is_traced(detach(inputs)):
        fine = min(fine, 1e-9)
    settings = dataclasses.replace(settings, tol=min(settings.tol, fine))
    solution = jax.tree.map(jnp.asarray, solve(problem, lanes, start, settings))

    count = solution.coef.shape[-1]
    features, size = _features_in_use(problem, lanes, solution.coef)
    coef = pad(solution.coef[..., features] if len(features) < count else solution.coef, size)

    def restrict(inputs: tuple[Problem, Lanes, Array, Settings]) -> tuple[Problem, Lanes]:
        return inputs[0].take(features, size).astype(coef.dtype), inputs[1].take(features, size)

    if coef.dtype == jnp.float32 and is_traced(detach(coef)):
        coef = coef + _polish(*detach((*restrict(inputs), coef)))
    coef_dot, loss_dot, objective_dot = tangents(restrict, inputs, differentiate, coef)
    place = np.full(count, size)
    place[features] = np.arange(len(features))
    coef_dot = jnp.take(coef_dot, place, axis=-1, fill_value=0)
    no_dot = np.zeros(solution.gap.shape, jax.dtypes.float0)
    gap_dot = jnp.zeros_like(solution.gap)
    return solution, Solution(coef_dot, loss_dot, objective_dot, gap_dot, no_dot, no_dot)


def _features_in_use(problem: Problem, lanes: Lanes, coef: Array) -> tuple[np.ndarray, int]:
    """The features that a derivative can involve, where that is known, and their padded count."""
    count = coef.shape[-1]
    penalty, l1, coef = detach((problem.penalty, lanes.l1, coef))
    if is_traced(penalty, l1, coef) or penalty.low is not None or not np.all(l1):
        return np.arange(count), count
    in_use = np.asarray(coef).any(axis=(0, 1, 2)) | (np.asarray(penalty.l1) == 0)
    features = np.flatnonzero(penalty.share(in_use.astype(float)))
    return features, plan.working_size(len(features), count)


def _over_lanes(function: Callable[..., T]) -> Callable[..., T]:
    """Compile a function of one grid point's problem to run over (rows, alphas) lanes."""

    def at_lane(problem: Problem, lane: Lanes, *arguments: Array) -> T:
        return function(problem.at(lane), *arguments)

    def over_lanes(problem: Problem, *batched: Any) -> T:
        return jax.vmap(jax.vmap(functools.partial(at_lane, problem)))(*batched)

    return jax.jit(over_lanes)


@_over_lanes
def _polish(problem: Problem, coef: Array) -> Array:
    """A Newton step within the face: a gap in float32 vouches for three digits at best."""
    face = face_at(problem, coef)
    step = -face.scale * solve_on_face(
        face.hessian_product, face.gradient, jnp.count_nonzero(face.scale)
    )
    return jnp.where(problem.penalty.reach(coef, step) > 1, step, 0)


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


@_over_lanes
def _follow(
    problem: Problem,
    coef: Array,
    carried: Array,
    gradient_dot: Array,
    loss_dot: Array,
    objective_dot: Array,
) -> tuple[Array, Array, Array]:
    """Move along the face so that the gradient stays zero. The objective is flat along it."""
    face = face_at(problem, coef)
    move = -face.scale * solve_on_face(
        face.hessian_product, face.scale * gradient_dot, jnp.count_nonzero(face.scale)
    )
    return carried + move, loss_dot + jnp.sum(problem.loss.gradient(coef) * move), objective_dot
