"""The compiled units of work. Each runs one method on a block of lanes, on the features given."""

import functools
from collections.abc import Callable
from typing import Literal, TypeAlias

import jax
import jax.numpy as jnp

from jaxreg import compiling
from jaxreg.arrays import Array
from jaxreg.problem import Lanes, Problem
from jaxreg.solvers import loop
from jaxreg.solvers.douglas_rachford import douglas_rachford
from jaxreg.solvers.existence import has_optimum
from jaxreg.solvers.loop import Iterate, Limits, Method, Outcome
from jaxreg.solvers.newton import newton
from jaxreg.solvers.proximal_gradient import Solver, fista, ista

Kernel: TypeAlias = Literal["splitting", "newton", "ista", "fista", "certificate"]


@compiling.kernel
def run(
    problem: Problem,
    lanes: Lanes,
    coef: Array,
    centre: Array,
    limits: Limits,
    bias: Array | float,
    *,
    kernel: Kernel,
    width: int,
    residuals: bool = False,
) -> Outcome:
    """`bias` scales the penalty strength that the splitting is tuned for."""
    if kernel == "splitting":
        method = _splitting(problem, lanes, centre, limits.budget > 0, bias)
    else:
        method = _METHODS[kernel]
    return loop.run(method, problem, lanes, coef, centre, limits, width, residuals)


@compiling.kernel
def optima_exist(problem: Problem, lanes: Lanes, coef: Array) -> Array:
    return jax.vmap(lambda lane, point: has_optimum(problem.at(lane), point))(lanes, coef)


def _splitting(
    problem: Problem, lanes: Lanes, centre: Array, counted: Array, bias: Array | float
) -> Method:
    def mean(values: Array) -> Array:
        total = jnp.moveaxis(values, 0, -1).sum(axis=-1, where=counted)
        return total / jnp.maximum(counted.sum(), 1)

    curvature = problem.loss.curvature(mean(centre))
    if curvature is None:
        return _first_order(functools.partial(fista, adaptive=True))
    ridge = jnp.where(lanes.l1 == 0, lanes.l2, 0)
    penalty = problem.penalty.scaled(mean(lanes.l1), mean(ridge))
    return douglas_rachford(problem, curvature, bias * jnp.asarray(penalty.l1 + penalty.l2))


def _first_order(make: Callable[..., Solver]) -> Method:
    def init(problem: Problem, coef: Array, centre: Array) -> Iterate:
        state = make(problem.loss.value, problem.penalty.prox).init(problem.penalty.clip(centre))
        return Iterate(coef, problem.dual(centre), state)

    def advance(problem: Problem, iterate: Iterate, steps: Array) -> Iterate:
        solver = make(problem.loss.value, problem.penalty.prox)
        state = jax.lax.fori_loop(0, steps, lambda _, state: solver.step(state), iterate.carry)
        return Iterate(state.coef, problem.dual(state.coef), state)

    return Method(init, advance)


def _stay(problem: Problem, coef: Array, centre: Array) -> Iterate:
    return Iterate(coef, problem.dual(centre), None)


_METHODS = {
    "certificate": Method(_stay, lambda problem, now, _: _stay(problem, now.coef, now.coef)),
    "newton": newton,
    "ista": _first_order(ista),
    "fista": _first_order(fista),
}
