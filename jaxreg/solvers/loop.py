"""The one loop: it steps grid points side by side, certifies them, and decides when they stop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array, Scalar, select
from jaxreg.problem import Dual, Lanes, Problem

#: A gap within this multiple of the problem's resolution will not improve.
_ATTAINABLE = 4


class Iterate(NamedTuple):
    """A primal point, a dual point near it, and whatever else a method carries."""

    coef: Array
    dual: Dual
    carry: Any


class Method(NamedTuple):
    """A solver for one grid point.

    `init(problem, coef, centre)` starts from `coef`, with `centre` the best guess of the optimum.
    `advance(problem, iterate, steps)` takes that many steps.
    """

    init: Callable[[Problem, Array, Array], Iterate]
    advance: Callable[[Problem, Iterate, Array], Iterate]


class Limits(NamedTuple):
    tol: Scalar
    #: The most steps that each lane may take. A lane with none is padding, or done already.
    budget: Array
    #: Steps between certificates.
    stride: Array | int


class Outcome(NamedTuple):
    coef: Array
    dual: Dual
    gap: Array
    loss: Array
    objective: Array
    n_iter: Array
    #: Whether the gap is within `tol`, or else as small as rounding allows.
    settled: Array


class _Progress(NamedTuple):
    iterate: Iterate
    gap: Array
    n_iter: Array
    settled: Array


def run(
    method: Method,
    problem: Problem,
    lanes: Lanes,
    coef: Array,
    centre: Array,
    limits: Limits,
    width: int,
) -> Outcome:
    """Step each lane until its gap closes or its budget is spent, `width` lanes at a time."""

    def pending(progress: _Progress) -> Array:
        return ~progress.settled & (progress.n_iter < limits.budget)

    def advance(lane: Lanes, old: _Progress, steps: Array) -> _Progress:
        at_lane = problem.at(lane)
        iterate = method.advance(at_lane, old.iterate, steps)
        gap = at_lane.gap(iterate.coef, iterate.dual)
        attainable = _ATTAINABLE * at_lane.resolution(iterate.coef)
        settled = (gap <= jnp.maximum(limits.tol, attainable)) & jnp.isfinite(gap)
        return _Progress(iterate, gap, old.n_iter + steps, settled)

    def cycle(progress: _Progress) -> _Progress:
        waiting = pending(progress)
        # One step count for all lanes keeps the loop inside `advance` unbatched.
        left = jnp.where(waiting, limits.budget - progress.n_iter, limits.stride)
        steps = jnp.minimum(left.min(), limits.stride)
        advance_all = jax.vmap(advance, in_axes=(0, 0, None))
        if width >= len(waiting):
            return select(waiting, advance_all(lanes, progress, steps), progress)
        # Out-of-range indices fill the places of missing lanes, and their results are dropped.
        (chosen,) = jnp.nonzero(waiting, size=width, fill_value=len(waiting))
        part = jax.tree.map(lambda a: jnp.take(a, chosen, 0, mode="clip"), (lanes, progress))
        new = advance_all(*part, steps)
        return jax.tree.map(lambda a, b: a.at[chosen].set(b, mode="drop"), progress, new)

    first = jax.vmap(lambda lane, *start: method.init(problem.at(lane), *start))(
        lanes, coef, centre
    )
    zeros = jnp.zeros(len(coef), int)
    progress = _Progress(first, jnp.full(len(coef), jnp.inf, coef.dtype), zeros, zeros > 0)
    iterate, gap, n_iter, settled = jax.lax.while_loop(lambda p: pending(p).any(), cycle, progress)
    loss = jax.vmap(problem.loss.value)(iterate.coef)
    objective = loss + jax.vmap(lambda lane, c: problem.at(lane).penalty.value(c))(
        lanes, iterate.coef
    )
    # The objective is never negative, so it bounds its own error.
    gap = jnp.fmin(gap, abs(objective) / problem.unit + jax.vmap(problem.resolution)(iterate.coef))
    return Outcome(
        iterate.coef, iterate.dual, gap, loss, objective, n_iter, settled | (gap <= limits.tol)
    )
